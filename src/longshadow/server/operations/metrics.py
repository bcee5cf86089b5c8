"""/metrics: this replica's counters and the store's gauges, for one tenant."""

import time
from collections.abc import Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
    values,
)

from longshadow.core.shadow.facts import Fact
from longshadow.runtime.fleet.counts import METRICS, RULE, metrics_of
from longshadow.server.operations.config import Config
from longshadow.server.service import Service
from longshadow.store.database import Connection
from longshadow.store.server import heartbeats, outbox, summaries, waiting
from longshadow.store.server.alerts import Severity, count_open
from longshadow.store.server.summaries import Summary
from longshadow.store.upkeep import Logged

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
_MOST_RULES = 100

disable_created_metrics()  # type: ignore[no-untyped-call]
# PROMETHEUS_MULTIPROC_DIR, set for some other program, would keep values in files by name, and so mix tenants.
values.ValueClass = values.MutexValue


class Counters:
    """One tenant's, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.requests = self._counter("http_requests", "Requests answered.", "method", "route", "status")
        self.seconds = Histogram(
            "longshadow_http_request_duration_seconds",
            "Time to answer.",
            ["method", "route"],
            registry=self.registry,
            buckets=_BOUNDS,
        )
        self._findings = self._counter("findings", "Verdicts in which a rule warned or objected.", "rule")
        self._rules: set[str] = set()
        exported = {name: metric.exported_as for name, metric in METRICS.items() if metric.exported_as}
        counters = {each: self._counter(*filter(None, each)) for each in dict.fromkeys(exported.values())}
        self._of_metric = {
            name: counters[each].labels(name) if each.label else counters[each] for name, each in exported.items()
        }

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"longshadow_{name}", meaning, labels, registry=self.registry)

    def add(self, fact: Fact) -> None:
        for name, value in metrics_of(fact):
            if name in self._of_metric:
                self._of_metric[name].inc(value)
            elif name.startswith(RULE):
                if len(self._rules) < _MOST_RULES:
                    self._rules.add(name)
                self._findings.labels(name.removeprefix(RULE) if name in self._rules else "other").inc(value)


class Gauges(CollectorRegistry):
    """What holds at the time of one scrape."""

    def one(self, name: str, meaning: str, value: float) -> None:
        Gauge(f"longshadow_{name}", meaning, registry=self).set(value)

    def each(self, name: str, meaning: str, label: str, by_label: Mapping[str, float]) -> None:
        gauge = Gauge(f"longshadow_{name}", meaning, [label], registry=self)
        for key, value in by_label.items():
            gauge.labels(key).set(value)


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._tenants: dict[str, Counters] = {}

    def _of(self, tenant: str) -> Counters:
        return self._tenants.get(tenant) or self._tenants.setdefault(tenant, Counters())

    def count_request(self, tenant: str, method: str, route: str, status: int, seconds: float) -> None:
        counters = self._of(tenant)
        counters.requests.labels(method, route, status).inc()
        counters.seconds.labels(method, route).observe(seconds)

    def hear(self, connection: Connection, summary: Summary, entry: Logged) -> None:
        self._of(summary.tenant).add(entry.fact)

    def text(self, tenant: str, config: Config, refused: Mapping[str, bool]) -> bytes:
        gauges = self._of_the_store(tenant, config)
        if not tenant:  # the operator's own
            failing = {name: job.is_failing for name, job in self._service.jobs.listed.items()}
            ProcessCollector(registry=gauges)
            gauges.each("job_failing", "1 while a background job fails.", "job_name", failing)
            gauges.each("file_refused", "1 while a changed file is not in force.", "file", refused)
        return generate_latest(self._of(tenant).registry) + generate_latest(gauges)

    def _of_the_store(self, tenant: str, config: Config) -> Gauges:
        now, gauges = time.time(), Gauges()
        routes = {name: 0 for name, route in config.routes.items() if route.tenant == tenant}
        with self._service.database.transaction(write=False) as connection:
            opened, queued = count_open(connection, tenant), outbox.count_by_route(connection, tenant)
            oldest, halted = outbox.oldest(connection, tenant), summaries.counts(connection, tenant).halted
            reporting, calls = heartbeats.count_since(connection, tenant, now - 300), waiting.count(connection, tenant)
        gauges.each("alerts_open", "Open alerts.", "severity", {s.value: opened.get(s, 0) for s in Severity})
        gauges.each("outbox_notices", "Notices not yet delivered.", "route", routes | queued)
        gauges.one("outbox_age_seconds", "Of the oldest notice.", now - oldest if oldest else 0)
        gauges.one("sessions_halted", "Sessions halted or paused.", halted)
        gauges.one("approvals_waiting", "Calls that wait for a person.", calls)
        gauges.one("agents_reporting", "Agents heard from in five minutes.", reporting)
        return gauges
