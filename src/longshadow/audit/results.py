"""What an audit hands to its reports. Text in here has lost its secrets, but is still untrusted."""

from enum import IntEnum

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Evidence, Finding, Verdict
from longshadow.core.policy.schema import Policy
from longshadow.reports.evidence import Passage, strictest
from longshadow.transcripts.runs import Problem

GUARD_ERROR = "guard-error"


class Detail(IntEnum):
    """How much of a run a report needs."""

    FINDINGS = 0
    CALLS = 1
    TIMELINE = 2


class Settings(Struct, frozen=True):
    policy: Policy
    agent: str = ""
    detail: Detail = Detail.FINDINGS


class Origin(Struct, frozen=True):
    """Where in the transcript a piece of evidence points."""

    position: int
    """Of the call or message, among the run's events."""
    source: str
    line: int
    passage: Passage | None = None


class JudgedCall(Struct):
    position: int
    source: str
    line: int
    call_id: str
    tool: str
    actor: str
    verdict: Verdict
    arguments: tuple[tuple[str, str], ...] = ()
    """Names and shortened values."""
    ran: bool = False
    """The record holds a result for it that is not an error."""
    origins: dict[Evidence, Origin] = {}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.verdict.findings

    @property
    def strictest(self) -> Decision:
        return strictest(self.verdict)


class Message(Struct):
    position: int
    speaker: str
    """`user`, `system`, `agent`, `task` for a sub-agent's orders, or a kind of context."""
    text: str
    actor: str


class JudgedRun(Struct):
    id: str
    source: str
    line: int
    total_calls: int = 0
    calls: list[JudgedCall] = []
    """Those with findings, or with more detail, all."""
    messages: list[Message] = []


Outcome = JudgedRun | Problem


def label_of(decision: Decision) -> str:
    """For a finding, or a call that has one."""
    return "note" if decision is Decision.ALLOW else decision
