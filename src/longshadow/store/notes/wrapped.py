"""What is still to be done in the stores that the guard wraps.

Only a program that holds such a store can reach it. So a change to a note leaves a chore, in the same transaction, and
the next program to use that store carries it out. A chore names a note, and never holds its text.
"""

from typing import NamedTuple

from longshadow.store import rows
from longshadow.store.database import Connection, Database

NOTE_STORE, GRAPH = "notes", "graph"
"""Kinds of wrapper. A LangGraph store's name also has its home tenant, unless it was last used in format 1."""
UNKNOWN = ""
"""Format 1 did not record whether a space was wrapped."""
_OWE = "INSERT INTO wrapped_chores (space, wrapper, tenant, note, key, is_found)"


class Owed(NamedTuple):
    tenant: str
    note: str
    key: str
    """Only where it says which item is the note's."""
    is_found: bool
    """The item was there before the guard, and bears no mark of it."""


class LeftBehind(NamedTuple):
    space: str
    notes: int
    is_certain: bool


def mark(connection: Connection, tenant: str, space: str, wrapper: str) -> bool:
    """Record that a space is wrapped. Returns whether that is news."""
    row = (tenant, space, wrapper)
    if _is_marked(connection, *row):
        return False
    query = "INSERT INTO wrapped_spaces (tenant, space, wrapper) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    connection.execute(query, row)
    connection.execute("DELETE FROM wrapped_spaces WHERE (tenant, space, wrapper) = (?, ?, ?)", (*row[:2], UNKNOWN))
    return True


def mark_as_plain(connection: Connection, tenant: str, space: str) -> None:
    """For a space of format 1 that turns out to have no store behind it."""
    for table in ("wrapped_spaces", "wrapped_chores"):
        query = f"DELETE FROM {table} WHERE space = ? AND wrapper = ? AND tenant = ?"
        connection.execute(query, (space, UNKNOWN, tenant))


def owe(connection: Connection, space: str, owed: Owed, likely_wrapper: str = UNKNOWN) -> None:
    """Nothing, unless the space is wrapped."""
    connection.execute(
        f"{_OWE} SELECT space, CASE WHEN wrapper = '' THEN ?6 ELSE wrapper END, tenant, ?2, ?3, ?4 "
        "FROM wrapped_spaces WHERE tenant = ?1 AND space = ?5 ON CONFLICT DO NOTHING",
        (*owed[:3], int(owed.is_found), space, likely_wrapper),
    )


def owe_for_damaged(connection: Connection, tenant: str, note: str) -> None:
    """Its row is not read here, as it may not even be text."""
    connection.execute(
        f"{_OWE} SELECT space, wrapper, tenant, id, "
        "CASE WHEN wrapper LIKE 'graph%' THEN key ELSE '' END, 0 FROM notes JOIN wrapped_spaces USING (tenant, space) "
        "WHERE tenant = ? AND id = ? ON CONFLICT DO NOTHING",
        (tenant, note),
    )


def is_unknown(connection: Connection, tenant: str, space: str) -> bool:
    return _is_marked(connection, tenant, space, UNKNOWN)


def _is_marked(connection: Connection, *row: str) -> bool:
    return rows.exists(connection, "wrapped_spaces WHERE tenant = ? AND space = ? AND wrapper = ?", *row)


def owe_again(connection: Connection, space: str, wrapper: str, owed: Owed) -> None:
    """For a note that changed, or was erased with its tenant, while its item was being written."""
    query = f"{_OWE} VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    connection.execute(query, (space, wrapper, *owed[:3], int(owed.is_found)))


def _with_format_1(wrapper: str) -> tuple[str, str]:
    return wrapper, UNKNOWN if wrapper == NOTE_STORE else GRAPH


def waiting(connection: Connection, space: str, wrapper: str, first_tenant: str) -> list[Owed]:
    query = (
        "SELECT tenant, note, key, is_found FROM wrapped_chores WHERE space = ? AND wrapper IN (?, ?) "
        "ORDER BY tenant != ?, tenant, key, note"
    )
    found = connection.execute(query, (space, *_with_format_1(wrapper), first_tenant))
    return [Owed(tenant, note, key, bool(is_found)) for tenant, note, key, is_found in found]


def settle(connection: Connection, space: str, wrapper: str, tenant: str, note: str) -> None:
    query = "DELETE FROM wrapped_chores WHERE space = ? AND wrapper IN (?, ?) AND tenant = ? AND note = ?"
    connection.execute(query, (space, *_with_format_1(wrapper), tenant, note))


def left_behind(database: Database, tenant: str | None, *, only_erased: bool = True) -> list[LeftBehind]:
    query = (
        "SELECT space, count(DISTINCT note), max(wrapper) FROM wrapped_chores AS c WHERE (?1 IS NULL OR tenant = ?1) "
        "AND (?2 = 0 OR NOT EXISTS (SELECT 1 FROM notes WHERE notes.tenant = c.tenant AND id = note)) "
        "GROUP BY space ORDER BY space"
    )
    with database.transaction(write=False) as connection:
        found = connection.execute(query, (tenant, int(only_erased)))
        return [LeftBehind(space, notes, wrapper != UNKNOWN) for space, notes, wrapper in found]
