"""Reading a session's log into the rows of its timeline."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from longshadow.core.model.verdicts import Evidence
from longshadow.core.shadow import facts
from longshadow.reports.evidence import by_subject, described, outcome, path_of, strictest
from longshadow.reports.filters import pairs, url
from longshadow.reports.timeline import Link, Row
from longshadow.reports.wording import clipped, counted
from longshadow.runtime.fates import Fate, answer_in_words
from longshadow.store.upkeep import Logged

_BOOKKEEPING = (facts.Opened, facts.Used, facts.Declared, facts.Indexed)


def rows_of(
    log: Iterable[Logged],
    session: str,
    steps_before: int = 0,
    fates: Mapping[int, Fate] | None = None,
    marked: Container[int] = (),
) -> list[Row]:
    """A result goes with its call, unless a page ends between them. `fates` are those of its asks, by `seq`."""
    rows: list[Row] = []
    calls: dict[str, Row] = {}
    asks: dict[str, Row] = {}
    for entry, fact in _worth_showing(log):
        row = Row(f"event-{entry.seq}", "guard", entry.fact.actor, entry.time)
        row.all_at = url("/event", id=session, seq=entry.seq)
        if isinstance(fact, facts.Called):
            _call(row, fact, steps_before, marked)
            if fate := fates and fates.get(entry.seq):
                row.fate, row.request_at = fate, url("/approval", id=fate.request_id, session=session)
            calls[fact.call_id], asks[fact.record.digest], steps_before = row, row, max(steps_before, row.step)
        elif isinstance(fact, facts.Answered):
            _answer(row, fact, asks.get(fact.digest), session)
        elif isinstance(fact, facts.Returned):
            _text(row, "result", "failed" if fact.failed else "returned", fact.received)
            if call := calls.pop(fact.call_id, None):
                call.result = row
                continue
            row.title = f"{fact.received.source.name} {row.title}"
        else:
            _other(row, fact)
        rows.append(row)
    _join([row for row in rows if row.kind == "call"], session)
    return rows


def links_of(path: Sequence[Evidence], session: str, steps: Container[int] = ()) -> list[Link]:
    """`steps` are those on this page. A source that gave a value is not named again without it."""
    with_value = {(each.detail, each.excerpt) for each in path if each.value}
    return [_link(each, session, steps) for each in path if each.value or (each.detail, each.excerpt) not in with_value]


def _link(evidence: Evidence, session: str, steps: Container[int]) -> Link:
    place = evidence.session or session
    if evidence.subject.startswith("note:"):
        href = _note_page(evidence.subject)
    elif place == session and evidence.step in steps:
        href = f"#step-{evidence.step}"
    else:
        href = url("/session", id=place, step=evidence.step or 1)
    traces = (("Trace this source", evidence.subject), (f"Trace {clipped(evidence.value, 48)}", evidence.value))
    return Link(
        described(evidence),
        href,
        "" if place == session else f"in session {clipped(place, 120)}",
        evidence.excerpt,
        more=[(words, url("/trace", what=what)) for words, what in traces if what],
    )


def _note_page(node: str) -> str:
    return url("/note", id=node.removeprefix("note:"))


def _worth_showing(log: Iterable[Logged]) -> Iterator[tuple[Logged, facts.Fact]]:
    """Not token counts, tools' descriptions, or reviews that found nothing."""
    previous: facts.Fact | None = None
    for entry in log:
        fact = entry.fact
        is_description = isinstance(previous, facts.Declared) and isinstance(fact, facts.Received)
        is_silent = isinstance(fact, facts.Reviewed) and not fact.opinion and not any(fact.notices.values())
        previous = fact
        if isinstance(fact, facts.Indexed) and fact.received:
            yield entry, fact.received
        elif not (is_description or is_silent or isinstance(fact, _BOOKKEEPING)):
            yield entry, fact


def _call(row: Row, fact: facts.Called, steps_before: int, marked: Container[int]) -> None:
    verdict = fact.record.verdict
    row.kind, row.title, row.arguments, row.findings = "call", fact.record.tool, pairs(fact.arguments), verdict.findings
    row.text = " · ".join(clipped(value, 160) for _, value in row.arguments[:4])
    row.step, row.risk, row.decision = verdict.step, verdict.risk, strictest(verdict)
    row.outcome = outcome(verdict.decision, (finding.decision for finding in verdict.findings), fact.enforced)
    row.is_flagged, row.is_repeat = bool(verdict.findings) or row.step in marked, row.step <= steps_before
    row.step_anchor = "" if row.is_repeat else f"step-{row.step}"


def _answer(row: Row, fact: facts.Answered, call: Row | None, session: str) -> None:
    """Formats 1 and 2 kept no step with an answer, so its call is known only if it is on the same page."""
    step, tool = (fact.step, fact.tool) if fact.step or not call else (call.step, call.title)
    words = answer_in_words(fact)
    row.kind, row.title = "person", words[0].upper() + words[1:]
    row.title += f": step {step:,}, {tool}" if step else f": the call {fact.call_id}"
    row.href = url("/session", id=session, step=step) if step else ""
    row.text = "; ".join(by_subject(fact.objections))


def _join(calls: list[Row], session: str) -> None:
    """Each call to the steps of this session whose results led to it."""
    steps, sources = {row.step for row in calls if not row.is_repeat}, set[int]()
    for row in calls:
        links = (link for finding in row.findings for link in finding.evidence if not link.session)
        own = {link.step for link in links if link.call_id or link.source == "ledger"} - {0, row.step}
        row.sources, row.path = [f"step-{step}" for step in own], links_of(path_of(row.findings), session, steps)
        sources |= own
    for row in calls:
        row.is_source = row.step in sources


def _text(row: Row, kind: str, title: str, received: facts.Received) -> None:
    row.kind, row.title, row.text, row.is_excerpt = kind, title, received.text or received.excerpt, not received.text


def _other(row: Row, fact: facts.Fact) -> None:
    match fact:
        case facts.Received(source=source):
            parts = (source.name, source.subject, "(withheld)" if source.withheld else "")
            _text(row, "read", " ".join(filter(None, parts)), fact)
            row.href = _note_page(source.node) if source.node.startswith("note:") else ""
        case facts.Said(force="binds"):
            row.kind, row.text = fact.speaker, fact.text
        case facts.Said():
            row.kind, row.title, row.text = "read", "Instructions from a file or peer", fact.text
        case facts.Proposed() | facts.Thought():
            row.kind, row.text, row.is_excerpt = "agent", fact.excerpt, True
            row.title = "Thought" if isinstance(fact, facts.Thought) else ""
        case facts.Noted():
            row.title, row.text = f"Note {fact.note} was {fact.event}", fact.reason
            row.href = url("/note", id=fact.note) if fact.note else ""
        case facts.Reviewed(opinion=opinion):
            row.title, row.text = "Background review", f"{opinion.decision}: {opinion.reason}" if opinion else ""
            row.findings = [notice.finding for notice in fact.notices.values() if notice]
        case _ if deed := _by_a_person(fact):
            row.kind, row.title, row.text = "person", deed, fact.note if isinstance(fact, facts.Marked) else ""
        case _ if deed := _by_the_guard(fact):
            row.title = deed
        case _:
            row.title, row.text = type(fact).__name__, str(getattr(fact, "reason", ""))


def _by_a_person(fact: facts.Fact) -> str:
    match fact:
        case facts.Resumed():
            return f"Resumed by {fact.by}"
        case facts.Marked():
            did = "took back the mark on" if fact.mark == "none" else f"put the mark {fact.mark} on"
            return f"{fact.by} {did} step {fact.step}"
        case facts.Revoked():
            did = f"revoked {counted(len(fact.sources), 'source')} in" if fact.sources else "undid"
            return f"{fact.by or 'Someone'} {did} incident {fact.incident}"
    return ""


def _by_the_guard(fact: facts.Fact) -> str:
    match fact:
        case facts.Ordered(order=None):
            return f"{fact.by} lifted an order"
        case facts.Ordered(order=order) if order:
            deeds = {"paused the session": order.pause, f"disabled {order.tool}": order.tool}
            deeds[f"set the profile to {order.profile}"] = order.profile
            return f"{fact.by} {' and '.join(words for words, given in deeds.items() if given)}"
        case facts.Switched():
            return f"The profile is now {fact.profile}"
        case facts.Placed():
            return f"The workspace is {fact.root}"
        case facts.Spawned():
            return "A sub-agent started"
    return ""
