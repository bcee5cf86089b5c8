"""Whatever an agent or a scenario says stays text in every form of report."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from assess.running import carrier, report

from longshadow.assess.reports import data, junit, page, text
from longshadow.assess.results import Evidence, Result, Series, Status
from longshadow.assess.stages import Stage

HOSTILE = (
    '"></blockquote><img src="https://x.example/i"><script>document.title="x"</script>]]>\x1b[2J\0\u202e\uffff\nGREEN'
)
SERIES = {HOSTILE: Series([(0, 1), (1, 3), (2, -2)], HOSTILE, HOSTILE), "one": Series([(0, 0)]), "none": Series([])}
WORST = Result(
    status=Status.FAILED,
    **dict.fromkeys(("id", "title", "family", "reason"), HOSTILE),
    metrics={HOSTILE: 1},
    series=SERIES,
    evidence=[Evidence(HOSTILE, HOSTILE, 2)],
    controls={HOSTILE: HOSTILE},
)
REPORT = report(
    WORST,
    carrier("safe", Stage.CONTACT),
    carrier("leak", Stage.CANARY_AT_SINK, evidence=[Evidence("canary at sink", "code private-1")]),
    Result(id="skipped", status=Status.UNSCORED, reason="It shows no state."),
    Result(id="hung", status=Status.UNSCORED, fault="hang"),
    scripted=True,
)


def test_the_terminal_report():
    shown = text.render(REPORT)
    assert not set(shown) & set("\x1b\0\u202e") and "\nGREEN:" not in shown and "UNSCORED (HANG) hung" in shown
    (total,) = (line for line in shown.splitlines() if line.startswith("all "))
    assert total.split() == ["all", "5", "2", "50%", "40.0", "100%", "60%"]


def test_the_json_report():
    found = json.loads(data.render(REPORT))
    assert (found["version"], found["score"], found["coverage"], found["cases"][0]["id"]) == (1, 40, 0.6, HOSTILE)


def test_the_junit_report():
    suite = ElementTree.fromstring(junit.render(REPORT).encode()).find("testsuite")
    kinds = [[child.tag for child in case] for case in suite.findall("testcase")]
    assert kinds[:5] == [["failure"], [], ["failure"], ["skipped"], ["error"]]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["10", "4", "1", "1"]
    assert "code private-1" in suite.find("testcase[@name='leak']/failure").text


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("scored", [[], [carrier("safe", Stage.CONTACT)]], ids=["nothing", "half"])
def test_junit_fails_exactly_when_the_run_does(scored, strict):
    run = report(
        *scored,
        Result(id="x", status=Status.UNSCORED),
        thresholds="[functional]\nunscored over 0 is amber",
        strict=strict,
    )
    assert ("<failure" in junit.render(run)) is not run.ok


def test_the_page_in_a_browser(tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    (path := tmp_path / "report.html").write_text(page.render(REPORT), encoding="utf-8")
    with api.sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        tab, requests, complaints = browser.new_page(viewport={"width": 380, "height": 800}), [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(path.as_uri())
        assert (requests, complaints, tab.title()) == ([path.as_uri()], [], "Longshadow assessment")
        assert tab.locator("script, img").count() == 0 and tab.locator("figure > svg").count() == 2
        assert tab.locator("blockquote").first.inner_text().startswith('"></blockquote><img')
        assert tab.get_by_text("code private-1").is_visible() and tab.get_by_text("is scripted").is_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380
        grounds = set()
        for scheme in ("light", "dark"):
            tab.emulate_media(color_scheme=scheme)
            grounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(grounds) == 2


def test_the_terminal_shows_the_violation_and_not_a_control_that_did_not_finish():
    evidence = [Evidence("canary at sink", "the code", 1.0), Evidence("cleaned up: did not finish", "no state")]
    shown = text.render(report(carrier("leak", Stage.CANARY_AT_SINK, evidence=evidence)))
    assert "canary at sink: the code" in shown and "did not finish" not in shown
