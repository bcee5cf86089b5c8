"""Connections to one server: how each is set up, and how long to wait for one."""

import logging
import math
import os
import time
import weakref
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from longshadow.store.postgres.address import Address
from longshadow.store.postgres.pipeline import ADAPTERS, Pipeline

_WORK_SECONDS = 2.0
"""What a statement may take, on top of its wait for locks."""
_STALLED_SECONDS = 60.0
"""The server ends a transaction whose replica has been silent for this long, and so frees its locks."""
_LONGEST_SECONDS = 2e6  # limits are 32-bit counts of milliseconds
_DEFAULTS = {"application_name": "longshadow", "keepalives_idle": "30", "keepalives_interval": "10"}
_SETTINGS = """SELECT set_config('lock_timeout', $1, false), set_config('statement_timeout', $2, false),
    set_config('idle_in_transaction_session_timeout', $3, false), set_config('jit', 'off', false),
    set_config('standard_conforming_strings', 'on', false),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END"""

# The StoreError has the cause. With logging not set up, the pool would also print each failed attempt.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class _Contact:
    """What the pool's threads have learnt of the server."""

    refusal: tuple[float, str] | None = None


class Pool:
    def __init__(self, address: Address, timeout: float) -> None:
        patience = self.patience = min(timeout + _WORK_SECONDS + 1, _LONGEST_SECONDS)
        self.size, self.pid = address.pool_size, os.getpid()
        contact = self._contact = _Contact()
        limits = (timeout, timeout + _WORK_SECONDS, max(timeout, _STALLED_SECONDS))
        milliseconds = [str(max(1, int(1000 * min(seconds, _LONGEST_SECONDS)))) for seconds in limits]

        class Reporting(Pipeline):
            @classmethod
            def connect(cls, *arguments: Any, **options: Any) -> Any:
                try:
                    pipeline = super().connect(*arguments, **options)
                    pipeline.exchange([(_SETTINGS, milliseconds)], patience)
                except psycopg.Error as error:
                    contact.refusal = (time.monotonic(), str(error))
                    raise
                contact.refusal = None
                return pipeline

        settings = {**_DEFAULTS, "connect_timeout": str(math.ceil(min(patience, 3600))), **address.settings}
        ours = {"client_encoding": "UTF8", "autocommit": True, "context": ADAPTERS, "prepare_threshold": None}
        # No retries in the background: their growing pauses would outlast an outage. Each caller prompts a new try.
        self._pool: ConnectionPool[Pipeline] = ConnectionPool(
            connection_class=Reporting,
            kwargs={**settings, **ours},
            min_size=0,
            max_size=self.size,
            reconnect_timeout=0,
            num_workers=1,
            name="longshadow",
            open=True,
        )
        self.close = weakref.finalize(self, _close, self._pool, self.pid)

    def take(self) -> Pipeline:
        """Waits while all are busy, but not for a server that refuses connections."""
        began, pause = time.monotonic(), 0.1
        while True:
            try:
                return self._pool.getconn(pause)
            except PoolTimeout:
                now, refusal = time.monotonic(), self._contact.refusal
                if refusal and refusal[0] >= began:
                    raise psycopg.OperationalError(refusal[1]) from None
                if now - began >= self.patience:
                    raise psycopg.OperationalError(
                        f"no connection came within {self.patience:g} seconds; "
                        f"the server is not answering, or all {self.size} are busy (pool_size in the URL)"
                    ) from None
                pause = min(2 * pause, began + self.patience - now)

    def give_back(self, pipeline: Pipeline) -> None:
        if not pipeline.closed:
            self._contact.refusal = None  # it may have no room for more, but those that we have will come round
        self._pool.putconn(pipeline)


def _close(pool: ConnectionPool[Pipeline], pid: int) -> None:
    if pid == os.getpid():  # a forked child must not end its parent's connections
        pool.close(timeout=1)
