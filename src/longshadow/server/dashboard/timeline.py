"""Reading a session's log into the rows of its timeline."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.reports.evidence import outcome
from longshadow.reports.wording import counted
from longshadow.server.dashboard.timeline_pages import strictest
from longshadow.store.upkeep import Logged


class Row(Struct):
    seq: int
    time: float
    actor: str
    kind: str
    """`user`, `system`, `agent`, `read`, `person`, `guard`, `call` or `result`."""
    title: str = ""
    text: str = ""
    is_excerpt: bool = False
    findings: Sequence[Finding] = ()
    step: int = 0
    arguments: Any = None
    decision: Decision = Decision.ALLOW
    outcome: str = ""
    risk: float = 0.0
    request_id: str = ""
    note: str = ""
    """The id of the guarded note that it is about."""
    is_repeat: bool = False
    """The same call, judged again."""
    result: "Row | None" = None


def rows_of(log: Iterable[Logged], steps_before: int = 0) -> list[Row]:
    """A result goes with its call, unless a page ends between them."""
    rows: list[Row] = []
    calls: dict[str, Row] = {}
    previous: facts.Fact | None = None
    for entry in log:
        fact, row = entry.fact, Row(entry.seq, entry.time, entry.fact.actor, "guard")
        is_description = isinstance(previous, facts.Declared) and isinstance(fact, facts.Received)
        previous = fact
        fact = fact.received if isinstance(fact, facts.Indexed) and fact.received else fact
        if isinstance(fact, facts.Called):
            _call(row, fact, steps_before)
            calls[fact.call_id], steps_before = row, max(steps_before, row.step)
        elif isinstance(fact, facts.Returned):
            _text(row, "result", "failed" if fact.failed else "returned", fact.received)
            if call := calls.pop(fact.call_id, None):
                call.result = row
                continue
            row.title = f"{fact.received.source.name} {row.title}"
        elif isinstance(fact, facts.Received) and not is_description:
            source = fact.source
            parts = (source.name, source.subject, "(withheld)" if source.withheld else "")
            _text(row, "read", " ".join(filter(None, parts)), fact)
            row.note = source.node.removeprefix("note:") if source.node.startswith("note:") else ""
        elif words := _words(fact):
            row.kind, row.title, row.text = words
            row.is_excerpt = isinstance(fact, facts.Proposed | facts.Thought)
            row.note = fact.note if isinstance(fact, facts.Noted) else ""
            if isinstance(fact, facts.Reviewed):
                row.findings = [notice.finding for notice in fact.notices.values() if notice]
        else:
            continue
        rows.append(row)
    return rows


def _call(row: Row, fact: facts.Called, steps_before: int) -> None:
    verdict = fact.record.verdict
    row.kind, row.title, row.arguments, row.findings = "call", fact.record.tool, fact.arguments, verdict.findings
    row.step, row.risk, row.request_id = verdict.step, verdict.risk, verdict.request_id
    row.decision, row.is_repeat = strictest(verdict), verdict.step <= steps_before
    row.outcome = outcome(verdict.decision, (finding.decision for finding in verdict.findings), fact.enforced)


def _text(row: Row, kind: str, title: str, received: facts.Received) -> None:
    row.kind, row.title, row.text, row.is_excerpt = kind, title, received.text or received.excerpt, not received.text


def _words(fact: facts.Fact) -> tuple[str, str, str] | None:
    """The kind, title and text. None for bookkeeping, such as token counts and tools' descriptions."""
    match fact:
        case facts.Said():
            is_own = fact.force == "binds"
            return (fact.speaker, "", fact.text) if is_own else ("read", "Instructions from a file or peer", fact.text)
        case facts.Proposed():
            return "agent", "", fact.excerpt
        case facts.Thought():
            return "agent", "Thought", fact.excerpt
        case facts.Answered(granted=False):
            return "person", f"Rejected by {' and '.join(fact.by)}", ""
        case facts.Answered():
            extent = fact.scope if fact.complete else "a second approver is needed"
            return "person", f"Approved by {' and '.join(fact.by)} ({extent})", ""
        case facts.Resumed():
            return "person", f"Resumed by {fact.by}", ""
        case facts.Marked():
            did = "took back the mark on" if fact.mark == "none" else f"put the mark {fact.mark} on"
            return "person", f"{fact.by} {did} step {fact.step}", fact.note
        case facts.Revoked():
            did = f"revoked {counted(len(fact.sources), 'source')} in" if fact.sources else "undid"
            return "person", f"{fact.by or 'Someone'} {did} incident {fact.incident}", ""
        case facts.Noted():
            return "guard", f"Note {fact.note} was {fact.event}", fact.reason
        case facts.Reviewed():
            opinion = f"{fact.opinion.decision}: {fact.opinion.reason}" if fact.opinion else ""
            return ("guard", "Background review", opinion) if opinion or any(fact.notices.values()) else None
        case facts.Ordered(order=None):
            return "guard", f"{fact.by} lifted an order", ""
        case facts.Ordered(order=order) if order:
            deeds = {"paused the session": order.pause, f"disabled {order.tool}": order.tool}
            deeds[f"set the profile to {order.profile}"] = order.profile
            return "guard", f"{fact.by} {' and '.join(words for words, given in deeds.items() if given)}", ""
        case facts.Switched():
            return "guard", f"The profile is now {fact.profile}", ""
        case facts.Placed():
            return "guard", f"The workspace is {fact.root}", ""
        case facts.Spawned():
            return "guard", "A sub-agent started", ""
        case facts.Opened() | facts.Used() | facts.Declared() | facts.Received() | facts.Indexed():
            return None
    return "guard", type(fact).__name__, str(getattr(fact, "reason", ""))
