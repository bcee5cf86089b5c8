"""What one receiver remembers: the messages it has seen, and its peers' health.

The rule that keeps the replay check both sound and bounded: whenever the record of a message is dropped, a floor
rises to that message's time, and nothing at or below the floor is accepted again. No clock is relied on for that.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, msgpack

from longshadow.core.model.errors import StoreError
from longshadow.core.model.peer_health import ADVISORY_BELOW, Health, Pressure
from longshadow.link.envelope import Header
from longshadow.link.errors import IsolatedError, LinkError, ReplayError, StaleError, StateError
from longshadow.store.database import Connection
from longshadow.store.links import journal
from longshadow.store.links.journal import Event, Shelf
from longshadow.store.links.schema import open_store
from longshadow.store.sqlite import SqliteDatabase

MOST_PEERS = 4096
_TIDY_EVERY = 256
_CLOCK_SECONDS = 1.0
_HISTORY_SECONDS = 3600.0
_IDLE_PEER_SECONDS = 7 * 86400.0

_PEER = "SELECT number, floor, held, arrived, health FROM peers WHERE link = ? AND name = ?"
_HEARD = "UPDATE peers SET newest = max(newest, ?), held = held + 1, arrived = arrived + 1, health = ? WHERE number = ?"
_SEEN_AT = "INSERT INTO clocks VALUES (?1, ?2) ON CONFLICT DO UPDATE SET latest = max(latest, ?2) RETURNING latest"
_MESSAGE = "peer = ? AND time = ? AND id = ?"

_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(Health).decode


class Admission(Struct, frozen=True):
    peer: int
    advisory: bool
    probe: bool


class State:
    """The store is opened on first use, so that a link which only sends touches no file. Raises StateError."""

    def __init__(self, link: str, path: str, window: int, max_age: float) -> None:
        self._link, self._path, self._window, self._max_age = link, path, window, max_age
        self._database: SqliteDatabase | None = None
        self._opening, self._closed = threading.Lock(), False
        self._latest = 0.0

    def _opened(self) -> SqliteDatabase:
        with self._opening:
            if self._closed:
                raise StateError("the link is closed")
            self._database = self._database or open_store(self._path)
            return self._database

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[Connection]:
        try:
            with (self._database or self._opened()).native_transaction(write=write) as connection:
                yield connection
        except StoreError as error:
            raise StateError(str(error)) from error

    def close(self) -> None:
        with self._opening:
            database, self._database, self._closed = self._database, None, True
        if database:
            database.close()

    def latest(self, now: float) -> float:
        """The latest time at which this link has been sent anything. By it, a key that has expired stays so."""
        if not self._latest or now >= self._latest + _CLOCK_SECONDS:
            with self.transaction() as connection:
                [(self._latest,)] = connection.execute(_SEEN_AT, (self._link, now))
        return max(now, self._latest)

    def breaker(self, sender: str, now: float) -> str:
        with self.transaction(write=False) as connection:
            row = connection.execute(_PEER, (self._link, sender)).fetchone()
        return _unpack(row[-1]).breaker(now) if row else "closed"

    def admit(self, header: Header, now: float) -> Admission:
        """Use up an authentic, fresh message. Of any number of processes that try, one succeeds."""
        with self.transaction() as connection:
            row = connection.execute(_PEER, (self._link, header.sender)).fetchone()
            peer, floor, held, arrived, packed = row or self._add_peer(connection, header.sender, now)
            health = _unpack(packed)
            breaker = health.breaker(now)
            if breaker == "open":
                raise IsolatedError(f"{header.sender!r} is isolated for another {health.probe_at - now:.0f} s")
            if header.time <= floor:
                raise StaleError("the message is older than the replay window reaches, so it may be a replay")
            health.heard(header.pressure, now)
            advisory = header.pressure is Pressure.HIGH or health.trust < ADVISORY_BELOW or breaker != "closed"
            outcome = "advisory" if advisory else "accepted"
            entry = (peer, header.time, header.id, now, header.channel, health.pressure, outcome)
            if not connection.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", entry).rowcount:
                raise ReplayError(f"message {header.id.hex()} was delivered before")
            connection.execute(_HEARD, (header.time, _pack(health), peer))
            if held >= self._window or arrived % _TIDY_EVERY == _TIDY_EVERY - 1:
                self._tidy(connection, peer, held + 1, now)
        return Admission(peer, advisory, breaker == "probing")

    def give_back(self, header: Header, admission: Admission) -> None:
        """The receiver itself failed to take the message in, so it may be delivered again."""
        with self.transaction() as connection:
            query = f"DELETE FROM messages WHERE {_MESSAGE}"
            gone = connection.execute(query, (admission.peer, header.time, header.id)).rowcount
            connection.execute("UPDATE peers SET held = held - ? WHERE number = ?", (gone, admission.peer))

    def blame(self, header: Header, admission: Admission, reason: str, now: float) -> None:
        with self.transaction() as connection, self._health(connection, admission.peer) as health:
            query = f"UPDATE messages SET outcome = ? WHERE {_MESSAGE}"
            connection.execute(query, (reason, admission.peer, header.time, header.id))
            connection.execute("UPDATE peers SET failed = failed + 1 WHERE number = ?", (admission.peer,))
            if health.failed(now, probe=admission.probe):
                detail = f"trust fell to {health.trust:.2f}; the next probe is in {health.isolation:g} s"
                journal.record(connection, Event(self._link, Shelf.PEER, "breaker-opened", now, detail, header.sender))

    def restore(self, header: Header, admission: Admission, now: float) -> None:
        with self.transaction() as connection, self._health(connection, admission.peer) as health:
            health.passed_probe()
            event = Event(self._link, Shelf.PEER, "breaker-closed", now, "the probe passed", header.sender)
            journal.record(connection, event)

    def note(self, error: LinkError, now: float) -> None:
        shelf, detail = Shelf.PEER if error.proven else Shelf.UNPROVEN, journal.clipped(str(error))
        event = Event(self._link, shelf, error.reason, now, detail, error.sender, error.channel, error.message_id)
        with self.transaction() as connection:
            journal.record(connection, event)

    @contextmanager
    def _health(self, connection: Connection, peer: int) -> Iterator[Health]:
        row = connection.execute("SELECT health FROM peers WHERE number = ?", (peer,)).fetchone()
        health = _unpack(row[0]) if row else Health()
        yield health
        connection.execute("UPDATE peers SET health = ? WHERE number = ?", (_pack(health), peer))

    def _tidy(self, connection: Connection, peer: int, held: int, now: float) -> None:
        """Drop what is both stale and too old to show; past the window's size, also the oldest sixteenth."""
        limit = _microseconds(now - max(self._max_age, _HISTORY_SECONDS)) - 1
        query = "SELECT time FROM messages WHERE peer = ? AND time <= ? ORDER BY time DESC LIMIT 1"
        last = connection.execute(query, (peer, limit)).fetchall()
        if held > self._window:
            query = "SELECT time FROM messages WHERE peer = ? ORDER BY time LIMIT 1 OFFSET ?"
            last += connection.execute(query, (peer, held - self._window - 1 + self._window // 16)).fetchall()
        if last:
            (floor,) = max(last)
            gone = connection.execute("DELETE FROM messages WHERE peer = ? AND time <= ?", (peer, floor)).rowcount
            query = "UPDATE peers SET floor = max(floor, ?), held = held - ? WHERE number = ?"
            connection.execute(query, (floor, gone, peer))

    def _add_peer(self, connection: Connection, sender: str, now: float) -> tuple[int, int, int, int, bytes]:
        link = (self._link,)
        connection.execute("INSERT OR IGNORE INTO links VALUES (?, 0)", link)
        (known,) = connection.execute("SELECT count(*) FROM peers WHERE link = ?", link).fetchone()
        full = known >= MOST_PEERS
        idle_since = _microseconds(now - (self._max_age if full else max(self._max_age, _IDLE_PEER_SECONDS)))
        query = "SELECT number, newest FROM peers WHERE link = ? AND newest < ? ORDER BY newest LIMIT 16"
        idle = connection.execute(query, (*link, idle_since)).fetchall()
        if full and not idle:
            raise StateError(f"more than {MOST_PEERS:,} peers are sending to {self._link!r} at once")
        for number, newest in idle:
            connection.execute("DELETE FROM messages WHERE peer = ?", (number,))
            connection.execute("DELETE FROM peers WHERE number = ?", (number,))
            connection.execute("UPDATE links SET horizon = max(horizon, ?) WHERE name = ?", (newest, *link))
        connection.execute(
            "INSERT INTO peers (link, name, floor, health) SELECT name, ?, horizon, ? FROM links WHERE name = ?",
            (sender, _pack(Health()), *link),
        )
        row: tuple[int, int, int, int, bytes] = connection.execute(_PEER, (*link, sender)).fetchone()
        return row


def _microseconds(seconds: float) -> int:
    return int(max(0.0, seconds) * 1e6)
