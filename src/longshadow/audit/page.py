"""The report as one web page. It has no script and loads nothing."""

from collections import Counter
from typing import Any, TextIO

from longshadow.audit.results import JudgedRun, Outcome, label_of
from longshadow.audit.summary import Summary, strictest_first
from longshadow.audit.timeline import folded, rows_of
from longshadow.reports.pages import templates
from longshadow.reports.timeline import risk_plot
from longshadow.reports.wording import one_line

QUIET_STEPS = 20_000
"""Once the page holds this many steps of runs with no finding, further ones get a line each, unless all are wanted."""
_OPEN_RUNS = 10


class PageReport:
    """Each run is rendered as it comes, and only its HTML is kept."""

    def __init__(self, stream: TextIO, everything: bool) -> None:
        self._stream, self._everything = stream, everything
        self._macros: Any = templates.get_template("audit_run.html").module
        self._flagged: list[bytes] = []
        self._quiet: list[bytes] = []
        self._quiet_steps = 0

    def add(self, outcome: Outcome) -> None:
        if not isinstance(outcome, JudgedRun):
            return
        if any(call.findings for call in outcome.calls):
            self._flagged.append(self._section(outcome, opened=len(self._flagged) < _OPEN_RUNS))
            return
        self._quiet_steps += len(outcome.calls) + len(outcome.messages)
        self._quiet.append(self._section(outcome, whole=self._everything or self._quiet_steps <= QUIET_STEPS))

    def finish(self, summary: Summary) -> None:
        page = templates.get_template("audit.html")
        self._stream.writelines(page.generate(summary=summary, flagged=self._flagged, quiet=self._quiet))

    def _section(self, run: JudgedRun, *, opened: bool = False, whole: bool = True) -> bytes:
        """In UTF-8: as a string, one wide character would double or quadruple the size of it all."""
        name = f"r{len(self._flagged) + len(self._quiet) + 1}"
        counts = Counter(call.strictest for call in run.calls if call.findings)
        rows = rows_of(run, name) if whole else []
        section: str = self._macros.section(
            run=run,
            name=name,
            request=one_line(next((message.text for message in run.messages if message.speaker == "user"), run.id)),
            counts=[(decision, count, label_of(decision)) for decision, count in strictest_first(counts)],
            risk=risk_plot(rows) if counts else None,
            stretches=folded(rows),
            opened=opened,
            whole=whole,
        )
        return section.encode()
