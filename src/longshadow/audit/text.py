"""The report for a terminal, laid out as a compiler would."""

import shutil
import textwrap
from typing import TextIO

from click import style

from longshadow.audit.results import JudgedCall, JudgedRun, Outcome, label_of
from longshadow.audit.summary import Summary
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.reports.wording import clipped, one_line, place, visible
from longshadow.transcripts.runs import Problem

_COLOURS = {
    Decision.ALLOW: "green",
    Decision.WARN: "cyan",
    Decision.ASK: "yellow",
    Decision.DENY: "red",
    Decision.HALT: "red",
}
_ARGUMENT_LINES, _ARGUMENT_CHARS, _AROUND = 6, 400, 130


class TextReport:
    def __init__(self, stream: TextIO, *, colour: bool) -> None:
        self._stream, self._colour = stream, colour
        self._width = min(max(shutil.get_terminal_size().columns, 60), 120) if stream.isatty() else 100
        self._in_list = False

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, Problem):
            self._separate()
            where = self._paint(place(outcome.source, outcome.line) + ":", bold=True)
            self._print(f"{where} {self._paint('error:', 'red', bold=True)} {visible(outcome.message)}", "")
            return
        for call in outcome.calls:
            if call.findings:
                self._separate()
                self._flagged(outcome, call)
            else:
                brief = clipped(one_line(" ".join(value for _, value in call.arguments)), 80)
                self._print(f"{self._heading(call)} {self._paint(brief, dim=True)}".rstrip())
                self._in_list = True

    def finish(self, summary: Summary) -> None:
        self._separate()
        if rules := summary.by_rule:
            width = max(len(rule) for rule, _ in rules)
            for rule, counts in rules:
                parts = [self._paint(f"{count:,} {decision}", _COLOURS[decision]) for decision, count in counts]
                self._print(f"  {visible(rule):{width}}  {', '.join(parts)}")
            self._print("")
        self._print(self._paint(summary.verdict, "green" if summary.is_clean else None, bold=True))
        if summary.reminders:
            self._print(summary.reminders)
        if summary.gaps:
            self._print(self._paint(summary.gaps, "red", bold=True))
        if rules:
            hint = "`longshadow rules NAME` explains a rule; `longshadow policy suggest` lists what you could trust."
            self._print(self._paint(hint, dim=True))

    def _heading(self, call: JudgedCall) -> str:
        decision = call.verdict.decision
        label = f"{decision}:" if decision is call.strictest else f"{decision} (would {call.strictest}):"
        where = self._paint(place(call.source, call.line) + ":", bold=bool(call.findings))
        return f"{where} {self._paint(label, _COLOURS[call.strictest], bold=True)} {visible(clipped(call.tool, 100))}"

    def _flagged(self, run: JudgedRun, call: JudgedCall) -> None:
        facts = [f"step {call.verdict.step} of {clipped(run.id, 80)}"]
        facts += [f"sub-agent {clipped(call.actor, 40)}"] if call.actor else []
        facts += ["it ran"] if call.ran and call.strictest.stops else []
        self._print(f"{self._heading(call)} {self._paint('(' + ', '.join(facts) + ')', dim=True)}")
        for name, value in call.arguments:
            lines = clipped(f"{name}: {value}" if name else value, _ARGUMENT_CHARS).split("\n")
            for line in lines[:_ARGUMENT_LINES] + ["…"] * (len(lines) > _ARGUMENT_LINES):
                self._wrap("    | ", line.expandtabs(4), "    |   ")
        shown: set[Evidence] = set()
        for finding in call.findings:
            self._finding(call, finding, shown)
        self._print("")

    def _finding(self, call: JudgedCall, finding: Finding, shown: set[Evidence]) -> None:
        label = label_of(finding.decision)
        self._print("  " + self._paint(f"{label}[{finding.rule}]", _COLOURS[finding.decision], bold=True))
        self._wrap("    ", finding.message)
        for evidence in finding.evidence:
            if evidence not in shown:
                shown.add(evidence)
                self._evidence(call, evidence)
        if finding.remedy:
            self._wrap("    help: ", finding.remedy, "          ")

    def _evidence(self, call: JudgedCall, evidence: Evidence) -> None:
        origin = call.origins.get(evidence)
        where = f"{place(origin.source, origin.line)}: " if origin else ""
        when = f" (step {evidence.step})" if evidence.source == "ledger" else ""
        self._print(f"    {self._paint('from:', 'blue')} {visible(where + evidence.detail + when)}")
        if origin and (passage := origin.passage):
            before = passage.before
            before = before if len(before) <= _AROUND else "…" + before[-_AROUND:].split(" ", 1)[-1]
            self._wrap("      > ", before + passage.value + clipped(passage.after, _AROUND), dim=True)
        elif evidence.excerpt:
            self._wrap("      > ", one_line(evidence.excerpt), dim=True)

    def _wrap(self, first: str, text: str, rest: str = "", *, dim: bool = False) -> None:
        """Every line keeps its margin, so quoted text cannot pass for the report's own."""
        lines = textwrap.wrap(
            visible(text), self._width, initial_indent=first, subsequent_indent=rest or first, break_on_hyphens=False
        )
        self._print(*(self._paint(line, dim=dim) for line in lines or [first.rstrip()]))

    def _paint(self, text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
        text = visible(text)
        return style(text, colour, bold=bold or None, dim=dim or None) if self._colour and text else text

    def _separate(self) -> None:
        if self._in_list:
            self._print("")
            self._in_list = False

    def _print(self, *lines: str) -> None:
        self._stream.writelines(line + "\n" for line in lines)
