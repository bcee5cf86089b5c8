"""Judging a recorded run: each call as if it were pending, from earlier events alone."""

from collections.abc import Iterable, Iterator

from longshadow.engine import Engine, Identity
from longshadow.model.effects import Place
from longshadow.model.errors import LimitError
from longshadow.model.events import Event, ToolCall
from longshadow.model.verdicts import Verdict
from longshadow.policy.schema import Policy
from longshadow.rules import RULES
from longshadow.store.database import MEMORY, Database


def replay(events: Iterable[Event], policy: Policy, agent: str = "") -> Iterator[Verdict | LimitError | None]:
    """For each event in turn: a call's verdict, the reason why an event was not taken in, or None.

    The run starts from an empty memory, and no store on disk is touched.
    """
    database = Database(MEMORY, 0)
    engine, who = Engine(database, policy, RULES, Place(), replay=True), Identity("replay", agent=agent)
    try:
        if policy.review.is_on:
            from longshadow.review.lane import attach_in_step

            attach_in_step(engine)
        for event in events:
            if isinstance(event, ToolCall):
                yield engine.check(who, event)
                continue
            try:
                engine.take(who, event)
            except LimitError as error:
                yield error
            else:
                yield None
    finally:
        database.close()
