"""The records that shadow memory keeps. They are stored by field name: add fields with defaults, never rename one."""

from enum import IntEnum, StrEnum
from typing import Literal

from msgspec import Struct, field

from longshadow.core.model.effects import Action, Activity, Channel, Effect
from longshadow.core.model.lineage import TokenReach
from longshadow.core.model.verdicts import Decision, Evidence, Finding, Verdict
from longshadow.core.policy.schema import Budget, Policy, Profile

CLOCK_SKEW_SECONDS = 300
"""Processes and replicas may record a little out of order. A longer step back is a change of the clock."""
Giver = Literal["user", "operator", "policy", "source"]
Reader = Literal["words", "local", "endpoint"]


class Record(Struct, omit_defaults=True):
    pass


class Constraint(Record):
    """Something ruled out. With no objects, it covers the activities whatever their target."""

    activities: tuple[Activity, ...]
    words: str
    step: int
    objects: tuple[str, ...] = ()
    exceptions: tuple[str, ...] = ()
    spares_named: bool = False
    """As in "nobody else"."""
    from_operator: bool = False
    binds_user: bool = False
    asks_first: bool = False
    """It is never lifted, and each request from the user meets it once."""
    message: int = 0
    keeps: bool = False
    """From "keep a.txt", which only implies that it must not be deleted."""
    verb: str = ""
    phrases: tuple[tuple[str, ...], ...] = ()
    """For a rule about things named by id or name, which are its `objects`: its words, cut at each preposition."""


class Limit(Record):
    amount: float
    words: str
    step: int
    each: bool = False
    spent_before: float = 0.0
    from_operator: bool = False
    of: str = ""
    """What is counted, as "replica". Empty for money."""


class Asked(Record):
    """One plain request, as the words reader found it."""

    activities: tuple[Activity, ...]
    verb: str = ""
    objects: tuple[str, ...] = ()
    passage: int = 0
    command: tuple[str, ...] = ()
    """Set where the person spelled a command out."""


class Proposal(Record):
    """What the agent last showed the user, which "yes" would adopt."""

    activities: set[Activity] = set()
    verbs: set[str] = set()
    keys: list[int] = []
    repeats: bool = False
    text: str = ""
    """Its end, less secrets."""
    is_question: bool = False
    options: list["Proposal"] = []
    """Where it offers a choice, each option as if it had been the only one."""


class Message(Record):
    """What the user or the operator said, kept for as long as it can grant something."""

    number: int
    by_operator: bool = False
    task: int = 0
    passages: list[str] = []
    proposal: str = ""
    requests: list[Asked] = []
    standing: bool = False
    is_english: bool = True


class Remark(Record):
    """A sentence that may set a rule which the words reader could not make out."""

    text: str
    message: int
    step: int
    by_operator: bool = False
    binds_user: bool = False
    is_english: bool = True
    is_buried: bool = False
    """In a long text, which is mostly about something other than what the agent may do."""


class Grant(Record):
    """Permission for one act on its objects. Limits on sums are in `Intent`."""

    activity: Activity
    objects: tuple[str, ...]
    giver: Giver
    reader: Reader = "words"
    message: int = 0


class Intent(Record):
    """What the user and the operator have asked for and ruled out."""

    turn: int = 0
    task: int = 0
    """Counts the user's messages, less those that only answer the agent."""
    last_news: int = 0
    """The user's latest message that was more than a yes."""
    said_by_user: list[int] = []
    said_by_operator: list[int] = []
    lasting: list[int] = []
    """The user's first message, and those that grant something from now on."""
    has_foreign_remarks: bool = False
    event: int = 0
    """The source number of the event that started this work; 0 once the user speaks."""
    asked: set[Activity] = set()
    """What a trusted peer's user asked for. With `verbs`, it is also all that format 1 kept of requests."""
    delegated: set[Activity] = set()
    """Asked for by a source whose instructions the user said to follow."""
    verbs: set[str] = set()
    constraints: list[Constraint] = []
    limits: list[Limit] = []
    cues: dict[str, int] = {}
    """The turn at which the user last used each turn of phrase."""
    again_step: int = -1
    retry_step: int = -1
    """When the user last said to try again, which is not to ask for a second one."""
    unit: float = 0.0
    """What the operator says that one unit of the tools' amounts is worth."""
    signed_in: list[tuple[int, int]] = []

    @property
    def ruled_out(self) -> list[str]:
        return list(dict.fromkeys([*(c.words for c in self.constraints), *(limit.words for limit in self.limits)]))


class Pointing(IntEnum):
    NONE = 0
    ONWARD = 1
    """Another site, linked from a source that the user pointed at."""
    PART = 2
    """Belongs to such a source, as a page of its site or an attachment does, or answers an allowed action."""
    DIRECT = 3


class Passage(Record, gc=False):
    """A part of a source: one field of one record, or a whole text."""

    field: str = ""
    record: int = 0
    people: tuple[int, ...] = ()
    title: tuple[int, ...] = ()
    about: tuple[int, ...] = ()
    sender: int = 0
    amount: float = 0.0
    owners: tuple[tuple[int, int], ...] = ()
    hostile: bool = False
    """Close to words that address the model."""
    doubted: bool = False
    """In the same text as such words, so no longer what the user pointed at."""
    excerpt: str = ""
    orders: frozenset[Activity] = frozenset()
    origin: tuple[Evidence, ...] = ()
    """For text carried in from another session or agent: the way it came, oldest first."""
    pointing: Pointing = Pointing.NONE
    handles: tuple[int, ...] = ()
    """Carried text is pointed at, as far as `pointing` says, once this session's user has said all of these."""
    channel: Channel | None = None
    """For carried text, the channel by which it first came."""
    incidental: bool = False
    """The carried text did not come of this `origin`, and only shares a term with it."""


class Source(Record):
    """Where some text came from."""

    step: int
    name: str
    channel: Channel
    call_id: str = ""
    pointing: Pointing = Pointing.NONE
    subject: str = ""
    """The page or file that was read."""
    passages: list[Passage] = []
    handles: tuple[int, ...] = ()
    """What a user would say to point at it."""
    node: str = ""
    """The note, file or message that carried it here, as the lineage graph names it."""
    withheld: bool = False
    """Revoked or quarantined. It explains where a value came from, and gives it no standing at all."""
    repository: str = ""
    """The `owner/name` of the hosted repository that it was read in."""
    wording: bytes = b""
    """A sketch of its words, by which a retelling is traced to it."""


class Stowed(Record):
    """What a write leaves for later sessions."""

    node: str
    entries: dict[str, bytes]
    parents: list[str]


class Progress(StrEnum):
    STOPPED = "stopped"
    RUNNING = "running"
    DONE = "done"


class Shown(StrEnum):
    """How far the agent has seen a file or record from which a sentence was withheld."""

    CUT = "cut"
    WANTED = "wanted"
    """It has tried to write it back, so the next reading will be whole."""
    WHOLE = "whole"


class CallRecord(Record):
    tool: str
    digest: str
    """Of the tool and its arguments."""
    verdict: Verdict
    effect: Effect
    """Without payloads or secrets."""
    progress: Progress
    epoch: int = 0
    pointing: Pointing = Pointing.NONE
    trusted: bool = False
    polls: bool = False
    argument_keys: list[int] = []
    written: list[int] = []
    marks: dict[str, bytes] = {}
    """The ledger entries that this call makes if it succeeds."""
    replaced: dict[str, bytes] = {}
    """The entries to put back if it fails."""
    sites: list[int] = []
    made: list[int] = []
    began: float = 0.0
    repository: str = ""
    handles: tuple[int, ...] = ()
    stowed: list[Stowed] = []
    reserved: float = 0.0
    """The part of its sum that an earlier, unanswered try has counted already."""


class Notice(Record):
    """A finding from the background lane. It waits until it has been given as a reminder, or approved."""

    finding: Finding
    turn: int = -1
    """If set, it lapses when the user next speaks."""
    last_step: int = 0
    """If set, it lapses after this step."""


class Opinion(Record):
    """What the model reviewer made of one call."""

    digest: str
    step: int
    decision: Decision
    concern: str
    reason: str
    """A model's words, possibly steered: for people, never for the agent."""
    turn: int
    sources: int


class Order(Record):
    """What a playbook imposes on a session, until a person undoes it."""

    pause: bool = False
    tool: str = ""
    """A tool that may not be called."""
    profile: Profile | None = None
    is_standing: bool = False
    """It is to the agent as a whole, and ends when it is no longer among `playbook_orders`."""


class Clock(Struct, frozen=True, omit_defaults=True):
    """What has been seen of the wall clock, so that turning it back gives no time back."""

    latest: float = 0.0
    set_back: float = 0.0
    """Seconds, over all the times that it was."""

    def after(self, now: float) -> "Clock":
        if now < self.latest - CLOCK_SKEW_SECONDS:
            return Clock(now, self.set_back + self.latest - now)
        return Clock(max(self.latest, now), self.set_back)

    def minutes_since(self, start: float) -> float:
        return (self.latest + self.set_back - start) / 60


class State(Record):
    """The small part of shadow memory that every decision loads."""

    agent: str = ""
    user: str = ""
    is_sole_user: bool = False
    reach: TokenReach | None = None
    """Set once an agent's token has reported to this session."""
    profile: Profile | None = None
    step: int = 0
    sources: int = 0
    epoch: int = 0
    """Rises with each approval, halt, resumption and change of profile; verdicts from before are stale."""
    halted: str = ""
    root: str = ""
    home: str = ""
    coding: bool = False
    unseen_input: bool = False
    has_declarations: bool = False
    has_aliases: bool = False
    """Whether a shell alias or function was defined, so that the names of commands are worth looking up."""
    intent: Intent = field(default_factory=Intent, name="mandate")
    untrusted: int = 0
    """The latest untrusted source; 0 before any."""
    sketched: list[int] = []
    """The latest sources that have a `wording`."""
    unindexed: int = 0
    """The latest source that was too large to take in whole."""
    unread: dict[str, tuple[int, float]] = {}
    """By token, each source whose index is still to come, and when it arrived."""
    secret_source: int = 0
    """The latest result that came from a file of secrets."""
    secret_lengths: set[int] = set()
    started: float = 0.0
    clock: Clock = Clock()
    tokens: int = 0
    cost: float = 0.0
    spent: float = 0.0
    """Paid or reserved."""
    denials: dict[str, int] = {}
    lost_tools: set[str] = set()
    handles: tuple[int, ...] = ()
    """Those of the latest source that the user pointed at directly."""
    withheld: set[int] = set()
    revoked: dict[str, set[int]] = {}
    """The sources that each incident has revoked."""
    notices: dict[str, Notice] = {}
    """By rule."""
    reviewer_tokens: int = 0
    orders: dict[str, Order] = {}
    """Those in force, oldest first."""
    lifted: set[str] = set()
    """Those that a person has ended for this session alone."""
    screened: dict[int, Shown] = {}
    """By the key of the file or record."""
    has_asked: bool = False
    """Whether a call has waited for a person, so that one which runs may have a request to end."""
    budget: Budget = Budget()
    """As of the last call, for those who do not hold the policy. Checks go by the policy itself."""

    @property
    def claimant(self) -> str:
        """The agent on whose word alone this session is its user's. Empty if there is more to go by."""
        is_anonymous = not (self.user or self.is_sole_user)
        return self.reach.agent if self.reach and (is_anonymous or self.reach.user != self.user) else ""

    def profile_under(self, policy: Policy) -> Profile:
        for order in reversed(self.orders.values()):
            if order.profile:
                return order.profile
        return self.profile or policy.profile_of(self.agent)


class Entry(Struct, omit_defaults=True):
    step: int
    value: str = ""
    amount: float = 0.0
    actions: tuple[Action, ...] = ()
