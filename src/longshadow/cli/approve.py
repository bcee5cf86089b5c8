"""`longshadow approve`."""

import time
from typing import NamedTuple

import click

from longshadow.cli.answering import asks_of, by_option, call_lines, finding_lines, opened, waiting_under
from longshadow.cli.options import store_option
from longshadow.cli.person import confirmed, require_person
from longshadow.cli.terminal import say
from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.errors import ApprovalError
from longshadow.reports.wording import counted, visible
from longshadow.runtime import approvals
from longshadow.runtime.engine import Engine

_PAUSE_SECONDS = 0.3
"""Between two calls, so that a key which was pressed twice does not answer the second unseen."""


class Extent(NamedTuple):
    scope: Scope
    in_project: bool = False

    def __str__(self) -> str:
        if self.scope is Scope.ALWAYS:
            return "always in this project" if self.in_project else "in every session"
        return "once" if self.scope is Scope.ONCE else "for the rest of the session"


# No letter of "yes" or "no" but the first does anything.
_APPROVALS = {"y": Extent(Scope.ONCE), "t": Extent(Scope.SESSION), "a": Extent(Scope.ALWAYS, in_project=True)}
_LABELS = {"y": "yes, once", "t": "this session", "a": "always in this project", "n": "no", "l": "later", "q": "quit"}


@click.command("approve")
@click.argument("id", required=False)
@click.option("--session", is_flag=True, help="Also the same effect on the same target, for the rest of the session.")
@click.option("--project", is_flag=True, help="Also this tool on this target in this project, until it is withdrawn.")
@click.option("--always", is_flag=True, help="Also this tool on this target in every session, until it is withdrawn.")
@by_option
@store_option
def command(id: str | None, session: bool, project: bool, always: bool, by: str, store: str | None) -> int:
    """Show a waiting call, and let it run when the agent repeats it. With no ID, go through all that wait.

    Needs a terminal that the agent did not start. With an ID, exits 1 if you do not confirm.
    """
    if session + project + always > 1:
        raise click.UsageError("choose --session, --project or --always")
    if id is None and (session or project or always):
        raise click.UsageError("without an ID, you choose how far each approval goes as you answer")
    require_person(store)
    with opened(store) as engine:
        if id is None:
            _go_through(engine, by)
            return 0
        scope = Scope.ALWAYS if always or project else Scope.SESSION if session else Scope.ONCE
        return _answer_one(engine, waiting_under(engine, id), Extent(scope, project), by)


def _answer_one(engine: Engine, shown: Request, extent: Extent, by: str) -> int:
    say(*call_lines(shown), "", *finding_lines(shown.findings), "")
    if extent.scope is Scope.ALWAYS and shown.scope is Scope.SESSION and not shown.approved_by:
        say("This session names no user, so an approval cannot reach any other.")
        extent = Extent(Scope.SESSION)
    if extent.scope is not Scope.ONCE:
        say("Later calls will not be stopped for:", *_covered(shown), "")
    if not confirmed(f"Approve this {extent}, as {by}?"):
        say("Not approved. It is still waiting.")
        return 1
    _approve(engine, shown, extent, by)
    return 0


def _go_through(engine: Engine, by: str) -> None:
    """Calls that start to wait meanwhile join the end."""
    seen: list[tuple[str, object]] = []
    while left := [each for each in approvals.pending(engine) if (each.id, asks_of(each)) not in seen]:
        time.sleep(_PAUSE_SECONDS * bool(seen))
        say(f"── {len(seen) + 1} of {len(seen) + len(left)} ──", *call_lines(shown := left[0]), "")
        say(*finding_lines(shown.findings), "")
        seen.append((shown.id, asks_of(shown)))
        if (key := _key_for(shown)) == "q":
            break
        try:
            if key in _APPROVALS:
                _approve(engine, shown, _APPROVALS[key], by)
            elif key == "n":
                approvals.answer(engine, shown.id, by, granted=False)
                say("Rejected.")
        except ApprovalError as error:
            say(f"Not answered: {error}.")
        say("")
    waiting = len(approvals.pending(engine))
    say(f"Still waiting: {counted(waiting, 'call')}." if waiting else "No call is waiting.")


def _key_for(request: Request) -> str:
    offers = {"t": request.scope is not Scope.ONCE, "a": request.scope is Scope.ALWAYS and bool(request.project)}
    keys = [key for key in _LABELS if offers.get(key, True)]
    if "t" in keys:
        where = f", or with [a] in {request.project}," if "a" in keys else ""
        say(f"With [t], later calls in this session{where} will not be stopped for:", *_covered(request), "")
    click.echo(visible("  ".join(f"[{key}] {_LABELS[key]}" for key in keys)) + " ", nl=False)
    try:
        while (key := click.getchar().lower().strip()) not in keys:  # which drops what was typed ahead
            pass
    except EOFError:
        key = "q"
    say(key)
    return key


def _covered(request: Request) -> list[str]:
    return list(dict.fromkeys(f"  {each.subject or each.message} ({each.rule})" for each in asks_of(request)))


def _approve(engine: Engine, shown: Request, extent: Extent, by: str) -> None:
    with approvals.held(engine, shown.id):
        if asks_of(waiting_under(engine, shown.id)) != asks_of(shown):
            raise ApprovalError("the objections to this call changed while you read them; run this again")
        request = approvals.answer(engine, shown.id, by, granted=True, scope=extent.scope, in_project=extent.in_project)
    names = " and ".join(request.approved_by)
    if len(request.approved_by) < request.approvers_needed:
        say(f"Approved by {names}. It needs a second approver, under another name.")
    else:
        say(f"Approved {Extent(request.scope, request.in_project)} by {names}. Tell the agent to repeat the call.")
