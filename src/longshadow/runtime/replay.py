"""Judging a recorded run: each call as if it were pending, from earlier events alone."""

from collections.abc import Iterable, Iterator
from itertools import repeat

from longshadow.core.model.effects import Place
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import AssistantMessage, Event, Reasoning, ToolCall, Usage, UserMessage
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import RULES
from longshadow.runtime.engine import Engine, Identity
from longshadow.store.database import MEMORY
from longshadow.store.opening import open_database
from longshadow.store.sqlite_build import refuse_old_sqlite
from longshadow.store.unlogged import Unlogged


def replay(events: Iterable[Event], policy: Policy, agent: str = "") -> Iterator[Verdict | LimitError | None]:
    """For each event in turn: a call's verdict, the reason why an event was not taken in, or None.

    The run starts from an empty memory, and no store on disk is touched. Events that can be gone through twice are,
    and need not all be in memory.
    """
    refuse_old_sqlite()  # now, and not only once a long run needs its temporary file
    database = open_database(MEMORY, 0) if policy.review.is_on else Unlogged()  # the background lane reads the log
    engine, who = Engine(database, policy, RULES, Place(), replay=True), Identity("replay", agent=agent)
    try:
        if policy.review.is_on:
            from longshadow.runtime.review.background import attach_in_step

            attach_in_step(engine)
        events = list(events) if isinstance(events, Iterator) else events
        idle = repeat(False) if policy.review.is_on else _idle(events, policy, agent)
        for event, is_idle in zip(events, idle, strict=False):
            if isinstance(event, ToolCall):
                yield engine.check(who, event)
                continue
            try:
                if not is_idle:
                    engine.take(who, event)
            except LimitError as error:
                yield error
            else:
                yield None
    finally:
        database.close()


def _idle(events: Iterable[Event], policy: Policy, agent: str) -> bytearray:
    """For each event, whether it can move no verdict. A replay keeps no log, so it need not read those."""
    budget = policy.budget_of(agent)
    counts_usage = budget.tokens is not None or budget.cost is not None
    idle, shown = bytearray(), 0
    for at, event in enumerate(events):
        is_idle = isinstance(event, Reasoning | AssistantMessage) or (isinstance(event, Usage) and not counts_usage)
        idle.append(is_idle and at > 0)  # the first event starts the clock
        if isinstance(event, AssistantMessage) and not event.actor:
            shown = at
        elif isinstance(event, UserMessage) and not event.actor:
            idle[shown] = False  # only the last thing shown before the user speaks can be adopted
    return idle
