"""`longshadow tune`."""

import os
from collections import Counter
from contextlib import closing

import click

from longshadow.cli.options import existing_store, policy_in_force, store_option
from longshadow.cli.terminal import say
from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.verdicts import Verdict
from longshadow.reports.wording import counted
from longshadow.runtime.config import policy_path, this_machine
from longshadow.runtime.review.tuning import Rejudged, moved, rejudge
from longshadow.store import upkeep
from longshadow.store.database import files_of


@click.command("tune")
@click.argument("policy_file", metavar="POLICY")
@click.option("--session", metavar="ID", help="Only this session.")
@click.option("--tenant", metavar="NAME", help="Only this tenant's sessions.")
@store_option
def command(policy_file: str, session: str | None, tenant: str | None, store: str | None) -> None:
    """Show which verdicts in the log would move under POLICY. Nothing is changed, and no model is called.

    Each call is judged against the history as it really went. Results stay classed as they were, so a change to
    trust.sources, to [peers] or to a tool's `result` does not show: try those with `longshadow audit`.
    """
    policy, moves = policy_in_force(policy_file), Counter[str]()
    judged = unjudged = pruned = 0
    with closing(existing_store(store)) as database:
        own = files_of(database.path)
        own += [os.path.realpath(path) for path in (policy_path(None), policy_path(policy_file)) if path]
        machine = this_machine(own)
        sessions = upkeep.sessions(database, tenant, session)
        if not sessions:
            raise LongshadowError(f"there is no such session in {database.path}")
        for stored in reversed(sessions):
            calls = [] if stored.pruned else rejudge(database, stored, policy, machine)
            pruned += stored.pruned > 0
            unjudged += sum(call.after is None for call in calls)
            judged += sum(call.after is not None for call in calls)
            for call, after in moved(calls):
                move = f"{call.before.decision} -> {after.decision}"
                mark = "" if call.mark == "none" else f", marked {call.mark}"
                name = f"{stored.tenant}/{stored.id}" if stored.tenant else stored.id
                say(f"{name} step {after.step}, {call.tool}{mark}: {move}", f"    {_why(call, after)}")
                moves[move + mark] += 1
    say(f"{moves.total():,} of {counted(judged, 'verdict')} would move.")
    say(*(f"  {count:,} {move}" for move, count in moves.most_common()))
    if unjudged:
        say(f"Not judged again: {counted(unjudged, 'call')} that held a secret or passed a size limit.")
    if pruned:
        say(f"Not judged again: {counted(pruned, 'session')} whose first events retention has removed.")


def _why(call: Rejudged, after: Verdict) -> str:
    is_stricter = after.decision.severity > call.before.decision.severity
    finding = (after if is_stricter else call.before).findings[0]
    return f"{'now' if is_stricter else 'was'} {finding.rule}: {finding.message}"
