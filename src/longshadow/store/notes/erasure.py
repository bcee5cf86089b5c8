"""Removing notes and carriers' lineage for good, for erasure and retention."""

from collections.abc import Callable, Sequence

from msgspec import json, msgpack

from longshadow.core.model.lineage import Lineage
from longshadow.core.shadow.index import Hasher
from longshadow.core.shadow.lineage.carriers import Carried
from longshadow.store import locks, rows
from longshadow.store.database import Connection, Database
from longshadow.store.notes import wrapped
from longshadow.store.notes.model import GONE, Change, Status, StoredNote
from longshadow.store.notes.tables import NoteTables, tenants
from longshadow.store.session_tables import drop_shared, named, put_shared

# What is left of "source:12:ID" is ":ID". Unlike substr, ltrim reads on past a NUL.
_OF_SESSION = "({0} LIKE 'source:%' AND ltrim(ltrim(ltrim({0}, 'source'), ':'), '0123456789') = ':' || ?2)"


def delete_notes(
    database: Database, connection: Connection, tenant: str, ids: Sequence[str], *, is_retention: bool = False
) -> None:
    if not ids:
        return
    locks.memory(connection, tenant)
    run, hasher = connection.execute, Hasher(database.secret, tenant)
    notes = NoteTables(database, connection, tenant, 0.0)
    for id in ids:
        _owe_removal(notes, id, is_retention)
        run("DELETE FROM note_words WHERE rowid = (SELECT number FROM notes WHERE tenant = ? AND id = ?)", (tenant, id))
        run("DELETE FROM notes WHERE tenant = ? AND id = ?", (tenant, id))
        run("DELETE FROM note_changes WHERE tenant = ? AND note = ?", (tenant, id))
        drop_shared(connection, tenant, f"carried:{hasher.digest(f'note:{id}')}")
    listed = "json_array_elements_text(CAST(?2 AS json))" if connection.is_shared else "json_each(?2)"
    nodes = json.encode([f"note:{id}" for id in ids]).decode()
    for end in ("parent", "child"):
        run(f"DELETE FROM edges WHERE tenant = ?1 AND {end} IN (SELECT value FROM {listed})", (tenant, nodes))
    _drop_loose_pointers(connection, tenant)
    merge_index(connection)


def _owe_removal(notes: NoteTables, id: str, is_retention: bool) -> None:
    note, connection = notes.get(id), notes.connection
    if not isinstance(note, StoredNote):
        wrapped.owe_for_damaged(connection, notes.tenant, id)
    elif note.lineage is None:
        if note.is_placed and not is_retention:  # which must not remove what the guard only came across
            notes.owe(note)
    elif note.is_placed or wrapped.is_unknown(connection, notes.tenant, note.space):
        notes.owe(note)


def merge_index(connection: Connection) -> None:
    """Until the index is merged, it only marks a deleted note's words as deleted."""
    if not connection.is_shared:
        connection.execute("INSERT INTO note_words (note_words) VALUES ('optimize')")


def _drop_loose_pointers(connection: Connection, tenant: str) -> None:
    pointed_at = "encode(shared.value, 'escape')" if connection.is_shared else "CAST(shared.value AS TEXT)"
    connection.execute(
        f"DELETE FROM shared WHERE tenant = ?1 AND {named('planted')} AND NOT EXISTS "
        f"(SELECT 1 FROM shared AS target WHERE target.tenant = ?1 AND target.name = {pointed_at})",
        (tenant,),
    )


def unlink_session(connection: Connection, tenant: str, session: str) -> None:
    """Its id may be used again, and its sources' numbers with it."""
    locks.memory(connection, tenant)
    connection.execute(
        f"DELETE FROM edges WHERE tenant = ?1 AND ({_OF_SESSION.format('parent')} OR {_OF_SESSION.format('child')})",
        (tenant, session),
    )


def erase_written(database: Database, connection: Connection, tenant: str, session: str | None) -> None:
    """Remove what one session, or all of a tenant's, left for later ones."""
    locks.memory(connection, tenant)
    query = "SELECT id FROM notes WHERE tenant = ?1 AND (?2 IS NULL OR session = ?2)"
    delete_notes(database, connection, tenant, rows.column(connection, query, tenant, session))
    if session is None:
        return
    unlink_session(connection, tenant, session)  # retention may have removed the session itself
    place = "position(? IN value)" if connection.is_shared else "instr(value, ?)"
    query = f"SELECT name, value FROM shared WHERE tenant = ? AND {named('carried')} AND {place} > 0"
    for name, value in connection.execute(query, (tenant, session.encode())).fetchall():
        carried = msgpack.decode(value, type=Carried)
        if session not in carried.writers:
            continue
        if carried.lineage.untrusted:
            # The file is still there, and forgetting who wrote it must not make it the user's own.
            others = tuple(writer for writer in carried.writers if writer != session)
            put_shared(connection, tenant, name, msgpack.encode(Carried(carried.node, Lineage(), others)))
        else:
            drop_shared(connection, tenant, name)


def apply_retention(database: Database, cutoff: Callable[[str], float]) -> None:
    """Notes outlive their sessions. Those go that had expired, or were replaced or forgotten, by then."""
    for tenant in tenants(database):
        before = cutoff(tenant)
        with database.transaction() as connection:
            connection.take_time()
            notes = NoteTables(database, connection, tenant, before)
            notes.hold()
            expired = "status IN (?, ?) AND expires < ?"
            old = [note.id for note in notes.intact(expired, Status.ACTIVE, Status.EXPIRED, before)]
            for note in notes.intact("status IN (?, ?, ?)", *GONE):
                if all(isinstance(change, Change) and change.time < before for _, change in notes.history(note.id)):
                    old.append(note.id)
            delete_notes(database, connection, tenant, old, is_retention=True)
