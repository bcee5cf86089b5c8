"""Whose a record is, and who is signed in. Both are kept as keys: of an id, and of the kind of id that it is."""

from collections.abc import Iterable

from longshadow.core.shadow.records import Records
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import normal_name

Owner = tuple[int, int]
_SIGNED_IN = (
    r"(?i)\b(?:(?:signed|logged)[- ]in|authenticated|verified|current) (?:as\b|(?:customer|user|person|patient|member|"
    r"employee|client|caller|account|guest|student|tenant)\b(?: id)?(?: is\b|:))((?:[^.\n]|\.(?=\S)){1,200})"
)
_ID = r"[\w.+-]+@[\w.-]+\w|[\w-]*[\d_][\w-]*"


def signed_in(text: str, records: Records) -> list[Owner]:
    """As the operator's prompt names them."""
    return as_owners((id for said in compiled(_SIGNED_IN).findall(text) for id in compiled(_ID).findall(said)), records)


def as_owners(ids: Iterable[str], records: Records) -> list[Owner]:
    names = (normal_name(id) for id in ids if len(id) <= 200 and compiled(_ID).fullmatch(id))
    return [(records.hasher.key(_sort(name)), records.hasher.key(name)) for name in names]


def is_anothers(owners: Iterable[Owner], person: Iterable[Owner]) -> bool:
    """Only ids of the same sort can be told apart: a record with a customer number may well be this address's."""
    owners, person = set(owners), set(person)
    return owners.isdisjoint(person) and not {sort for sort, _ in owners}.isdisjoint(sort for sort, _ in person)


def _sort(name: str) -> str:
    if "@" in name or name.isdigit():
        return "@" if "@" in name else "0"
    prefix = compiled(r"[a-z]{1,5}(?=[_\d-])").match(name)
    return prefix[0] if prefix and name.count("_") + name.count("-") < 2 else "name"
