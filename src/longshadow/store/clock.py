"""The latest time that a store has seen, so that turning the clock back revives nothing that had expired."""

import time
from contextlib import suppress

from longshadow.core.model.errors import StoreError
from longshadow.core.shadow.state import CLOCK_SKEW_SECONDS
from longshadow.store.database import Connection, Database

_EVERY_SECONDS = 1.0
_LATEST = "SELECT value FROM progress WHERE name = 'clock'"
_SET = "INSERT INTO progress (name, value) VALUES ('clock', ?1) ON CONFLICT (name) DO UPDATE SET value = ?1"


class StoreClock:
    """After a short step back, time stands still. After a long one, what had expired is retired, and time goes on."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._looked = self._latest = 0.0

    def now(self) -> float:
        self.tick()
        wall = time.time()
        return max(wall, self._latest) if self._latest - wall <= CLOCK_SKEW_SECONDS else wall

    def tick(self) -> None:
        wall, database = time.time(), self._database
        if 0 <= wall - self._looked < _EVERY_SECONDS or database.is_in_transaction():
            return
        with database.transaction(write=False) as connection:
            latest = _latest(connection)
        if latest - wall > CLOCK_SKEW_SECONDS:
            latest = self._store_time()
        elif wall > latest:
            # Reading must not wait for a writer, which has just done this itself, nor fail on a full disk.
            with suppress(StoreError), database.reserved(0) as is_free:
                latest = self._store_time() if is_free else latest
        self._looked, self._latest = wall, max(latest, wall)

    def _store_time(self) -> float:
        with self._database.bare_transaction(write=True) as connection:
            connection.lock("clock")
            latest, wall = _latest(connection), time.time()
            if latest - wall > CLOCK_SKEW_SECONDS:
                self._retire(connection, latest)
            elif wall <= latest:
                return latest
            connection.execute(_SET, (wall,))
            return wall

    def _retire(self, connection: Connection, latest: float) -> None:
        from longshadow.store.notes.model import Status
        from longshadow.store.notes.tables import NoteTables, tenants

        connection.must_last()
        connection.take_time()
        connection.execute("DELETE FROM requests WHERE expires < ?", (latest,))
        connection.execute("DELETE FROM logins WHERE expires <= ?", (latest,))
        connection.execute("UPDATE tokens SET revoked = expires WHERE revoked IS NULL AND expires <= ?", (latest,))
        for tenant in tenants(self._database):
            notes = NoteTables(self._database, connection, tenant, latest)
            notes.hold()
            for note in notes.intact("status = ? AND expires <= ?", Status.ACTIVE, latest):
                notes.change(note, "expired", "the guard", status=Status.EXPIRED, reason="its time ran out")
            for note in notes.intact("status = ?", Status.ACTIVE):  # what trust has decayed stays lost
                if note.is_untrusted and (age := latest - note.state.confirmed) > note.state.least_age:
                    notes.change(note, "aged", "the guard", least_age=age)


def _latest(connection: Connection) -> float:
    row = connection.execute(_LATEST).fetchone()
    return float(row[0]) if row else 0.0
