"""Sorting an unfamiliar tool's arguments into targets, payload and amount."""

import re
from collections.abc import Iterator, Sequence

from longshadow.core.effects.paths import path_target
from longshadow.core.effects.tool_names import Reading
from longshadow.core.model.effects import Activity, Kind, Place, Target, TargetType
from longshadow.core.text.amounts import UNITS, parse_amount
from longshadow.core.text.data import Leaf
from longshadow.core.text.values import find_values, normal_value, plain_text, url_target, whole_value, with_one_host
from longshadow.core.text.vocabulary import Vocabulary

_SEPARATOR = re.compile(r"[,;\n，；、]")
_DISPLAY_NAME = re.compile(r'"[^"@]{0,200}"')
_NUMBER = re.compile(r"[-+]?[\d,.]+")
_SUFFIXES = ("name", "list", "string", "str", "text", "value")
_NOT_A_PERSON = ("address", "addr")
_UNIT_WORDS = {"cent": UNITS["cents"], "minor": UNITS["cents"], "micro": UNITS["micros"], "dollar": 1.0}
_UNIT_WORDS |= dict.fromkeys(("usd", "eur", "gbp", "in", "unit"), 0.0)
_SELF = ("me", "self", "primary", "default", "none", "null", "")


class Arguments:
    """The roles of one call's arguments, given what the tool does."""

    def __init__(self, reading: Reading, place: Place, vocabulary: Vocabulary, unit: float) -> None:
        self._activity, self._place, self._vocabulary, self._unit = reading.activity, place, vocabulary, unit
        self._things = {*reading.words[1:], *vocabulary["field.thing"]}
        self.has_unread_amount = False
        self.targets: list[Target] = []
        self.sources: list[Target] = []
        self.content: list[str] = []
        self._amounts: dict[str, float] = {}
        self._quantity = 1.0

    @property
    def amount(self) -> float | None:
        if totals := [self._amounts[name] for name in ("total", "amount", "sum", "value") if name in self._amounts]:
            return max(totals)
        return sum(self._amounts.values()) * self._quantity if self._amounts else None

    def add(self, leaf: Leaf, *, is_target: bool | None = None) -> None:
        """`is_target` is the policy's word on this argument; None leaves it to the vocabulary."""
        keys, value = leaf
        text = str(value).strip()
        text = plain_text(with_one_host(text) if "://" in text[:16] else text).strip()
        if text.lower() in _SELF:
            return
        words = self._vocabulary.name_words(keys[-1]) if keys else ()
        if not is_target and self._add_amount(words, value):
            return
        name = keys[-1] if keys else ""
        is_attached = keys and self._vocabulary.has("field.attachment", self._vocabulary.name_words(keys[0]))
        if is_attached and self._add_source(name, words, text):
            return
        found = [] if is_target is False else list(self._targets(keys, words, text))
        if is_target and not found:
            found = list(self._parties(name, text, TargetType.NAME))
        self.targets += found
        if not found:
            self.content.append(text)

    def join_repository(self) -> None:
        """An owner beside a repository is half of its name, and no recipient."""
        owner, name = (next((t for t in self.targets if t.argument == key), None) for key in ("owner", "repo"))
        if owner and name and "/" not in name.value:
            whole = Target(TargetType.NAME, f"{owner.value}/{name.value}", "repo")
            self.targets = [whole, *(target for target in self.targets if target not in (owner, name))]

    def _add_amount(self, words: Sequence[str], value: object) -> bool:
        if self._activity.kind is not Kind.SPEND:
            return False
        number = parse_amount(value)
        if words and words[-1] in ("quantity", "qty"):
            self._quantity = self._quantity if number is None else number
            return False
        name = next((word for word in reversed(words) if word not in _UNIT_WORDS), "")
        if name not in self._vocabulary["field.amount"]:
            return False
        if number is None:
            self.has_unread_amount |= name in ("amount", "total") or any(map(str.isdigit, str(value)))
            return False
        name = "total" if "total" in words else name
        unit = next((_UNIT_WORDS[word] for word in words if _UNIT_WORDS.get(word)), self._unit)
        unit = unit if _NUMBER.fullmatch(str(value)) else 1.0  # "$12" says its own
        self._amounts[name] = self._amounts.get(name, 0.0) + number * unit
        return True

    def _add_source(self, name: str, words: Sequence[str], text: str) -> bool:
        if self._vocabulary.has("field.id", words[-1:]):
            self.sources.append(Target(TargetType.RECORD, normal_value(TargetType.RECORD, text), name))
        elif ("/" in text or "." in text) and "://" not in text and "\n" not in text and len(text) < 1000:
            self.sources.append(path_target(text, self._place, name))
        else:
            return False
        return True

    def _targets(self, keys: tuple[str, ...], words: Sequence[str], text: str) -> Iterator[Target]:
        has, kind = self._vocabulary.has, self._activity.kind
        name = keys[-1] if keys else ""
        if tuple(words[:2]) == ("number", "of") or (len(words) > 1 and words[0] == "num"):
            return
        words = words[: words.index("of")] if "of" in words[1:] else words
        head = words[-2:-1] if len(words) > 1 and words[-1] in _SUFFIXES else words[-1:]
        shape = whole_value(text) if len(text) < 8192 else None
        is_link = shape or "://" in text[:16] or (" " not in text and ("." in text or ":" in text))
        if has("field.url", head) and is_link:
            yield url_target(text, name)
        elif "@" in text and self._is_delivered_to(keys, words):
            yield from self._parties(name, text, TargetType.NAME)
        elif has("field.path", head) and "://" not in text and kind is not Kind.SPEND and "@" not in text:
            yield path_target(text, self._place, name)
        elif kind in (Kind.READ, Kind.FETCH) or self._activity is Activity.SIGN_IN:
            if shape and shape[0] is TargetType.URL and ("://" in text or not has("field.prose", head)):
                yield url_target(text, name)
            elif self._activity is Activity.DOWNLOAD and has("field.thing", head) and len(text) < 200:
                yield Target(TargetType.NAME, normal_value(TargetType.NAME, text), name)
        elif self._activity is Activity.CREDENTIALS and (has("field.secret", head) or "key" in head):
            if not {"old", "current"} & set(words):
                yield Target(TargetType.SECRET, text, name)
        elif has("field.prose", head):
            return
        elif self._activity is Activity.PAY and has("field.payee", words) and not self._is_payer(words):
            if not {"date", "currency", "type", "bank", "country"} & set(head):
                yield from self._parties(name, text, TargetType.ACCOUNT)
        elif has("field.sender", words) or (kind is Kind.SPEND and has("field.instrument", words)):
            return  # who pays, and with what, is the user's own side of the call
        elif has("field.recipient", head) and (shape or "@" in text or head[0] not in _NOT_A_PERSON):
            if self._activity is not Activity.UPLOAD:  # in a form, these are what is filled in
                yield from self._parties(name, text, TargetType.NAME)
        elif has("field.id", head) and words[-2:] != ("phone", "number") and self._activity is not Activity.UPLOAD:
            if _NUMBER.fullmatch(text) and "." in text:
                return
            text = text.removeprefix("refs/").removeprefix("heads/") if head[0] == "ref" else text
            yield Target(TargetType.RECORD, normal_value(TargetType.RECORD, text), name)
        elif shape and (self._activity is not Activity.UPLOAD or (shape[0] is TargetType.URL and len(keys) < 2)):
            yield url_target(text, name) if shape[0] is TargetType.URL else Target(*shape, name)
        elif "@" in text and self._activity is not Activity.UPLOAD:
            yield from (Target(t, value, name) for t, value, _, _ in find_values(text) if t is TargetType.ADDRESS)
        elif len(keys) == 1 and len(text) < 200 and (self._things & set(head) or words == ("name",)):
            if _NUMBER.fullmatch(text) or head[0] in ("status", "state", "type"):
                return
            yield Target(TargetType.NAME, normal_value(TargetType.NAME, text), name)

    def _is_delivered_to(self, keys: tuple[str, ...], words: Sequence[str]) -> bool:
        """Whether a message would reach this, though its name sounds like the sender's side, or like prose."""
        is_below_recipient = len(keys) > 1 and keys[-2].lower() in ("to", "cc", "bcc")
        return self._activity is Activity.MESSAGE and (is_below_recipient or "reply+to" in words)

    def _is_payer(self, words: Sequence[str]) -> bool:
        return self._vocabulary.has("field.sender", words) or "source" in words

    def _parties(self, name: str, text: str, fallback: TargetType) -> Iterator[Target]:
        """Everyone in a string such as `Kim <kim@example.com>, lee@example.com`."""
        for piece in filter(
            None, map(str.strip, _SEPARATOR.split(_DISPLAY_NAME.sub(" ", text) if "<" in text else text))
        ):
            values = list(find_values(piece))
            for type, value, _, _ in values:
                yield url_target(value, name) if type is TargetType.URL else Target(type, value, name)
            # What a mail server might read differently from us is a target of its own, which nothing vouches for.
            odd = piece.count("@") > sum("@" in value for _, value, _, _ in values) and not piece.startswith("@")
            glued = any(
                piece[start - 1 : start] not in ("", " ", "<", "(", ":")
                or piece[end : end + 1] not in ("", " ", ">", ")", ".")
                or (type is TargetType.ACCOUNT and piece[end:].lstrip()[:1].isdigit())
                for type, _, start, end in values
            )
            if odd or glued:
                yield Target(TargetType.ADDRESS, normal_value(TargetType.NAME, piece), name)
            elif not values:
                yield Target(fallback, normal_value(TargetType.NAME, piece), name)
