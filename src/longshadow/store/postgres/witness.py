"""Noticing that a PostgreSQL store has gone back in time: after a failover, a restore, or damage to its log.

As with SQLite, the store counts the commits that must last, and each machine keeps the count that it last saw.
"""

import os
import random
import time
from contextlib import suppress

from longshadow.store.database import shared_witness
from longshadow.store.postgres.pipeline import Pipeline
from longshadow.store.postgres.transaction import Result, Transaction
from longshadow.store.witness import Witness

_ROWS = 64
"""The count is spread over this many, so that commits seldom wait for each other."""
_COUNT = "INSERT INTO progress (name, value) VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET value = progress.value + 1"
_TOTAL = "SELECT coalesce(sum(value), 0) FROM progress WHERE name LIKE 'synced%'"
_CAUSE = "It failed over to a standby that was behind, or a backup was restored"


class SharedWitness:
    def __init__(self, url: str, shown: str) -> None:
        self._file = Witness(shown, shared_witness(url), _CAUSE)
        self._unwritten = (0, 0.0)
        """Where the state folder cannot be written, this process alone remembers."""

    def forget(self) -> None:
        with suppress(OSError):
            self._file.forget()

    def count(self, transaction: Transaction) -> Result:
        """Last before the commit, with which it travels."""
        transaction.execute(_COUNT, (f"synced:{random.randrange(_ROWS)}",))
        return transaction.execute(_TOTAL)

    def note(self, total: Result) -> None:
        count = int(total.answers[0].rows[0][0])
        try:
            os.makedirs(os.path.dirname(self._file.path), mode=0o700, exist_ok=True)
            self._file.write(count)  # not synced: the database's failure is not this machine's
        except OSError:
            self._unwritten = max(self._unwritten, (count, time.time()))

    def vet(self, pipeline: Pipeline, patience: float) -> None:
        """For each new connection, as any such loss ends the old ones. Raises StoreError."""
        count, when = self._unwritten
        with suppress(OSError):
            count, when = max(self._unwritten, self._file.read())
        if count and (missing := count - int(pipeline.exchange([(_TOTAL, ())], patience)[0].rows[0][0])) > 0:
            raise self._file.loss(missing, when)
