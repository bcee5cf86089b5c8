"""The messages that one link has seen, and its peers' health, inside one transaction.

The rule that keeps the replay check both sound and bounded: whenever the record of a message is dropped, a floor
rises to that message's time, and nothing at or below the floor is accepted again. No clock is relied on for that.
Messages' times are in microseconds.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, msgpack
from msgspec.structs import astuple

from longshadow.core.model.peer_health import Health
from longshadow.store import rows
from longshadow.store.database import Connection

_PEER = "SELECT number, floor, held, arrived, health FROM peers WHERE link = ? AND name = ?"
_KEEP = (
    "INSERT OR IGNORE INTO messages (peer, time, id, received, channel, pressure, outcome) VALUES (?, ?, ?, ?, ?, ?, ?)"
)
_HEARD = "UPDATE peers SET newest = max(newest, ?), held = held + 1, arrived = arrived + 1, health = ? WHERE number = ?"
_SEEN_AT = (
    "INSERT INTO clocks (link, latest) VALUES (?1, ?2) "
    "ON CONFLICT DO UPDATE SET latest = max(latest, ?2) RETURNING latest"
)
_MESSAGE = "peer = ? AND time = ? AND id = ?"

_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(Health).decode


class Peer(Struct):
    number: int
    floor: int
    held: int
    """How many of its messages are on record."""
    arrived: int
    health: Health


class MessageKey(Struct, frozen=True):
    peer: int
    time: int
    id: bytes


def seen_at(connection: Connection, link: str, now: float) -> float:
    """Returns the latest time that this has been given for the link."""
    [(latest,)] = connection.execute(_SEEN_AT, (link, now))
    return float(latest)


def get(connection: Connection, link: str, name: str) -> Peer | None:
    if (row := connection.execute(_PEER, (link, name)).fetchone()) is None:
        return None
    number, floor, held, arrived, health = row
    return Peer(number, floor, held, arrived, _unpack(health))


def count(connection: Connection, link: str) -> int:
    return int(rows.value(connection, "SELECT count(*) FROM peers WHERE link = ?", link))


def add(connection: Connection, link: str, name: str) -> Peer:
    """It may be one that was dropped, so its floor is the newest message of any such peer."""
    floor = rows.value(connection, "SELECT horizon FROM links WHERE name = ?", link) or 0
    query = "INSERT INTO peers (link, name, floor, health) VALUES (?, ?, ?, ?) RETURNING number"
    [(number,)] = connection.execute(query, (link, name, floor, _pack(Health())))
    return Peer(number, floor, 0, 0, Health())


def drop_idle(connection: Connection, link: str, since: int) -> int:
    """Drop a few of the peers that have sent nothing since then. Returns how many."""
    connection.execute("INSERT OR IGNORE INTO links (name, horizon) VALUES (?, 0)", (link,))
    query = "SELECT number, newest FROM peers WHERE link = ? AND newest < ? ORDER BY newest LIMIT 16"
    idle = rows.mapping(connection, query, link, since)
    for number, newest in idle.items():
        connection.execute("DELETE FROM messages WHERE peer = ?", (number,))
        connection.execute("DELETE FROM peers WHERE number = ?", (number,))
        connection.execute("UPDATE links SET horizon = max(horizon, ?) WHERE name = ?", (newest, link))
    return len(idle)


@contextmanager
def changing_health(connection: Connection, peer: int) -> Iterator[Health]:
    packed = rows.value(connection, "SELECT health FROM peers WHERE number = ?", peer)
    health = _unpack(packed) if packed else Health()
    yield health
    connection.execute("UPDATE peers SET health = ? WHERE number = ?", (_pack(health), peer))


def add_message(
    connection: Connection, key: MessageKey, now: float, channel: str, outcome: str, health: Health
) -> bool:
    """Also keeps its sender's `health`. False if the message is on record already."""
    row = (key.peer, key.time, key.id, now, channel, health.pressure, outcome)
    if not connection.execute(_KEEP, row).rowcount:
        return False
    connection.execute(_HEARD, (key.time, _pack(health), key.peer))
    return True


def take_back(connection: Connection, key: MessageKey) -> None:
    """The floor stays, so the message may come again."""
    gone = connection.execute(f"DELETE FROM messages WHERE {_MESSAGE}", astuple(key)).rowcount
    connection.execute("UPDATE peers SET held = held - ? WHERE number = ?", (gone, key.peer))


def mark_failed(connection: Connection, key: MessageKey, reason: str) -> None:
    connection.execute(f"UPDATE messages SET outcome = ? WHERE {_MESSAGE}", (reason, *astuple(key)))
    connection.execute("UPDATE peers SET failed = failed + 1 WHERE number = ?", (key.peer,))


def drop_messages(connection: Connection, peer: int, before: int, at_least: int) -> None:
    """All that are dated `before` that time, and `at_least` that many of the oldest."""
    query = "SELECT time FROM messages WHERE peer = ? AND time < ? ORDER BY time DESC LIMIT 1"
    last = rows.column(connection, query, peer, before)
    if at_least:
        query = "SELECT time FROM messages WHERE peer = ? ORDER BY time LIMIT 1 OFFSET ?"
        last += rows.column(connection, query, peer, at_least - 1)
    if last:
        floor = max(last)
        gone = connection.execute("DELETE FROM messages WHERE peer = ? AND time <= ?", (peer, floor)).rowcount
        query = "UPDATE peers SET floor = max(floor, ?), held = held - ? WHERE number = ?"
        connection.execute(query, (floor, gone, peer))
