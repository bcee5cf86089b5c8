"""Working data that stays in memory while it is small, and then moves to a temporary file.

The file is SQLite's own kind of temporary database: only its owner can open it, it has no name, and it goes with the
process.
"""

import math
import pickle
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from longshadow.core.model.errors import StoreError

if TYPE_CHECKING:
    import sqlite3

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")
_SETUP = (
    "PRAGMA journal_mode = OFF",
    "PRAGMA cache_size = -4000",
    "CREATE TABLE items (shelf INTEGER, key, value BLOB, PRIMARY KEY (shelf, key))",
    "BEGIN",
)


class Scratch:
    def __init__(self, room: float = math.inf) -> None:
        """`room` is how many bytes may be `used` in memory."""
        self._room, self._numbers = room, count()
        self._held: list[tuple[int, dict[Any, Any]]] = []
        self.file: sqlite3.Connection | None = None

    def used(self, size: int) -> None:
        """Raises StoreError, as does any use of a shelf once it is in the file."""
        self._room -= size
        if self._room < 0 and self.file is None:
            import sqlite3

            self.file = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            for statement in _SETUP:
                self._run(statement)
            for shelf, items in self._held:
                for key, value in items.items():
                    self.write(shelf, key, value)
                items.clear()

    def listed(self, values: Iterable[_Value]) -> Sequence[_Value]:
        """The values, wherever the rest is now."""
        if self.file is None:
            return list(values)
        row = Row[_Value](self)
        for value in values:
            row.append(value)
        return row

    def close(self) -> None:
        if self.file:
            self.file.close()

    def new_shelf(self) -> tuple[int, dict[Any, Any]]:
        self._held.append((next(self._numbers), {}))
        return self._held[-1]

    def read(self, shelf: int, key: Hashable) -> Any:
        found = self._run("SELECT value FROM items WHERE shelf = ? AND key = ?", shelf, _stored(key))
        return found and pickle.loads(found[0])

    def write(self, shelf: int, key: Hashable, value: object) -> None:
        self._run("REPLACE INTO items (shelf, key, value) VALUES (?, ?, ?)", shelf, _stored(key), pickle.dumps(value))

    def _run(self, statement: str, *values: object) -> Any:
        assert self.file
        try:
            return self.file.execute(statement, values).fetchone()
        except self.file.Error as error:
            raise StoreError(f"cannot use a temporary file: {error}. Set TMPDIR to a folder with room") from error


def _stored(key: Hashable) -> int | str:
    return key if isinstance(key, int) else repr(key)


class Shelf(Generic[_Key, _Value]):
    """A mapping in which None stands for no value. A value that is changed must be put back."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._number, self._items = scratch.new_shelf()

    def get(self, key: _Key) -> _Value | None:
        scratch = self._scratch
        return self._items.get(key) if scratch.file is None else scratch.read(self._number, key)

    def __setitem__(self, key: _Key, value: _Value | None) -> None:
        if self._scratch.file is None:
            self._items[key] = value
        else:
            self._scratch.write(self._number, key, value)

    def __getitem__(self, key: _Key) -> _Value:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: _Key) -> bool:
        return self.get(key) is not None


class Row(Sequence[_Value]):
    """A list that only grows. A value that is changed must be put back."""

    def __init__(self, scratch: Scratch) -> None:
        self._shelf, self._length = Shelf[int, _Value](scratch), 0

    def append(self, value: _Value) -> None:
        self._shelf[self._length] = value
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[_Value]:
        return map(self._shelf.__getitem__, range(self._length))

    @overload
    def __getitem__(self, at: int) -> _Value: ...

    @overload
    def __getitem__(self, at: slice) -> list[_Value]: ...

    def __getitem__(self, at: int | slice) -> _Value | list[_Value]:
        places = range(self._length)[at]
        return self._shelf[places] if isinstance(places, int) else [self._shelf[place] for place in places]

    def __setitem__(self, at: int, value: _Value) -> None:
        self._shelf[range(self._length)[at]] = value
