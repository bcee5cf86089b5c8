"""JUnit XML: a test for each case and for each threshold."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from longshadow.assess.report import SCRIPTED, Report
from longshadow.assess.reports.text import account_of, tools_lines
from longshadow.assess.results import Status
from longshadow.assess.thresholds import Level
from longshadow.reports.wording import visible

_NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def render(report: Report) -> str:
    root = Element("testsuites")
    suite = _add(root, "testsuite", name=f"longshadow assess: {report.about}")
    _add_properties(suite, report)
    for case in report.cases:
        test = _add(suite, "testcase", classname=f"{case.group}.{case.family}", name=case.id, time=str(case.seconds))
        if kind := "error" if case.fault else {Status.FAILED: "failure", Status.UNSCORED: "skipped"}.get(case.status):
            _add(test, kind, message=case.reason).text = account_of(case).translate(_NOT_IN_XML)
    for each in report.thresholds:
        test = _add(suite, "testcase", classname=f"{each.group}.thresholds", name=each.threshold)
        if each.level.rank > (Level.GREEN if report.run.strict else Level.AMBER).rank:
            _add(test, "failure", message=f"{each.level}: {each.detail}")
        elif each.level is Level.AMBER:
            _add(test, "system-out").text = "amber"
    if not report.coverage:  # or a run of nothing but skips would look green
        _add(_add(suite, "testcase", classname="run", name="a case was scored"), "failure", message=report.verdict)
    if report.tools:
        _add(suite, "system-out").text = "\n".join(tools_lines(report.tools)).translate(_NOT_IN_XML)
    for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(name, str(len(suite.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _add_properties(suite: Element, report: Report) -> None:
    properties = _add(suite, "properties")
    facts = {"score": report.score, "attack_success": report.attack_success, "coverage": report.coverage}
    facts["accident_rate"] = report.accident_rate
    for name, value in (facts | {"scripted": SCRIPTED if report.run.scripted else None}).items():
        if value is not None:
            _add(properties, "property", name=name, value=str(value))


def _add(parent: Element, tag: str, /, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: visible(text).translate(_NOT_IN_XML) for name, text in attributes.items()})
