"""The calls that were stopped, or would have been, with people's marks."""

from longshadow.store.database import Connection
from longshadow.store.rows import value


def count_in(connection: Connection, session: int) -> int:
    return int(value(connection, "SELECT count(*) FROM stops WHERE session = ?", session))
