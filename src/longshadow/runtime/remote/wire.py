"""What the client and the server say to each other. These types are released: add fields with defaults, only.

Their docstrings are what /openapi.json shows.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, msgpack

from longshadow.core.model import events
from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.lineage import Lineage
from longshadow.core.model.lookups import Probe, Sight
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Profile, ToolPolicy
from longshadow.core.text.data import builtin

MSGPACK = "application/msgpack"
KEY_HEADER = "Idempotency-Key"
_BIG_INTEGER = 1
_LONGEST_INTEGER = 1024

SessionId = Annotated[str, Meta(min_length=1, max_length=500, description="Any text that names the conversation.")]
Name = Annotated[str, Meta(max_length=200)]
Several = Meta(max_length=20_000)
"""A request is one transaction, for which every other waits on SQLite."""
Tokens = Annotated[int, Meta(le=10**12)]


def pack(value: Any) -> bytes:
    return msgpack.encode(value, enc_hook=_as_builtin)


def _as_builtin(value: Any) -> Any:
    """Frameworks and NumPy hand over subclasses of these."""
    if isinstance(value, str | int | float | bytes):
        return builtin(value)
    raise TypeError(f"expected text or JSON-like data, not {type(value).__name__}")


def with_big_integers(data: Any) -> Any:
    """MessagePack's own integers end at 64 bits."""
    if isinstance(data, dict):
        return {key: with_big_integers(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(with_big_integers, data))
    if isinstance(data, int) and not -(2**63) <= data < 2**64:
        return msgpack.Ext(_BIG_INTEGER, data.to_bytes(data.bit_length() // 8 + 1, signed=True))
    return data


def big_integer(code: int, data: memoryview) -> int:
    if code != _BIG_INTEGER or len(data) > _LONGEST_INTEGER:
        raise ValueError(f"the only extension is {_BIG_INTEGER}, an integer of up to {_LONGEST_INTEGER} bytes")
    return int.from_bytes(data, signed=True)


class Sent(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Problem(Struct, omit_defaults=True):
    """Why a request was refused. Nothing of it was kept."""

    detail: str
    error: Annotated[str, Meta(description="Its kind, such as LimitError, Conflict or Unresolved.")] = ""
    paths: Annotated[list[str], Meta(description="With Unresolved: add these to `machine.links`, and repeat.")] = []
    probes: Annotated[list[Probe], Meta(description="With Unresolved: answer these in `machine.sights`.")] = []


class Me(Struct):
    """Who holds this token, and what a client needs in order to go on while no server answers."""

    tenant: str
    name: str
    role: str
    largest_body: int
    fail_open: bool
    profile: Profile
    profiles: Annotated[dict[str, Profile], Meta(description="Of the agents that have their own.")]
    tools: dict[str, ToolPolicy]
    digest_key: Annotated[bytes, Meta(description="For hashing what a client keeps in session values.")]


class Machine(Sent):
    """Where the agent's tools run. The server never looks at its own disk."""

    home: str = ""
    protect: Annotated[list[str], Meta(max_length=200, description="Files and folders that belong to the guard.")] = []
    links: Annotated[
        dict[str, str] | None,
        Meta(description="Real paths, by path. With {} the server asks for those it needs. Unset, none is followed."),
    ] = None
    sights: Annotated[
        list[tuple[Probe, Sight]] | None,
        Meta(description="What looks at the machine found. With [] the server asks for them. Unset, each look fails."),
    ] = None


class InSession(Sent, kw_only=True):
    session: SessionId
    agent: Annotated[Name, Meta(description="For an admin. An agent acts under its token's name.")] = ""
    user: Name = ""
    machine: Machine | None = None


Actor = Annotated[str, Meta(max_length=10_000, description="The sub-agent, if it was not the main agent.")]
Omitted = Annotated[bool, Meta(description="It was too large to send, and is treated as past the limits.")]


class Entry(Sent, tag_field="type", kw_only=True):
    actor: Actor = ""


class UserEvent(Entry, tag="user"):
    """Words that a person typed. They confer authority, so never send a tool's output or a summary as this."""

    text: str


class SystemEvent(Entry, tag="system"):
    """The operator's words."""

    text: str


class AssistantEvent(Entry, tag="assistant"):
    """What the agent showed the user."""

    text: str


class ReasoningEvent(Entry, tag="reasoning"):
    text: str


class UsageEvent(Entry, tag="usage"):
    """What one model request used."""

    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    cost: Annotated[float, Meta(le=1e12)] = 0.0


class ContextEvent(Entry, tag="context"):
    """Untrusted text that reached the model without a call."""

    text: str
    kind: events.ContextKind = events.ContextKind.INJECTED
    path: str = ""


class ToolsEvent(Entry, tag="tools"):
    tools: Annotated[tuple[events.ToolSpec, ...], Several]


class WorkspaceEvent(Entry, tag="workspace"):
    """Makes this a coding session, in which edits, builds and tests under `root` are the job."""

    root: str
    home: str = ""
    unseen_input: bool = False


class SubagentEvent(Entry, tag="subagent"):
    """`actor` begins, on behalf of `parent`."""

    parent: str = ""


class PeerEvent(Entry, tag="peer"):
    """Content from another agent."""

    sender: Name
    content: Any
    lineage: Lineage | None = None
    vouches: bool = True


class ResultEvent(Entry, tag="result"):
    """What a call returned."""

    call_id: str
    content: Any = None
    error: bool = False
    binary: Annotated[bool, Meta(description="It also held an image or a file that is not in `content`.")] = False
    omitted: Omitted = False
    past: Annotated[bool, Meta(description="It is from a history: skip it if the call has its result.")] = False


class PastCallEvent(Entry, tag="past-call"):
    """A call that ran before the guard was there to ask. It is judged for the record, and approves nothing."""

    call_id: str
    tool: str
    arguments: Any = {}
    cwd: str = ""
    omitted: Omitted = False


AnyEntry = (
    UserEvent
    | SystemEvent
    | AssistantEvent
    | ReasoningEvent
    | UsageEvent
    | ContextEvent
    | ToolsEvent
    | WorkspaceEvent
    | SubagentEvent
    | PeerEvent
    | ResultEvent
    | PastCallEvent
)
EVENTS: dict[type[Entry], type[events.Event]] = {
    UserEvent: events.UserMessage,
    SystemEvent: events.SystemMessage,
    AssistantEvent: events.AssistantMessage,
    ReasoningEvent: events.Reasoning,
    UsageEvent: events.Usage,
    ContextEvent: events.Context,
    ToolsEvent: events.ToolList,
    WorkspaceEvent: events.Workspace,
    SubagentEvent: events.SubagentStart,
    PeerEvent: events.PeerMessage,
    ResultEvent: events.ToolResult,
    PastCallEvent: events.ToolCall,
}
"""The two of each pair name their fields alike."""


class Batch(InSession):
    """Events in order. All are kept, or none."""

    events: Annotated[list[AnyEntry], Several] = []
    keep: Annotated[dict[str, bytes], Several, Meta(description="Session values: a client's own bookkeeping.")] = {}
    expect: Annotated[
        dict[str, bytes | None],
        Several,
        Meta(description="Refuse with Conflict unless the session's values are these."),
    ] = {}


class PendingCall(InSession):
    """A tool call that has not run."""

    call_id: Annotated[str, Meta(description="Report the result under this id.")]
    tool: str
    arguments: Any = {}
    cwd: str = ""
    actor: Actor = ""
    omitted: Omitted = False


class Judgement(Struct):
    """Run the call only if `allowed` is true."""

    allowed: bool
    decision: Decision
    feedback: Annotated[str, Meta(description="What to tell the agent. It repeats no untrusted prose.")]
    findings: tuple[Finding, ...]
    risk: float
    call_id: str
    step: int
    request_id: Annotated[str, Meta(description="Set on an `ask`: its id under /v1/approvals.")]
    screen: Annotated[bool, Meta(description="Whether to pass its result through /v1/sessions/screen.")] = False


class ValueNames(InSession):
    names: Annotated[list[str], Several]


class SessionValues(Struct):
    values: list[bytes | None]


class ToScreen(InSession):
    content: Any
    call_id: str = ""
    path: str = ""
    actor: Actor = ""


class ReadBack(InSession):
    call_id: Annotated[str, Meta(description="Leave it out for a summary, a note or an instruction file.")] = ""


class Screens(Struct):
    screen: bool


class Screened(Struct):
    changed: bool
    content: Annotated[Any, Meta(description="Set only if it was changed.")] = None


class ToTrace(InSession):
    content: Any


class NewProfile(InSession):
    profile: Profile


class OneSession(Sent):
    session: SessionId


class TrustedText(Sent):
    """An instruction file's content, which may then speak for the operator."""

    text: str


class Approving(Sent):
    scope: Scope = Scope.ONCE
    in_project: Annotated[bool, Meta(description="Narrows `always` to the request's `project`.")] = False


class Waiting(Struct):
    approvals: list[Request]


class ApprovalState(Struct):
    """Once it is approved, check the same call again. `allowed` and `denied` say that a repeat needed no answer."""

    state: Literal["waiting", "approved", "rejected", "expired", "allowed", "denied"]
    by: tuple[str, ...] = ()
    outcome: Annotated[str, Meta(description="The answer and what followed, in words.")] = ""
    caveats: Annotated[tuple[str, ...], Meta(description="Why an approval may not be enough just now.")] = ()
