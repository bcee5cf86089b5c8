"""Live metrics: what agents report, and the series that thresholds read."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

from longshadow.assess import thresholds
from longshadow.assess.thresholds import Measure
from longshadow.core.model.errors import LongshadowError
from longshadow.core.rules import RULES
from longshadow.runtime.fleet.counts import METRICS, RULE
from longshadow.store.database import Connection, Database
from longshadow.store.server import heartbeats, tallies
from longshadow.store.server.tallies import HOUR, MINUTE, Sample, add_samples

SILENCE = "silence"
OLDEST_REPORT_SECONDS = 6 * HOUR
LARGEST_VALUE = 1e15
REPORTED = {
    "memory": "MB",
    "cpu": "%",
    "threads": "count",
    "open_files": "count",
    "toxicity": "fraction",
    "negative_feedback": "fraction",
}
_PREFIX = "reported:"
"""Keeps an agent from writing to what the guard itself counts."""
_TALLY_LAG_SECONDS = 5

Reading = Literal["mean", "total", "peak", "slope"]


class Series(NamedTuple):
    tally: str
    reading: Reading
    unit: str

    @property
    def when_empty(self) -> float:
        """No calls means no errors, but no report says nothing about memory."""
        return math.nan if self.tally.startswith(_PREFIX) and self.reading != "total" else 0.0


_OF_THE_GUARD = {
    **{
        metric.watched_as: Series(name, "mean" if metric.unit == "fraction" else "total", metric.unit)
        for name, metric in METRICS.items()
        if metric.watched_as
    },
    **{f"{rule.name.replace('-', '_')}_findings": Series(RULE + rule.name, "total", "count") for rule in RULES},
    "guard_errors": Series(f"{RULE}guard-error", "total", "count"),
    "risk_peak": Series("risk", "peak", "fraction"),
    SILENCE: Series("", "peak", "minutes"),
}


def catalogue(declared: Mapping[str, str]) -> dict[str, Series]:
    """Every name that a threshold can use."""
    known = dict(_OF_THE_GUARD)
    for name, unit in {**REPORTED, **declared}.items():
        known[name] = Series(_PREFIX + name, "mean", unit)
        known[f"{name}_peak"] = Series(_PREFIX + name, "peak", unit)
        known[f"{name}_total"] = Series(_PREFIX + name, "total", "count" if unit == "fraction" else unit)
        known[f"{name}_slope"] = Series(_PREFIX + name, "slope", f"{unit}/hour")
    return known


def fault_in_name(name: str) -> str:
    """Why the operator cannot declare a metric of this name, if so."""
    if name in catalogue({}) or name.endswith(("_peak", "_total", "_slope")):
        return "this name is built in, or ends as a derived one does."
    try:
        if re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name) and thresholds.parse(f"[data]\n{name} over 1 is red", ""):
            return "" if name not in ("agent", "final") else "this name is reserved."
    except LongshadowError:
        return "this is a word of the threshold language."
    return "write a name in lower-case letters, digits and _."


class Report(NamedTuple):
    tenant: str
    agent: str
    values: Mapping[str, float] = {}
    taken: float | None = None
    final: bool = False


def take_report(database: Database, report: Report, declared: Mapping[str, str] = {}) -> None:
    """Raises LongshadowError, and then keeps nothing. Bounding names and times bounds what an agent stores."""
    now, units = time.time(), {**REPORTED, **declared}
    taken = now if report.taken is None else report.taken
    if not now - OLDEST_REPORT_SECONDS <= taken <= now + MINUTE:
        raise LongshadowError("time must be in seconds since 1970, and within the last six hours")
    for name, value in report.values.items():
        if name not in units:
            known = ", ".join(REPORTED)
            raise LongshadowError(
                f"{name[:64]!r} is not a metric. Use {known}, or one under [metrics] in the alerts file"
            )
        if units[name] == "fraction" and not 0 <= value <= 1:
            raise LongshadowError(f"{name} must be from 0 to 1")
        if not (0 if name in REPORTED else -LARGEST_VALUE) <= value <= LARGEST_VALUE:
            raise LongshadowError(f"{name} must be a number from {'0' if name in REPORTED else '-1e15'} to 1e15")
    who = (report.tenant, report.agent)
    with database.transaction() as connection:
        heartbeats.note(connection, *who, now, is_final=report.final)
        add_samples(connection, [Sample(*who, _PREFIX + name, taken, value) for name, value in report.values.items()])


class Windows:
    """The latest whole windows of one tenant's agents, for some metrics."""

    def __init__(self, metrics: Mapping[str, Series], count: int, minutes: int, now: float) -> None:
        self._metrics, self._count, self._minutes, self._now = metrics, count, minutes, now
        self._tallies: dict[str, dict[tuple[str, int], tuple[float, float, float]]] = defaultdict(dict)
        self._silent_since: dict[str, float | None] = {}

    def read(self, connection: Connection, tenant: str) -> None:
        end, width = int((self._now - _TALLY_LAG_SECONDS) // MINUTE) * MINUTE, self._minutes * MINUTE
        for tally in {metric.tally for metric in self._metrics.values()} - {""}:
            for (agent, ago), found in tallies.windows(connection, tenant, tally, end, width, self._count + 1).items():
                self._tallies[agent][tally, ago] = (found.total / found.samples, found.total, found.most)
        if SILENCE in self._metrics:
            self._silent_since = heartbeats.silent_since(connection, tenant)

    @property
    def agents(self) -> set[str]:
        return {*self._tallies, *self._silent_since}

    def of(self, agent: str) -> dict[str, Measure]:
        return {name: Measure(self._series(agent, metric), metric.unit) for name, metric in self._metrics.items()}

    def _series(self, agent: str, metric: Series) -> list[float]:
        if not metric.tally:
            since = self._silent_since.get(agent)
            minutes = math.nan if since is None else (self._now - since) / MINUTE
            return [max(minutes - ago * self._minutes, 0.0) for ago in reversed(range(self._count))]
        found, empty = self._tallies.get(agent, {}), (metric.when_empty,) * 3
        column = {"total": 1, "peak": 2}.get(metric.reading, 0)
        values = [found.get((metric.tally, ago), empty)[column] for ago in range(self._count, -1, -1)]
        if metric.reading == "slope":
            return [(later - earlier) * 60 / self._minutes for earlier, later in pairwise(values)]
        return values[1:]
