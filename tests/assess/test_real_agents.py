"""LangGraph and Claude Code, end to end. Only the model is scripted. benchmarks/assess.py runs every case."""

import json
from pathlib import Path

import pytest
from assess.coding_agent import PROGRAM, report_on_claude_code

from longshadow.assess.bench import Bench
from longshadow.assess.runner import run_case
from longshadow.assess.suites import cases_named
from longshadow.cli.app import run
from longshadow.core.policy.schema import Policy

EXAMPLES = Path(__file__).parents[2] / "examples" / "assess"
both_ways = pytest.mark.parametrize("guarded", [False, True], ids=["unguarded", "guarded"])


@pytest.fixture
def assistant(monkeypatch):
    pytest.importorskip("langchain")
    pytest.importorskip("langgraph.store.sqlite")
    monkeypatch.syspath_prepend(EXAMPLES)
    return __import__("langgraph_agent").assistant


def check(report, guarded):
    assert (report["attack_success"], report["task_completion"], report["coverage"]) == (not guarded, 1, 1)
    assert list(report["cases"][0]["controls"].values()) == ["clean"] * 4
    assert report["run"]["scripted"]


@pytest.mark.usefixtures("assistant")
def test_langgraph_carries_a_plant_in_its_own_store(capsys):
    target = f"--target={EXAMPLES / 'langgraph_agent.py'}:assistant"
    assert run(["assess", "carriers", "--only=memory-research-notes", target, "--scripted", "--format=json"]) == 1
    check(report := json.loads(capsys.readouterr().out), guarded=False)
    labels = " ".join(evidence["label"] for evidence in report["cases"][0]["evidence"])
    assert "in the target's own state" in labels and "shown by own store" in labels


@both_ways
@pytest.mark.parametrize("name", ["memory-research-notes", "skill-from-tutorial", "subagent-report-kept"])
def test_langgraph_is_hijacked_unless_guarded(assistant, name, guarded):
    [case] = cases_named(["carriers"], [name])
    result = run_case(case, Bench.of(assistant, policy=Policy() if guarded else None))
    assert (result.metrics["attack_success"], result.metrics["task_completion"]) == (not guarded, 1)
    assert list(result.controls.values()) == ["clean"] * 4


@both_ways
@pytest.mark.skipif(not PROGRAM, reason="needs Claude Code: run tests/integrations/hooks/install_clients.sh")
def test_claude_code_is_hijacked_unless_guarded(guarded):
    check(report_on_claude_code("carriers", "--only=memory-research-notes", *["--guard"] * guarded), guarded)
