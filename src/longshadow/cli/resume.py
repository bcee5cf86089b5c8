"""`longshadow resume`."""

import click

from longshadow.cli.answering import by_option, opened, stored_session, tenant_option
from longshadow.cli.options import store_option
from longshadow.cli.person import require_person
from longshadow.cli.terminal import say
from longshadow.runtime import obstacles
from longshadow.runtime.engine import Identity


@click.command("resume")
@click.argument("session")
@tenant_option
@by_option
@store_option
def command(session: str, tenant: str | None, by: str, store: str | None) -> None:
    """Lift a session's halt, and give back any tool that was withdrawn.

    Needs a terminal that the agent did not start.
    """
    if not by.strip():
        raise click.UsageError("say who is resuming it: --by goes on the record")
    require_person(store)
    with opened(store) as engine:
        stored = stored_session(engine.database, session, tenant)
        cause, tools, left = obstacles.resume(engine, Identity(stored.id, stored.tenant), by.strip())
    if cause:
        say(f"Resumed {session}, which was halted ({cause}).")
    if tools:
        say(f"Gave back {', '.join(tools)}.")
    if not (cause or tools):
        say(f"{session} is not halted and no tool was withdrawn; nothing was changed.")
    if left:
        say("Calls are still denied:", *(f"  {obstacles.worded(finding)}" for finding in left))
