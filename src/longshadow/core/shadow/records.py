"""Typed access to one session's tables."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from msgspec import msgpack

from longshadow.core.model.lineage import TokenReach
from longshadow.core.shadow.index import Hasher, Role, Sighting, Tables
from longshadow.core.shadow.state import Passage, Source, State
from longshadow.core.text.terms import possible_secrets

T = TypeVar("T")


@cache
def _decoder(type: Any) -> "msgpack.Decoder[Any]":
    return msgpack.Decoder(type)


def source_node(session: str, number: int) -> str:
    """A source's name in the lineage graph."""
    return f"source:{number}:{session}"


class Records:
    def __init__(self, tables: Tables, hasher: Hasher) -> None:
        self.tables, self.hasher = tables, hasher
        self.state = self.get("state", State) or State()
        self._sources: dict[int, Source] = {}

    def goes_by(self, reach: TokenReach | None) -> bool:
        """Whether what another session was told counts in this one."""
        return reach is None or reach.agent == self.state.agent or reach.user == self.person

    def get(self, name: str, type: type[T]) -> T | None:
        data = self.tables.get(name)
        return None if data is None else _decoder(type).decode(data)  # type: ignore[arg-type]

    def put(self, name: str, value: object) -> None:
        self.tables.put(name, msgpack.encode(value))

    def save(self) -> None:
        self.put("state", self.state)

    @property
    def is_anonymous(self) -> bool:
        return not (self.state.user or self.state.is_sole_user)

    @property
    def person(self) -> str:
        """Whose notes, approvals and words these are. An anonymous session has a name that nobody can guess and claim.

        The sole user is "", as every session without a name was in format 1.
        """
        if not self.is_anonymous:
            return self.state.user
        return "customer-" + self.hasher.digest(f"customer\0{self.tables.id}")[:16]

    def name(self, kind: str, text: str) -> str:
        """The name of an entry about some text, which itself stays out of the store."""
        return f"{kind}:{self.hasher.digest(text)}"

    def keys(self, terms: Iterable[str]) -> list[int]:
        return self.hasher.keys(terms)

    def find(self, terms: Iterable[str]) -> list[Sighting]:
        return self.tables.sightings(set(self.keys(terms)))

    def said(self, keys: Iterable[int]) -> set[int]:
        """Those of the keys that the user or the operator said."""
        return {seen.key for seen in self.tables.sightings(set(keys)) if seen.role <= Role.USER}

    def known_secrets(self, text: str) -> set[str]:
        """Secrets seen earlier in the session, which need no label to be recognised."""
        if not self.state.secret_lengths:
            return set()
        tokens = possible_secrets(text, self.state.secret_lengths)
        by_key = dict(zip(self.keys(f"secret:{token}" for token in tokens), tokens, strict=True))
        return {by_key[seen.key] for seen in self.tables.sightings(by_key)}

    def source(self, number: int) -> Source:
        if number not in self._sources:
            source = self.get(f"source:{number}", Source)
            if source is None:
                raise LookupError(f"source {number} is missing from the store")
            self._sources[number] = source
        return self._sources[number]

    def passage(self, source: int, number: int) -> Passage:
        passages = self.source(source).passages
        return passages[number] if number < len(passages) else Passage()
