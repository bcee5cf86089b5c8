"""A call that waits for a person."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from longshadow.core.model.verdicts import Finding


class Scope(StrEnum):
    ONCE = "once"
    """This very call, one time, until the approval expires."""
    SESSION = "session"
    """The same effect on the same target, for the rest of the session."""
    ALWAYS = "always"
    """The same tool, effect and target, in all of this user's sessions, until it is withdrawn."""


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
