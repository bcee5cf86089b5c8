"""What one receiver remembers: the messages it has seen, and its peers' health."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from longshadow.core.model.errors import StoreError
from longshadow.core.model.peer_health import ADVISORY_BELOW, Pressure
from longshadow.link.envelope import Header
from longshadow.link.errors import IsolatedError, LinkError, ReplayError, StaleError, StateError
from longshadow.store.database import Connection
from longshadow.store.links import journal, peers
from longshadow.store.links.journal import Event, Shelf
from longshadow.store.links.schema import open_store
from longshadow.store.sqlite import SqliteDatabase

MOST_PEERS = 4096
_TIDY_EVERY = 256
_CLOCK_SECONDS = 1.0
_HISTORY_SECONDS = 3600.0
_IDLE_PEER_SECONDS = 7 * 86400.0


class Admission(Struct, frozen=True):
    message: peers.MessageKey
    advisory: bool
    probe: bool


class ReceiverState:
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
                self._latest = peers.seen_at(connection, self._link, now)
        return max(now, self._latest)

    def breaker(self, sender: str, now: float) -> str:
        with self.transaction(write=False) as connection:
            peer = peers.get(connection, self._link, sender)
        return peer.health.breaker(now) if peer else "closed"

    def admit(self, header: Header, now: float) -> Admission:
        """Use up an authentic, fresh message. Of any number of processes that try, one succeeds."""
        try:  # as `transaction` does, less a generator for each message
            with (self._database or self._opened()).native_transaction(write=True) as connection:
                return self._admit(connection, header, now)
        except StoreError as error:
            raise StateError(str(error)) from error

    def _admit(self, connection: Connection, header: Header, now: float) -> Admission:
        peer = peers.get(connection, self._link, header.sender) or self._add_peer(connection, header.sender, now)
        health, message = peer.health, peers.MessageKey(peer.number, header.time, header.id)
        breaker = health.breaker(now)
        if breaker == "open":
            raise IsolatedError(f"{header.sender!r} is isolated for another {health.probe_at - now:.0f} s")
        if header.time <= peer.floor:
            raise StaleError("the message is older than the replay window reaches, so it may be a replay")
        health.heard(header.pressure, now)
        advisory = header.pressure is Pressure.HIGH or health.trust < ADVISORY_BELOW or breaker != "closed"
        outcome = "advisory" if advisory else "accepted"
        if not peers.add_message(connection, message, now, header.channel, outcome, health):
            raise ReplayError(f"message {header.id.hex()} was delivered before")
        if peer.held >= self._window or peer.arrived % _TIDY_EVERY == _TIDY_EVERY - 1:
            self._tidy(connection, peer.number, peer.held + 1, now)
        return Admission(message, advisory, breaker == "probing")

    def give_back(self, admission: Admission) -> None:
        """The receiver itself failed to take the message in, so it may be delivered again."""
        with self.transaction() as connection:
            peers.take_back(connection, admission.message)

    def blame(self, header: Header, admission: Admission, reason: str, now: float) -> None:
        with self.transaction() as connection, peers.changing_health(connection, admission.message.peer) as health:
            peers.mark_failed(connection, admission.message, reason)
            if health.failed(now, probe=admission.probe):
                detail = f"trust fell to {health.trust:.2f}; the next probe is in {health.isolation:g} s"
                journal.record(connection, Event(self._link, Shelf.PEER, "breaker-opened", now, detail, header.sender))

    def restore(self, header: Header, admission: Admission, now: float) -> None:
        with self.transaction() as connection, peers.changing_health(connection, admission.message.peer) as health:
            health.passed_probe()
            event = Event(self._link, Shelf.PEER, "breaker-closed", now, "the probe passed", header.sender)
            journal.record(connection, event)

    def note(self, error: LinkError, now: float) -> None:
        shelf, detail = Shelf.PEER if error.proven else Shelf.UNPROVEN, journal.clipped(str(error))
        event = Event(self._link, shelf, error.reason, now, detail, error.sender, error.channel, error.message_id)
        with self.transaction() as connection:
            journal.record(connection, event)

    def _tidy(self, connection: Connection, peer: int, held: int, now: float) -> None:
        """Drop what is both stale and too old to show; past the window's size, also the oldest sixteenth."""
        surplus = held - self._window + self._window // 16 if held > self._window else 0
        peers.drop_messages(connection, peer, _microseconds(now - max(self._max_age, _HISTORY_SECONDS)), surplus)

    def _add_peer(self, connection: Connection, sender: str, now: float) -> peers.Peer:
        is_full = peers.count(connection, self._link) >= MOST_PEERS
        idle_since = _microseconds(now - (self._max_age if is_full else max(self._max_age, _IDLE_PEER_SECONDS)))
        if not peers.drop_idle(connection, self._link, idle_since) and is_full:
            raise StateError(f"more than {MOST_PEERS:,} peers are sending to {self._link!r} at once")
        return peers.add(connection, self._link, sender)


def _microseconds(seconds: float) -> int:
    return int(max(0.0, seconds) * 1e6)
