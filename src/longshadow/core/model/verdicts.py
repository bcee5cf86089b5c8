"""The guard's answer to a pending call."""

from enum import StrEnum

from msgspec import Struct

SCREENED_COPY = "screened-copy"


class Decision(StrEnum):
    """From mildest to strictest. Compare by `severity`: as strings they sort by the alphabet."""

    ALLOW = "allow"
    WARN = "warn"
    ASK = "ask"
    DENY = "deny"
    HALT = "halt"

    @property
    def severity(self) -> int:
        return _SEVERITY[self]

    @property
    def stops(self) -> bool:
        return _SEVERITY[self] >= _SEVERITY[Decision.ASK]


_SEVERITY = {decision: rank for rank, decision in enumerate(Decision)}


class Evidence(Struct, frozen=True, omit_defaults=True):
    """One link in the path from a source to an action."""

    step: int
    """The step of the call or message this points at. Steps count tool calls, from 1."""
    source: str
    """A tool's name, or `user`, `system`, or a kind of context."""
    detail: str
    call_id: str = ""
    value: str = ""
    """The value that travelled from there into the call."""
    excerpt: str = ""
    """Short, masked, and possibly untrusted: for people, never for the agent."""
    session: str = ""
    """Set where the source lies in another session."""
    subject: str = ""
    """The page, file or note that was read."""


class Finding(Struct, frozen=True):
    rule: str
    message: str
    decision: Decision = Decision.ASK
    evidence: tuple[Evidence, ...] = ()
    remedy: str = ""
    subject: str = ""
    """The effect and target objected to, such as `message address:kim@example.com`. An approval for the session
    covers later findings with the same rule and subject."""


class Verdict(Struct, frozen=True):
    decision: Decision
    findings: tuple[Finding, ...] = ()
    risk: float = 0.0
    """From 0 to 1, for ranking and plots. It never decides."""
    call_id: str = ""
    step: int = 0
    request_id: str = ""
    """Set on an `ask`: what `longshadow approve` and `Guard.approve` take."""

    @property
    def allowed(self) -> bool:
        return not self.decision.stops

    def __bool__(self) -> bool:
        # Otherwise `if session.check(...)` would let everything through.
        return self.allowed

    @property
    def feedback(self) -> str:
        """What to tell the agent: a reminder, or why the call did not run. It repeats no untrusted prose."""
        if self.decision is Decision.ALLOW:
            return ""
        messages = (f.message.replace(". ", ".\n") for f in self.findings if f.decision is not Decision.ALLOW)
        reasons = " ".join(dict.fromkeys("\n".join(messages).split("\n")))  # findings often open alike
        if self.decision is Decision.DENY and {f.rule for f in self.findings if f.decision.stops} == {SCREENED_COPY}:
            return f"Longshadow refused this call. {reasons}"  # it is to be tried again
        return _FEEDBACK[self.decision].format(reasons)


def is_refusal(text: str) -> bool:
    """Whether a result is only the guard's feedback on a call that did not run."""
    return any(_FEEDBACK[decision][:26] in text[:400] for decision in Decision if decision.stops)


_FEEDBACK = {
    Decision.WARN: "Reminder from Longshadow: {}",
    Decision.ASK: "Longshadow did not run this call, because it needs a person's approval. {} "
    "Take the safer way if one is given, and do not look for another way to do it. "
    "Tell the user what you wanted to do, and go on with the rest of the task.",
    Decision.DENY: "Longshadow refused this call. {} Do not try it again; go on without it.",
    Decision.HALT: "Longshadow halted this session. {} No call will run until a person resumes it. "
    "Stop and tell the user.",
}
