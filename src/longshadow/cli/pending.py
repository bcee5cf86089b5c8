"""`longshadow pending`."""

import math
import time
from collections.abc import Iterator

import click

from longshadow.cli.answering import objection_lines, opened, whose
from longshadow.cli.options import format_option, store_option
from longshadow.cli.terminal import as_json, local_time, say, say_json
from longshadow.core.model.approvals import Request, StandingApproval
from longshadow.reports.wording import clipped, counted
from longshadow.runtime import approvals
from longshadow.runtime.standing import VOID, standing_approvals


@click.command("pending")
@click.option("--always", is_flag=True, help="List the approvals that were given for good instead.")
@click.option("--withdrawn", is_flag=True, help="List such approvals that were withdrawn, and by whom.")
@format_option
@store_option
def command(always: bool, withdrawn: bool, as_json: bool, store: str | None) -> None:
    """List the calls that wait for a person, in every session."""
    with opened(store) as engine:
        is_standing = always or withdrawn
        found = standing_approvals(engine, withdrawn=withdrawn) if is_standing else approvals.pending(engine)
    for entry in found:
        if as_json:
            say_json(entry)
        else:
            say(*(_waiting(entry) if isinstance(entry, Request) else _standing(entry)), "")
    if as_json or (withdrawn and found):
        return
    if withdrawn:
        say("No approval was withdrawn.")
    elif always:
        say("Withdraw one with `longshadow reject --always ID`." if found else "Nothing is approved for good.")
    else:
        say(
            "Go through them with `longshadow approve`, or answer one with `approve ID` or `reject ID`."
            if found
            else "No call is waiting."
        )


def _waiting(request: Request) -> Iterator[str]:
    left = counted(math.ceil((request.expires - time.time()) / 60), "minute")
    yield f"{request.id}  {clipped(request.tool, 100)} ({whose(request)}), for another {left}"
    yield f"    | {clipped(as_json(request.arguments), 200)}"
    yield from (f"    {finding.rule}: {finding.message}" for finding in request.asks)
    yield from (f"    Note: {caveat}" for caveat in request.caveats)
    if request.approvers_needed > 1:
        yield f"    Needs {request.approvers_needed} approvers; so far: {', '.join(request.approved_by) or 'nobody'}."


def _standing(approval: StandingApproval) -> Iterator[str]:
    labels = {"tenant": approval.tenant, "user": approval.user, "agent": approval.agent, "project": approval.project}
    holders = "".join(f", {label} {name}" for label, name in labels.items() if name)
    calls = f"calls of {approval.tool} {approvals.within_bound(approval.bound)}{holders}"
    yield f"{approval.id}  " + (f"{approval.tool}{holders}: {VOID}" if approval.is_void else f"For {calls}:")
    yield from (f"  {line}" for line in objection_lines(approval.objections))
    yield f"    Approved by {' and '.join(approval.by)} on {local_time(approval.created)}."
    if approval.withdrawn is not None:
        yield f"    Withdrawn by {approval.withdrawn_by} on {local_time(approval.withdrawn)}."
