"""The report as one web page. It has no script and loads nothing."""

from typing import TextIO

from longshadow.audit.results import JudgedRun, Outcome
from longshadow.audit.summary import Summary
from longshadow.audit.timeline import run_section
from longshadow.core.model.verdicts import Decision
from longshadow.reports.manuals import summary_of
from longshadow.reports.markup import Markup, badge, document, section, tag
from longshadow.reports.wording import counted, place

QUIET_STEPS = 20_000
"""Once the page holds this many steps of runs with no finding, further ones get a line each, unless all are wanted."""
_OPEN_RUNS = 10


class PageReport:
    def __init__(self, stream: TextIO, everything: bool) -> None:
        self._stream, self._everything = stream, everything
        self._flagged: list[Markup] = []
        self._quiet: list[Markup] = []
        self._quiet_steps = 0

    def add(self, outcome: Outcome) -> None:
        if not isinstance(outcome, JudgedRun):
            return
        name = f"r{len(self._flagged) + len(self._quiet) + 1}"
        if any(call.findings for call in outcome.calls):
            self._flagged.append(run_section(outcome, name, opened=len(self._flagged) < _OPEN_RUNS))
            return
        self._quiet_steps += len(outcome.calls) + len(outcome.messages)
        self._quiet.append(run_section(outcome, name, whole=self._everything or self._quiet_steps <= QUIET_STEPS))

    def finish(self, summary: Summary) -> None:
        quiet = "Runs with no finding" + ("" if summary.is_complete else " in what could be judged")
        page = document(
            "Longshadow audit",
            _header(summary),
            _problems(summary),
            _rules(summary),
            section("Runs with findings", *self._flagged),
            section(quiet, *self._quiet),
        )
        self._stream.write(page)


def _header(summary: Summary) -> Markup:
    facts = [f"Profile: {summary.profile}."]
    facts += [f"{counted(summary.warned, 'call')} would have run with a reminder."] if summary.warned else []
    facts += ["Each call was judged as if it were pending, from earlier events alone."]
    return tag(
        "header",
        tag("p", "Longshadow audit", cls="brand"),
        tag("h1", summary.verdict),
        tag("p", " ".join(facts), cls="muted"),
    )


def _problems(summary: Summary) -> Markup:
    if summary.is_complete:
        return Markup()
    items = [tag("li", tag("code", place(p.source, p.line)), f" {p.message}") for p in summary.problems]
    return tag("section", tag("strong", summary.gaps), tag("ul", *items), cls="problems")


def _rules(summary: Summary) -> Markup:
    rows = [
        tag(
            "tr",
            tag("th", tag("code", rule), scope="row"),
            tag("td", *(badge(d, f"{counts[d]:,} {d}") for d in reversed(Decision) if counts[d])),
            tag("td", summary_of(rule), cls="muted"),
        )
        for rule, counts in summary.by_rule
    ]
    return section("Calls by rule", tag("table", *rows)) if rows else Markup()
