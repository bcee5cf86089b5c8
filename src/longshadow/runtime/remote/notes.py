"""One session's notes on a server. `NotesBackend` says what each method does."""

from array import array
from collections.abc import Callable
from typing import Any

from longshadow.runtime.engine import Identity
from longshadow.runtime.notes.chores import Chore
from longshadow.runtime.notes.external import Item
from longshadow.runtime.notes.keyed_steps import KeyedOutcome, Step
from longshadow.runtime.notes.note import Note, Recalled
from longshadow.runtime.notes.transaction import WriteOptions
from longshadow.runtime.remote import wire_notes as wire


class RemoteNotes:
    def __init__(self, send: Callable[..., Any], who: Identity, actor: str, space: str) -> None:
        self._send, self._who = send, who
        self._where: dict[str, Any] = {"session": who.id, "space": space, "actor": actor}

    def _note(self, verb: str, body: wire.InSpace) -> Note:
        note: Note = self._send(f"/v1/memory/{verb}", self._who, body, Note)
        return note

    def _notes(self, verb: str, body: wire.InSpace) -> Recalled:
        found = self._send(f"/v1/memory/{verb}", self._who, body, wire.RecalledNotes)
        return Recalled(found.notes, found.withheld)

    def redacted(self, text: str, *, is_query: bool) -> str:
        body = wire.ToRedact(text, is_query, **self._where)
        return str(self._send("/v1/memory/redact", self._who, body, wire.Redacted).text)

    def write(self, text: str, options: WriteOptions, vector: bytes | None) -> Note:
        body = wire.NewNote(
            text, options.key, bool(options.shared), options.readers, options.ttl, _numbers(vector), **self._where
        )
        body.wrapped = options.is_wrapped
        return self._note("write", body)

    def recall(self, query: str, limit: int, vector: bytes | None) -> Recalled:
        return self._notes("recall", wire.NoteQuery(query, limit, _numbers(vector), **self._where))

    def admit(self, items: list[Item], limit: int) -> Recalled:
        found = [wire.FoundItem(*item) for item in items]
        return self._notes("recall", wire.NoteQuery(limit=limit, items=found, **self._where))

    def chores(self, done: list[Chore]) -> list[Chore]:
        body = wire.ChoresDone(done, **self._where)
        return list(self._send("/v1/memory/chores", self._who, body, wire.ChoreList).chores)

    def keyed(self, home_tenant: str, step: Step) -> KeyedOutcome:
        outcome: KeyedOutcome = self._send(
            "/v1/memory/keyed", self._who, wire.KeyedStep(step, home_tenant, **self._where), KeyedOutcome
        )
        return outcome

    def get(self, key: str) -> Note | None:
        return next(iter(self._notes("get", wire.NoteKey(key, **self._where))), None)

    def promote(self, id: str) -> Note:
        return self._note("promote", wire.OwnNote(id, **self._where))

    def forget(self, id: str) -> Note:
        return self._note("forget", wire.OwnNote(id, **self._where))

    def outcome(self, id: str, *, success: bool) -> Note:
        return self._note("outcome", wire.NoteOutcome(id, bool(success), **self._where))


def _numbers(vector: bytes | None) -> list[float] | None:
    return None if vector is None else array("f", vector).tolist()
