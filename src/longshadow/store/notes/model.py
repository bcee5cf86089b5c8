"""A note as it is stored."""

from enum import StrEnum

from msgspec import Struct

from longshadow.core.model.lineage import Lineage, Tie
from longshadow.core.shadow.lineage.arrivals import Keyed
from longshadow.store.notes import wrapped


class Status(StrEnum):
    ACTIVE = "active"
    QUARANTINED = "quarantined"
    REVOKED = "revoked"
    EXPIRED = "expired"
    ALTERED = "altered"
    REPLACED = "replaced"
    FORGOTTEN = "forgotten"
    ROLLED_BACK = "rolled-back"


GONE = (Status.REPLACED, Status.FORGOTTEN, Status.ROLLED_BACK)
"""Kept only so that a rollback can bring them back."""


class Scope(StrEnum):
    PRIVATE = "private"
    OFFERED = "offered"
    """Its author would share it, and it stays private until a person agrees."""
    SHARED = "shared"


class State(Struct, frozen=True, omit_defaults=True):
    """All that can change about a note."""

    status: Status
    scope: Scope
    trust: float
    confirmed: float
    """When it was written or last led to success. Trust decays from then."""
    reason: str = ""
    expires: float | None = None
    blamed: float | None = None
    """When it last led to harm. Until it is released, that counts against its author."""
    promoted_by: str = ""
    adopted_by: str = ""
    incidents: tuple[str, ...] = ()
    """It is revoked for as long as any of these stands."""
    least_age: float = 0.0
    """How long ago it had been `confirmed` when the clock was turned back."""

    @property
    def shown(self) -> Status:
        return Status.REVOKED if self.incidents and self.status not in GONE else self.status


class Placing(Struct, frozen=True, omit_defaults=True):
    """How an item was put into a LangGraph store, in case it has to be put there again."""

    index: tuple[str, ...] | bool | None = None
    ttl: float | None = None


class Details(Struct, frozen=True, omit_defaults=True):
    state: State
    step: int = 0
    parents: tuple[str, ...] = ()
    readers: tuple[str, ...] | None = None
    replaces: str = ""
    is_json: bool = False
    claims: tuple[Keyed, ...] = ()
    """Those of its lineage, ready to enter."""
    placing: Placing | None = None
    ties: tuple[Tie, ...] = ()
    is_said: bool = False
    """It is in the words of its user or operator."""


class StoredNote(Struct, frozen=True):
    id: str
    space: str
    key: str
    author: str
    user: str
    session: str
    created: float
    digest: str
    details: Details
    text: str
    lineage: Lineage | None
    """None for an item that reached a wrapped store without passing the guard."""
    vector: bytes | None = None
    number: int = 0

    @property
    def state(self) -> State:
        return self.details.state

    @property
    def node(self) -> str:
        return f"note:{self.id}"

    @property
    def is_untrusted(self) -> bool:
        return not self.state.adopted_by and (self.lineage is None or self.lineage.untrusted)

    @property
    def is_placed(self) -> bool:
        """Whether a wrapped store should hold it. What was there before the guard is not removed on suspicion."""
        if self.lineage is None:
            return self.state.status not in (Status.REPLACED, Status.FORGOTTEN)
        return self.state.shown in (Status.ACTIVE, Status.EXPIRED)

    def owed(self, tenant: str) -> wrapped.Owed:
        is_found = self.lineage is None
        return wrapped.Owed(tenant, self.id, self.key if is_found or self.details.is_json else "", is_found)


class Damaged(Struct, frozen=True):
    """A note that was changed behind the guard's back. Nothing else in its row can be believed."""

    id: str
    fault: str


class Change(Struct, frozen=True):
    note: str
    time: float
    event: str
    by: str
    session: str
    step: int
    state: State
    """As the change left it."""
