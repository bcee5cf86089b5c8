"""Judging a recorded run: each call as if it were pending, from earlier events alone."""

from collections.abc import Iterable, Iterator

from longshadow.core.model.effects import Place
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import AssistantMessage, Event, Reasoning, ToolCall, Usage, UserMessage
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import RULES
from longshadow.runtime.engine import Engine, Identity
from longshadow.store.database import MEMORY
from longshadow.store.opening import open_database


def replay(events: Iterable[Event], policy: Policy, agent: str = "") -> Iterator[Verdict | LimitError | None]:
    """For each event in turn: a call's verdict, the reason why an event was not taken in, or None.

    The run starts from an empty memory, and no store on disk is touched.
    """
    database = open_database(MEMORY, 0)
    engine, who = Engine(database, policy, RULES, Place(), replay=True), Identity("replay", agent=agent)
    try:
        if policy.review.is_on:
            from longshadow.runtime.review.background import attach_in_step

            attach_in_step(engine)
        events = list(events)
        idle = set() if policy.review.is_on else _idle(events, policy, agent)
        for at, event in enumerate(events):
            if isinstance(event, ToolCall):
                yield engine.check(who, event)
                continue
            try:
                if at not in idle:
                    engine.take(who, event)
            except LimitError as error:
                yield error
            else:
                yield None
    finally:
        database.close()


def _idle(events: list[Event], policy: Policy, agent: str) -> set[int]:
    """The events that can move no verdict. A replay keeps no log, so it need not read them."""
    budget = policy.budget_of(agent)
    counts_usage = budget.tokens is not None or budget.cost is not None
    idle, is_answered = set(), False
    for at in range(len(events) - 1, 0, -1):  # the first event starts the clock
        event = events[at]
        if isinstance(event, Reasoning) or (isinstance(event, Usage) and not counts_usage):
            idle.add(at)
        elif isinstance(event, AssistantMessage):
            # Only the last thing shown before the user speaks can be adopted.
            if event.actor or not is_answered:
                idle.add(at)
            is_answered = is_answered and bool(event.actor)
        elif isinstance(event, UserMessage) and not event.actor:
            is_answered = True
    return idle
