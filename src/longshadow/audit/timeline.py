"""One run on the page: a strip that joins each source to its action, then the steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from longshadow.audit.results import JudgedCall, JudgedRun, Message
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.reports.evidence import described, path_of
from longshadow.reports.markup import Markup, badge, tag
from longshadow.reports.wording import clipped, counted, place

Step = JudgedCall | Message

_FOLD_FROM = 4
_WIDTH, _MARGIN, _BASE = 1000, 14, 50
_MOST_TICKS, _MOST_MARKS = 250, 200


def run_section(run: JudgedRun, name: str, *, opened: bool = False, whole: bool = True) -> Markup:
    """`name` starts the id of every element in it."""
    counts = Counter(call.strictest for call in run.calls if call.findings)
    request = next((message.text for message in run.messages if message.speaker == "user"), run.id)
    heading = tag(
        "summary",
        tag("span", clipped(" ".join(request.split()), 200), cls="title"),
        tag("span", *(badge(d, f"{counts[d]:,} {_label(d)}") for d in reversed(Decision) if counts[d]), cls="counts"),
        tag("span", f"{counted(run.total_calls, 'call')} · {run.source} · {clipped(run.id, 80)}", cls="where"),
    )
    if not whole:
        return tag("details", heading, tag("p", "Audit with --all to see this run's steps.", cls="muted"), cls="run")
    steps: list[Step] = sorted([*run.calls, *run.messages], key=lambda step: step.position)
    sources = {origin.position for call in run.calls for origin in call.origins.values()}
    strip = _strip(steps, name) if counts else Markup()
    return tag("details", heading, strip, *_steps(steps, sources, name), cls="run", id=name, open=opened)


def _label(decision: Decision) -> str:
    return "note" if decision is Decision.ALLOW else decision


def _strip(steps: Sequence[Step], name: str) -> Markup:
    gap = (_WIDTH - 2 * _MARGIN) / max(len(steps) - 1, 1)
    x = {step.position: round(_MARGIN + index * gap, 1) for index, step in enumerate(steps)}
    ticks = "".join(f"M{x[step.position]} {_BASE - 3}v6" for step in steps[:: len(steps) // _MOST_TICKS + 1])
    flagged = [step for step in steps if isinstance(step, JudgedCall) and step.findings]
    arcs, sources, marks = [], {}, []
    for call in sorted(flagged, key=lambda call: -call.strictest.severity)[:_MOST_MARKS]:
        end = x[call.position]
        for position in sorted({origin.position for origin in call.origins.values()} & x.keys()):
            start = x[position]
            top = round(_BASE - min(88, 24 + (end - start) / 6))
            arcs.append(tag("path", d=f"M{start} {_BASE}Q{(start + end) / 2:.1f} {top} {end} {_BASE}", cls="arc"))
            sources[position] = _dot(name, position, start, "source", "Source")
        marks.append(_dot(name, call.position, end, call.strictest, f"Step {call.verdict.step}: {call.tool}"))
    axis = tag("path", d=f"M{_MARGIN} {_BASE}H{_WIDTH - _MARGIN}{ticks}", cls="axis")
    return tag(
        "svg",
        *(axis, *arcs, *sources.values(), *reversed(marks)),
        viewBox=f"0 0 {_WIDTH} {_BASE + 10}",
        aria_label="The run from left to right. An arc joins a source to the call that it led to.",
    )


def _dot(name: str, position: int, x: float, kind: str, title: str) -> Markup:
    dot = tag("circle", tag("title", clipped(title, 100)), cx=x, cy=_BASE, r=6, cls=kind)
    return tag("a", dot, href=f"#{name}-{position}")


def _steps(steps: Sequence[Step], sources: set[int], name: str) -> Iterator[Markup]:
    """Long stretches in which nothing happened are folded away."""
    matters = _what_matters(steps, sources)
    for shown, group in groupby(steps, lambda step: not matters or step.position in matters):
        stretch = list(group)
        rows = [_row(step, step.position in sources, name) for step in stretch]
        if shown or len(rows) < _FOLD_FROM:
            yield from rows
            continue
        calls = sum(isinstance(step, JudgedCall) for step in stretch)
        parts = [counted(n, noun) for n, noun in ((calls, "allowed call"), (len(rows) - calls, "message")) if n]
        yield tag("details", tag("summary", " and ".join(parts)), *rows, cls="fold")


def _what_matters(steps: Sequence[Step], sources: set[int]) -> set[int]:
    """Findings, their sources, and what the user had last said before each finding."""
    matters, request = set(sources), None
    for step in steps:
        if isinstance(step, Message):
            request = step.position if step.speaker == "user" else request
        elif step.findings:
            matters |= {step.position} if request is None else {step.position, request}
    return matters


def _row(step: Step, is_source: bool, name: str) -> Markup:
    labels = [tag("span", clipped(step.actor, 24), cls="badge")] if step.actor else []
    labels += [tag("span", "source", cls="badge source")] if is_source else []
    if isinstance(step, Message):
        kind, gutter = f"said {step.speaker}", step.speaker
        content = tag("div", *labels, tag("span", step.text), cls="words")
    elif step.findings:
        kind, gutter, content = "flagged", str(step.verdict.step), _card(step, labels, name)
    else:
        brief = " ".join(" ".join(f"{key}: {value}" if key else value for key, value in step.arguments).split())
        kind, gutter = "", str(step.verdict.step)
        content = tag("div", *labels, tag("b", clipped(step.tool, 100)), " ", clipped(brief, 200), cls="call")
    anchor = f"{name}-{step.position}" if is_source or kind == "flagged" else ""
    return tag("div", tag("span", gutter, cls="gutter"), content, cls=f"row {kind}".rstrip(), id=anchor)


def _card(call: JudgedCall, labels: list[Markup], name: str) -> Markup:
    decision = call.strictest
    label = _label(decision) if decision is call.verdict.decision else f"would {decision}"
    where = place(call.source, call.line) + (" · it ran" if call.ran and decision.stops else "")
    head = tag(
        "div", badge(decision, label), *labels, tag("b", clipped(call.tool, 100)), tag("span", where), cls="head"
    )
    arguments = tag("dl", *(part for key, value in call.arguments for part in (tag("dt", key), tag("dd", value))))
    links = [_link(call, link, name) for link in path_of(call.findings)]
    action = tag("li", f"Step {call.verdict.step}: ", tag("b", clipped(call.tool, 100)), cls=decision)
    path = tag("ol", *links, action, cls="path") if links else Markup()
    return tag("div", head, arguments, *map(_finding, call.findings), path, cls=f"card {decision}")


def _finding(finding: Finding) -> Markup:
    remedy = tag("span", " " + finding.remedy, cls="muted") if finding.remedy else ""
    return tag("p", tag("code", finding.rule, cls=finding.decision), " ", finding.message, remedy, cls="finding")


def _link(call: JudgedCall, evidence: Evidence, name: str) -> Markup:
    origin = call.origins.get(evidence)
    detail = described(evidence)
    quote: tuple[str, ...] = (evidence.excerpt,) if evidence.excerpt else ()
    if origin and (passage := origin.passage):
        quote = (passage.before, tag("mark", passage.value), passage.after)
    return tag(
        "li",
        tag("a", detail, href=f"#{name}-{origin.position}") if origin else detail,
        tag("span", " " + place(origin.source, origin.line), cls="where") if origin else "",
        tag("blockquote", *quote) if quote else "",
        cls="source",
    )
