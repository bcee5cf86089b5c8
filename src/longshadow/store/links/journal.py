"""Events, kept in rings of fixed size, and the reading side of the store."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.peer_health import Health
from longshadow.store.database import Connection
from longshadow.store.rows import column

SLOTS = 1000
MESSAGES_BEFORE = 10
LATELY = 100
_MOST_STRANGERS = 20
_DETAIL_CHARS = 500
_COUNT = "INSERT INTO counts (link, shelf, kind, count) VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1"


class Shelf(StrEnum):
    """Each has a ring of its own, so that a stranger's flood pushes out nothing but itself."""

    UNPROVEN = "unproven"
    PEER = "peer"
    DECISION = "decision"


class Arrival(Struct, frozen=True):
    """An authentic message. Its payload is never kept."""

    sender: str
    id: str
    received: float
    channel: str
    pressure: str
    outcome: str
    """`accepted`, `advisory`, or the reason it was refused."""


class Event(Struct, frozen=True):
    link: str
    shelf: Shelf
    kind: str
    time: float
    detail: str
    sender: str = ""
    channel: str = ""
    message_id: str = ""
    before: tuple[Arrival, ...] = ()
    """For a decision: the last messages before it, newest first."""
    tenant: str = ""
    session: str = ""
    """Whose call a team stopped. Its detail goes when they are erased."""


class PeerHealth(Struct, frozen=True):
    link: str
    peer: str
    trust: float
    breaker: str
    """`closed`, `open`, or `probing`: the next authentic message decides."""
    pressure: str
    arrived: int
    failed: int
    last_heard: float
    refused: int | None = None
    """Of the link's last `SLOTS` refusals that anyone could have caused, those of messages in this peer's name.

    A stranger can move this, so it and the fields below are filled in only for people, by `with_causes`.
    """
    refused_share: float = 0.0
    """Of the last `LATELY` messages in its name."""
    failure: str = ""
    """Why its latest message failed."""
    refusal: str = ""
    """Why the latest of the `refused` was."""


def clipped(detail: str) -> str:
    return detail[:_DETAIL_CHARS].encode(errors="replace").decode()


def record(connection: Connection, event: Event) -> None:
    place = (event.link, event.shelf.value)
    connection.execute(_COUNT, (*place, event.kind))
    (total,) = connection.execute("SELECT sum(count) FROM counts WHERE link = ? AND shelf = ?", place).fetchone()
    query = "REPLACE INTO events (link, shelf, slot, time, body) VALUES (?, ?, ?, ?, ?)"
    connection.execute(query, (*place, total % SLOTS, event.time, msgpack.encode(event)))


def record_decision(
    connection: Connection, agent: str, kind: str, detail: str, now: float, tenant: str = "", session: str = ""
) -> None:
    before = tuple(messages_before(connection, agent, now, MESSAGES_BEFORE))
    event = Event(agent, Shelf.DECISION, kind, now, clipped(detail), before=before, tenant=tenant, session=session)
    record(connection, event)


def events(connection: Connection, link: str | None = None) -> list[Event]:
    """Oldest first."""
    rows = connection.execute("SELECT body FROM events WHERE ?1 IS NULL OR link = ?1 ORDER BY time, rowid", (link,))
    return [msgpack.decode(body, type=Event) for (body,) in rows]


def unproven_counts(connection: Connection, link: str | None) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    query = "SELECT link, kind, count FROM counts WHERE shelf = ?1 AND (?2 IS NULL OR link = ?2) ORDER BY 1, 3 DESC"
    for name, kind, count in connection.execute(query, (Shelf.UNPROVEN.value, link)):
        counts.setdefault(name, {})[kind] = count
    return counts


def peers(connection: Connection, link: str | None, now: float) -> Iterator[PeerHealth]:
    query = "SELECT link, name, arrived, failed, health FROM peers WHERE ?1 IS NULL OR link = ?1 ORDER BY 1, 2"
    for own, name, arrived, failed, packed in connection.execute(query, (link,)).fetchall():
        health = msgpack.decode(packed, type=Health)
        yield PeerHealth(
            own, name, health.trust_at(now), health.breaker(now), health.pressure, arrived, failed, health.updated
        )


def with_causes(connection: Connection, link: str | None, now: float) -> Iterator[PeerHealth]:
    """The peers; then the names most often claimed by refused messages, from which none has arrived."""
    failures: dict[tuple[str, str], str] = {}
    refusals: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events(connection, link):
        if event.shelf is Shelf.UNPROVEN and event.sender:
            refusals[event.link, event.sender].append(event)
        elif event.shelf is Shelf.PEER and not event.kind.startswith("breaker-"):
            failures[event.link, event.sender] = _cause(event)
    for peer in peers(connection, link, now):
        peer = replace(peer, refused=0, failure=failures.get((peer.link, peer.peer), ""))
        yield _with_refusals(connection, peer, refusals.pop((peer.link, peer.peer), []))
    for names, refused in sorted(refusals.items(), key=lambda pair: -len(pair[1]))[:_MOST_STRANGERS]:
        yield _with_refusals(connection, PeerHealth(*names, 1.0, "closed", "normal", 0, 0, 0.0), refused)


def _with_refusals(connection: Connection, peer: PeerHealth, refused: list[Event]) -> PeerHealth:
    if not refused:
        return peer
    source = "messages WHERE peer = (SELECT number FROM peers WHERE link = ? AND name = ?) ORDER BY time DESC LIMIT ?"
    arrivals = column(connection, f"SELECT received FROM {source}", peer.link, peer.peer, LATELY)
    latest = sorted([*((time, False) for time in arrivals), *((event.time, True) for event in refused)])[-LATELY:]
    share = sum(is_refused for _, is_refused in latest) / len(latest)
    return replace(peer, refused=len(refused), refused_share=share, refusal=_cause(refused[-1]))


def _cause(event: Event) -> str:
    return f"{event.detail} ({event.kind})"


def without_payloads(health: PeerHealth) -> PeerHealth:
    """To leave the machine. What follows a colon in a cause is an exception's text, which may quote the payload."""

    def cut(cause: str) -> str:
        start, colon, _ = cause.partition(": ")
        return f"{start} ({cause.rpartition('(')[2]}" if colon else cause

    return replace(health, failure=cut(health.failure), refusal=cut(health.refusal))


def messages_before(connection: Connection, link: str, time: float, count: int) -> list[Arrival]:
    query = (
        "SELECT id, received, channel, pressure, outcome FROM messages "
        "WHERE peer = ? AND received <= ? ORDER BY time DESC LIMIT ?"
    )
    found = [
        Arrival(sender, id.hex(), *rest)
        for number, sender in connection.execute("SELECT number, name FROM peers WHERE link = ?", (link,)).fetchall()
        for id, *rest in connection.execute(query, (number, time, count))
    ]
    return sorted(found, key=lambda arrival: -arrival.received)[:count]
