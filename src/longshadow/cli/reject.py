"""`longshadow reject`."""

import click

from longshadow.cli.answering import by_option, objection_lines, opened, waiting_under, whose
from longshadow.cli.options import store_option
from longshadow.cli.person import require_person
from longshadow.cli.terminal import say
from longshadow.runtime import approvals, standing


@click.command("reject")
@click.argument("id")
@click.option("--always", is_flag=True, help="Withdraw an approval that `pending --always` lists.")
@by_option
@store_option
def command(id: str, always: bool, by: str, store: str | None) -> None:
    """Refuse a waiting call, so that repeating it is denied.

    Needs a terminal that the agent did not start.
    """
    require_person(store)
    with opened(store) as engine:
        if always:
            approval = standing.withdraw(engine, id, by)
            say(f"Withdrew the approval of {approval.tool} for:", *objection_lines(approval.objections))
            for other in standing.overlapping(engine, approval):
                say(f"The approval {other.id} still covers some of the same calls.")
        else:
            request = approvals.answer(engine, waiting_under(engine, id).id, by, granted=False)
            say(f"Rejected {request.tool} ({whose(request)}). {approvals.what_follows(request, granted=False)}")
