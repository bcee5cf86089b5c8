"""Retention for a store that no server looks after, in turns that are short enough for a hook."""

import time

from longshadow.store import upkeep
from longshadow.store.database import Database

_JOB, _SERVERS_JOB = "local retention", "retention"
_DAY = 86400.0
_TURN_SECONDS = 2.0
_PAUSE_SECONDS = 60.0


def apply_if_due(database: Database, days: int) -> None:
    """Once a day, or a minute after a turn that did not finish. Raises StoreError."""
    now = time.time()
    with database.transaction(write=False) as connection:
        query = "SELECT name, due FROM jobs WHERE name IN (?, ?)"
        due = dict(connection.execute(query, (_JOB, _SERVERS_JOB)).fetchall())
    # A server's policy outranks ours. A date too far ahead was set by a wrong clock.
    if due.get(_SERVERS_JOB, 0.0) > now - days * _DAY or now < due.get(_JOB, 0.0) <= now + _DAY:
        return
    _put_off(database, now + _PAUSE_SECONDS)
    deadline = time.monotonic() + _TURN_SECONDS
    upkeep.apply_retention(database, now - days * _DAY, lambda: time.monotonic() > deadline)
    if time.monotonic() <= deadline:
        _put_off(database, now + _DAY)


def _put_off(database: Database, until: float) -> None:
    with database.transaction() as connection:
        query = "INSERT INTO jobs VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET due = excluded.due"
        connection.execute(query, (_JOB, until))
