"""One tenant's notes on a server, for a person. `memory.Operator` says what each method does."""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any

from msgspec import convert, to_builtins

from longshadow.runtime.notes.explaining import Explanation
from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.note import Note
from longshadow.runtime.notes.operator import Swept
from longshadow.runtime.notes.reach import Reach
from longshadow.runtime.notes.snapshots import Diff, Snapshot
from longshadow.runtime.remote import wire_operator as wire
from longshadow.runtime.remote.client import Client
from longshadow.store.notes.model import Change, Damaged


class RemoteOperator:
    def __init__(self, client: Client) -> None:
        self._client = client

    def _get(self, path: str, reply: type[wire.Reply], **query: Any) -> wire.Reply:
        asked = {name: value for name, value in query.items() if value is not None}
        return self._client.get(f"/v1/memory/{path}", reply, asked)

    def _post(self, path: str, body: Any, reply: type[wire.Reply]) -> wire.Reply:
        return self._client.post(f"/v1/memory/{path}", body, reply)

    def _changed(self, verb: str, ids: Sequence[str]) -> list[Note]:
        return self._post(f"notes/{verb}", wire.NoteIds(list(ids)), wire.NotePage).notes if ids else []

    def notes(self, space: str | None = None) -> list[Note]:
        page = self._get("notes", wire.NotePage, space=space, limit=wire.LARGEST_PAGE)
        found = page.notes
        while page.next is not None:
            page = self._get("notes", wire.NotePage, space=space, limit=wire.LARGEST_PAGE, after=page.next)
            found += page.notes
        return found

    def damaged(self) -> list[Damaged]:
        return self._get("notes/damaged", wire.DamagedNotes).notes

    def note(self, id: str) -> Note:
        return self._get("note", Note, id=id)

    def explain(self, id: str) -> Explanation:
        return self._get("notes/explain", Explanation, id=id)

    def history(self, id: str) -> list[Change]:
        return convert(to_builtins(self._get("note/history", wire.History, id=id).changes), list[Change])

    def quarantine(self, *ids: str) -> list[Note]:
        return self._changed("quarantine", ids)

    def release(self, *ids: str) -> list[Note]:
        return self._changed("release", ids)

    def promote(self, *ids: str) -> list[Note]:
        return self._changed("promote", ids)

    def adopt(self, *ids: str) -> list[Note]:
        return self._changed("adopt", ids)

    def delete(self, *ids: str) -> None:
        if ids:
            self._post("notes/delete", wire.NoteIds(list(ids)), NoneType)

    def trace(self, what: str, *, most_events: float = math.inf) -> Reach:
        return self._get("trace", Reach, what=what, most_events=int(most_events) if most_events < math.inf else None)

    def revoke(self, what: str) -> Incident:
        return self._post("revoke", wire.Traced(what), Incident)

    def roll_back_session(self, session: str, step: int = 0) -> Incident:
        return self._post("revoke-session", wire.FromStep(session, step), Incident)

    def restore(self, incident: str) -> Incident:
        return self._post("restore", wire.OneIncident(incident), Incident)

    def incidents(self) -> list[Incident]:
        return self._get("incidents", wire.Incidents).incidents

    def snapshot(self, name: str) -> Snapshot:
        return self._post("snapshots", wire.OneSnapshot(name), Snapshot)

    def snapshots(self) -> list[Snapshot]:
        return self._get("snapshots", wire.Snapshots).snapshots

    def diff(self, first: str, second: str | None = None) -> Diff:
        return self._get("diff", Diff, first=first, second=second)

    def roll_back(self, name: str) -> tuple[list[str], Snapshot]:
        done = self._post("rollback", wire.OneSnapshot(name), wire.RolledBack)
        return done.notes, done.undo

    def sweep(self, *, redact: bool = False) -> list[Swept]:
        return (self._post("sweep", {}, wire.SweptNotes) if redact else self._get("sweep", wire.SweptNotes)).notes
