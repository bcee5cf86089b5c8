"""One tenant's notes and their history, inside one transaction. Every row carries a keyed tag."""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from longshadow.core.model.lineage import Lineage
from longshadow.store import locks, rows
from longshadow.store.database import Connection, Database
from longshadow.store.notes import search, wrapped
from longshadow.store.notes.model import GONE, Change, Damaged, Details, Scope, Status, StoredNote

_TEXTS = ("tenant", "id", "space", "key", "author", "user", "session", "digest", "status", "scope", "text")
_OTHERS = ("created", "version", "expires", "blamed", "details", "lineage", "vector")
_COLUMNS = ", ".join((*_TEXTS, *_OTHERS))
_REST = (
    f"{', '.join(_OTHERS)}, tag, number, "
    "(SELECT max(seq) FROM note_changes AS c WHERE c.tenant = notes.tenant AND c.note = notes.id) "
    "FROM notes WHERE tenant = ? AND "
)
# SQLite lets text be edited into something that is not UTF-8. Read as bytes, that fails its tag and not the query.
_SELECT_BYTES = f"SELECT {', '.join(f'CAST({name} AS BLOB)' for name in _TEXTS)}, {_REST}"
_SELECT_TEXT = f"SELECT {', '.join(_TEXTS)}, {_REST}"
_VALUES = ", ".join("?" * (len(_TEXTS + _OTHERS) + 1))
_INSERT = f"INSERT INTO notes ({_COLUMNS}, tag) VALUES ({_VALUES}) RETURNING number"
_UPDATE = f"UPDATE notes SET ({_COLUMNS}, tag) = ({_VALUES}) WHERE number = ?"
_NEW_CHANGE = "INSERT INTO note_changes (tenant, note, body, tag) VALUES (?, ?, ?, x'') RETURNING seq"
_DETAILS, _LINEAGE, _CHANGE = msgpack.Decoder(Details), msgpack.Decoder(Lineage), msgpack.Decoder(Change)


class NoteTables:
    def __init__(self, database: Database, connection: Connection, tenant: str, now: float) -> None:
        self.connection, self.tenant, self.now = connection, tenant, now
        self._database, self._digest = database, database.chain.digest

    def of(self, tenant: str) -> "NoteTables":
        return NoteTables(self._database, self.connection, tenant, self.now)

    def mark_wrapped(self, space: str, wrapper: str) -> None:
        """In format 1, every note that was written reached the wrapped store, and stayed there."""
        if wrapped.mark(self.connection, self.tenant, space, wrapper):
            for note in self.intact("space = ? AND status != ?", space, Status.ACTIVE):
                if not note.is_placed:
                    self.owe(note)

    def owe(self, note: StoredNote) -> None:
        """Leave a chore, if a wrapped store has to follow this note."""
        likely = wrapped.GRAPH if note.details.is_json else wrapped.UNKNOWN
        wrapped.owe(self.connection, note.space, note.owed(self.tenant), likely)

    def hold(self) -> None:
        """Keep others from changing the tenant's notes. It comes before reading any in order to change one."""
        locks.memory(self.connection, self.tenant)

    def audience(self, space: str, owner: tuple[str, str] | None) -> str:
        """A word for those who may read some notes: one agent and user, or everyone. No note can guess it."""
        # The digit keeps it from being stemmed.
        return self._tag("audience", self.tenant, space, owner)[:12].hex() + "0"

    def find(self, where: str, *values: Any) -> Iterator[StoredNote | Damaged]:
        """`where` is SQL, and never anyone's text. So this and `intact` are for the store's own use."""
        if not self.connection.is_shared:
            return map(self._note, self.connection.execute(_SELECT_BYTES + where, (self.tenant, *values)))
        found = self.connection.execute(_SELECT_TEXT + where, (self.tenant, *values))
        return (self._note((*map(str.encode, row[: len(_TEXTS)]), *row[len(_TEXTS) :])) for row in found)

    def intact(self, where: str, *values: Any) -> list[StoredNote]:
        return [note for note in self.find(where, *values) if isinstance(note, StoredNote)]

    def get(self, id: str) -> StoredNote | Damaged | None:
        return next(iter(list(self.find("id = ?", id))), None)

    def get_intact(self, id: str) -> StoredNote | None:
        return next(iter(self.intact("id = ?", id)), None)

    def numbered(self, number: int) -> list[StoredNote | Damaged]:
        """One, or none if it has gone since the search that gave the number."""
        return list(self.find("number = ?", number))

    def all_intact(self, space: str | None = None) -> Iterator[StoredNote]:
        """Oldest first. They are read as they are asked for, so change none meanwhile."""
        found = self.find("(?2 IS NULL OR space = ?2) ORDER BY number", space)
        return (note for note in found if isinstance(note, StoredNote))

    def written_in(self, session: str) -> list[StoredNote]:
        """Oldest first."""
        return self.intact("session = ? ORDER BY number", session)

    def with_digest(self, digest: str, most: int) -> list[StoredNote]:
        """Newest first, from any space and owner."""
        return self.intact("digest = ? ORDER BY number DESC LIMIT ?", digest, most)

    def under_key(self, space: str, key: str, *, unless: Collection[Status] = ()) -> list[StoredNote | Damaged]:
        """Newest first, whoever owns them."""
        others = " AND status != ?" * len(unless)
        return list(self.find(f"space = ? AND key = ?{others} ORDER BY number DESC", space, key, *unless))

    def numbers(self) -> dict[str, int]:
        """By id. They rise in the order of writing."""
        return rows.mapping(self.connection, "SELECT id, number FROM notes WHERE tenant = ?", self.tenant)

    def _note(self, row: tuple[Any, ...]) -> StoredNote | Damaged:
        *tagged, tag, number, latest = row
        _, id, *texts, _, _, text = tagged[: len(_TEXTS)]
        created, version, _, _, details, lineage, vector = tagged[len(_TEXTS) :]
        if self._tag("note", *tagged) != tag:
            return Damaged(id.decode(errors="replace"), "it was edited outside the guard")
        if version != latest:
            return Damaged(id.decode(), "it is not the version that its history ends with")
        id, space, key, author, user, session, digest, text = map(bytes.decode, (id, *texts, text))
        details, lineage = _DETAILS.decode(details), lineage and _LINEAGE.decode(lineage)
        return StoredNote(
            id, space, key, author, user, session, created, digest, details, text, lineage, vector, number
        )

    def _tag(self, *parts: Any) -> bytes:
        return self._digest(msgpack.encode(parts))

    def add(self, note: StoredNote, event: str = "written") -> StoredNote:
        note = self._put(
            note, Change(note.id, self.now, event, note.author, note.session, note.details.step, note.state)
        )
        self._index(note)
        return note

    def change(
        self, note: StoredNote, event: str, by: str, session: str = "", step: int = 0, **changes: Any
    ) -> StoredNote:
        """Set fields of the note's state, and add to its history."""
        state = replace(note.state, **changes)
        changed = replace(note, details=replace(note.details, state=state))
        self._put(changed, Change(note.id, self.now, event, by, session, step, state))
        if (state.scope, state.status in GONE) != (note.state.scope, note.state.status in GONE):
            self._reindex(changed)
        if changed.is_placed != note.is_placed:
            self.owe(changed)
        return changed

    def rewrite(self, note: StoredNote, text: str, by: str) -> None:
        """The old text is not kept."""
        note = replace(note, text=text, vector=None)
        self._reindex(self._put(note, Change(note.id, self.now, "redacted", by, "", 0, note.state)))
        if note.is_placed:
            self.owe(note)

    def _put(self, note: StoredNote, change: Change) -> StoredNote:
        run, body, state = self.connection.execute, msgpack.encode(change), note.state
        self.hold()  # a snapshot is a place in the history, so one tenant's changes must commit in their order
        [(seq,)] = run(_NEW_CHANGE, (self.tenant, note.id, body))
        run("UPDATE note_changes SET tag = ? WHERE seq = ?", (self._tag("change", self.tenant, seq, body), seq))
        texts = (self.tenant, note.id, note.space, note.key, note.author, note.user, note.session, note.digest)
        texts += (state.shown.value, state.scope.value, note.text)  # type: ignore[assignment]
        lineage = note.lineage and msgpack.encode(note.lineage)
        others = (note.created, seq, state.expires, state.blamed, msgpack.encode(note.details), lineage, note.vector)
        tag = self._tag("note", *(text.encode() for text in texts), *others)
        if note.number:
            run(_UPDATE, (*texts, *others, tag, note.number))
            return note
        [(number,)] = run(_INSERT, (*texts, *others, tag))
        return replace(note, number=number)

    def _reindex(self, note: StoredNote) -> None:
        self.connection.execute("DELETE FROM note_words WHERE rowid = ?", (note.number,))
        self._index(note)

    def _index(self, note: StoredNote) -> None:
        if note.state.status not in GONE:
            owner = (note.author, note.user) if note.state.scope is Scope.PRIVATE else None
            search.index(self.connection, self.audience(note.space, owner), note.number, note.text)

    def history(self, note: str | None = None) -> Iterator[tuple[int, Change | Damaged]]:
        """Each change with its place in the order of all changes, oldest first."""
        where, values = ("", ()) if note is None else ("AND note = ?", (note,))
        query = f"SELECT seq, note, body, tag FROM note_changes WHERE tenant = ? {where} ORDER BY seq"
        for seq, id, body, tag in self.connection.execute(query, (self.tenant, *values)).fetchall():
            holds = self._tag("change", self.tenant, seq, body) == tag
            yield seq, _CHANGE.decode(body) if holds else Damaged(id, "its history was edited outside the guard")

    def latest_change(self) -> int:
        """Its place in the order of all changes."""
        query = "SELECT coalesce(max(seq), 0) FROM note_changes WHERE tenant = ?"
        return int(rows.value(self.connection, query, self.tenant))

    def has_any_from(self, session: str) -> bool:
        return rows.exists(self.connection, "notes WHERE tenant = ? AND session = ?", self.tenant, session)

    def has_unnamed(self, session: str) -> bool:
        """Whether it wrote a note under no user's name."""
        return rows.exists(
            self.connection, "notes WHERE tenant = ? AND session = ? AND user = ''", self.tenant, session
        )

    def strikes(self, author: str, since: float) -> int:
        query = "SELECT count(*) FROM notes WHERE tenant = ? AND author = ? AND blamed IS NOT NULL AND blamed > ?"
        return int(rows.value(self.connection, query, self.tenant, author, since))

    def damaged(self) -> list[Damaged]:
        found = [note for note in self.find("TRUE ORDER BY number") if isinstance(note, Damaged)]
        found += [change for _, change in self.history() if isinstance(change, Damaged)]
        query = (
            "SELECT note FROM note_changes WHERE tenant = ?1 EXCEPT SELECT id FROM notes WHERE tenant = ?1 ORDER BY 1"
        )
        removed = rows.column(self.connection, query, self.tenant)
        found += [Damaged(id, "it was removed outside the guard") for id in removed]
        return list({note.id: note for note in reversed(found)}.values())


def tenants(database: Database) -> list[str]:
    """Those that have notes."""
    with database.transaction(write=False) as connection:
        return rows.column(connection, "SELECT tenant FROM notes UNION SELECT tenant FROM note_changes ORDER BY 1")


def damaged(database: Database) -> list[tuple[str, str, str]]:
    """The tenant, id and fault of every note that was changed behind the guard's back."""
    with database.transaction(write=False) as connection:
        found = ((tenant, NoteTables(database, connection, tenant, 0.0).damaged()) for tenant in tenants(database))
        return [(tenant, note.id, note.fault) for tenant, notes in found for note in notes]
