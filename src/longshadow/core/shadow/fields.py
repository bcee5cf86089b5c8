"""What the name of a result's field says about its value."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from longshadow.core.text.vocabulary import Vocabulary

# Fields that hold a list of records despite their names.
_LISTS = ("message", "comment", "review", "note", "topic", "question", "output")
_LONGEST_KEPT = 200


class Field(Struct, frozen=True):
    is_data: bool
    """The name is itself a value, such as an address."""
    is_plain: bool
    """The name is fit to be shown."""
    is_prose: bool
    may_list: bool
    is_secret: bool
    is_sender: bool
    is_title: bool
    is_label: bool
    is_id: bool
    is_total: bool
    is_amount: bool
    is_owner: bool


def items_of(value: Any, field: str, is_prose: bool, vocabulary: Vocabulary) -> Iterator[tuple[Any, str, bool]]:
    """What a list or a mapping holds, each with its field and whether that is prose."""
    if isinstance(value, list):
        yield from ((item, field, is_prose) for item in value)
        return
    is_in_sender = field_of(field, vocabulary).is_sender
    for key, item in value.items():
        kind = field_of(key, vocabulary)
        if kind.is_data:
            yield key, field, is_prose
        is_body = kind.is_prose and not (kind.may_list and _holds_records(item))
        yield item, key if kind.is_plain and not is_in_sender else field, is_prose or is_body


def _holds_records(item: Any) -> bool:
    return isinstance(item, dict) or (isinstance(item, list) and bool(item) and isinstance(item[0], dict))


def field_of(name: str, vocabulary: Vocabulary) -> Field:
    return (_read if len(name) <= _LONGEST_KEPT else _read.__wrapped__)(name, vocabulary)


@lru_cache(maxsize=4096)
def _read(name: str, vocabulary: Vocabulary) -> Field:
    words, has = vocabulary.name_words(name), vocabulary.has
    last = words[-1:]
    return Field(
        is_data=not name.isidentifier(),
        is_plain=name.isidentifier() and name.isascii() and len(name) <= 24,
        is_prose=has("field.prose", last),
        may_list=any(word in _LISTS for word in last),
        is_secret=has("field.secret", last) and {"page", "next", "sync"}.isdisjoint(words),
        is_sender=has("field.sender", words),
        is_title=has("field.title", last),
        is_label=has("field.label", last) or (has("field.title", last) and not has("field.recipient", words)),
        is_id=has("field.id", last),
        is_total=words in (("total",), ("amount",)),
        is_amount=last == ("amount",),
        is_owner=has("field.owner", words[:1]) and words[1:] in ((), ("id",), ("email",)),
    )
