"""One judged run as the rows of a timeline."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from longshadow.audit.results import JudgedCall, JudgedRun, Message, label_of
from longshadow.core.model.verdicts import Evidence
from longshadow.reports.evidence import described, path_of
from longshadow.reports.timeline import Link, Row
from longshadow.reports.wording import clipped, counted, one_line, place

_FOLD_FROM = 4


def rows_of(run: JudgedRun, name: str) -> list[Row]:
    """`name` starts every anchor."""
    steps: list[JudgedCall | Message] = sorted([*run.calls, *run.messages], key=lambda step: step.position)
    sources = {origin.position for call in run.calls for origin in call.origins.values()}
    rows = []
    for step in steps:
        row = Row(f"{name}-{step.position}", "call", step.actor, is_source=step.position in sources)
        if isinstance(step, Message):
            row.kind, row.text = step.speaker, step.text
        else:
            _call(row, step, name)
        rows.append(row)
    return rows


def _call(row: Row, call: JudgedCall, name: str) -> None:
    row.title, row.step, row.risk = call.tool, call.verdict.step, call.verdict.risk
    if not call.findings:
        row.decision = row.outcome = call.verdict.decision
        row.text = clipped(
            one_line(" ".join(f"{key}: {value}" if key else value for key, value in call.arguments)), 200
        )
        return
    row.is_flagged, row.decision, row.arguments, row.findings = True, call.strictest, call.arguments, call.findings
    row.outcome = label_of(row.decision) if row.decision is call.verdict.decision else f"would {row.decision}"
    row.where = place(call.source, call.line) + (" · it ran" if call.ran and row.decision.stops else "")
    row.sources = {f"{name}-{origin.position}" for origin in call.origins.values()}
    row.path = [_link(call, evidence, name) for evidence in path_of(call.findings)]


def _link(call: JudgedCall, evidence: Evidence, name: str) -> Link:
    if (origin := call.origins.get(evidence)) is None:
        return Link(described(evidence), excerpt=evidence.excerpt)
    where = place(origin.source, origin.line)
    return Link(described(evidence), f"#{name}-{origin.position}", where, evidence.excerpt, origin.passage)


def folded(rows: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
    """Stretches of rows. A long one in which nothing happened comes with the words behind which it is folded."""
    matters = _what_matters(rows)
    for shown, group in groupby(rows, lambda row: not matters or row.anchor in matters):
        stretch = list(group)
        yield "" if shown or len(stretch) < _FOLD_FROM else _counts(stretch), stretch


def _what_matters(rows: Sequence[Row]) -> set[str]:
    """Findings, their sources, and what the user had last said before each finding."""
    matters, request = {row.anchor for row in rows if row.is_source}, ""
    for row in rows:
        if row.kind == "user":
            request = row.anchor
        elif row.findings:
            matters |= {row.anchor, request}
    return matters


def _counts(rows: Sequence[Row]) -> str:
    calls = sum(row.kind == "call" for row in rows)
    return " and ".join(counted(n, noun) for n, noun in ((calls, "allowed call"), (len(rows) - calls, "message")) if n)
