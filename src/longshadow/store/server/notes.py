"""Guarded notes, as the dashboard lists and counts them."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from longshadow.store.database import Connection
from longshadow.store.notes.model import Damaged, StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.server.searching import Words

Show = Literal["", "quarantined", "offered", "revoked"]
_SHOWN = {
    "": "status NOT IN ('replaced', 'forgotten', 'rolled-back')",
    "quarantined": "status = 'quarantined'",
    "offered": "status = 'active' AND scope = 'offered'",
    "revoked": "status = 'revoked'",
}


def count_notes(connection: Connection, tenant: str) -> dict[str, int]:
    """For each `Show`."""
    sums = ", ".join(f"count(CASE WHEN {where} THEN 1 END)" for where in _SHOWN.values())
    row = connection.execute(f"SELECT {sums} FROM notes WHERE tenant = ?", (tenant,)).fetchone()
    return dict(zip(_SHOWN, row, strict=True))


def search_notes(tables: NoteTables, show: Show, words: str, most: int, skip: int) -> list[StoredNote | Damaged]:
    """The newest first."""
    if not (sought := Words(words)):
        return list(tables.find(f"{_SHOWN[show]} ORDER BY number DESC LIMIT ? OFFSET ?", most, skip))
    numbers = list(islice(_matching(tables, show, sought), skip, skip + most))
    return (
        list(tables.find(f"number IN ({', '.join('?' * len(numbers))}) ORDER BY number DESC", *numbers))
        if numbers
        else []
    )


def _matching(tables: NoteTables, show: Show, words: Words) -> Iterator[int]:
    source = f"notes WHERE tenant = ? AND {_SHOWN[show]} AND number < ? ORDER BY number DESC LIMIT 500"
    whole = "text || ' ' || space || ' ' || author || ' ' || id"
    # A damaged note may not be UTF-8, which SQLite would refuse to hand over as text.
    packed = f"convert_to({whole}, 'UTF8')" if tables.connection.is_shared else f"CAST({whole} AS BLOB)"
    query, before = f"SELECT number, {packed} FROM {source}", 2**62
    while rows := tables.connection.execute(query, (tables.tenant, before)).fetchall():
        yield from (number for number, text in rows if not words.missing_from(text.decode(errors="replace")))
        before = rows[-1][0]
