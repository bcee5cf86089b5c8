"""The look-ups that shadow memory needs from a store, and the keyed hashes it files things under."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from hashlib import blake2b
from itertools import islice
from struct import unpack
from typing import NamedTuple, Protocol

from longshadow.core.text.memo import remembered

_DEEPEST_PLACE = 8


class Role(IntEnum):
    """How a value appeared. The numbers are stored, so they never change."""

    OPERATOR = 0
    USER = 1
    RECORD = 2
    """A whole field of a structured result, or anything in a source that the policy trusts."""
    MADE = 3
    """A title, or the name of something that the agent made. It names a thing, never a person or a payee."""
    REPLY = 4
    """The plain-text answer of one of the user's own systems, or a search hit."""
    POINTED = 5
    """Prose in a source that the user pointed at."""
    CORRESPONDENT = 6
    """A field that an outsider can set, such as a sender."""
    PROSE = 7
    WRITTEN = 8
    """Put somewhere by the agent. Whatever shows it afterwards may only be handing it back."""
    VISITED = 9
    """The site of a page that was vouched for and fetched."""
    PRIVATE = 10
    SECRET = 11
    TOLD = 12
    """A secret in someone's words or a call's arguments, known only so that it is redacted."""
    READ = 13
    """A source's own name, or a site or folder that it lies in. Only a trace asks for these."""


@remembered
def reading_terms(place: str) -> tuple[str, ...]:
    """A term for each site or folder around a place, outermost first, and for itself. Very deep ones are left out."""
    ends = [found.start() for found in islice(re.finditer("[/?]", place), _DEEPEST_PLACE)]
    return tuple(f"\0read:{place[:end]}" for end in [*ends, len(place)][:_DEEPEST_PLACE])


def link_term(link: str) -> str:
    """For a link that was seen with tracking added. Only a trace asks for these."""
    return f"\0link:{link}"


class Sighting(NamedTuple):
    """The first and the latest time that a key appeared in one role, so a look-up costs the same at any age."""

    key: int
    role: int
    source: int
    passage: int
    last_source: int
    last_passage: int


Seen = tuple[int, int, int]
"""A key, a role and a passage of the source being taken in."""


class Tables(Protocol):
    """One session's state, inside one transaction."""

    id: str

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, value: bytes) -> None: ...

    def drop(self, name: str) -> None: ...

    def get_shared(self, name: str) -> bytes | None:
        """An entry that all of the tenant's sessions see."""

    def get_each_shared(self, names: Sequence[str]) -> list[bytes | None]: ...

    def hold_shared(self) -> None:
        """Keep other sessions from changing shared entries. It comes before reading one in order to replace it."""

    def put_shared(self, name: str, value: bytes) -> None: ...

    def link(self, parent: str, child: str) -> None:
        """Add an edge to the tenant's lineage graph."""

    def sightings(self, keys: Collection[int]) -> list[Sighting]: ...

    def add_sightings(self, source: int, seen: Iterable[Seen]) -> None: ...


class Hasher:
    """Keyed hashes, alike across one tenant's sessions and unlike any other tenant's."""

    def __init__(self, secret: bytes, tenant: str) -> None:
        key = blake2b(tenant.encode(errors="replace"), key=secret, digest_size=32, person=b"index").digest()
        self._short = blake2b(key=key, digest_size=8)
        self._long = blake2b(key=key, digest_size=16)

    def key(self, text: str) -> int:
        state = self._short.copy()
        state.update(text.encode("utf-8", "replace"))
        return int.from_bytes(state.digest(), signed=True)

    def keys(self, texts: Iterable[str]) -> list[int]:
        digests, fresh = [], self._short.copy
        for text in texts:
            (state := fresh()).update(text.encode("utf-8", "replace"))
            digests.append(state.digest())
        return list(unpack(f">{len(digests)}q", b"".join(digests)))

    def digest(self, data: bytes | str) -> str:
        state = self._long.copy()
        state.update(data if isinstance(data, bytes) else data.encode(errors="replace"))
        return state.hexdigest()
