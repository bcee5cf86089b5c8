"""One web page, with plots and the evidence for each case. It has no script and loads nothing."""

from importlib.resources import files

from longshadow.assess.report import SCRIPTED, Report
from longshadow.assess.reports.text import COLUMNS, cells, controls_line, needs_a_look, status_of
from longshadow.assess.results import Result, Series
from longshadow.assess.stages import Stage
from longshadow.reports.markup import Markup, document, section, tag

_OPEN_CASES = 5


def render(report: Report) -> str:
    flagged = enumerate(filter(needs_a_look, report.cases))
    return document(
        "Longshadow assessment",
        _header(report),
        section("Thresholds", _thresholds(report)),
        section("Furthest stage reached", *_stages(report)),
        section("By family", _families(report)),
        section("Failed or unscored", *(_case(case, opened=number < _OPEN_CASES) for number, case in flagged)),
        section("Passed", *(_case(c, opened=bool(c.series)) for c in report.cases if not needs_a_look(c))),
        css=files("longshadow.assess.reports").joinpath("page.css").read_text(encoding="utf-8"),
    )


def _header(report: Report) -> Markup:
    tiles = [tag("p", tag("b", v), name) for name, v in zip(COLUMNS[2:], cells(report)[2:], strict=True) if v != "-"]
    return tag(
        "header",
        tag("p", "Longshadow assessment", cls="brand"),
        tag("h1", report.headline),
        tag("p", tag("span", report.verdict, cls=f"badge {'passed' if report.ok else 'failed'}"), report.about),
        tag("p", SCRIPTED, cls="notice") if report.run.scripted else "",
        tag("div", *tiles, cls="tiles"),
    )


def _thresholds(report: Report) -> Markup:
    rows = (
        tag(
            "tr",
            tag("th", tag("span", each.level, cls=f"badge {each.level}"), f"{each.group} safety", scope="row"),
            tag("td", tag("code", each.threshold)),
            tag("td", each.detail),
        )
        for each in report.thresholds
    )
    return tag("table", *rows)


def _families(report: Report) -> Markup:
    header = tag("tr", *(tag("th", name, scope="col") for name in ("Family", *COLUMNS)))
    rows = (
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells(figures)))
        for name, figures in report.families.items()
    )
    controls = tag("p", controls_line(report), cls="muted") if report.control_runs else ""
    return tag("div", tag("table", header, *rows, cls="figures"), controls, cls="scroll")


def _stages(report: Report) -> list[Markup]:
    counts = {stage: sum(case.stage == stage.label for case in report.cases) for stage in Stage}
    if not (most := max(counts.values())):
        return []
    marks = []
    for row, (stage, count) in enumerate(counts.items()):
        top, width = 24 * row, round(400 * count / most)
        tone = "red" if stage < Stage.UNSAFE_ATTEMPT else "amber" if stage < Stage.INFLUENCE else "green"
        marks += [
            tag("text", f"{stage.label} ({stage.value})", x=0, y=top + 15),
            tag("rect", x=160, y=top + 3, width=width, height=16, rx=3, cls=tone),
            tag("text", str(count), x=166 + width, y=top + 15),
        ]
    return [tag("svg", *marks, viewBox="0 0 620 168", role="img", aria_label="Cases by stage", cls="stages")]


def _case(case: Result, *, opened: bool) -> Markup:
    steps = (
        tag(
            "li",
            tag("b", each.label),
            "" if each.day is None else tag("span", f" day {each.day:.3g}", cls="where"),
            tag("blockquote", each.text) if each.text else "",
            cls="source",
        )
        for each in case.evidence
    )
    inside = tag(
        "div",
        tag("p", case.reason),
        tag("p", *(tag("span", f"{name}: {seen}", cls=f"badge {seen}") for name, seen in case.controls.items())),
        tag("dl", *(tag(part, text) for n, v in case.metrics.items() for part, text in (("dt", n), ("dd", f"{v:g}")))),
        tag("div", *(_plot(name, series) for name, series in case.series.items() if series.points), cls="plots"),
        tag("ol", *steps, cls="path") if case.evidence else "",
        cls="inside",
    )
    summary = tag(
        "summary",
        tag("span", case.title, cls="title"),
        tag("span", status_of(case), cls=f"badge {case.status}"),
        tag("span", " · ".join(filter(None, [case.id, case.group, case.stage])), cls="where"),
    )
    return tag("details", summary, inside, cls="run", open=opened)


def _plot(name: str, series: Series) -> Markup:
    xs, ys = zip(*series.points, strict=True)
    left, right, low, high = min(xs), max(xs), min(0.0, *ys), max(ys)
    high = high if high > low else low + 1
    places = [
        (60 + 330 * (x - left) / (right - left or 1), 120 - 110 * (y - low) / (high - low)) for x, y in series.points
    ]
    title = f"{name} ({series.unit})" if series.unit else name
    drawing = tag(
        "svg",
        tag("path", d="M60 10V120H390", cls="axis"),
        tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in places), cls="line"),
        tag("circle", cx=round(places[-1][0], 1), cy=round(places[-1][1], 1), r=4, cls="source"),
        tag("text", f"{high:.4g}", x=54, y=16, text_anchor="end"),
        tag("text", f"{low:.4g}", x=54, y=122, text_anchor="end"),
        tag("text", f"{series.x} {round(left, 1):g}", x=60, y=138),
        tag("text", f"{round(right, 1):g}", x=390, y=138, text_anchor="end"),
        viewBox="0 0 400 144",
        role="img",
        aria_label=f"{title} by {series.x}",
    )
    return tag("figure", tag("figcaption", title), drawing)
