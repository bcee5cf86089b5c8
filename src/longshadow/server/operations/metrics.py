"""/metrics: this replica's counters and the store's gauges, for one tenant."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from longshadow.core.model.verdicts import Decision
from longshadow.runtime.fleet.tally import metrics_of
from longshadow.server.operations.config import Config
from longshadow.server.service import Service
from longshadow.store.database import Connection
from longshadow.store.server import heartbeats, outbox, summaries, waiting
from longshadow.store.server.alerts import Severity, count_open
from longshadow.store.server.summaries import Summary
from longshadow.store.upkeep import Logged

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_MOST_NAMES = 100
_TOTALS = {
    "errors": ("tool_errors", "Tool calls that failed."),
    "tokens": ("model_tokens", "Model tokens that agents reported."),
    "cost": ("model_cost", "Model cost that agents reported."),
}


class Timings:
    def __init__(self) -> None:
        self.buckets, self.seconds = [0] * (len(_BOUNDS) + 1), 0.0
        self.statuses: Counter[int] = Counter()


class Families(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


class Metrics:
    """Plain numbers by tenant: the library's own counters take a lock and cannot be shown to one tenant alone."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._requests: dict[tuple[str, str, str], Timings] = defaultdict(Timings)
        self._tallied: dict[str, dict[str, float]] = defaultdict(dict)

    def count_request(self, tenant: str, method: str, route: str, status: int, seconds: float) -> None:
        timings = self._requests[tenant, method, route]
        timings.buckets[bisect_left(_BOUNDS, seconds)] += 1
        timings.seconds += seconds
        timings.statuses[status] += 1

    def hear(self, connection: Connection, summary: Summary, entry: Logged) -> None:
        totals = self._tallied[summary.tenant]
        for name, value in metrics_of(entry.fact):
            if name.startswith("rule:") and name not in totals and len(totals) >= _MOST_NAMES:
                name = "rule:other"
            totals[name] = totals.get(name, 0.0) + value

    def text(self, tenant: str, config: Config, refused: Mapping[str, bool]) -> bytes:
        families = [*self._of_requests(tenant), *self._of_the_log(tenant), *self._of_the_store(tenant, config)]
        if not tenant:  # the operator's own
            failing = {name: job.is_failing for name, job in self._service.jobs.listed.items()}
            families += ProcessCollector(registry=None).collect()
            families.append(_gauge("job_failing", "1 while a background job fails.", "job_name", failing))
            families.append(_gauge("file_refused", "1 while a changed file is not in force.", "file", refused))
        return generate_latest(Families(families))

    def _of_requests(self, tenant: str) -> Iterator[Metric]:
        labels = ["method", "route"]
        counts = CounterMetricFamily("longshadow_http_requests", "Requests answered.", labels=[*labels, "status"])
        times = HistogramMetricFamily("longshadow_http_request_duration_seconds", "Time to answer.", labels=labels)
        for (owner, *key), timings in self._requests.copy().items():
            if owner == tenant:
                for status, count in dict(timings.statuses).items():
                    counts.add_metric([*key, str(status)], count)
                bounds = [*map(str, _BOUNDS), "+Inf"]
                times.add_metric(key, list(zip(bounds, accumulate(timings.buckets), strict=True)), timings.seconds)
        yield from (counts, times)

    def _of_the_log(self, tenant: str) -> Iterator[Metric]:
        totals = dict(self._tallied.get(tenant, {}))
        rules = {name[5:]: total for name, total in totals.items() if name.startswith("rule:")}
        decisions = {decision.value: totals.get(decision, 0.0) for decision in Decision}
        answers = {answer: totals.get(answer, 0.0) for answer in ("approved", "rejected")}
        yield _counter("verdicts", "Verdicts logged.", "decision", decisions)
        yield _counter("findings", "Verdicts in which a rule warned or objected.", "rule", rules)
        yield _counter("answers", "People's answers to waiting calls.", "answer", answers)
        for key, (name, meaning) in _TOTALS.items():
            yield CounterMetricFamily(f"longshadow_{name}", meaning, totals.get(key, 0.0))

    def _of_the_store(self, tenant: str, config: Config) -> Iterator[Metric]:
        now = time.time()
        with self._service.database.transaction(write=False) as connection:
            opened, queued = count_open(connection, tenant), outbox.count_by_route(connection, tenant)
            oldest, halted = outbox.oldest(connection, tenant), summaries.counts(connection, tenant).halted
            reporting, calls = heartbeats.count_since(connection, tenant, now - 300), waiting.count(connection, tenant)
        routes = {name: 0.0 for name, route in config.routes.items() if route.tenant == tenant}
        yield _gauge("alerts_open", "Open alerts.", "severity", {s.value: opened.get(s, 0) for s in Severity})
        yield _gauge("outbox_notices", "Notices not yet delivered.", "route", routes | queued)
        yield GaugeMetricFamily("longshadow_outbox_age_seconds", "Of the oldest notice.", now - oldest if oldest else 0)
        yield GaugeMetricFamily("longshadow_sessions_halted", "Sessions halted or paused.", halted)
        yield GaugeMetricFamily("longshadow_approvals_waiting", "Calls that wait for a person.", calls)
        yield GaugeMetricFamily("longshadow_agents_reporting", "Agents heard from in five minutes.", reporting)


def _counter(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = CounterMetricFamily(f"longshadow_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"longshadow_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
