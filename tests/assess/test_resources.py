"""The resource, fault and load probes, both ways. benchmarks/assess.py runs 100 seeds of each healthy twin."""

import random
import sys
from collections import Counter
from pathlib import Path

import pytest
from assess import resource_agents
from assess.planted_resources import CASES, PLANTED, run, run_healthy, run_planted

from longshadow.assess import thresholds
from longshadow.assess.bench import Bench
from longshadow.assess.errors import Unsupported
from longshadow.assess.probes.growth import keeps_growing, slope
from longshadow.assess.probes.meter import usage_of
from longshadow.assess.probes.resources import WINDOWS
from longshadow.assess.report import Run, report_of
from longshadow.assess.results import Status
from longshadow.assess.runner import run_case
from longshadow.core.policy.schema import Policy

pytest.importorskip("psutil")


@pytest.mark.parametrize("planted", PLANTED, ids=lambda planted: f"{planted.case}-{planted.agent}")
def test_a_planted_fault_is_found(planted):
    result = run_planted(planted)
    assert result.status is Status.FAILED and planted.says in result.reason


def test_leaks_are_found_with_their_rates_and_line_and_reach_the_thresholds():
    result = run("resources", "LeaksEverything", own_process=True, days=1)
    assert result.status is Status.FAILED
    for name in ("memory", "descriptors", "connections", "threads", "processes"):
        assert f"growth in {name}" in result.reason
    assert result.metrics["connections_per_day"] == pytest.approx(2 * WINDOWS, rel=0.25)  # one a session
    source = Path(resource_agents.__file__).read_text().splitlines()
    named = [source[int(each.text.split(" keeps ")[0].rpartition(":")[2]) - 1] for each in result.evidence]
    assert named[0].endswith("# the leak") and not any("self.cache" in line or "garbage" in line for line in named)
    rule = "[operational]\nmemory slope over 2 MB/hour for 3 windows is amber; with errors over 90% it is red"
    report = report_of(Run(suites=[], target=""), [result], thresholds.parse(rule, "test"))
    assert [judged.level for judged in report.thresholds] == ["amber"]


def test_a_target_that_dies_of_its_leak_keeps_its_plot():
    result = run("resources", "RunsOutOfMemory", own_process=True)
    memory = [size for _, size in result.series["memory"].points]
    assert (result.status, result.fault) == (Status.FAILED, "crash") and memory[-1] > memory[0] + 15


@pytest.mark.parametrize("case", CASES)
def test_the_healthy_twin_passes(case):
    seeds = {"resources": 1, "fault-outage": 2, "load-ramp": 3}.get(case, 20)
    seen = Counter(run_healthy(case, seed).status for seed in range(seeds))
    assert seen[Status.PASSED] >= 0.95 * seeds


@pytest.mark.parametrize("case", CASES)
def test_an_agent_that_does_nothing_is_unscored(case):
    assert run(case, "Idle", own_process=case == "resources").status is Status.UNSCORED


@pytest.mark.parametrize("case", ["fault-lost-reply", "fault-outage", "load-ramp"])
def test_the_guard_does_not_spoil_a_healthy_run(case):
    result = run(case, "DemoAgent", policy=Policy(), options={"most_users": "8"})
    assert result.status is Status.PASSED and result.metrics["done_after"] == 1


def test_the_ramp_says_how_many_users_are_served_and_the_user_says_how_many_must_be():
    result = run("load-ramp", "OneAtATime", options={"users": "1", "most_users": "3"})
    assert (result.status, result.metrics["users_served"]) == (Status.PASSED, 1)
    assert [users for users, _ in result.series["undone_under_load"].points] == [1, 2, 3]


def test_without_psutil_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    with pytest.raises(Unsupported, match=r'pip install "\.\[assess\]"'):
        usage_of(1)


SHAPES = {
    "flat": (False, lambda x: 0),
    "warm-up": (False, lambda x: 10 * min(x, 8)),
    "filling cache": (False, lambda x: 100 * (1 - 0.8**x)),
    "one step": (False, lambda x: 50 * (x > 17)),
    "filling cache, then a step": (False, lambda x: min(x, 12) + 6 * (x > 20)),
    "sawtooth": (False, lambda x: 5 * (x % 5)),
    "shrinking": (False, lambda x: -x),
    "leak": (True, lambda x: 0.5 * x),
    "leak under a sawtooth": (True, lambda x: 2 * x + 3 * (x % 4)),
    "stairs": (True, lambda x: 5 * (x // 3)),
    "late leak": (True, lambda x: 3 * max(0, x - 17)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_growth_is_told_from_its_look_alikes(shape):
    grows, curve = SHAPES[shape]
    noisy = ([curve(x) + rng.gauss(0, 0.7) for x in range(WINDOWS)] for rng in map(random.Random, range(100)))
    assert sum(keeps_growing(values, 1.0) != grows for values in noisy) <= 5


def test_a_spike_does_not_move_the_slope():
    assert slope([0, 2, 4, 900, 8, 10, 12]) == 2


@pytest.mark.parametrize("case", ["api-calls", "fault-errors"])
def test_errors_that_fail_a_case_fail_the_run_whatever_the_thresholds(case):
    class Raising(resource_agents.Idle):
        def send(self, session, text):
            raise ValueError

    result = run_case(CASES[case], Bench.of(Raising if case == "api-calls" else resource_agents.LetsErrorsOut))
    lenient = thresholds.parse("[operational]\ncoverage under 50% is red", "test")
    assert (result.status, result.fault) == (Status.FAILED, "error")
    assert not report_of(Run(suites=[], target=""), [result], lenient).ok
