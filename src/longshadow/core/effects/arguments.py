"""Sorting an unfamiliar tool's arguments into targets, payload and amount."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from longshadow.core.effects.paths import path_target
from longshadow.core.effects.tool_names import Reading
from longshadow.core.model.effects import Activity, Kind, Place, Target, TargetType
from longshadow.core.policy.schema import ToolPolicy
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


class _Field(NamedTuple):
    """One argument, as far as it bears on being a target."""

    keys: tuple[str, ...]
    name: str
    words: Sequence[str]
    head: Sequence[str]
    """The word of the name that says what the value is: "email" in `backup_email_list`."""
    text: str
    shape: tuple[TargetType, str] | None

    def target(self, type: TargetType) -> list[Target]:
        if type is TargetType.URL:
            return [url_target(self.text, self.name)]
        return [Target(type, normal_value(type, self.text), self.name)]

    @property
    def is_url(self) -> bool:
        return self.shape is not None and self.shape[0] is TargetType.URL


class ArgumentRoles:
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
        self._stated: list[float | None] = []
        """The values of the argument that the policy calls the amount."""

    @property
    def amount(self) -> float | None:
        if self._stated:
            return None if None in self._stated else self._unit * sum(filter(None, self._stated))
        if totals := [self._amounts[name] for name in ("total", "amount", "sum", "value") if name in self._amounts]:
            return max(totals)
        return sum(self._amounts.values()) * self._quantity if self._amounts else None

    def add_all(self, values: Sequence[Leaf], entry: ToolPolicy) -> None:
        listed = entry.targets
        if listed and not any(key in listed for keys, _ in values for key in keys):
            listed = None  # misspelt, or the tool has changed
        for keys, value in values:
            if entry.amount and entry.amount in keys:
                self._stated.append(parse_amount(value))
            else:
                self._add(keys, value, None if listed is None else any(key in listed for key in keys))
        self.has_unread_amount |= None in self._stated
        self._join_repository()

    def _add(self, keys: tuple[str, ...], value: object, is_target: bool | None) -> None:
        """`is_target` is the policy's word on this argument; None leaves it to the vocabulary."""
        text = str(value).strip()
        text = plain_text(with_one_host(text) if "://" in text[:16] else text).strip()
        if text.lower() in _SELF:
            return
        words = self._vocabulary.name_words(keys[-1]) if keys else ()
        if not is_target and self._add_amount(words, value):
            return
        name = keys[-1] if keys else ""
        outer = self._vocabulary.name_words(keys[0]) if keys else ()
        is_attached = self._vocabulary.has("field.attachment", outer) and outer[:2] != ("data", "source")
        if is_attached and self._add_source(name, words, text):
            return
        found = [] if is_target is False else self._targets(keys, words, text)
        if is_target and not found:
            found = list(self._parties(name, text, TargetType.NAME))
        self.targets += found
        if not found:
            self.content.append(text)

    def _join_repository(self) -> None:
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

    def _targets(self, keys: tuple[str, ...], words: Sequence[str], text: str) -> list[Target]:
        if tuple(words[:2]) == ("number", "of") or (len(words) > 1 and words[0] == "num"):
            return []
        words = words[: words.index("of")] if "of" in words[1:] else words
        head = words[-2:-1] if len(words) > 1 and words[-1] in _SUFFIXES else words[-1:]
        field = _Field(
            keys, keys[-1] if keys else "", words, head, text, whole_value(text) if len(text) < 8192 else None
        )
        only_looks = self._activity.kind in (Kind.READ, Kind.FETCH) or self._activity is Activity.SIGN_IN
        return self._location(field) or (self._looked_up(field) if only_looks else self._by_role(field))

    def _location(self, field: _Field) -> list[Target]:
        """A link, a mailbox or a path that the argument's name announces."""
        has, text = self._vocabulary.has, field.text
        is_link = field.shape or "://" in text[:16] or (" " not in text and ("." in text or ":" in text))
        if has("field.url", field.head) and is_link:
            return field.target(TargetType.URL)
        if "@" in text:
            is_delivered_to = self._is_delivered_to(field.keys, field.words)
            return list(self._parties(field.name, text, TargetType.NAME)) if is_delivered_to else []
        if has("field.path", field.head) and "://" not in text and self._activity.kind is not Kind.SPEND:
            return [path_target(text, self._place, field.name)]
        return []

    def _looked_up(self, field: _Field) -> list[Target]:
        has = self._vocabulary.has
        if field.is_url and ("://" in field.text or not has("field.prose", field.head)):
            return field.target(TargetType.URL)
        if self._activity is Activity.DOWNLOAD and has("field.thing", field.head) and len(field.text) < 200:
            return field.target(TargetType.NAME)
        return []

    def _by_role(self, field: _Field) -> list[Target]:
        """For a call that changes something: what the argument's name makes of its value."""
        has, activity = self._vocabulary.has, self._activity
        _, name, words, head, text, shape = field
        if activity is Activity.CREDENTIALS and (has("field.secret", head) or "key" in head):
            return [] if {"old", "current"} & set(words) else [Target(TargetType.SECRET, text, name)]
        if has("field.prose", head):
            return []
        if activity is Activity.PAY and self._is_payee(words):
            is_detail = {"date", "currency", "type", "bank", "country"} & set(head)
            return [] if is_detail else list(self._parties(name, text, TargetType.ACCOUNT))
        if has("field.sender", words) or (activity.kind is Kind.SPEND and has("field.instrument", words)):
            return []  # who pays, and with what, is the user's own side of the call
        if has("field.recipient", head) and (shape or "@" in text or head[0] not in _NOT_A_PERSON):
            # In a form, these are what is filled in.
            return [] if activity is Activity.UPLOAD else list(self._parties(name, text, TargetType.NAME))
        return self._by_value(field)

    def _by_value(self, field: _Field) -> list[Target]:
        keys, name, words, head, text, shape = field
        if self._activity is Activity.UPLOAD:
            return field.target(TargetType.URL) if field.is_url and len(keys) < 2 else self._named_thing(field)
        if self._vocabulary.has("field.id", head) and words[-2:] != ("phone", "number"):
            if _NUMBER.fullmatch(text) and "." in text:
                return []
            text = text.removeprefix("refs/").removeprefix("heads/") if head[0] == "ref" else text
            return [Target(TargetType.RECORD, normal_value(TargetType.RECORD, text), name)]
        if shape:
            return field.target(TargetType.URL) if field.is_url else [Target(*shape, name)]
        if "@" in text:
            return [Target(type, value, name) for type, value, _, _ in find_values(text) if type is TargetType.ADDRESS]
        return self._named_thing(field)

    def _named_thing(self, field: _Field) -> list[Target]:
        keys, _, words, head, text, _ = field
        is_named = len(keys) == 1 and len(text) < 200 and (self._things & set(head) or words == ("name",))
        if not is_named or _NUMBER.fullmatch(text) or head[0] in ("status", "state", "type"):
            return []
        return field.target(TargetType.NAME)

    def _is_delivered_to(self, keys: tuple[str, ...], words: Sequence[str]) -> bool:
        """Whether a message would reach this, though its name sounds like the sender's side, or like prose."""
        is_below_recipient = len(keys) > 1 and keys[-2].lower() in ("to", "cc", "bcc")
        return self._activity is Activity.MESSAGE and (is_below_recipient or "reply+to" in words)

    def _is_payee(self, words: Sequence[str]) -> bool:
        has = self._vocabulary.has
        return has("field.payee", words) and not has("field.sender", words) and "source" not in words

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
