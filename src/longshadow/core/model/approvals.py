"""A call that waits for a person."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from longshadow.core.model.effects import Activity, Kind
from longshadow.core.model.verdicts import Decision, Finding


class Scope(StrEnum):
    ONCE = "once"
    """This very call, one time, until the approval expires."""
    SESSION = "session"
    """The same effect on the same target, for the rest of the session."""
    ALWAYS = "always"
    """The same tool, effect and target, in all of this user's sessions, until it is withdrawn."""


class Bound(Struct, frozen=True):
    """How far a lasting approval of a call that spends reaches."""

    terms: str
    """Identifies the tool and the currency or, where no amount can be read, the whole call."""
    most: float | None = None
    """For each call."""
    currency: str = ""
    """As the call names it. Untrusted: show it as text."""


def is_spending(subject: str) -> bool:
    """Whether a finding's subject is a payment or a purchase."""
    return any(activity.kind is Kind.SPEND and subject.partition(" ")[0] == activity for activity in Activity)


class Request(Struct, frozen=True):
    id: str
    """The same for the same call in one session, whatever its call id."""
    session: str
    tenant: str
    agent: str
    user: str
    call_id: str
    tool: str
    arguments: Any
    """Less secrets. Untrusted: show it as text."""
    cwd: str
    findings: tuple[Finding, ...]
    created: float
    expires: float
    approvers_needed: int = 1
    approved_by: tuple[str, ...] = ()
    scope: Scope = Scope.ALWAYS
    """The widest that an answer can still have. It starts as `session` where the session names no user."""
    digest: str = ""
    """Identifies the tool, its arguments and the folder it runs in."""
    project: str = ""
    """The root of a coding session."""
    in_project: bool = False
    """An approver has narrowed `always` to that project."""
    step: int = 0
    seq: int = 0
    """The place in the log at which the call last asked."""
    bound: Bound | None = None
    """Set if the call spends."""
    tokens: dict[str, str] = {}
    """The id of the token with which each name approved on a server. The approval ends with the token."""
    covers: dict[str, str] = {}
    """The calls that an approval would cover, in words, for each of once, session, project and always that is open."""
    caveats: tuple[str, ...] = ()
    """Why an approval may not be enough just now, such as a halt."""

    @property
    def asks(self) -> list[Finding]:
        """What an approval answers."""
        return [finding for finding in self.findings if finding.decision is Decision.ASK]


class StandingApproval(Struct, frozen=True):
    id: str
    tenant: str
    user: str
    tool: str
    rule: str
    subject: str
    by: tuple[str, ...]
    created: float
    withdrawn_by: str = ""
    withdrawn: float | None = None
    agent: str = ""
    """Set where it holds with this agent alone."""
    project: str = ""
    """Set where it holds in this project alone."""
    bound: Bound | None = None
    request_id: str = ""
    objections: tuple[str, ...] = ()
    """In a listing, each rule and subject that it covers. `rule` and `subject` are one of them."""
    is_void: bool = False
    """In a listing: it is for spending and has no bound, as in formats 1 and 2, so it covers nothing."""
