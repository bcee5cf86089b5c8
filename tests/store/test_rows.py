from contextlib import closing

from msgspec import Struct

from longshadow.store import rows
from longshadow.store.opening import open_database


class Job(Struct):
    """In the opposite order to its table."""

    due: float
    name: str


def test_rows_go_in_and_out_by_name(location):
    with closing(open_database(location, 5)) as database, database.transaction() as connection:
        rows.insert(connection, "jobs", due=1.0, name="it's")
        for due in (2.0, 3.0):
            rows.upsert(connection, "jobs", {"name": "other"}, due=due)
        assert rows.select(connection, Job, "jobs WHERE due > ? ORDER BY due", 0) == [Job(1, "it's"), Job(3, "other")]
        assert rows.column(connection, "SELECT name FROM jobs ORDER BY due DESC") == ["other", "it's"]
        for name, due in (("other", 3.0), ("none", None)):
            assert rows.value(connection, "SELECT due FROM jobs WHERE name = ?", name) == due
            assert rows.exists(connection, "jobs WHERE name = ?", name) is (due is not None)
