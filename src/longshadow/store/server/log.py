"""Parts of one session's log and state, read without entering the session."""

from collections.abc import Iterator, Sequence

from msgspec import msgpack

from longshadow.core.shadow import facts
from longshadow.core.shadow.state import State
from longshadow.store.database import Connection, Database
from longshadow.store.rows import column, exists, mapping, value
from longshadow.store.session_tables import get_entry, named
from longshadow.store.upkeep import Logged

_ANY, _SAID, _MARKED = msgpack.Decoder(facts.AnyFact), msgpack.Decoder(facts.Said), msgpack.Decoder(facts.Marked)
_KEPT = "FROM events WHERE session = ? AND body IS NOT NULL"


def between(connection: Connection, session: int, first: int, last: int) -> list[Logged]:
    rows = connection.execute(
        f"SELECT seq, time, body {_KEPT} AND seq BETWEEN ? AND ? ORDER BY seq", (session, first, last)
    )
    return [Logged(seq, time, _ANY.decode(body)) for seq, time, body in rows]


def undecoded(connection: Connection, session: int, after: int, most: int) -> list[tuple[int, float, bytes | None]]:
    """Each event's number, time and body."""
    query = "SELECT seq, time, body FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?"
    return connection.execute(query, (session, after, most)).fetchall()


def call_at(connection: Connection, session: int, seq: int) -> facts.Called | None:
    body = value(connection, f"SELECT body {_KEPT} AND seq = ?", session, seq)
    return None if body is None else msgpack.decode(body, type=facts.Called)


def calls_backwards(database: Database, session: int) -> Iterator[tuple[int, facts.Called]]:
    """With each one's `seq`."""
    query = f"SELECT seq, body {_KEPT} AND seq < ? AND kind = 'called' ORDER BY seq DESC LIMIT 200"
    before, decoder = 2**62, msgpack.Decoder(facts.Called)
    while True:
        with database.transaction(write=False) as connection:
            if not (found := mapping(connection, query, session, before)):
                return
        yield from ((seq, decoder.decode(body)) for seq, body in found.items())
        before = min(found)


def bodies(database: Database, session: int, first: int, kinds: Sequence[str]) -> Iterator[tuple[int, bytes]]:
    """Of the events of these kinds from `first` on, with each one's `seq`."""
    query = f"SELECT seq, body {_KEPT} AND seq >= ? AND kind IN ({', '.join('?' * len(kinds))}) ORDER BY seq LIMIT 200"
    while True:
        with database.transaction(write=False) as connection:
            found = mapping(connection, query, session, first, *kinds)
        yield from found.items()
        if len(found) < 200:
            return
        first = max(found) + 1


def kinds_after(connection: Connection, session: int, seq: int, kinds: Sequence[str]) -> set[str]:
    """Which of these have been logged since."""
    query = (
        f"SELECT DISTINCT kind FROM events WHERE session = ? AND seq > ? AND kind IN ({', '.join('?' * len(kinds))})"
    )
    return set(column(connection, query, session, seq, *kinds))


def user_said(
    connection: Connection, session: int, count: int, *, first: bool = False, before: int = 2**62
) -> list[str]:
    """The user's own latest messages, newest first; or their first ones."""
    query = f"SELECT body {_KEPT} AND kind = 'said' AND seq < ? ORDER BY seq {'' if first else 'DESC'} LIMIT ?"
    said = map(_SAID.decode, column(connection, query, session, before, count + 20))
    return [fact.text for fact in said if _is_users(fact) and fact.text.strip()][:count]


def _is_users(fact: facts.Said) -> bool:
    return fact.speaker == "user" and fact.force == "binds" and not fact.actor


def first_request(connection: Connection, session: int) -> str:
    return "".join(user_said(connection, session, 1, first=True))


def marks(connection: Connection, session: int) -> dict[int, facts.Marked]:
    """By step."""
    found = column(connection, f"SELECT body {_KEPT} AND kind = 'marked' ORDER BY seq", session)
    latest = {fact.step: fact for fact in map(_MARKED.decode, found)}
    return {step: fact for step, fact in latest.items() if fact.mark != "none"}


def is_traced(connection: Connection, session: int) -> bool:
    """Whether any of its events came from a trace."""
    return exists(connection, f"entries WHERE session = ? AND {named('traced')}", session)


def state(connection: Connection, session: int) -> State:
    kept = get_entry(connection, session, "state")
    return State() if kept is None else msgpack.decode(kept, type=State)
