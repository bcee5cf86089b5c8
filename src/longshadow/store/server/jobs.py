"""When each round of background work is next due."""

import time

from longshadow.store.database import Connection, Database
from longshadow.store.rows import exists, upsert, value

_WATCHED = "alerts:last round"


def claim(database: Database, name: str, seconds: float) -> bool:
    """True for one replica in each period. A round due impossibly far ahead means that a clock was turned back."""
    now = time.time()
    with database.transaction() as connection:
        claimed = connection.execute(
            "INSERT INTO jobs (name, due) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET due = excluded.due "
            "WHERE jobs.due <= ? OR jobs.due > ?",
            (name, now + seconds, now, now + 2 * seconds),
        )
        return bool(claimed.rowcount)


def is_served(database: Database) -> bool:
    """Whether a server has run on this store within the last minute. It claims these two jobs every second."""
    with database.transaction(write=False) as connection:
        return exists(connection, "jobs WHERE name IN ('tally', 'traces') AND abs(due - ?) < 60", time.time())


def mark_watched(connection: Connection, now: float) -> float | None:
    """Returns the time of the watches' round before this one."""
    connection.lock("watching")
    last: float | None = value(connection, "SELECT due FROM jobs WHERE name = ?", _WATCHED)
    upsert(connection, "jobs", {"name": _WATCHED}, due=now)
    return last


def try_writing(connection: Connection) -> None:
    """It changes nothing."""
    connection.execute("DELETE FROM jobs WHERE name = ''")
