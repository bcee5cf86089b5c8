"""`longshadow approve`."""

import click

from longshadow.cli.answering import asks_of, by_option, call_lines, finding_lines, opened, waiting_under
from longshadow.cli.options import store_option
from longshadow.cli.person import confirmed, require_person
from longshadow.cli.terminal import say
from longshadow.core.model.approvals import Scope
from longshadow.core.model.errors import ApprovalError
from longshadow.runtime import approvals

_EXTENTS = {Scope.ONCE: "once", Scope.SESSION: "for the rest of the session", Scope.ALWAYS: "in every session"}


@click.command("approve")
@click.argument("id")
@click.option("--session", is_flag=True, help="Also the same effect on the same target, for the rest of the session.")
@click.option("--always", is_flag=True, help="Also this tool on this target in every session, until it is withdrawn.")
@by_option
@store_option
def command(id: str, session: bool, always: bool, by: str, store: str | None) -> int:
    """Show a waiting call, and let it run when the agent repeats it.

    Needs a terminal that the agent did not start. Exits 1 if you do not confirm.
    """
    if session and always:
        raise click.UsageError("choose --session or --always")
    scope = Scope.ALWAYS if always else Scope.SESSION if session else Scope.ONCE
    require_person(store)
    with opened(store) as engine:
        shown = waiting_under(engine, id)
        say(*call_lines(shown), "", *finding_lines(shown.findings), "")
        if scope is Scope.ALWAYS and shown.scope is Scope.SESSION and not shown.approved_by:
            say("This session names no user, so an approval cannot reach any other.")
            scope = Scope.SESSION
        if scope is not Scope.ONCE:
            covered = dict.fromkeys(f"  {f.subject or f.message} ({f.rule})" for f in asks_of(shown))
            say("Later calls will not be stopped for:", *covered, "")
        if not confirmed(f"Approve this {_EXTENTS[scope]}, as {by}?"):
            say("Not approved. It is still waiting.")
            return 1
        with approvals.held(engine, id):
            if asks_of(waiting_under(engine, id)) != asks_of(shown):
                raise ApprovalError("the objections to this call changed while you read them; run this again")
            request = approvals.answer(engine, id, by, granted=True, scope=scope)
    names = " and ".join(request.approved_by)
    if len(request.approved_by) < request.approvers_needed:
        say(f"Approved by {names}. It needs a second approver, under another name.")
    else:
        say(f"Approved {_EXTENTS[request.scope]} by {names}. Tell the agent to repeat the call.")
    return 0
