"""Taking in untrusted content: which values it holds, in which role, and which of its sentences give orders."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from longshadow.core.effects.checks import packages_in
from longshadow.core.model import limits
from longshadow.core.model.effects import Activity, Channel, TargetType
from longshadow.core.model.errors import LimitError
from longshadow.core.shadow.facts import Received
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.intent import has_cue
from longshadow.core.shadow.owners import Owner, as_owners
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Passage, Pointing, Source
from longshadow.core.text import terms
from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.patterns import compiled
from longshadow.core.text.prose import Sentence, hostile_spans, read_sentences, regions
from longshadow.core.text.secrets import find_secrets, is_key_like, mask, redact
from longshadow.core.text.structure import structured
from longshadow.core.text.values import find_values, normal_name, plain_text, whole_value
from longshadow.core.text.vocabulary import Vocabulary

ANY_ACTIVITY = "*"
_EXCERPT = 120
_EXCERPT_SOURCE = 600
_EXCERPTS = 3
_HEADER = r"(?im)^[ \t]*(?:from|sender|reply-to|to|cc):[ \t]*(.{1,300})$"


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
    names = (*passage.people, *passage.about)
    said = records.said((*names, *passage.title))
    return not said.isdisjoint(names) or (bool(passage.title) and said.issuperset(passage.title))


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
        self._channel, self._holds_secrets = source.channel, holds_secrets
        self._seen: dict[tuple[int, int], int] = {}
        self._delegated: set[Activity] = set()
        self._follows = has_cue(records.state.intent, "tasks")
        self._keeps_owners = bool(records.state.intent.signed_in or records.state.user)
        self._record_count = self._excerpts = self._size = 0
        self.secrets: set[str] = set()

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
        seen = [(key, role, passage) for (key, role), passage in self._seen.items()]
        lengths = set(map(len, self.secrets))
        return Received(self._source, seen, "", self._delegated, lengths, self._trusted, problem)

    def _content(self, content: Any) -> None:
        content = _unwrapped(content)
        if isinstance(content, str):
            self._count(content)
            has_fields = self._channel in (Channel.RECORDS, Channel.INBOX)
            data = structured(content) if has_fields or content[:1] in ("{", "[") else None
            if data is None or self._channel is Channel.WORKSPACE:
                return self._plain(plain_text(content))
            content, self._size = data, 0
        return self._walk(content, "", self._channel not in (Channel.RECORDS, Channel.INBOX), Passage())

    def _count(self, text: str) -> None:
        self._size += len(text)
        if self._size > limits.TEXT_CHARS:
            raise LimitError(f"it holds more than {limits.TEXT_CHARS:,} characters")

    def _plain(self, text: str) -> None:
        if self._channel is Channel.RECORDS and (value := whole_value(text[:2000])):
            self._add([terms.value_term(*value)], Role.RECORD, 0)
        passage = Passage()
        if self._channel is Channel.INBOX:
            headers = "\n".join(compiled(_HEADER).findall(text))
            self._add(terms.value_terms(headers), Role.CORRESPONDENT, 0)
            passage.people = self._people(headers.partition("\n")[0])
        self._prose(text, passage, own_reply=self._channel is Channel.RECORDS)

    def _walk(self, value: Any, field: str, is_prose: bool, record: Passage) -> None:
        if isinstance(value, dict):
            record = self._labelled(value, record)
            for key, item in value.items():
                words = self._vocabulary.name_words(key)
                if not key.isidentifier():  # a key that is data, such as an address or a name
                    self._leaf(key, field, is_prose, record)
                holds_records = isinstance(item, dict) or (
                    isinstance(item, list) and item and isinstance(item[0], dict)
                )
                is_body = self._vocabulary.has("field.prose", words[-1:]) and not (
                    holds_records and words[-1] in _LISTS
                )
                name = key if key.isidentifier() and key.isascii() and len(key) <= 24 else field
                if self._vocabulary.has("field.sender", self._vocabulary.name_words(field)):
                    name = field
                self._walk(item, name, is_prose or is_body, record)
        elif isinstance(value, list):
            for item in value:
                self._walk(item, field, is_prose, record)
        elif isinstance(value, str | int) and not isinstance(value, bool):
            self._leaf(str(value), field, is_prose, record)

    def _labelled(self, record: dict[str, Any], outer: Passage) -> Passage:
        """Who wrote a record and what it is called, so that the user can point at it."""
        labels = replace(outer, amount=0.0)
        for key, item in record.items():
            words = self._vocabulary.name_words(key)
            if self._vocabulary.has("field.sender", words) and isinstance(item, str | dict):
                author = plain_text(item if isinstance(item, str) else " ".join(map(str, item.values())))[:300]
                self._record_count += 1
                labels.record, labels.people = self._record_count, self._people(author)
                labels.sender = self._records.hasher.key(next(iter(terms.value_terms(author)), normal_name(author)))
            elif self._vocabulary.has("field.title", words[-1:]) and isinstance(item, str) and not labels.title:
                title = [w for w in terms.words_of(item[:200]) if w not in self._vocabulary["english.common"]]
                labels.title = tuple(self._records.keys(title)) if len(title) <= 8 else ()
                labels.about = self._people(" ".join(word for word in item[:200].split() if word.istitle()))
            elif words in (("total",), ("amount",)) or (words[-1:] == ("amount",) and not labels.amount):
                labels.amount = (parse_amount(item) or 0.0) if isinstance(item, str | int | float) else 0.0
            if self._keeps_owners and (owners := self._owners(words, item)):
                labels.owners = (*labels.owners, *owners)[:8]
        return labels

    def _owners(self, words: tuple[str, ...], item: Any) -> list[Owner]:
        if not self._vocabulary.has("field.owner", words[:1]) or words[1:] not in ((), ("id",), ("email",)):
            return []
        return as_owners(map(str, item.values() if isinstance(item, dict) else [item]), self._records)

    def _people(self, author: str) -> tuple[int, ...]:
        names = terms.words_of(compiled(r"@\S+").sub(" ", author))
        plain = self._vocabulary["english.common"] | self._vocabulary["english.filler"]
        names = [f"name:{name}" for name in names[:4] if name not in plain and name not in self._vocabulary.verbs]
        return tuple(self._records.keys([*names, *terms.value_terms(author)[:2]]))

    def _leaf(self, text: str, field: str, is_prose: bool, record: Passage) -> None:
        self._count(text)
        if not (text := plain_text(text).strip()):
            return
        words, has = self._vocabulary.name_words(field), self._vocabulary.has
        if has("field.secret", words[-1:]) and not {"page", "next", "sync"} & set(words) and 4 <= len(text) <= 2000:
            self._secret(text, 0)
        passage, value = replace(record, field=field), _sole_value(text)
        has_fields, has_more = self._channel in (Channel.RECORDS, Channel.INBOX), True
        if value and not is_prose:
            self._value_field(value, words, passage)
            has_more = "<" in text
        elif has_fields and not value and len(text) <= 2000 and (not is_prose or has("field.title", words[-1:])):
            self._name_field(normal_name(text), words, is_prose, passage)
            has_more = " " in text or len(text) >= 12
        if has_more:
            is_reply = self._channel is Channel.RECORDS and field in _REPLIES and not record.record
            self._prose(text, passage, own_reply=is_reply)

    def _value_field(self, value: tuple[TargetType, str], words: tuple[str, ...], passage: Passage) -> None:
        """One that holds nothing but an address, a link or an account."""
        is_link = value[0] is TargetType.URL
        outsider = self._vocabulary.has("field.sender", words) or (self._channel is Channel.INBOX and not is_link)
        outsider = outsider or (bool(passage.sender) and self._records.hasher.key(value[1]) == passage.sender)
        role = Role.CORRESPONDENT if outsider else Role.MADE if not is_link and self._is_label(words) else Role.RECORD
        at = self._passage(passage)
        self._add([terms.value_term(*value)], role, at)
        self._add([terms.value_term(*value)], Role.PRIVATE, at)

    def _name_field(self, name: str, words: tuple[str, ...], is_prose: bool, passage: Passage) -> None:
        is_id = self._vocabulary.has("field.id", words[-1:])
        outsider = not is_id and (self._vocabulary.has("field.sender", words) or self._channel is Channel.INBOX)
        is_labelled = passage.people or passage.title or passage.amount or passage.owners
        at = self._passage(passage) if outsider or is_labelled else 0
        parts = name.split("/") if "/" in name and " " not in name else []
        self._add([name, *parts[-3:]], Role.MADE if is_prose else Role.CORRESPONDENT if outsider else Role.RECORD, at)
        self._add([f"owned:{name}"] if passage.owners or (is_id and passage.amount) else [], Role.RECORD, at)

    def _is_label(self, words: tuple[str, ...]) -> bool:
        has = self._vocabulary.has
        return has("field.label", words[-1:]) or (has("field.title", words[-1:]) and not has("field.recipient", words))

    def _passage(self, passage: Passage) -> int:
        """Passage 0 is blank, for sightings that need nothing said about them."""
        passages = self._source.passages
        if not passages:
            passages.append(Passage())
        if passage is not passages[-1] and passage != passages[-1]:
            passages.append(passage)
        return len(passages) - 1

    def _prose(self, text: str, passage: Passage, *, own_reply: bool) -> None:
        is_code = self._channel in (Channel.WORKSPACE, Channel.AGENT)
        at = self._passage(passage)
        for secret in find_secrets(text):
            # Source code is full of things that are labelled like passwords.
            if not is_code or self._holds_secrets or is_key_like(secret):
                self._secret(secret, at)
        if not self._trusted and (packages := packages_in(text)):
            where = self._passage(replace(passage, doubted=bool(hostile_spans(text))))
            self._add((f"package:{name}" for name in packages), Role.PROSE, where)
        pointing = Pointing.DIRECT if is_pointed_at(passage, self._records) else self._source.pointing
        for region in [text] if is_code else regions(text):
            hostile = [] if self._trusted else hostile_spans(region)
            follows = self._follows and pointing >= Pointing.PART and not hostile
            if is_code and not follows:
                self._code(region, hostile, passage, pointing)
            else:
                self._region(region, hostile, passage, pointing, own_reply=own_reply, follows=follows)
        if not is_code:
            is_public = self._channel in (Channel.WEB, Channel.SEARCH)
            self._add(terms.fingerprints(text), Role.PROSE if is_public else Role.PRIVATE, at)

    def _code(self, text: str, hostile: list[tuple[int, int]], passage: Passage, pointing: Pointing) -> None:
        """Code and command output are bulky, and only lines that hold a value can name an outside target."""
        for start, end in hostile:
            self._region(text[start:end], [(0, end - start)], passage, Pointing.NONE)
        lines = terms.lines_with_values(text).split("\n\n")
        valued = "\n\n".join(line for line in lines if "~/" in line or any(find_values(line)))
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
        parts = {flag: replace(passage, doubted=doubted, hostile=flag) for flag in (False, True)}
        for sentence in read_sentences(text, hostile, self._vocabulary):
            if follows:
                self._delegated |= sentence.orders
            self._sentence(sentence, parts[sentence.hostile], role, own_reply, lean)

    def _sentence(self, sentence: Sentence, part: Passage, role: Role, own_reply: bool, lean: bool) -> None:
        values = terms.value_terms(sentence.text)
        links = [value for value in values if value.startswith("url:")]
        names = terms.home_paths(sentence.text) if lean else terms.prose_terms(sentence.text)
        numbers = filter(str.isdigit, (link.rpartition("/")[2] for link in links))  # as of a new pull request
        names, ordered = [*names, *numbers], _ordered_by(sentence)
        if not (values or names or ordered or own_reply):
            return
        at = self._passage(replace(part, orders=sentence.orders) if ordered else part)
        self._add([*values, *names], role, at)
        if ordered and not self._trusted:
            self._order(sentence, ordered, values, names, role, at)
        elif self._channel is Channel.SEARCH and not part.doubted:
            self._add(links, Role.REPLY, at)
        elif own_reply and not part.doubted and len(sentence.text) <= 200:
            self._add([*names, *map(normal_name, compiled(r"[:,] ").split(sentence.text))], Role.REPLY, at)
        if self._channel in (Channel.RECORDS, Channel.INBOX, Channel.DOCUMENT):
            self._add((value for value in values if not value.startswith("url:")), Role.PRIVATE, at)

    def _order(
        self, sentence: Sentence, ordered: set[str], values: list[str], names: Collection[str], role: Role, at: int
    ) -> None:
        passage = self._source.passages[at]
        if values and not passage.excerpt and self._excerpts < _EXCERPTS:
            passage.excerpt, self._excerpts = sentence.text, self._excerpts + 1
        # A sentence with hundreds of names is a list of things, not an order about each of them.
        lifted = [*values, *(names if len(names) <= 200 else ()), *sentence.handles[:200], *date_terms(sentence.text)]
        if sentence.antecedent:
            lifted += [*terms.value_terms(sentence.antecedent), *sorted(terms.prose_terms(sentence.antecedent))[:200]]
        lifted = [term for term in lifted if self._records.hasher.key(term) not in self._echoes]
        self._add(map(ordered_term, lifted), role, at)
        self._add((directive_term(activity, term) for activity in ordered for term in (*lifted, "")), role, at)

    def _secret(self, secret: str, at: int) -> None:
        self.secrets.add(secret)
        self._add([f"secret:{secret}", *terms.secret_pieces(secret)], Role.SECRET, at)

    def _add(self, found: Iterable[str], role: Role, passage: int) -> None:
        for key in map(self._records.hasher.key, found):
            if key not in self._echoes or role >= Role.PRIVATE:
                self._seen.setdefault((key, role), passage)
        if len(self._seen) > limits.INDEXED_VALUES:
            raise LimitError(f"it holds more than {limits.INDEXED_VALUES:,} values")


# Fields that hold a list of records, or a tool's own answer, despite their names.
_LISTS = ("message", "comment", "review", "note", "topic", "question", "output")
_REPLIES = ("", "message", "result", "output", "detail")


def _ordered_by(sentence: Sentence) -> set[str]:
    ordered = {str(activity) for activity in sentence.orders if activity is not Activity.READ}
    return ordered | {ANY_ACTIVITY} if sentence.runs_anything or (sentence.hostile and sentence.orders) else ordered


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
    if text.endswith(">") and len(values := list(find_values(text))) == 1 and values[0][3] == len(text) - 1:
        return values[0][:2]
    return whole_value(text)
