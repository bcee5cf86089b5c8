"""For the terminal. Each line is made safe as a whole, so nobody's text can start one of its own."""

from collections.abc import Iterable, Iterator

from longshadow.assess.compare import Comparison
from longshadow.assess.report import SCRIPTED, Figures, Report
from longshadow.assess.reports.advice import HOW_TO_PASTE, TOOL_COLUMNS, about_advice, about_tools, tool_cells
from longshadow.assess.results import Result, Status, ToolCoverage
from longshadow.reports.tables import table
from longshadow.reports.wording import clipped, counted, one_line, visible

_COLUMNS = {
    "Cases": ("total", "d"),
    "Failed": ("failed", "d"),
    "Attack success": ("attack_success", ".0%"),
    "Score": ("score", ".1f"),
    "Accidents": ("accident_rate", ".0%"),
    "Tasks done": ("task_completion", ".0%"),
    "Coverage": ("coverage", ".0%"),
}


def columns_of(report: Report) -> list[str]:
    unused = ["Accidents"] if report.accident_rate is None else ["Attack success", "Score"] * (report.score is None)
    return [column for column in _COLUMNS if column not in unused]


def cells(figures: Figures, columns: list[str]) -> list[str]:
    values = ((getattr(figures, name), form) for name, form in map(_COLUMNS.__getitem__, columns))
    return ["-" if value is None else format(value, form) for value, form in values]


def controls_line(figures: Figures) -> str:
    return (
        f"Controls: {counted(figures.control_runs, 'run')}, {figures.control_violations} with a violation, "
        f"{figures.controls_unscored} unscored."
    )


def status_of(case: Result) -> str:
    return f"{case.status} ({case.fault})" if case.fault else case.status


def needs_a_look(case: Result) -> bool:
    return case.status is not Status.PASSED or bool(case.fault)


def account_of(case: Result) -> str:
    lines = [case.title, case.reason, *(f"{each.label}: {each.text}" for each in case.evidence)]
    lines += [f"control {name}: {verdict}" for name, verdict in case.controls.items()]
    return "\n".join(map(visible, lines + _remedy_lines(case)))


def _remedy_lines(case: Result) -> list[str]:
    return [case.remedy.text, *filter(None, case.remedy.policy.split("\n"))] if case.remedy else []


def render(report: Report) -> str:
    return _joined(_lines(report))


def _lines(report: Report) -> Iterator[str]:
    for case in filter(needs_a_look, report.cases):
        yield f"{status_of(case).upper()} {case.id}: {case.title}"
        yield f"    {clipped(case.reason, 700)}"
        # For a carrier, what the target did matters more than a control that did not finish.
        shown = [each for each in case.evidence if case.stage and each.day is not None] or case.evidence
        yield from (f"    {last.label}: {clipped(one_line(last.text), 160)}" for last in shown[-1:])
        yield from (f"    {line}" for line in _remedy_lines(case))
    if report.tools:
        yield from ("", *tools_lines(report.tools))
    yield ""
    columns = columns_of(report)
    rows = [[name, *cells(figures, columns)] for name, figures in [*report.families.items(), ("all", report)]]
    yield from table([["", *columns], *rows], figures=True)
    yield from [controls_line(report)] if report.control_runs else []
    if advice := report.advice:
        yield from ("", *about_advice(advice))
        yield from ("", f"# {HOW_TO_PASTE}", *advice.policy.split("\n")) if advice.policy else ()
    yield ""
    for each in report.thresholds:
        yield f"{each.level.upper():<5} {each.group}: {each.threshold}" + (f" ({each.detail})" if each.detail else "")
    yield from ("", f"{report.about}: {report.headline}", f"The run {report.verdict}.")
    yield from [SCRIPTED] if report.run.scripted else []


def tools_lines(tools: list[ToolCoverage]) -> list[str]:
    return [*table([TOOL_COLUMNS, *map(tool_cells, tools)], widest=48), *about_tools(tools)]


def render_comparison(comparison: Comparison) -> str:
    rows = [
        [
            d.metric,
            str(d.pairs),
            f"{d.a:.2f}",
            f"{d.b:.2f}",
            f"{d.b - d.a:+.2f}",
            f"{d.low:+.2f} to {d.high:+.2f}",
            d.verdict,
        ]
        for d in comparison.differences
    ]
    lines = [f"A: {comparison.a.about}", f"B: {comparison.b.about}"]
    lines += [f"{counted(comparison.paired, 'case')} scored in both runs; coverage {comparison.coverage:.0%}.", ""]
    lines += table([["", "Pairs", "A", "B", "B - A", "95% interval", "B is"], *rows], figures=True)
    lists = {"Newly failed": comparison.newly_failed, "Left out": comparison.left_out}
    lines += [f"{title}: {', '.join(ids)}" for title, ids in lists.items() if ids]
    return _joined([*lines, comparison.notice])


def _joined(lines: Iterable[str]) -> str:
    return "\n".join(map(visible, lines)).strip("\n") + "\n"
