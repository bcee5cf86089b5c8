"""Taking a tenant or a session out of what teams have kept, which quotes the calls that they stopped."""

import os
from contextlib import closing

from msgspec import msgpack

from longshadow.store.links.journal import Event, Shelf
from longshadow.store.links.schema import open_store, tenant_of


def erase(path: str, tenant: str, session: str | None) -> None:
    """Raises StoreError."""
    if not os.path.isfile(path):
        return
    with closing(open_store(path)) as store:
        with store.transaction() as connection:
            connection.must_last()
            rows = connection.execute("SELECT rowid, body FROM events WHERE shelf = ?", (Shelf.DECISION.value,))
            events = {row: msgpack.decode(body, type=Event) for row, body in rows}
            gone = [(row,) for row, e in events.items() if e.tenant == tenant and session in (None, e.session)]
            connection.executemany("DELETE FROM events WHERE rowid = ?", gone)
            for table in ("team_facts", "team_totals") if session is None else ():
                teams = connection.execute(f"SELECT DISTINCT team FROM {table}").fetchall()
                theirs = [(team,) for (team,) in teams if tenant_of(team) == tenant]
                connection.executemany(f"DELETE FROM {table} WHERE team = ?", theirs)
        store.compact()
