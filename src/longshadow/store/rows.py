"""Reading and writing rows by the names of their columns. Only values may be anyone's text; the rest is SQL."""

from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from longshadow.store.database import Connection

_Row = TypeVar("_Row", bound=Struct)


def select(connection: Connection, kind: type[_Row], source: str, *values: Any) -> list[_Row]:
    """Each field of `kind` is read from the column of that name. `source` is all that follows FROM."""
    query = f"SELECT {', '.join(kind.__struct_encode_fields__)} FROM {source}"
    return [kind(*row) for row in connection.execute(query, values)]


def column(connection: Connection, query: str, *values: Any) -> list[Any]:
    """For a query of one column."""
    return [value for (value,) in connection.execute(query, values)]


def value(connection: Connection, query: str, *values: Any) -> Any:
    """For a query of one column and at most one row. None if there is no row."""
    row = connection.execute(query, values).fetchone()
    return row[0] if row else None


def mapping(connection: Connection, query: str, *values: Any) -> dict[Any, Any]:
    """For a query of two columns."""
    return dict(connection.execute(query, values).fetchall())


def exists(connection: Connection, source: str, *values: Any) -> bool:
    """`source` is all that follows FROM."""
    return value(connection, f"SELECT 1 FROM {source} LIMIT 1", *values) is not None


def columns_of(row: Struct) -> dict[str, Any]:
    """For `insert` and `upsert`. As in `select`, `field(name=...)` gives a field's column another name."""
    return dict(zip(row.__struct_encode_fields__, astuple(row), strict=True))


def insert(connection: Connection, table: str, /, **row: Any) -> None:
    connection.execute(_insert(table, *row), tuple(row.values()))


def upsert(connection: Connection, table: str, key: dict[str, Any], /, **rest: Any) -> None:
    """Add the row, or set the `rest` of the one that has this `key`."""
    connection.execute(_upsert(table, tuple(key), tuple(rest)), (*key.values(), *rest.values()))


@cache
def _upsert(table: str, key: tuple[str, ...], rest: tuple[str, ...]) -> str:
    changes = ", ".join(f"{name} = excluded.{name}" for name in rest)
    return f"{_insert(table, *key, *rest)} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"


@cache
def _insert(table: str, *columns: str) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
