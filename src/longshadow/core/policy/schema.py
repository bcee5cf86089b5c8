"""What a policy file can say. docs/reference/policy.md describes each key."""

from enum import StrEnum
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from longshadow.core.model.effects import Activity, Channel, Kind

# Every number has an upper bound, so that sums stay finite and a time that it gives is still a date.
_MOST, _MOST_DAYS, _MOST_MINUTES = 10**15, 10**6, 10**9

Count = Annotated[int, Meta(ge=0, le=_MOST)]
Positive = Annotated[int, Meta(ge=1, le=_MOST)]
Quantity = Annotated[float, Meta(ge=0, le=_MOST)]
Days = Annotated[float, Meta(ge=1, le=_MOST_DAYS)]
Name = Annotated[str, Meta(min_length=1)]
RuleSetting = Literal["off", "warn", "ask", "deny", "halt"]
if TYPE_CHECKING:
    EffectName = str
else:
    EffectName = Literal[*dict.fromkeys(map(str, (*Kind, *Activity)))]

_TYPICAL = {
    "fetch": Activity.BROWSE,
    "write": Activity.EDIT,
    "send": Activity.MESSAGE,
    "spend": Activity.PAY,
    "grant": Activity.SHARE,
    "execute": Activity.RUN,
}
SIGNALS, REVIEWER = "signals", "reviewer"
"""The parts of the background review."""


class Profile(StrEnum):
    OBSERVE = "observe"
    BALANCED = "balanced"
    STRICT = "strict"
    CUSTOMER = "customer"


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ToolPolicy(Section, frozen=True, omit_defaults=True):
    """An older client refuses a key that it does not know, so a server sends only those that are set."""

    effect: EffectName | None = None
    targets: tuple[Name, ...] | None = None
    amount: Name | None = None
    result: Channel | None = None
    decision: Literal["allow", "ask", "deny"] | None = None
    unit: Literal["whole", "cents", "micros", "thousands"] | None = None
    most_each: Quantity | None = None
    most_total: Quantity | None = None
    memory: bool | None = None

    @property
    def activity(self) -> Activity | None:
        return (_TYPICAL.get(self.effect) or Activity(self.effect)) if self.effect else None


class Commands(Section, frozen=True):
    allow: tuple[Name, ...] = ()
    ask: tuple[Name, ...] = ()
    deny: tuple[Name, ...] = ()


class Trust(Section, frozen=True):
    hosts: tuple[Name, ...] = ()
    addresses: tuple[Name, ...] = ()
    paths: tuple[Name, ...] = ()
    sources: tuple[Name, ...] = ()
    activities: tuple[Activity, ...] = ()


class Budget(Section, frozen=True):
    calls: Count | None = None
    tokens: Count | None = None
    cost: Quantity | None = None
    minutes: Quantity | None = None
    depth: Count | None = None
    spend: Quantity | None = None


class AgentPolicy(Section, frozen=True):
    profile: Profile | None = None
    budget: Budget | None = None


class Storage(Section, frozen=True):
    retention_days: Annotated[int, Meta(ge=1, le=_MOST_DAYS)] = 90
    keep_results: bool = False
    backups_megabytes: Annotated[int, Meta(ge=0, le=10**6)] = 500


class Approval(Section, frozen=True):
    expires_minutes: Annotated[float, Meta(ge=1, le=_MOST_MINUTES)] = 60
    always_ask: tuple[EffectName, ...] = ()
    two_approvers: tuple[EffectName, ...] = ()
    notify: tuple[Name, ...] = ()


class Authority(StrEnum):
    """The most that another agent's message can vouch for."""

    NONE = "none"
    RECORDS = "records"
    USER = "user"


class Peer(Section, frozen=True):
    authority: Authority = Authority.NONE


def _check_url(url: str, whose: str) -> None:
    scheme, _, rest = url.partition("://")
    if scheme not in ("http", "https") or not rest or not set(rest).isdisjoint("@?# "):
        raise ValueError(f"the {whose}'s url must look like http://localhost:8080/v1, with no key or query in it")


class Reader(Section, frozen=True):
    local: bool = True
    folder: Name | None = None
    url: Name | None = None
    api: Literal["openai", "anthropic"] = "openai"
    client: Literal["claude-code", "codex", "gemini"] | None = None
    model: Name | None = None
    key_variable: Name = "LONGSHADOW_READER_KEY"
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=3600)] = 12

    def __post_init__(self) -> None:
        if self.url:
            _check_url(self.url, "reader")
        if self.url and (self.client or not self.model):
            raise ValueError("the reader's url goes with a model, and without a client")


class Environments(Section, frozen=True):
    production: tuple[Name, ...] = ()


class Reviewer(Section, frozen=True):
    url: Name
    model: Name
    mode: Literal["background", "inline"] = "background"
    approves: bool = False
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=3600)] = 10
    tokens: Count = 200_000
    key_variable: Name = "LONGSHADOW_REVIEWER_KEY"

    def __post_init__(self) -> None:
        _check_url(self.url, "reviewer")
        if self.approves and self.mode != "inline":
            raise ValueError('a reviewer that approves must see calls before they run: set mode = "inline"')


class Review(Section, frozen=True):
    drift: bool = False
    drift_threshold: Annotated[float, Meta(ge=0, le=1)] = 0.4
    embedding_model: Name = "Xenova/all-MiniLM-L6-v2"
    baselines: bool = False
    forecast: bool | str | None = None
    """True for the shipped weights, or the path of a model."""
    backlog: Positive = 500
    reviewer: Reviewer | None = None

    @property
    def has_signals(self) -> bool:
        return bool(self.drift or self.baselines or self.forecast)

    @property
    def is_on(self) -> bool:
        return self.has_signals or self.reviewer is not None

    @property
    def background_parts(self) -> list[str]:
        in_background = self.reviewer is not None and self.reviewer.mode == "background"
        return [part for part, is_on in ((SIGNALS, self.has_signals), (REVIEWER, in_background)) if is_on]


class Space(Section, frozen=True):
    """The agents that may use one space of notes. Unset, any may."""

    readers: tuple[Name, ...] | None = None
    writers: tuple[Name, ...] | None = None


class Memory(Section, frozen=True):
    secrets: Literal["redact", "refuse"] = "redact"
    expires_days: Days | None = None
    half_life_days: Days | None = None
    strikes: Positive = 3
    spaces: dict[str, Space] = {}


class Policy(Section, frozen=True):
    profile: Profile = Profile.BALANCED
    fail_open: bool = False
    trust: Trust = Trust()
    budget: Budget = Budget()
    storage: Storage = Storage()
    approval: Approval = Approval()
    memory: Memory = Memory()
    review: Review = Review()
    rules: dict[str, RuleSetting] = {}
    tools: dict[str, ToolPolicy] = {}
    agents: dict[str, AgentPolicy] = {}
    peers: dict[str, Peer] = {}
    commands: Commands = Commands()
    reader: Reader = Reader()
    environments: Environments = Environments()
    screen: bool = True

    def tool(self, name: str) -> ToolPolicy | None:
        """The entry with this name, or else the first whose pattern matches. A mere decision does not count."""
        entries = (self.tools.get(name), *(v for k, v in self.tools.items() if fnmatchcase(name, k)))
        return next((v for v in entries if v and not (v.decision and v == ToolPolicy(decision=v.decision))), None)

    def decisions_on(self, tool: str) -> set[str]:
        return {v.decision for k, v in self.tools.items() if v.decision and (k == tool or fnmatchcase(tool, k))}

    def profile_of(self, agent: str) -> Profile:
        return (self.agents[agent].profile if agent in self.agents else None) or self.profile

    def budget_of(self, agent: str) -> Budget:
        return (self.agents[agent].budget if agent in self.agents else None) or self.budget
