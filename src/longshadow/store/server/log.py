"""Parts of one session's log and state, read without entering the session."""

from msgspec import msgpack

from longshadow.core.shadow import facts
from longshadow.core.shadow.state import State
from longshadow.store.database import Connection
from longshadow.store.rows import column
from longshadow.store.session_tables import get_entry
from longshadow.store.upkeep import Logged

_ANY, _SAID, _MARKED = msgpack.Decoder(facts.AnyFact), msgpack.Decoder(facts.Said), msgpack.Decoder(facts.Marked)
_KEPT = "FROM events WHERE session = ? AND body IS NOT NULL"


def between(connection: Connection, session: int, first: int, last: int) -> list[Logged]:
    rows = connection.execute(
        f"SELECT seq, time, body {_KEPT} AND seq BETWEEN ? AND ? ORDER BY seq", (session, first, last)
    )
    return [Logged(seq, time, _ANY.decode(body)) for seq, time, body in rows]


def user_said(connection: Connection, session: int, count: int, *, first: bool = False) -> list[str]:
    """The user's own latest messages, newest first; or their first ones."""
    query = f"SELECT body {_KEPT} AND kind = 'said' ORDER BY seq {'' if first else 'DESC'} LIMIT ?"
    said = map(_SAID.decode, column(connection, query, session, count + 20))
    return [fact.text for fact in said if _is_users(fact) and fact.text.strip()][:count]


def _is_users(fact: facts.Said) -> bool:
    return fact.speaker == "user" and fact.force == "binds" and not fact.actor


def first_request(connection: Connection, session: int) -> str:
    return "".join(user_said(connection, session, 1, first=True))


def marks(connection: Connection, session: int) -> dict[int, facts.Marked]:
    """By step."""
    bodies = column(connection, f"SELECT body {_KEPT} AND kind = 'marked' ORDER BY seq", session)
    latest = {fact.step: fact for fact in map(_MARKED.decode, bodies)}
    return {step: fact for step, fact in latest.items() if fact.mark != "none"}


def state(connection: Connection, session: int) -> State:
    kept = get_entry(connection, session, "state")
    return State() if kept is None else msgpack.decode(kept, type=State)
