"""Delivering notices: at least once, from one replica, in order for each alert, and on one thread for each route."""

import logging
import os
import random
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import msgpack

from longshadow.core.model.errors import StoreError
from longshadow.server.operations.alerts import Alerts
from longshadow.server.operations.config import Event, Route
from longshadow.server.operations.notices import Notice, patience, send
from longshadow.store.database import Database
from longshadow.store.server import outbox
from longshadow.store.server.alerts import Details, StoredAlert
from longshadow.store.server.tallies import HOUR

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
CLAIM_SECONDS = 60.0
GIVE_UP_SECONDS = 72 * HOUR
STORE_DOWN_SECONDS = 30.0
_CLOSE_SECONDS = 5.0
_log = logging.getLogger("longshadow.alerts")


class Threads:
    """At most one at a time under each name."""

    def __init__(self) -> None:
        self._running: dict[str, threading.Thread] = {}

    def start(self, name: str, work: Callable[[], None]) -> None:
        self._running = {key: thread for key, thread in self._running.items() if thread.is_alive()}
        if name not in self._running:
            thread = threading.Thread(target=work, name=name, daemon=True)
            thread.start()
            self._running[name] = thread

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in list(self._running.values()):
            thread.join(max(0.0, deadline - time.monotonic()))


def _back_off(failures: int) -> float:
    return min(FIRST_RETRY_SECONDS * 2.0 ** min(failures, 20), LONGEST_RETRY_SECONDS) * random.uniform(0.75, 1.0)


def _sent(name: str, route: Route, notice: Notice) -> bool:
    try:
        trouble = send(route.url, notice)
    except Exception as error:
        trouble = type(error).__name__
    if trouble:
        _log.warning("The route %s failed, and will be tried again: %s", name, trouble)
    else:
        _log.info("The route %s took a notice of alert %s.", name, notice.fields["id"])
    return not trouble


class Outbox:
    def __init__(self, database: Database, alerts: Alerts, stopping: threading.Event) -> None:
        self._database, self._alerts, self._stopping = database, alerts, stopping
        self.threads = Threads()

    def dispatch(self) -> None:
        with self._database.transaction(write=False) as connection:
            due = outbox.routes_due(connection, time.time())
        for name in due:
            self.threads.start(f"route {name}", partial(self._drain, name))

    def _drain(self, name: str) -> None:
        with suppress(StoreError):  # the claim lapses, and the job itself reports the store
            while not self._stopping.is_set() and (route := self._alerts.config.routes.get(name)):
                if not self._deliver_next(name, route):
                    return

    def _deliver_next(self, name: str, route: Route) -> bool:
        seconds = CLAIM_SECONDS + patience(route.url)  # or another replica would send it while this one waits
        with self._database.transaction() as connection:
            queued = outbox.claim_next(connection, name, route.tenant, now := time.time(), now + seconds)
        if queued is None:
            return False
        is_sent = _sent(name, route, msgpack.decode(queued.body, type=Notice))
        with self._database.transaction() as connection:
            if is_sent:
                outbox.drop(connection, queued)
            else:
                outbox.retry(connection, queued, time.time() + _back_off(queued.attempts))
        return is_sent

    def give_up(self) -> None:
        """On what has failed for days, and on what has had no route for an hour."""
        now, routes = time.time(), self._alerts.config.routes
        with self._database.transaction() as connection:
            for name, tenant in outbox.routes_and_tenants(connection):
                patience = GIVE_UP_SECONDS if name in routes and routes[name].tenant == tenant else HOUR
                if lost := outbox.forget(connection, name, tenant, now - patience):
                    _log.error("Gave up on %d notice(s) for the route %s.", lost, name)


class StoreAlarm:
    """The one alert that cannot go through the store. Each replica sends its own, straight from memory."""

    def __init__(self, is_up: Callable[[], bool], alerts: Alerts, threads: Threads) -> None:
        self._is_up, self._alerts, self._threads = is_up, alerts, threads
        self._last_up = time.monotonic()
        self._alert: StoredAlert | None = None
        self._told: set[str] = set()
        self._retry_at: dict[str, float] = {}

    def check(self) -> None:
        config, now = self._alerts.config, time.time()
        if self._is_up():
            self._last_up = time.monotonic()
            if self._alert and self._alert.ended is None:
                self._alert.ended, self._alert.details.ending = now, "The store answers again."
        elif self._alert is None or self._alert.ended:
            severity = config.severity_of(Event.STORE_DOWN)
            if severity and time.monotonic() - self._last_up >= STORE_DOWN_SECONDS:
                detail = f"The replica on {socket.gethostname()} cannot use it, so calls with side effects are refused."
                details = Details("The store is down", detail)
                source = Event.STORE_DOWN.value
                self._alert = StoredAlert(
                    os.urandom(8).hex(), "", 0, "", source, "", severity, now, now, None, 1, details
                )
        if alert := self._alert:
            for name, route in config.routes.items():
                is_owed = (name in self._told) == (alert.ended is not None)
                if is_owed and route.takes("", alert.source, alert.severity) and self._retry_at.get(name, 0.0) <= now:
                    self._tell(name, route, self._alerts.notice(alert))

    def _tell(self, name: str, route: Route, notice: Notice) -> None:
        def tell() -> None:
            if not _sent(name, route, notice):
                self._retry_at[name] = time.time() + STORE_DOWN_SECONDS
            elif notice.is_recovery:
                self._told.discard(name)
            else:
                self._told.add(name)

        self._threads.start(f"store alarm {name}", tell)
