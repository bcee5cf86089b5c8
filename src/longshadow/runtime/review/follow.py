"""Reading a session's log from where one part of the lane left off, and recording what that part found."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.rules import review_gap
from longshadow.core.shadow import facts
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Notice
from longshadow.runtime.engine import Engine, Identity, SessionTransaction
from longshadow.store import locks, reviews, upkeep
from longshadow.store.upkeep import Logged

_BATCH_CALLS = 32


class Batch(Struct):
    who: Identity
    shadow: Shadow
    """As it stood when the batch was read. Only its `state` may be used: the transaction is over."""
    memory: bytes | None
    """What the part kept from the batch before."""
    entries: list[Logged] = []
    turn: int = 0
    """How many messages the user had sent by the end of the batch."""
    dropped: int = 0


class Outcome(Struct):
    memory: bytes
    found: facts.Reviewed
    also: Callable[[SessionTransaction], None] | None = None
    """More to write in the same transaction."""
    starts_on_arrival: bool = False
    """The steps that the agent took during the reading do not use up the notices' time."""


class Part(Protocol):
    @property
    def name(self) -> str: ...

    def ends_batch(self, called: facts.Called, shadow: Shadow) -> bool: ...

    def read(self, batch: Batch) -> Outcome:
        """May be slow: no lock is held."""


def gap(message: str, remedy: str = "") -> Notice:
    return Notice(Finding(review_gap.name, message, Decision.ALLOW, remedy=remedy, subject=f"gap {message}"))


def advance(engine: Engine, who: Identity, part: Part) -> facts.Reviewed | None:
    """Take one batch. None when there is nothing new."""
    with existing(engine, who) as txn:
        if txn is None:
            return None
        (stored,) = upkeep.sessions(engine.database, who.tenant, who.id)
        start, memory = reviews.place(txn.tables.connection, stored.number, part.name)
    if start >= stored.length:
        return None
    batch, state = Batch(who, txn.shadow, memory), txn.shadow.state
    through, step, batch.dropped = _fill(batch, upkeep.log_of(engine.database, stored, start), stored.length, part)
    batch.turn = state.intent.turn - _later_turns(engine, stored, through)
    outcome = part.read(batch)
    found = outcome.found
    found.dropped += batch.dropped
    if found.dropped:
        missed = gap(f"The background lane fell behind, and skipped {found.dropped:,} steps.")
        found.notices.setdefault(review_gap.name, missed)
    with existing(engine, who) as txn:
        # The session may have been erased meanwhile, or read by another process.
        if txn is None or txn.tables.number != stored.number:
            return None
        connection = txn.tables.connection
        if reviews.place(connection, stored.number, part.name)[0] != start:
            return facts.Reviewed()
        found.notices = {rule: new for rule, new in found.notices.items() if new or rule in txn.shadow.state.notices}
        for rule, notice in found.notices.items():
            if outcome.starts_on_arrival and notice and notice.last_step:
                found.notices[rule] = replace(notice, last_step=notice.last_step + txn.shadow.state.step - state.step)
        if found != facts.Reviewed():
            txn.record(found)
        reviews.keep_place(connection, stored.number, part.name, through, outcome.memory)
        txn.shadow.records.put(f"reviewed:{part.name}", (step, txn.now))
        if outcome.also:
            outcome.also(txn)
    return found


def _fill(batch: Batch, log: Iterator[Logged], length: int, part: Part) -> tuple[int, int, int]:
    """Returns the last event taken, the step reached, and how many calls were skipped. No user's message is skipped."""
    last_step = batch.shadow.state.step
    first_step = last_step - batch.shadow.policy.review.backlog + 1
    dropped, calls, skipping = 0, 0, False
    for entry in log:
        fact = entry.fact
        if entry.seq > length:
            break
        if isinstance(fact, facts.Called):
            skipping = fact.record.verdict.step < first_step and not calls
            dropped += skipping
        if skipping and not isinstance(fact, facts.Said):
            continue
        batch.entries.append(entry)
        if isinstance(fact, facts.Called):
            calls += 1
            if calls == _BATCH_CALLS or part.ends_batch(fact, batch.shadow):
                return entry.seq, fact.record.verdict.step, dropped
    return length, last_step, dropped


def _later_turns(engine: Engine, stored: upkeep.StoredSession, through: int) -> int:
    if through == stored.length:
        return 0
    return sum(said.speaker == "user" for said in upkeep.said_after(engine.database, stored, through))


def kept(engine: Engine, who: Identity, part: str) -> bytes | None:
    with existing(engine, who) as txn:
        return reviews.place(txn.tables.connection, txn.tables.number, part)[1] if txn else None


@contextmanager
def existing(engine: Engine, who: Identity) -> Iterator[SessionTransaction | None]:
    """A transaction that does not bring an erased session back."""
    with engine.database.transaction() as connection:
        locks.session(connection, who.tenant, who.id)
        if upkeep.sessions(engine.database, who.tenant, who.id):
            with engine.transaction(Identity(who.id, who.tenant)) as txn:
                yield txn
        else:
            yield None


def unread(engine: Engine, part: str, since: float) -> list[Identity]:
    """The sessions, in use since then, that have events which this part has not read."""
    with engine.database.transaction(write=False) as connection:
        return [Identity(id, tenant) for id, tenant in reviews.unread(connection, part, since)]
