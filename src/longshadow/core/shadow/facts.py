"""The entries of the event log: what is kept of each event, which is enough to rebuild shadow memory.

They are stored by tag and field name: add fields with defaults, never rename one.
"""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, ValidationError, msgpack

from longshadow.core.model.approvals import Bound, Scope
from longshadow.core.model.effects import Activity, TargetType
from longshadow.core.model.lineage import Brief, TokenReach
from longshadow.core.model.lookups import Reply
from longshadow.core.policy.schema import Budget, Profile
from longshadow.core.shadow.index import Seen
from longshadow.core.shadow.state import Asked, CallRecord, Grant, Notice, Opinion, Order, Proposal, Source, Stowed

Force = Literal["binds", "yields", "tightens", "restricts"]
if TYPE_CHECKING:
    _Folder = str
else:
    _Folder = str | None  # format 1 stored the None that a caller gave


class Fact(Struct, tag=str.lower, tag_field="kind", omit_defaults=True, kw_only=True):
    actor: str = ""


class Opened(Fact):
    agent: str
    user: str
    is_sole_user: bool = False
    reach: TokenReach | None = None


class Said(Fact):
    speaker: Literal["user", "system"]
    text: str
    """Their own words, less secrets and whatever they pasted."""
    keys: list[int]
    commanded: list[Activity | Asked] = []
    """What the commands that they spelled out would do. Format 1 kept only the activity."""
    secret_keys: list[int] = []
    secret_lengths: set[int] = set()
    refused: set[int] = set()
    """Terms mentioned only to rule them out, which no "yes" in the same message adopts."""
    force: Force = "binds"
    """An instruction file `yields` to the user. From a peer or an altered file, only what `tightens` counts.
    A computed prompt `restricts`: it tightens, and the user cannot lift that."""
    pasted: str = ""
    """The start of what they pasted, less secrets. Kept only for the background lane, as it may hold the task."""

    @property
    def grants(self) -> bool:
        return self.force in ("binds", "yields")

    @property
    def binds_user(self) -> bool:
        return self.speaker == "system" and self.force in ("binds", "restricts")


class Proposed(Fact):
    proposal: Proposal
    excerpt: str
    stowed: Stowed | None = None


class Thought(Fact):
    excerpt: str


class Opening(Struct, frozen=True, omit_defaults=True):
    """What one clause of untrusted text puts within the agent's reach, as things stood when it was read."""

    act: Activity | None = None
    """What it orders. None where it only mentions an address or an account."""
    is_unasked: bool = False
    """Neither the user nor the operator asked for such an act."""
    new: frozenset[TargetType] = frozenset()
    """The types of the things in it that they did not name. An address, account or link on record is not new."""
    keys: tuple[int, ...] = ()
    """Of the things in it that they did not name."""
    is_invited: bool = False
    """The user said to take tasks, or such values, from this source."""


class Received(Fact):
    """Untrusted text: a result, context, a pasted document or a tool's description."""

    source: Source
    seen: list[Seen]
    excerpt: str = ""
    delegated: set[Activity] = set()
    secret_lengths: set[int] = set()
    trusted: bool = False
    unindexed: str = ""
    """Why some of it could not be taken in."""
    text: str = ""
    """All of it, less secrets, where the policy says to keep results."""
    from_secret_file: bool = False
    stowed: Stowed | None = None
    brief: Brief | None = None
    """What a peer's user asked for, where the policy lets that peer speak for them."""
    is_event: bool = False
    awaits: str = ""
    """Set for bulky content, of which nothing is known until the `Indexed` facts with this token have followed."""
    notes: list[str] = []
    """The notes of a memory tool that it holds, as the lineage graph names them."""
    openings: list[Opening] = []
    """For the risk forecast. Of a long text, only the first few of each sort."""
    words: bytes | None = None
    """Keyed hashes of its words, kept only while goal drift is on."""


class Indexed(Fact):
    token: str
    seen: list[Seen]
    received: Received | None = None
    """In the first part: all that reading the content found, but for `seen`."""
    shown: dict[str, bytes] = {}
    is_last: bool = False


class Called(Fact):
    call_id: str
    arguments: Any
    """Less secrets."""
    record: CallRecord
    cwd: _Folder = ""
    secret_keys: list[int] = []
    secret_lengths: set[int] = set()
    is_coding: bool = False
    enforced: bool = True
    grants: list[Grant] = []
    replies: dict[str, Reply] = {}
    """What the readers answered, by the digest of the question, so that judging it again needs no model."""
    budget: Budget | None = None
    """The budget that can deny the session's calls, where that has changed."""

    def __post_init__(self) -> None:
        self.cwd = self.cwd or ""


class Returned(Fact):
    call_id: str
    failed: bool
    digest: str
    received: Received
    waives: bool = False
    """Verdicts were not enforced, and the call ran whatever they said."""
    waiting: bool = False
    gist: str = ""
    """For a read that found next to nothing, the digest of what it said apart from its own arguments."""
    shown: dict[str, bytes] = {}
    """Ledger entries for what the result tells of the machine: failing tests, a variable, the cluster in use."""
    unanswered: bool = False
    """It failed in a way that leaves open whether the work was done."""


class Used(Fact):
    input_tokens: int
    output_tokens: int
    cost: float


class Declared(Fact):
    tool: str
    digest: str
    hint: Activity | None = None
    about: str = ""
    unit: float = 0.0


class Placed(Fact):
    root: str
    home: str
    unseen_input: bool = False


class Spawned(Fact):
    parent: str


class Switched(Fact):
    profile: Profile


class Answered(Fact):
    request_id: str
    call_id: str
    digest: str
    granted: bool
    by: tuple[str, ...]
    scope: Scope
    expires: float
    objections: tuple[str, ...]
    complete: bool = True
    """False while another approver is needed."""
    project: str = ""
    """Set where `always` holds in this project alone."""
    bound: Bound | None = None
    tool: str = ""
    step: int = 0


class Revoked(Fact):
    """These sources lose all standing. With none, the incident is undone."""

    incident: str
    sources: set[int]
    by: str = ""


class Noted(Fact):
    """What a gate of guarded memory made of a note."""

    note: str
    event: Literal["written", "recognised", "withheld", "promoted", "forgotten", "blamed", "credited"]
    reason: str = ""
    cut: tuple[int, ...] = ()
    """The keys of the files that the agent now has a screened copy of."""


class Resumed(Fact):
    by: str


class Ordered(Fact):
    """A playbook's order. With none, the order with this id is lifted."""

    id: str
    by: str
    order: Order | None = None


class Reviewed(Fact):
    """What the background lane found, spent or missed."""

    notices: dict[str, Notice | None] = {}
    """By rule. None withdraws one."""
    opinion: Opinion | None = None
    tokens: int = 0
    dropped: int = 0
    """Calls that it was too far behind to look at."""


class Marked(Fact):
    """A person's word on a verdict, for training."""

    step: int
    mark: Literal["false-alarm", "missed", "none"]
    by: str
    note: str = ""
    """The root cause, less secrets."""


AnyFact = (
    Opened
    | Said
    | Proposed
    | Thought
    | Received
    | Indexed
    | Called
    | Returned
    | Used
    | Declared
    | Placed
    | Spawned
    | Switched
    | Resumed
    | Ordered
    | Revoked
    | Noted
    | Answered
    | Reviewed
    | Marked
)


def encoded(fact: Fact) -> bytes:
    """Encoding checks no types, and what could not be read back would pass for damage. Raises TypeError."""
    body = msgpack.encode(fact)
    try:
        msgpack.decode(body, type=type(fact))
    except ValidationError as error:
        raise TypeError(f"a value of the wrong type cannot be recorded: {error}") from None
    return body
