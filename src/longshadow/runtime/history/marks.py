"""What a session remembers of what it has been handed. No rule reads it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from msgspec import msgpack

from longshadow.runtime.engine import Identity

if TYPE_CHECKING:
    from longshadow.runtime.backend import Backend

_Kept = TypeVar("_Kept")


class Marks:
    """Use it inside `Backend.atomically`. The names are stored, so a prefix never changes."""

    def __init__(self, backend: "Backend", who: Identity, prefix: str = "") -> None:
        self._backend, self._who, self._prefix = backend, who, prefix

    def recall(self, name: str, type: type[_Kept]) -> _Kept:
        """An empty one, if none was kept."""
        (kept,) = self._backend.recall(self._who, [self._prefix + name])
        return msgpack.decode(kept, type=type) if kept else type()

    def keep(self, name: str, value: object) -> None:
        self._backend.keep(self._who, self._prefix + name, msgpack.encode(value))

    def met(self, names: Sequence[str]) -> set[str]:
        kept = self._backend.recall(self._who, [self._prefix + name for name in names]) if names else []
        return {name for name, value in zip(names, kept, strict=True) if value}

    def has(self, name: str) -> bool:
        return bool(self.met([name]))

    def mark(self, name: str) -> None:
        self._backend.keep(self._who, self._prefix + name, b"1")

    def is_new(self, name: str) -> bool:
        """True the first time only."""
        if is_new := not self.has(name):
            self.mark(name)
        return is_new

    def digest(self, data: str | bytes) -> str:
        """Keyed, like all that the store keeps of text."""
        return self._backend.digest(self._who, data)
