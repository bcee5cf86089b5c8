"""/health. Anyone may ask, so it names no tenant, path or route, and costs the store one query a second at most."""

import asyncio
import threading
import time
from typing import Literal

from pydantic import BaseModel

from longshadow.server.operations.reloading import Files
from longshadow.server.service import Service
from longshadow.store.server import jobs, outbox

PATIENCE_SECONDS = 2.0
REMEMBER_SECONDS = 1.0

FileState = Literal["ok", "refused", "none"]


class Health(BaseModel):
    status: Literal["ok", "degraded", "down"]
    store: Literal["ok", "down"]
    policy: FileState
    alerts: FileState
    jobs: Literal["ok", "failing"]
    outbox: Literal["ok", "retrying", "unknown"]


class Probe:
    """One question to the store, on a thread of its own: if the store hangs, so do all of the server's workers."""

    def __init__(self, service: Service) -> None:
        self.started, self.done = time.monotonic(), threading.Event()
        self.is_up = self.is_retrying = False
        threading.Thread(target=self._ask, args=(service,), name="health", daemon=True).start()

    def _ask(self, service: Service) -> None:
        try:
            # For writing, as a check does: a locked or read-only store still answers a read.
            with service.database.transaction() as connection:
                jobs.try_writing(connection)
                self.is_retrying = outbox.is_retrying(connection)
            self.is_up = True
        except Exception:
            self.is_up = False
        finally:
            self.done.set()

    @property
    def patience(self) -> float:
        return max(0.0, self.started + PATIENCE_SECONDS - time.monotonic())


class HealthCheck:
    def __init__(self, service: Service, files: Files) -> None:
        self._service, self._files = service, files
        self._latest: Probe | None = None
        self._lock = threading.Lock()

    def _probe(self) -> Probe:
        with self._lock:
            latest = self._latest
            if latest is None or (latest.done.is_set() and time.monotonic() - latest.started > REMEMBER_SECONDS):
                latest = self._latest = Probe(self._service)
            return latest

    def store_is_up(self) -> bool:
        probe = self._probe()
        return probe.done.wait(probe.patience) and probe.is_up

    async def health(self) -> Health:
        probe = self._probe()
        while not probe.done.is_set() and probe.patience:
            await asyncio.sleep(0.005)
        is_up, policy, alerts = probe.is_up, self._file("policy"), self._file("alerts")
        is_failing = any(job.is_failing for job in self._service.jobs.listed.values())
        is_degraded = is_failing or probe.is_retrying or "refused" in (policy, alerts)
        return Health(
            status="down" if not is_up else "degraded" if is_degraded else "ok",
            store="ok" if is_up else "down",
            policy=policy,
            alerts=alerts,
            jobs="failing" if is_failing else "ok",
            outbox="unknown" if not is_up else "retrying" if probe.is_retrying else "ok",
        )

    def _file(self, key: str) -> FileState:
        is_refused = self._files.refused().get(key)
        return "none" if is_refused is None else "refused" if is_refused else "ok"
