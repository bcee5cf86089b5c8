"""Guarded notes, as the dashboard lists and counts them."""

from typing import Literal

from longshadow.store.database import Connection
from longshadow.store.notes.model import Damaged, StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.server.clauses import Conditions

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
    where = Conditions(_SHOWN[show])
    where.search(words, "text", "space", "author", "id")
    return list(tables.find(f"{where.sql} ORDER BY number DESC LIMIT ? OFFSET ?", *where.values, most, skip))
