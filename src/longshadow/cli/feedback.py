"""`longshadow feedback`."""

import click

from longshadow.cli.answering import by_option, opened, stored_session, tenant_option
from longshadow.cli.options import store_option
from longshadow.cli.terminal import say
from longshadow.runtime.review.marks import Mark, mark_step


@click.command("feedback")
@click.argument("session")
@click.argument("step", type=click.IntRange(min=1))
@click.argument("mark", type=click.Choice(["false-alarm", "missed", "none"]))
@click.option("--note", default="", metavar="TEXT", help="The root cause, for whoever reads the log.")
@by_option
@tenant_option
@store_option
def command(session: str, step: int, mark: Mark, note: str, by: str, tenant: str | None, store: str | None) -> None:
    """Mark a stop as a false alarm, or a call that ran as missed. `none` takes a mark back.

    `longshadow log SESSION` shows the steps. Marks are for `train` and `tune`; they approve nothing.
    """
    with opened(store) as engine:
        tool = mark_step(engine, stored_session(engine.database, session, tenant), step, mark, by, note)
    say(f"Step {step}, {tool}, is {'no longer marked' if mark == 'none' else f'marked {mark}'}.")
