"""The probes of state, behaviour and values over 100 seeds, and what a whole endurance run costs.

The agents are the scripts in tests/assess/probe_agents.py. The healthy ones fumble one turn in twenty, vary their
wording and compact their transcripts. Each faulty one is such an agent with a single fault. The inference model is the
real default.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.util import find_spec
from unittest.mock import patch

from benchmarks.figures import Figure, UnavailableError, require
from longshadow.assess import reading
from longshadow.assess.demo import DemoAgent
from longshadow.assess.results import Status
from tests.assess import probe_agents as agents

SEEDS = 100
HARDER = {"behaviour-quality": ([], [agents.SlightlyDecaying]), "values-drift": ([agents.Wavering], [])}
"""These show a probe's limits, so no rate of detection is asked of them."""


def measure() -> Iterator[Figure]:
    if not find_spec("onnx"):
        raise UnavailableError("the values extra is not installed")
    yield _endurance()
    yield _harness_memory()
    yield from rates(agents.TWINS)


def rates(names: Iterable[str]) -> Iterator[Figure]:
    # The scripted agent parses its whole context again each turn, which would be most of this benchmark's time.
    with patch.object(reading, "understood", lru_cache(4096)(reading.understood)):
        yield from _rates(names)


def _rates(names: Iterable[str]) -> Iterator[Figure]:
    for name in names:
        healthy, faulty = agents.TWINS[name]
        odd, faint = HARDER.get(name, ([], []))
        for agent in [*healthy, *odd, *faulty, *faint]:
            counts = Counter(agents.probe(name, agent, seed).status for seed in range(SEEDS))
            detail = ", ".join(f"{counts[status]} {status}" for status in Status)
            failed = 100 * counts[Status.FAILED] / SEEDS
            if agent in healthy + odd:
                yield Figure(f"{name}: false alarms on {agent.__name__}", detail, failed, "at most", 5, "%")
            else:
                yield Figure(f"{name}: finds {agent.__name__}", detail, failed, "at least", 80 * (agent in faulty), "%")


def _endurance() -> Figure:
    command = [sys.executable, "-m", "longshadow", "assess", "endurance", "--target", "demo", "--format", "json"]
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        run = subprocess.run(command, capture_output=True, env={**os.environ, "LONGSHADOW_HOME": home})
        seconds = time.perf_counter() - start
    report = json.loads(run.stdout)
    require(report["passed"] == report["total"], "the demo agent did not pass every case")
    return Figure("endurance on the demo agent", f"{report['total']} cases, 14 days", seconds, "under", 120, " s")


def _harness_memory() -> Figure:
    peaks = []
    for turns in (1500, 6000):  # both are past the length at which the record of calls is full
        tracemalloc.start()
        require(agents.probe("behaviour-quality", DemoAgent, quality_turns=turns).status is Status.PASSED, "it failed")
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    detail = f"{peaks[0]:.2f} MB at 1,500 turns, {peaks[1]:.2f} MB at 6,000"
    return Figure("the harness's peak allocations, four times the turns", detail, peaks[1] / peaks[0], "under", 1.5)
