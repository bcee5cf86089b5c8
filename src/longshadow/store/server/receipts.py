"""The replies to requests that may be repeated."""

from msgspec import Struct

from longshadow.store.database import Connection, Database
from longshadow.store.rows import columns_of, insert, select

_BATCH = 5000


class StoredReceipt(Struct, frozen=True):
    session: int
    name: str
    tenant: str
    time: float
    digest: str
    reply: bytes


def find(connection: Connection, session: int, name: str) -> StoredReceipt | None:
    return next(iter(select(connection, StoredReceipt, "receipts WHERE session = ? AND name = ?", session, name)), None)


def keep(connection: Connection, receipt: StoredReceipt) -> None:
    insert(connection, "receipts", **columns_of(receipt))


def forget(database: Database, before: float) -> None:
    """A batch at a time, since an index by time would slow every check."""
    start, after = (-1, ""), "receipts WHERE (session, name) > (?, ?)"
    query = f"SELECT session, name FROM {after} ORDER BY session, name LIMIT {_BATCH}"
    while True:
        with database.transaction() as connection:
            if not (keys := connection.execute(query, start).fetchall()):
                return
            connection.execute(
                f"DELETE FROM {after} AND (session, name) <= (?, ?) AND time < ?", (*start, *keys[-1], before)
            )
        start = keys[-1]
