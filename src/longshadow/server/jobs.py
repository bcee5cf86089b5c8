"""Background work, shared between replicas through the database."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from longshadow.core.model.errors import LongshadowError
from longshadow.store.database import Database
from longshadow.store.server.jobs import claim

_STOP_SECONDS = 5.0
_POLL_SECONDS = 60.0
_log = logging.getLogger("longshadow.server")


class Job(Struct):
    name: str
    seconds: float
    work: Callable[[], Any]
    shared: bool
    is_failing: bool = False


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.listed: dict[str, Job] = {}
        self._threads: list[threading.Thread] = []
        self.stopping = threading.Event()

    def every(self, seconds: float, name: str, work: Callable[[], Any], *, shared: bool = True) -> None:
        """Each round of a shared job goes to one replica. A slow round may overlap the next, so work must bear that."""
        self.listed[name] = Job(name, seconds, work, shared)

    def start(self) -> None:
        for job in self.listed.values():
            self._threads.append(threading.Thread(target=self._repeat, args=(job,), name=job.name, daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        self.stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _repeat(self, job: Job) -> None:
        is_owed = False  # a round that failed is tried again, and not left until tomorrow's
        while not self.stopping.is_set():
            try:
                if is_owed := is_owed or not job.shared or claim(self._database, job.name, job.seconds):
                    job.work()
                is_owed = job.is_failing = False
            except Exception as error:
                if not (job.is_failing or self.stopping.is_set()):
                    _log.error(
                        "The job %s failed: %s", job.name, error, exc_info=not isinstance(error, LongshadowError)
                    )
                job.is_failing = True
            self.stopping.wait(min(job.seconds, _POLL_SECONDS) if job.shared else job.seconds)
