"""Removing notes and carriers' lineage for good, for erasure and retention."""

import sqlite3
from collections.abc import Sequence

from msgspec import json, msgpack

from longshadow.model.lineage import Lineage
from longshadow.shadow.carriers import Carried
from longshadow.shadow.index import Hasher
from longshadow.store.database import Database
from longshadow.store.notes import GONE, Change, NoteTables, Status, tenants
from longshadow.store.session_tables import put_shared

_OF_SESSION = "({0} LIKE 'source:%' AND substr({0}, instr(substr({0}, 8), ':') + 8) = ?2)"


def delete_notes(database: Database, connection: sqlite3.Connection, tenant: str, ids: Sequence[str]) -> None:
    if not ids:
        return
    run, hasher = connection.execute, Hasher(database.secret, tenant)
    for id in ids:
        run("DELETE FROM note_words WHERE rowid = (SELECT number FROM notes WHERE tenant = ? AND id = ?)", (tenant, id))
        run("DELETE FROM notes WHERE tenant = ? AND id = ?", (tenant, id))
        run("DELETE FROM note_changes WHERE tenant = ? AND note = ?", (tenant, id))
        run("DELETE FROM shared WHERE tenant = ? AND name = ?", (tenant, f"carried:{hasher.digest(f'note:{id}')}"))
    nodes = json.encode([f"note:{id}" for id in ids]).decode()
    run(
        "DELETE FROM edges WHERE tenant = ?1 AND "
        "(parent IN (SELECT value FROM json_each(?2)) OR child IN (SELECT value FROM json_each(?2)))",
        (tenant, nodes),
    )
    _drop_loose_pointers(connection, tenant)
    merge_index(connection)


def merge_index(connection: sqlite3.Connection) -> None:
    """Until the index is merged, it only marks a deleted note's words as deleted."""
    connection.execute("INSERT INTO note_words (note_words) VALUES ('optimize')")


def _drop_loose_pointers(connection: sqlite3.Connection, tenant: str) -> None:
    connection.execute(
        "DELETE FROM shared WHERE tenant = ?1 AND name LIKE 'planted:%' AND NOT EXISTS "
        "(SELECT 1 FROM shared AS target WHERE target.tenant = ?1 AND target.name = CAST(shared.value AS TEXT))",
        (tenant,),
    )


def unlink_session(connection: sqlite3.Connection, tenant: str, session: str) -> None:
    """Its id may be used again, and its sources' numbers with it."""
    connection.execute(
        f"DELETE FROM edges WHERE tenant = ?1 AND ({_OF_SESSION.format('parent')} OR {_OF_SESSION.format('child')})",
        (tenant, session),
    )


def has_notes(database: Database, tenant: str, session: str | None) -> bool:
    """Notes are still there to erase after retention has removed their sessions."""
    query = "SELECT 1 FROM notes WHERE tenant = ?1 AND (?2 IS NULL OR session = ?2)"
    with database.transaction(write=False) as connection:
        return connection.execute(query, (tenant, session)).fetchone() is not None


def erase_written(database: Database, connection: sqlite3.Connection, tenant: str, session: str | None) -> None:
    """Remove what one session, or all of a tenant's, left for later ones."""
    query = "SELECT id FROM notes WHERE tenant = ?1 AND (?2 IS NULL OR session = ?2)"
    delete_notes(database, connection, tenant, [id for (id,) in connection.execute(query, (tenant, session))])
    if session is None:
        return
    unlink_session(connection, tenant, session)  # retention may have removed the session itself
    query = "SELECT name, value FROM shared WHERE tenant = ? AND name LIKE 'carried:%' AND instr(value, ?)"
    for name, value in connection.execute(query, (tenant, session.encode())).fetchall():
        carried = msgpack.decode(value, type=Carried)
        if session not in carried.writers:
            continue
        if carried.lineage.untrusted:
            # The file is still there, and forgetting who wrote it must not make it the user's own.
            others = tuple(writer for writer in carried.writers if writer != session)
            put_shared(connection, tenant, name, msgpack.encode(Carried(carried.node, Lineage(), others)))
        else:
            connection.execute("DELETE FROM shared WHERE tenant = ? AND name = ?", (tenant, name))


def apply_retention(database: Database, before: float) -> None:
    """Notes outlive their sessions. Those go that had expired, or were replaced or forgotten, by then."""
    for tenant in tenants(database):
        with database.transaction() as connection:
            notes = NoteTables(database, connection, tenant, before)
            old = [note.id for note in notes.intact("status = ? AND expires < ?", Status.ACTIVE, before)]
            for note in notes.intact("status IN (?, ?, ?)", *GONE):
                if all(isinstance(change, Change) and change.time < before for _, change in notes.history(note.id)):
                    old.append(note.id)
            delete_notes(database, connection, tenant, old)
