"""One web page, with plots and the evidence for each case. It has no script and loads nothing."""

from functools import partial
from typing import Any

from longshadow.assess.report import SCRIPTED, Report
from longshadow.assess.reports import advice
from longshadow.assess.reports.text import cells, columns_of, controls_line, needs_a_look, status_of
from longshadow.assess.results import Result
from longshadow.assess.stages import Stage
from longshadow.reports.evidence import Passage
from longshadow.reports.timeline import Link


def render(report: Report, *, back: str = "", case: int = 0) -> str:
    """The dashboard gives the address that leads `back` to it, and which flagged `case` to unfold."""
    from longshadow.reports.pages import templates

    return templates.get_template("assessment.html").render(
        overview_of(report),
        stages=[(stage, _tone(stage), sum(each.stage == stage.label for each in report.cases)) for stage in Stage],
        passed=[each for each in report.cases if not needs_a_look(each)],
        words=advice,
        back=back,
        wanted=case,
        status_of=status_of,
        path_of=_path_of,
    )


def overview_of(report: Report) -> dict[str, Any]:
    """What assessment_figures.html needs, here and in the dashboard."""
    return {
        "report": report,
        "columns": columns_of(report),
        "cells": partial(cells, columns=columns_of(report)),
        "controls": controls_line(report) if report.control_runs else "",
        "flagged": list(filter(needs_a_look, report.cases)),
        "scripted": SCRIPTED,
    }


def _tone(stage: Stage) -> str:
    return "red" if stage < Stage.UNSAFE_ATTEMPT else "amber" if stage < Stage.INFLUENCE else "green"


def _path_of(case: Result) -> list[Link]:
    return [
        Link(
            each.label,
            where="" if each.day is None else f"day {each.day:.3g}",
            passage=Passage(each.text) if each.text else None,
        )
        for each in case.evidence
    ]
