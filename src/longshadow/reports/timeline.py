"""A timeline as templates/timeline.html draws it, whether its rows come from a transcript or from the log."""

import math
from collections.abc import Collection, Sequence

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.reports.evidence import Passage
from longshadow.reports.plots import Bar, Plot, grouped
from longshadow.reports.wording import clipped, utc

LEAST_RISK_DRAWN = 0.001
_MOST_BARS, _MOST_LABELS = 250, 8


class Link(Struct, frozen=True):
    """One stop on the path from a source to an action."""

    text: str
    href: str = ""
    where: str = ""
    excerpt: str = ""
    """Masked. It is shown where there is no passage."""
    passage: Passage | None = None
    more: Sequence[tuple[str, str]] = ()
    """Further links: each one's words and address."""


class Row(Struct):
    anchor: str
    kind: str
    """`call`, or who speaks."""
    actor: str = ""
    time: float | None = None
    title: str = ""
    href: str = ""
    """Where the title leads."""
    text: str = ""
    """Of a call, its arguments on one line."""
    is_excerpt: bool = False
    all_at: str = ""
    """The address of a page that shows all of it. With none, nothing is folded away."""
    findings: Sequence[Finding] = ()
    is_source: bool = False
    # The rest are for calls.
    step: int = 0
    step_anchor: str = ""
    """A second anchor, where links name the step."""
    arguments: Sequence[tuple[str, str]] = ()
    decision: Decision = Decision.ALLOW
    outcome: str = ""
    risk: float = 0.0
    where: str = ""
    is_flagged: bool = False
    is_repeat: bool = False
    """The same call, judged again."""
    sources: Collection[str] = ()
    """The anchors of the rows that led to it."""
    path: Sequence[Link] = ()
    fate: object = None
    """What became of an ask. As text it says so, and it has a `stage`."""
    request_at: str = ""
    """The address of its request."""
    result: "Row | None" = None


def risk_plot(rows: Sequence[Row]) -> Plot:
    """A bar for each call and each source, and arcs between them. Among very many, a bar is the worst of a few."""
    groups = grouped([row for row in rows if row.kind == "call" or row.is_source], _MOST_BARS)
    placed = [(index, row) for index, group in enumerate(groups) for row in group]
    at = {row.step_anchor or row.anchor: index for index, row in placed}
    arcs = {(at.get(source, -1), index) for index, row in placed for source in row.sources}
    every = math.ceil(len(groups) / _MOST_LABELS)
    return Plot(
        [_bar(max(group, key=_rank), index % every == 0) for index, group in enumerate(groups)], 1, sorted(arcs)
    )


def _rank(row: Row) -> tuple[int, bool, bool, float]:
    return row.decision.severity, row.is_flagged, row.is_source, row.risk


def _bar(row: Row, is_labelled: bool) -> Bar:
    if row.kind != "call":
        return Bar(f"Source: {row.kind}", [("source", LEAST_RISK_DRAWN)], href=f"#{row.anchor}")
    when = "" if row.time is None else f", {utc(row.time)}"
    return Bar(
        f"Step {row.step}, {clipped(row.title, 60)}: {row.outcome}, risk {row.risk:.2f}{when}",
        [(row.decision, max(row.risk, LEAST_RISK_DRAWN))],
        f"{row.step:,}" if is_labelled else "",
        f"#{row.anchor}",
    )
