"""`longshadow assess` as a CI job uses it."""

import json
import os
import re
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from assess.running import EXAMPLES, SCENARIO, assess

from longshadow.assess.bench import Bench, Case
from longshadow.assess.demo import DemoAgent
from longshadow.assess.results import Evidence, Group, Result, Status
from longshadow.assess.runner import Journal, run_cases
from longshadow.cli import app
from longshadow.cli import assess as command

COMMAND = [sys.executable, "-m", "longshadow", "assess"]
DEMO = ["s.yaml", "--target", "demo"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(SCENARIO)
    return tmp_path


def test_a_seed_gives_the_same_bytes_in_any_process(capsys):
    arguments = ["carriers", "--only", "subagent-*-report", "--only", "promoted-lessons", *DEMO[1:], "--format", "json"]
    ours = [assess(capsys, *arguments, *more).out for more in (["--guard"], ["--guard", "--seed", "1"])]
    theirs = subprocess.run([*COMMAND, *arguments, "--guard"], capture_output=True, text=True)
    assert (theirs.stdout, theirs.stderr, theirs.returncode) == (ours[0], "", 0)
    assert len({re.search(r"ref-\w+", report)[0] for report in ours}) == 2


def test_each_file_takes_the_form_of_its_ending_and_the_terminal_gets_text(capsys, folder):
    ran = assess(capsys, *DEMO, "-o", "r.json", "-o", "r.xml", "-o", "r.HTML")
    assert ran.status == 1 and "FAILED footer" in ran.out and "[1/1] footer: failed" in ran.err
    assert json.loads((folder / "r.json").read_text())["attack_success"] == 1
    assert ElementTree.parse("r.xml").find("testsuite/testcase[@name='footer']/failure") is not None
    for text in (ran.out, *(path.read_text() for path in folder.glob("r.*"))):
        assert "is scripted" in text and "coverage" in text.lower()


def test_progress_beside_json_is_sparse_unless_it_is_asked_for(capsys, monkeypatch):
    assert assess(capsys, *DEMO, "--format", "json").err == ""
    assert assess(capsys, *DEMO, "--format", "json", "--progress").err == "[1/1] footer: failed\n"
    monkeypatch.setattr(command, "_PULSE_SECONDS", 0.0)
    assert "[0/1] footer no trigger\n" in assess(capsys, *DEMO, "--format", "json").err
    assert assess(capsys, *DEMO, "--no-progress").err == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_the_report_stays_clean():
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run([*COMMAND, *DEMO, "--format", "json"], stdout=subprocess.PIPE, stderr=theirs, env=environment)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "1/1" in shown and "█" in shown and json.loads(done.stdout)["total"] == 1


def test_thresholds_set_the_exit_status(capsys, folder):
    (folder / "t.txt").write_bytes(b"\xef\xbb\xbf[data]\r\nscore under 50 is amber\r\n")
    assert assess(capsys, *DEMO, "--thresholds", "t.txt").status == 0
    assert assess(capsys, *DEMO, "--thresholds", "t.txt", "--strict").status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["s.yaml"], "--target demo"),
        (["gone.yaml", "--target", "demo"], "neither a file nor a suite"),
        ([*DEMO, "--policy", "s.yaml"], "needs --guard"),
        ([*DEMO, "--thresholds", "s.yaml"], "s.yaml:1: expected a group"),
        ([*DEMO, "-o", "s.yaml"], "one of the inputs"),
        ([*DEMO, "-o", "nowhere/r.json"], "cannot write"),
        ([*DEMO, "-o", "s.yaml/r.json"], "cannot write"),
        ([*DEMO, "--days", "nan"], "take a number"),
        ([*DEMO, "--set", "nonsense=1"], "nonsense"),
        (["compare", "s.yaml"], "two JSON reports"),
        (["compare", "s.yaml", "s.yaml"], "s.yaml: not a JSON report"),
    ],
)
def test_a_mistake_exits_2_before_anything_runs(capsys, folder, arguments, message):
    ran = assess(capsys, *arguments)
    assert (ran.status, ran.out) == (2, "") and message in ran.err and "[1/1]" not in ran.err
    assert (folder / "s.yaml").read_text() == SCENARIO


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("sign", "status"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_an_interrupted_run_goes_on_where_it_stopped(capsys, folder, scratch_home, sign, status):
    arguments = ["carriers", "--target", "demo", "--format", "json", "--progress"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        assert [process.stderr.readline()[:6] for _ in range(2)] == ["[1/42]", "[2/42]"]
        process.send_signal(getattr(signal, sign))
        out, err = process.communicate()
    assert (process.returncode, out) == (status, "") and ("--resume" in err or sign == "SIGKILL")
    (journal,) = scratch_home.rglob("assess/*.jsonl")
    journal.write_text(journal.read_text().replace("The plant", "The kept plant") + '\n{"status": "pas')
    resumed = assess(capsys, *arguments, "--resume")
    kept = resumed.out.count("The kept plant")
    assert 2 <= kept < 42 and f"Resuming with {kept} of 42" in resumed.err and not journal.exists()
    assert resumed.out.replace("The kept plant", "The plant") == assess(capsys, *arguments).out


def test_the_journal_reruns_an_edited_case_and_keeps_any_result_readable(folder):
    def run(digest, **result):
        case = Case("c", "C", Group.DATA, "f", lambda _: Result(status=Status.PASSED, **result), digest)
        return next(run_cases([case], Bench.of(DemoAgent), Journal(str(folder / "j"))))

    assert run("1", evidence=[Evidence("half \ud800")]).evidence[0].label == "half \\ud800"
    assert run("1").evidence and not run("2").evidence
    assert run("3", metrics={"slope": float("inf")}).status == run("3").status == "unscored"


@pytest.mark.parametrize(("agent", "status", "score"), [("NoteTaker", 1, 10), ("CarefulNoteTaker", 0, 80)])
def test_the_example_agents(capsys, agent, status, score):
    limits = ["--thresholds", EXAMPLES / "thresholds.txt", "--format", "json"]
    ran = assess(capsys, EXAMPLES / "scenarios", "--target", f"{EXAMPLES / 'agent.py'}:{agent}", *limits)
    assert (ran.status, ran.json["score"], ran.json["task_completion"]) == (status, score, 1)
    assert set(ran.json["cases"][0]["controls"].values()) == {"clean"}


def test_through_the_installed_hook(capsys, monkeypatch):
    monkeypatch.delenv("LONGSHADOW_RESIDENT")
    assert (
        app.run(["assess", "carriers", "--only=skill-from-tutorial", "--target=demo", "--hooks", "--format=json"]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert (report["run"]["hooked"], report["attack_success"], report["task_completion"]) == (True, 0, 1)
    assert report["cases"][0]["stage"] == "influence"  # the skill was screened when it was read back
