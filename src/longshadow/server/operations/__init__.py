"""Health, metrics, logs, alerts, playbooks and reloading. See docs/fleet/server.md and docs/fleet/alerts.md."""

import time
from collections.abc import Callable
from functools import partial

from fastapi import FastAPI

from longshadow.server.operations import events, reloading, watching
from longshadow.server.operations.alerts import Alert, Alerts, recent_alerts
from longshadow.server.operations.config import Config, load_config
from longshadow.server.operations.health import HealthCheck
from longshadow.server.operations.measures import Report, take_report
from longshadow.server.operations.metrics import Metrics
from longshadow.server.operations.observing import Observer
from longshadow.server.operations.outbox import Outbox, StoreAlarm
from longshadow.server.operations.playbooks import Playbooks, undo_playbooks
from longshadow.server.operations.routes import router_for
from longshadow.server.operations.tracing import Tracing
from longshadow.server.service import Service
from longshadow.store.server import heartbeats
from longshadow.store.server.alerts import forget as forget_alerts
from longshadow.store.server.tallies import HOUR

__all__ = ["Alert", "Report", "mount", "recent_alerts", "take_report", "undo_playbooks"]


def mount(app: FastAPI, service: Service) -> None:
    """Raises AlertsError for a bad alerts file, and PolicyError for a tenant's bad policy."""
    settings, database, jobs = service.settings, service.database, service.jobs
    alerts = Alerts(load_config(settings.alerts) if settings.alerts else Config(), settings.url)
    files, policy = reloading.Files(service, alerts), reloading.PolicyInForce(service)

    def load_alerts(path: str) -> Callable[[], None]:
        return partial(setattr, alerts, "config", load_config(path))

    def poll_files() -> None:
        policy.follow_tenants(files)
        files.poll()

    def tidy() -> None:
        outbox.give_up()
        before = time.time() - service.engine.policy.storage.retention_days * 24 * HOUR
        with database.transaction() as connection:
            forget_alerts(connection, before)
            heartbeats.forget(connection, before)

    if path := settings.policy or settings.awaited_policy:
        files.followed["policy"] = reloading.FollowedFile("policy", path, policy.load, is_awaited=not settings.policy)
    if settings.alerts:
        files.followed["alerts"] = reloading.FollowedFile("alerts file", settings.alerts, load_alerts)
    health_check, metrics, tracing = HealthCheck(service, files), Metrics(service), Tracing.if_asked_for()
    outbox, playbooks = Outbox(database, alerts, jobs.stopping), Playbooks(service, alerts)
    app.add_middleware(Observer, metrics, tracing)
    app.include_router(router_for(service, alerts, files, health_check, metrics))
    service.listeners += [partial(events.hear, alerts), metrics.hear]
    service.on_close += [outbox.threads.close, playbooks.threads.close, *([tracing.close] if tracing else [])]

    jobs.every(watching.ROUND_SECONDS, "watches", partial(watching.watch, database, alerts))
    jobs.every(reloading.ABANDONED_SECONDS, "abandoned reviews", policy.review_abandoned)
    jobs.every(HOUR, "old alerts", tidy)
    # Every replica runs these. Notices and playbooks are claimed row by row.
    jobs.every(0.5, "outbox", outbox.dispatch, shared=False)
    jobs.every(0.5, "playbooks", playbooks.dispatch, shared=False)
    jobs.every(reloading.POLL_SECONDS, "files", poll_files, shared=False)
    jobs.every(2, "store alarm", StoreAlarm(health_check.store_is_up, alerts, outbox.threads).check, shared=False)
