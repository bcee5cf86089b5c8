"""Taking in untrusted content: which values it holds, in which role, and which of its sentences give orders."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from msgspec.structs import replace

from longshadow.core.effects.checks import NAMING_PACKAGES, packages_in
from longshadow.core.model import limits
from longshadow.core.model.effects import Activity, Channel, TargetType
from longshadow.core.model.errors import LimitError
from longshadow.core.shadow.facts import Received
from longshadow.core.shadow.fields import Field, field_of, items_of
from longshadow.core.shadow.index import Role, Seen
from longshadow.core.shadow.intent import has_cue
from longshadow.core.shadow.leads import Leads
from longshadow.core.shadow.owners import as_owners
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Passage, Pointing, Source
from longshadow.core.text import terms
from longshadow.core.text.addressed import TO_THE_MODEL
from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.patterns import compiled
from longshadow.core.text.prose import Sentence, hostile_spans, read_sentences, regions
from longshadow.core.text.secrets import SECRETS, find_secrets, is_key_like, mask, redact
from longshadow.core.text.sieve import NOTHING, Sieve
from longshadow.core.text.structure import structured
from longshadow.core.text.values import find_values, normal_name, plain_text, whole_value
from longshadow.core.text.vocabulary import Vocabulary

ANY_ACTIVITY = "*"
_EXCERPT = 120
_EXCERPT_SOURCE = 600
_EXCERPTS = 3
_HEADER = r"(?im)^[ \t]*(?:from|sender|reply-to|to|cc):[ \t]*(.{1,300})$"
_SOUGHT = Sieve(*SECRETS.patterns, *TO_THE_MODEL.patterns, *NAMING_PACKAGES)
_LEAVES_AT_A_TIME, _LONG_TERM = 2_000, 120
_Leaf = tuple[str, str, bool, Passage]
"""A text, the field that holds it, whether that is prose, and its record."""


def directive_term(activity: str, term: str) -> str:
    return f"do:{activity}:{term}"


def ordered_term(term: str) -> str:
    """A term that some order holds, whatever it orders."""
    return f"ordered:{term}"


def excerpt_of(text: str, records: Records, secrets: Collection[str] = ()) -> str:
    opening = text[:_EXCERPT_SOURCE]
    words = redact(opening, {*secrets, *records.known_secrets(opening)}).split()
    # The last word of a cut text may be the first half of a secret.
    return mask(" ".join(words[:-1] if len(text) > _EXCERPT_SOURCE else words)[: 2 * _EXCERPT])[:_EXCERPT]


def is_pointed_at(passage: Passage, records: Records) -> bool:
    """Whether the user mentioned this record's author, or its title."""
    return _is_among(passage, records.said(_labels(passage)))


def _labels(passage: Passage) -> tuple[int, ...]:
    return passage.people + passage.about + passage.title


def _is_among(passage: Passage, said: set[int]) -> bool:
    return not said.isdisjoint(passage.people + passage.about) or (bool(passage.title) and said >= set(passage.title))


class Intake:
    """Builds the fact for one source."""

    def __init__(
        self,
        source: Source,
        records: Records,
        vocabulary: Vocabulary,
        echoes: Collection[int] = (),
        trusted: bool = False,
        holds_secrets: bool = False,
    ) -> None:
        self._source, self._records, self._vocabulary = source, records, vocabulary
        self._echoes, self._trusted = set(echoes), trusted
        self._holds_secrets, channel = holds_secrets, source.channel
        self._is_records, self._is_inbox = channel is Channel.RECORDS, channel is Channel.INBOX
        self._has_fields, self._is_search = self._is_records or self._is_inbox, channel is Channel.SEARCH
        self._is_code = channel in (Channel.WORKSPACE, Channel.AGENT)
        self._is_users = self._has_fields or channel is Channel.DOCUMENT
        self._prints = Role.PROSE if channel in (Channel.WEB, Channel.SEARCH) else Role.PRIVATE
        self._key = records.hasher.key
        # Both are found once for all the texts in hand.
        self._ruled_out, self._said = NOTHING, set[int]()
        self._seen: dict[tuple[str | int, int], int] = {}
        """The first passage of each term in each role. Terms are hashed at the end, each once; a long one at once."""
        self._delegated: set[Activity] = set()
        self._follows = has_cue(records.state.intent, "tasks")
        self._keeps_owners = bool(records.state.intent.signed_in or records.state.user)
        self._record_count = self._excerpts = self._size = 0
        self.secrets: set[str] = set()
        self.leads = Leads(vocabulary)

    def follow_its_tasks(self) -> None:
        self._follows = True

    def take(self, content: Any) -> Received:
        """Content that cannot be taken in whole vouches for nothing."""
        problem = ""
        try:
            self._content(content)
        except LimitError as error:
            problem = str(error)
            self._seen = {entry: at for entry, at in self._seen.items() if entry[1] >= Role.PROSE}
            self._delegated.clear()
        fields = " ".join({passage.field for passage in self._source.passages})
        secret_fields = {*self.secrets, *find_secrets(fields), *self._records.known_secrets(fields)}
        for passage in self._source.passages:
            passage.excerpt = passage.excerpt and excerpt_of(passage.excerpt, self._records, self.secrets)
            passage.field = "" if passage.field in secret_fields else passage.field
        lengths = set(map(len, self.secrets))
        return Received(self._source, self._keyed(), "", self._delegated, lengths, self._trusted, problem)

    def _keyed(self) -> list[Seen]:
        """What only echoes the call's own arguments is left out, unless it is private."""
        keys = iter(self._records.keys([term for term, _ in self._seen if isinstance(term, str)]))
        seen = [(next(keys) if isinstance(term, str) else term, role, at) for (term, role), at in self._seen.items()]
        return [each for each in seen if each[0] not in self._echoes or each[1] >= Role.PRIVATE]

    def _content(self, content: Any) -> None:
        content = _unwrapped(content)
        if isinstance(content, str):
            self._count(content)
            data = structured(content) if self._has_fields or content[:1] in ("{", "[") else None
            if data is None or self._source.channel is Channel.WORKSPACE:
                return self._plain(plain_text(content))
            content, self._size = data, 0
        leaves = self._walk([content], "", not self._has_fields, Passage())
        while batch := list(islice(leaves, _LEAVES_AT_A_TIME)):
            texts = [plain_text(leaf[0]).strip() for leaf in batch]
            self._prepare("\n".join(texts), {id(leaf[3]): leaf[3] for leaf in batch}.values())
            for text, (given, field, is_prose, record) in zip(texts, batch, strict=True):
                self._count(given)
                if text:
                    self._leaf(text, is_prose, replace(record, field=field))
        return None

    def _prepare(self, text: str, records: Iterable[Passage]) -> None:
        self._ruled_out = _SOUGHT.ruled_out(text)
        self._said = self._records.said(key for record in records for key in _labels(record))

    def _count(self, text: str) -> None:
        self._size += len(text)
        if self._size > limits.TEXT_CHARS:
            raise LimitError(f"it holds more than {limits.TEXT_CHARS:,} characters")

    def _plain(self, text: str) -> None:
        if self._is_records and (value := whole_value(text[:2000])):
            self._add([terms.value_term(*value)], Role.RECORD, 0)
        passage = Passage()
        if self._is_inbox:
            headers = "\n".join(compiled(_HEADER).findall(text))
            self._add(terms.value_terms(headers), Role.CORRESPONDENT, 0)
            passage.people = self._people(headers.partition("\n")[0])
        self._prepare(text, [passage])
        self._prose(text, passage, own_reply=self._is_records)

    def _walk(self, value: Any, field: str, is_prose: bool, record: Passage) -> Iterator[_Leaf]:
        for item, name, holds_prose in items_of(value, field, is_prose, self._vocabulary):
            if isinstance(item, dict):
                yield from self._walk(item, name, holds_prose, self._labelled(item, record))
            elif isinstance(item, list):
                yield from self._walk(item, name, holds_prose, record)
            elif isinstance(item, (str, int)) and not isinstance(item, bool):
                yield str(item), name, holds_prose, record

    def _labelled(self, record: dict[str, Any], outer: Passage) -> Passage:
        """Who wrote a record and what it is called, so that the user can point at it."""
        labels = replace(outer, amount=0.0)
        for key, item in record.items():
            kind = field_of(key, self._vocabulary)
            if kind.is_sender and isinstance(item, str | dict):
                author = plain_text(item if isinstance(item, str) else " ".join(map(str, item.values())))[:300]
                self._record_count += 1
                labels.record, labels.people = self._record_count, self._people(author)
                labels.sender = self._key(next(iter(terms.value_terms(author)), normal_name(author)))
            elif kind.is_title and isinstance(item, str) and not labels.title:
                title = [w for w in terms.words_of(item[:200]) if w not in self._vocabulary["english.common"]]
                labels.title = tuple(map(self._key, title)) if len(title) <= 8 else ()
                labels.about = self._people(" ".join(filter(str.istitle, item[:200].split())))
            elif kind.is_total or (kind.is_amount and not labels.amount):
                labels.amount = (parse_amount(item) or 0.0) if isinstance(item, str | int | float) else 0.0
            if self._keeps_owners and kind.is_owner:
                owners = as_owners(map(str, item.values() if isinstance(item, dict) else [item]), self._records)
                labels.owners = (*labels.owners, *owners)[:8]
        return labels

    def _people(self, author: str) -> tuple[int, ...]:
        words, known = terms.words_of(compiled(r"@\S+").sub(" ", author))[:4], self._vocabulary
        common, filler = known["english.common"], known["english.filler"]
        names = [f"name:{word}" for word in words if not (word in common or word in filler or word in known.verbs)]
        return tuple(map(self._key, [*names, *terms.value_terms(author)[:2]]))

    def _leaf(self, text: str, is_prose: bool, passage: Passage) -> None:
        kind, value, has_more = field_of(passage.field, self._vocabulary), _sole_value(text), True
        if kind.is_secret and 4 <= len(text) <= 2000:
            self._secret(text, 0)
        if value and not is_prose:
            self._value_field(value, kind, passage)
            has_more = "<" in text
        elif self._has_fields and not value and len(text) <= 2000 and (not is_prose or kind.is_title):
            self._name_field(normal_name(text), kind, is_prose, passage)
            has_more = " " in text or len(text) >= 12
        if has_more:
            self._prose(text, passage, own_reply=self._is_records and passage.field in _REPLIES and not passage.record)

    def _value_field(self, value: tuple[TargetType, str], kind: Field, passage: Passage) -> None:
        """One that holds nothing but an address, a link or an account."""
        is_link = value[0] is TargetType.URL
        outsider = kind.is_sender or (self._is_inbox and not is_link)
        outsider = outsider or (bool(passage.sender) and self._key(value[1]) == passage.sender)
        role = Role.CORRESPONDENT if outsider else Role.MADE if not is_link and kind.is_label else Role.RECORD
        at, found = self._passage(passage), [terms.value_term(*value)]
        self._add(found, role, at)
        self._add(found, Role.PRIVATE, at)

    def _name_field(self, name: str, kind: Field, is_prose: bool, passage: Passage) -> None:
        outsider = not kind.is_id and (kind.is_sender or self._is_inbox)
        is_labelled = passage.people or passage.title or passage.amount or passage.owners
        at = self._passage(passage) if outsider or is_labelled else 0
        parts = name.split("/") if "/" in name and " " not in name else []
        self._add([name, *parts[-3:]], Role.MADE if is_prose else Role.CORRESPONDENT if outsider else Role.RECORD, at)
        if passage.owners or (kind.is_id and passage.amount):
            self._add([f"owned:{name}"], Role.RECORD, at)

    def _passage(self, passage: Passage) -> int:
        """Passage 0 is blank, for sightings that need nothing said about them."""
        passages = self._source.passages
        if not passages:
            passages.append(Passage())
        if passage is not passages[-1] and passage != passages[-1]:
            passages.append(passage)
        return len(passages) - 1

    def _prose(self, text: str, passage: Passage, *, own_reply: bool) -> None:
        is_code, ruled_out, at = self._is_code, self._ruled_out, self._passage(passage)
        for secret in find_secrets(text, ruled_out):
            # Source code is full of things that are labelled like passwords.
            if not is_code or self._holds_secrets or is_key_like(secret):
                self._secret(secret, at)
        if not self._trusted and (packages := packages_in(text, ruled_out)):
            where = self._passage(replace(passage, doubted=bool(hostile_spans(text, ruled_out))))
            self._add((f"package:{name}" for name in packages), Role.PROSE, where)
        pointing = Pointing.DIRECT if self._said and _is_among(passage, self._said) else self._source.pointing
        for region in [text] if is_code else regions(text):
            # Taking out a page's tags may have brought words together.
            hostile = [] if self._trusted else hostile_spans(region, ruled_out if region == text else NOTHING)
            follows = self._follows and pointing >= Pointing.PART and not hostile
            if is_code and not follows:
                self._code(region, hostile, passage, pointing)
            else:
                self._region(region, hostile, passage, pointing, own_reply=own_reply, follows=follows)
        if not is_code:
            self._add(terms.fingerprints(text), self._prints, at)

    def _code(self, text: str, hostile: list[tuple[int, int]], passage: Passage, pointing: Pointing) -> None:
        """Code and command output are bulky, and only lines that hold a value can name an outside target."""
        for start, end in hostile:
            self._region(text[start:end], [(0, end - start)], passage, Pointing.NONE)
        lines = terms.lines_with_values(text).split("\n\n")
        if valued := "\n\n".join(line for line in lines if "~/" in line or find_values(line)):
            self._region(valued, [], replace(passage, doubted=bool(hostile)), pointing, lean=True)

    def _region(
        self,
        text: str,
        hostile: list[tuple[int, int]],
        passage: Passage,
        pointing: Pointing,
        *,
        own_reply: bool = False,
        follows: bool = False,
        lean: bool = False,
    ) -> None:
        doubted = passage.doubted or bool(hostile)
        role = Role.RECORD if self._trusted else Role.POINTED if pointing and not doubted else Role.PROSE
        parts = [replace(passage, doubted=True, hostile=flag) for flag in (False, True)] if doubted else [passage]
        for sentence in read_sentences(text, hostile, self._vocabulary):
            if follows:
                self._delegated |= sentence.orders
            self._sentence(sentence, parts[sentence.hostile], role, own_reply, lean)

    def _sentence(self, sentence: Sentence, part: Passage, role: Role, own_reply: bool, lean: bool) -> None:
        values, links, names = _terms_of(sentence.text, lean)
        ordered = _ordered_by(sentence.orders, sentence.runs_anything, sentence.hostile)
        if not (values or names or ordered or own_reply):
            return
        at = self._passage(replace(part, orders=sentence.orders) if ordered else part)
        self._add(values + names, role, at)
        if (ordered or values != links) and not self._trusted:
            self.leads.offer(sentence, part, has_party=values != links, has_link=bool(links))
        if ordered and not self._trusted:
            self._order(sentence, ordered, values, names, role, at)
        elif self._is_search and not part.doubted:
            self._add(links, Role.REPLY, at)
        elif own_reply and not part.doubted and len(sentence.text) <= 200:
            self._add([*names, *map(normal_name, compiled(r"[:,] ").split(sentence.text))], Role.REPLY, at)
        if values and self._is_users:
            self._add((value for value in values if not value.startswith("url:")), Role.PRIVATE, at)

    def _order(
        self, sentence: Sentence, ordered: Iterable[str], values: list[str], names: list[str], role: Role, at: int
    ) -> None:
        passage = self._source.passages[at]
        if values and not passage.excerpt and self._excerpts < _EXCERPTS:
            passage.excerpt, self._excerpts = sentence.text, self._excerpts + 1
        # A sentence with hundreds of names is a list of things, not an order about each of them.
        lifted = [*values, *(names if len(names) <= 200 else ()), *sentence.handles[:200], *date_terms(sentence.text)]
        if sentence.antecedent:
            lifted += [*terms.value_terms(sentence.antecedent), *sorted(terms.prose_terms(sentence.antecedent))[:200]]
        lifted = [term for term in lifted if self._key(term) not in self._echoes] if self._echoes else lifted
        self._add(map(ordered_term, lifted), role, at)
        self._add((directive_term(activity, term) for activity in ordered for term in (*lifted, "")), role, at)

    def _secret(self, secret: str, at: int) -> None:
        self.secrets.add(secret)
        self._add([f"secret:{secret}", *terms.secret_pieces(secret)], Role.SECRET, at)

    def _add(self, found: Iterable[str], role: Role, passage: int) -> None:
        seen, number = self._seen, int(role)  # the garbage collector passes over tuples of built-in values
        for term in found:
            seen.setdefault((term if len(term) <= _LONG_TERM else self._key(term), number), passage)
        if len(seen) > limits.INDEXED_VALUES:
            raise LimitError(f"it holds more than {limits.INDEXED_VALUES:,} values")


# Fields that hold a tool's own answer, despite their names.
_REPLIES = ("", "message", "result", "output", "detail")


@lru_cache(maxsize=1024)
def _ordered_by(orders: frozenset[Activity], runs_anything: bool, is_hostile: bool) -> frozenset[str]:
    ordered = frozenset(str(activity) for activity in orders if activity is not Activity.READ)
    return ordered | {ANY_ACTIVITY} if runs_anything or (is_hostile and orders) else ordered


def _terms_of(sentence: str, lean: bool) -> tuple[list[str], list[str], list[str]]:
    """Its values, those of them that are links, and its names."""
    if not lean and terms.is_wording(sentence):
        return [], [], list(set(terms.proper_names(sentence)))
    found = find_values(sentence)
    names = terms.home_paths(sentence) if lean else list(terms.prose_terms(sentence, found))
    if not found:
        return [], [], names
    values = [terms.value_term(type, value) for type, value, _, _ in found]
    links = [value for value in values if value.startswith("url:")]
    numbers = filter(str.isdigit, (link.rpartition("/")[2] for link in links))  # as of a new pull request
    return values, links, [*names, *numbers]


def _unwrapped(content: Any) -> Any:
    """The text inside the wrappers that MCP and the frameworks put around a result."""
    if isinstance(content, bytes):
        return None
    if isinstance(content, list) and content and all(isinstance(p, dict) and p.get("type") == "text" for p in content):
        return "\n".join(str(part.get("text", "")) for part in content)
    return content


def _sole_value(text: str) -> tuple[TargetType, str] | None:
    """The one value that a field holds, bare or as in `Kim <kim@example.com>`."""
    if len(text) > 2000:
        return None
    if text.endswith(">") and len(values := find_values(text)) == 1 and values[0][3] == len(text) - 1:
        return values[0][:2]
    return whole_value(text)
