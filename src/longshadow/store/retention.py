"""Retention of the sessions that hooks and the proxies began, in turns that are short enough for a hook.

The rest of the store belongs to other programs, whose owners may want it kept.
"""

import time

from longshadow.store import rows, upkeep
from longshadow.store.database import Database
from longshadow.store.session_tables import RETENTION, checksum_of

_JOB, _SERVERS_JOB = "local retention", "retention"
_DAY = 86400.0
_TURN_SECONDS = 2.0
_PAUSE_SECONDS = 60.0


def apply_if_due(database: Database, days: int) -> None:
    """Once a day, or a minute after a turn that did not finish. Raises StoreError."""
    now = time.time()
    with database.transaction(write=False) as connection:
        due = rows.mapping(connection, "SELECT name, due FROM jobs WHERE name IN (?, ?)", _JOB, _SERVERS_JOB)
    # A server's policy outranks ours. A date too far ahead was set by a wrong clock.
    if due.get(_SERVERS_JOB, 0.0) > now - days * _DAY or now < due.get(_JOB, 0.0) <= now + _DAY:
        return
    _put_off(database, now + _PAUSE_SECONDS)
    deadline = time.monotonic() + _TURN_SECONDS
    periods, events = _periods(database), 0
    for listed in reversed(upkeep.sessions(database)):
        if events and time.monotonic() > deadline:
            break
        if listed.number in periods:  # It may have begun under another policy, and the longer period holds.
            events += upkeep.prune_session(database, listed, now - max(days, periods[listed.number]) * _DAY).events
    database.compact()
    if time.monotonic() <= deadline:
        _put_off(database, now + _DAY)


def _periods(database: Database) -> dict[int, int]:
    """In days, by the session's number."""
    query = "SELECT number, value, checksum FROM sessions JOIN entries ON session = number AND name = ?"
    with database.transaction(write=False) as connection:
        found = connection.execute(query, (RETENTION,)).fetchall()
    return {number: int(value) for number, value, checksum in found if checksum == checksum_of(RETENTION, value)}


def _put_off(database: Database, until: float) -> None:
    with database.transaction() as connection:
        rows.upsert(connection, "jobs", {"name": _JOB}, due=until)
