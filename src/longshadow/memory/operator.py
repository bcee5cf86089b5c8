"""What a person does with one tenant's notes, in a store or through a server."""

import math
from typing import TYPE_CHECKING

from longshadow.core.model import given
from longshadow.runtime.notes.explaining import Explanation
from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.note import Note
from longshadow.runtime.notes.operator import AGuard, StoreOperator, Swept, require_a_name
from longshadow.runtime.notes.reach import Reach
from longshadow.runtime.notes.snapshots import Diff, Snapshot
from longshadow.store.notes.model import Change, Damaged

if TYPE_CHECKING:
    from longshadow.runtime.remote.operator import RemoteOperator


class Operator:
    """Each method is one transaction, and raises NoteError for a name that it does not know. Never give an agent this.

    Through a server, the token settles the tenant and the name on the record, and its role what may be done.
    """

    def __init__(self, guard: AGuard, *, by: str, tenant: str = "") -> None:
        """`by` names the person, for the notes' history."""
        self._backend: StoreOperator | RemoteOperator
        if client_for := getattr(getattr(guard, "_backend", None), "client_for", None):
            from longshadow.runtime.remote import operator

            require_a_name(by)
            self._backend = operator.RemoteOperator(client_for(given.name(tenant, "tenant")))
        else:
            self._backend = StoreOperator(guard, by=by, tenant=tenant)

    def notes(self, space: str | None = None) -> list[Note]:
        """Those that are intact, oldest first."""
        return self._backend.notes(space)

    def damaged(self) -> list[Damaged]:
        """Those that were edited or removed directly in the database."""
        return self._backend.damaged()

    def note(self, id: str) -> Note:
        return self._backend.note(id)

    def explain(self, id: str) -> Explanation:
        """Every origin with its evidence, who can recall it, and what releasing or sharing it would do."""
        return self._backend.explain(id)

    def history(self, id: str) -> list[Change]:
        return self._backend.history(id)

    def quarantine(self, *ids: str) -> list[Note]:
        return self._backend.quarantine(*ids)

    def release(self, *ids: str) -> list[Note]:
        """Let notes be recalled again, after a quarantine or an expiry. Their values keep the standing they had."""
        return self._backend.release(*ids)

    def promote(self, *ids: str) -> list[Note]:
        """Approve sharing notes that are active. Their values keep the standing they had."""
        return self._backend.promote(*ids)

    def adopt(self, *ids: str) -> list[Note]:
        """Vouch for items of unknown origin. They are then read as a source that the policy trusts."""
        return self._backend.adopt(*ids)

    def delete(self, *ids: str) -> None:
        """For good, damaged or not."""
        self._backend.delete(*ids)

    def trace(self, what: str, *, most_events: float = math.inf) -> Reach:
        """From a value, a note's id, or a source: a page, site, file, folder, tool or `peer:NAME`.

        Actions are looked for in at most `most_events` of the log, in the latest sessions first.
        """
        return self._backend.trace(what, most_events=most_events)

    def revoke(self, what: str) -> Incident:
        """Revoke all that `trace` finds, together. Revoking it again adds to the same incident."""
        return self._backend.revoke(what)

    def roll_back_session(self, session: str, step: int = 0) -> Incident:
        """Revoke what a session read and wrote from a step on, and bring back the notes that it removed."""
        return self._backend.roll_back_session(session, step)

    def restore(self, incident: str) -> Incident:
        """What the returned incident `overlaps` stays revoked."""
        return self._backend.restore(incident)

    def incidents(self) -> list[Incident]:
        return self._backend.incidents()

    def snapshot(self, name: str) -> Snapshot:
        return self._backend.snapshot(name)

    def snapshots(self) -> list[Snapshot]:
        return self._backend.snapshots()

    def diff(self, first: str, second: str | None = None) -> Diff:
        """From one snapshot to another, or to now."""
        return self._backend.diff(first, second)

    def roll_back(self, name: str) -> tuple[list[str], Snapshot]:
        """Returns the notes that changed, and a snapshot from just before, with which to undo this."""
        return self._backend.roll_back(name)

    def sweep(self, *, redact: bool = False) -> list[Swept]:
        """Find secrets and personal data in notes of any status. With `redact`, blank them out for good."""
        return self._backend.sweep(redact=redact)
