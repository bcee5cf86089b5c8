"""`longshadow feedback`."""

from typing import Literal

import click

from longshadow.cli.answering import by_option, opened, say, stored_session, tenant_option
from longshadow.cli.options import store_option
from longshadow.engine import Identity
from longshadow.model.errors import LongshadowError
from longshadow.review import baselines
from longshadow.shadow import facts
from longshadow.store import upkeep


@click.command("feedback")
@click.argument("session")
@click.argument("step", type=click.IntRange(min=1))
@click.argument("mark", type=click.Choice(["false-alarm", "missed", "none"]))
@by_option
@tenant_option
@store_option
def command(
    session: str,
    step: int,
    mark: Literal["false-alarm", "missed", "none"],
    by: str,
    tenant: str | None,
    store: str | None,
) -> None:
    """Mark a stop as a false alarm, or a call that ran as missed. `none` takes a mark back.

    `longshadow log SESSION` shows the steps. Marks are for `train` and `tune`; they approve nothing.
    """
    with opened(store) as engine:
        stored = stored_session(engine.database, session, tenant)
        log = (entry.fact for entry in upkeep.log_of(engine.database, stored))
        calls = [fact.record for fact in log if isinstance(fact, facts.Called) and fact.record.verdict.step == step]
        if not calls:
            raise LongshadowError(f"the log of {session!r} has no step {step}; `longshadow log` shows what it has")
        was_stopped = any(finding.decision.stops for call in calls for finding in call.verdict.findings)
        if mark == "false-alarm" and not was_stopped:
            raise LongshadowError(f"step {step} was not stopped, so it cannot be a false alarm")
        if mark == "missed" and was_stopped:
            raise LongshadowError(f"step {step} was stopped, so it was not missed")
        with engine.turn(Identity(stored.id, stored.tenant)) as turn:
            turn.record(facts.Marked(step, mark, by))
            if mark == "missed":
                baselines.forget(turn.tables.connection, stored.number)
    say(f"Step {step}, {calls[0].tool}, is {'no longer marked' if mark == 'none' else f'marked {mark}'}.")
