"""What the wrapper of a keyed store, such as LangGraph's, asks of the guard. Each step is one transaction.

They go to a server as they are, so they are released, like `remote.wire`. Keys and values are JSON, as text.
"""

from typing import Annotated

from msgspec import Meta, Struct

from longshadow.runtime.notes.chores import AT_A_TIME
from longshadow.store.notes.model import Placing

Count = Annotated[int, Meta(ge=0, le=10**9)]
MARK = "_longshadow"
"""The field of a value that names its note."""


class _Step(Struct, frozen=True, forbid_unknown_fields=True, tag_field="do", tag=str.lower):
    pass


class KeyedItem(Struct, frozen=True):
    key: str
    value: str


class Serve(_Step, frozen=True):
    """Pass the store's items through the gates. Those that are served enter the session's memory."""

    items: list[KeyedItem]
    limit: Count
    skip: Count = 0
    latest_only: bool = False
    """A filter has matched the latest write, and says nothing of the one before."""


class Look(_Step, frozen=True):
    """Which of the items could be served."""

    items: list[KeyedItem]


class Register(_Step, frozen=True):
    """Put items that predate the guard on record."""

    items: list[KeyedItem]


class Put(_Step, frozen=True):
    key: str
    value: str | None
    """None deletes it."""
    earlier: str | None
    """What the store holds under that key."""
    shared: bool = False
    placing: Placing = Placing()


class Undo(_Step, frozen=True):
    """The store refused this session's last `Put` of the key."""

    key: str


class Owing(Struct, frozen=True):
    """The notes under one key whose changes the store has not followed."""

    tenant: str
    key: str
    notes: Annotated[list[str], Meta(max_length=100_000)]
    is_found: bool = False


class Survey(_Step, frozen=True):
    """Some of the keys that are to be brought in step."""


class Compare(_Step, frozen=True):
    """What the store should hold under a key, given what it does."""

    owing: Owing
    value: str | None


class Settle(_Step, frozen=True):
    owing: Owing
    placed: str
    """From the `Put` or the `Compare`."""


Step = Serve | Look | Register | Put | Undo | Survey | Compare | Settle


class KeyedOutcome(Struct, omit_defaults=True):
    """Each step fills in its own fields."""

    values: list[tuple[int, str]] = []
    """By position, the items that passed. Only `Serve` gives their values, which are the guard's own copies."""
    skipped: int = 0
    waiting: Annotated[list[Owing], Meta(max_length=AT_A_TIME)] = []
    writes: bool = False
    """The store is to be given `value`, where None deletes."""
    value: str | None = None
    placing: Placing = Placing()
    placed: str = ""
    warning: str = ""
