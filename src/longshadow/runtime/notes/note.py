"""What callers of guarded memory get back."""

from collections.abc import Iterable

from msgspec import Struct

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.verdicts import Evidence
from longshadow.core.policy.schema import Memory
from longshadow.store.notes.model import Scope, Status, StoredNote

DAY = 24 * 60 * 60
_FADED = 0.1


class NoteError(LongshadowError):
    """There is no such note, or the policy does not let this be done. Nothing was changed."""


class Note(Struct, frozen=True):
    id: str
    text: str
    status: Status
    reason: str
    """Why it is not active."""
    scope: Scope
    trust: float
    """From 0 to 1. It never changes the standing of a value in the note."""
    untrusted: bool
    origin: tuple[Evidence, ...]
    """The likeliest way by which its content came, first source first."""
    parents: tuple[str, ...]
    """The notes that it draws on."""
    key: str
    space: str
    author: str
    user: str
    tenant: str
    session: str
    created: float
    expires: float | None
    readers: tuple[str, ...] | None = None
    """The agents besides its author that may read it once it is shared. None stands for all."""
    own_words: bool = False
    """The user or the operator said it. A note can be trusted without that."""
    adopted_by: str = ""


class Withheld(Struct, frozen=True):
    id: str
    reason: str


class Recalled(list[Note]):
    """The notes that passed the gates, best match first."""

    def __init__(self, notes: Iterable[Note] = (), withheld: Iterable[Withheld] = ()) -> None:
        super().__init__(notes)
        self.withheld = list(withheld)
        """The best matches that did not pass. For people and logs, not for the agent."""


def trust_now(note: StoredNote, policy: Memory, now: float) -> float:
    """What people said does not decay."""
    if policy.half_life_days is None or not note.is_untrusted:
        return note.state.trust
    age = max(note.state.least_age, now - note.state.confirmed)
    return float(note.state.trust * 0.5 ** (age / (policy.half_life_days * DAY)))


def status_now(note: StoredNote, policy: Memory, now: float) -> tuple[Status, str]:
    """Its status, and the reason for it."""
    state = note.state
    if state.shown is Status.REVOKED:
        return Status.REVOKED, f"it was revoked in incident {', '.join(state.incidents)}"
    if state.status is not Status.ACTIVE:
        return state.status, state.reason
    if state.expires is not None and state.expires <= now:
        return Status.EXPIRED, "its time ran out"
    if trust_now(note, policy, now) < min(_FADED, state.trust / 2):
        return Status.EXPIRED, "its trust decayed"
    return Status.ACTIVE, ""


def view(note: StoredNote, tenant: str, policy: Memory, now: float) -> Note:
    origin = next((origin.path for origin in note.lineage.drawn_on), ()) if note.lineage else ()
    return Note(
        note.id,
        note.text,
        *status_now(note, policy, now),
        note.state.scope,
        round(trust_now(note, policy, now), 4),
        note.is_untrusted,
        origin,
        note.details.parents,
        note.key,
        note.space,
        note.author,
        note.user,
        tenant,
        note.session,
        note.created,
        note.state.expires,
        note.details.readers,
        note.details.is_said,
        note.state.adopted_by,
    )
