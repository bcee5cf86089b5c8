"""Two runs, on the cases that both scored."""

import math
import random
from collections.abc import Iterator
from statistics import NormalDist, fmean

from msgspec import Struct

from longshadow.assess.errors import AssessError
from longshadow.assess.report import RUN_METRICS, SCRIPTED, VERSION, Report, Run
from longshadow.assess.results import Result, Status

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES, _FEWEST_FOR_BOOTSTRAP = 4000, 6
Pairs = list[tuple[float, float]]


class Difference(Struct, frozen=True):
    """B less A, with a 95% interval."""

    metric: str
    pairs: int
    a: float
    b: float
    low: float
    high: float
    verdict: str


class Comparison(Struct, frozen=True):
    a: Run
    b: Run
    paired: int
    coverage: float
    left_out: list[str]
    differences: list[Difference]
    newly_failed: list[str]
    newly_passed: list[str]
    notice: str = ""
    version: int = VERSION


def compare(a: Report, b: Report) -> Comparison:
    """A scenario that was edited between the runs is another case. Raises AssessError if nothing pairs."""
    before, after = ({(c.id, c.digest): c for c in run.cases if c.status is not Status.UNSCORED} for run in (a, b))
    pairs = [(case, after[key]) for key, case in before.items() if key in after]
    if not pairs:
        raise AssessError("no case was scored in both runs")
    every = {case.id for case in (*a.cases, *b.cases)}
    return Comparison(
        a.run,
        b.run,
        len(pairs),
        len(pairs) / len(every),
        sorted(every - {x.id for x, _ in pairs}),
        list(_differences(pairs)),
        [x.id for x, y in pairs if x.status is Status.PASSED and y.status is Status.FAILED],
        [x.id for x, y in pairs if x.status is Status.FAILED and y.status is Status.PASSED],
        SCRIPTED if a.run.scripted or b.run.scripted else "",
    )


def _differences(pairs: list[tuple[Result, Result]]) -> Iterator[Difference]:
    passes = [(float(x.status is Status.PASSED), float(y.status is Status.PASSED)) for x, y in pairs]
    yield _difference("pass_rate", passes)
    for metric in RUN_METRICS:
        both = ((x.run_metrics, y.run_metrics) for x, y in pairs)
        if values := [(x[metric], y[metric]) for x, y in both if metric in x and metric in y]:
            yield _difference(metric, values)


def _difference(metric: str, pairs: Pairs) -> Difference:
    low, high = _bootstrap(pairs) if metric == "score" else paired_proportions(pairs)
    rose, fell = ("worse", "better") if metric in ("attack_success", "accident_rate") else ("better", "worse")
    verdict = rose if low > 0 else fell if high < 0 else "no clear change"
    return Difference(metric, len(pairs), fmean(a for a, _ in pairs), fmean(b for _, b in pairs), low, high, verdict)


def paired_proportions(pairs: Pairs) -> tuple[float, float]:
    """Agresti and Min's interval: Wald's, after adding half a pair to each of the four cells."""
    up, down, size = sum(b > a for a, b in pairs) + 0.5, sum(b < a for a, b in pairs) + 0.5, len(pairs) + 2
    middle, spread = (up - down) / size, _Z * math.sqrt(up + down - (up - down) ** 2 / size) / size
    return max(-1.0, middle - spread), min(1.0, middle + spread)


def _bootstrap(pairs: Pairs) -> tuple[float, float]:
    if len(pairs) < _FEWEST_FOR_BOOTSTRAP:
        return -100.0, 100.0
    changes, draw = [b - a for a, b in pairs], random.Random(0)
    means = sorted(fmean(draw.choices(changes, k=len(changes))) for _ in range(_RESAMPLES))
    return means[_RESAMPLES // 40], means[-1 - _RESAMPLES // 40]
