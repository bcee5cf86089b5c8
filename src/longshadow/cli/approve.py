"""`longshadow approve`."""

import time
from typing import NamedTuple

import click

from longshadow.cli.answering import by_option, call_lines, finding_lines, objection_lines, opened, waiting_under
from longshadow.cli.options import store_option
from longshadow.cli.person import confirmed, require_person
from longshadow.cli.terminal import say
from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.errors import ApprovalError
from longshadow.core.shadow.approvals import objection
from longshadow.reports.wording import counted, visible
from longshadow.runtime import approvals
from longshadow.runtime.engine import Engine

_NO_FURTHER = "An approval of this call can no longer go that far."
_PAUSE_SECONDS = 0.3
"""Between two calls, so that a key which was pressed twice does not answer the second unseen."""


class Extent(NamedTuple):
    scope: Scope
    in_project: bool = False

    @property
    def name(self) -> str:
        """As in a request's `covers`."""
        return "project" if self.scope is Scope.ALWAYS and self.in_project else self.scope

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
    say(*_shown(shown))
    if extent.in_project and not shown.project:
        raise ApprovalError("this call is not from a coding session, so it has no project")
    if extent.name not in shown.covers:
        is_anonymous = shown.scope is Scope.SESSION and not shown.approved_by
        extent = Extent(shown.scope, shown.in_project)
        say("This session names no user, so an approval cannot reach any other." if is_anonymous else _NO_FURTHER)
    if extent.scope is not Scope.ONCE:
        say(f"{shown.covers[extent.name]}, will not be stopped for:", *_covered(shown), "")
    if not confirmed(f"Approve this {extent}, as {by}?"):
        say("Not approved. It is still waiting.")
        return 1
    _approve(engine, shown, extent, by)
    return 0


def _go_through(engine: Engine, by: str) -> None:
    """Calls that start to wait meanwhile join the end."""
    seen: list[tuple[str, object]] = []
    while left := [each for each in approvals.pending(engine) if (each.id, each.asks) not in seen]:
        time.sleep(_PAUSE_SECONDS * bool(seen))
        say(f"── {len(seen) + 1} of {len(seen) + len(left)} ──", *_shown(shown := left[0]))
        seen.append((shown.id, shown.asks))
        if (key := _key_for(shown)) == "q":
            break
        try:
            if key in _APPROVALS:
                _approve(engine, shown, _APPROVALS[key], by)
            elif key == "n":
                rejected = approvals.answer(engine, shown.id, by, granted=False)
                say(f"Rejected. {approvals.what_follows(rejected, granted=False)}")
        except ApprovalError as error:
            say(f"Not answered: {error}.")
        say("")
    waiting = len(approvals.pending(engine))
    say(f"Still waiting: {counted(waiting, 'call')}." if waiting else "No call is waiting.")


def _key_for(request: Request) -> str:
    keys = [key for key in _LABELS if key not in _APPROVALS or _APPROVALS[key].name in request.covers]
    if lasting := [f"[{key}] {request.covers[_APPROVALS[key].name]}" for key in "ta" if key in keys]:
        say(*lasting, "Those will not be stopped for:", *_covered(request), "")
    click.echo(visible("  ".join(f"[{key}] {_LABELS[key]}" for key in keys)) + " ", nl=False)
    try:
        while (key := click.getchar().lower().strip()) not in keys:  # which drops what was typed ahead
            pass
    except EOFError:
        key = "q"
    say(key)
    return key


def _covered(request: Request) -> list[str]:
    return objection_lines(map(objection, request.asks))


def _shown(request: Request) -> list[str]:
    caveats = [f"Note: {caveat}" for caveat in request.caveats]
    return [*call_lines(request), "", *finding_lines(request.findings), *caveats, ""]


def _approve(engine: Engine, shown: Request, extent: Extent, by: str) -> None:
    with approvals.held(engine, shown.id):
        if waiting_under(engine, shown.id).asks != shown.asks:
            raise ApprovalError("the objections to this call changed while you read them; run this again")
        request = approvals.answer(engine, shown.id, by, granted=True, scope=extent.scope, in_project=extent.in_project)
    is_settled = len(request.approved_by) >= request.approvers_needed
    given = f"{Extent(request.scope, request.in_project)} " if is_settled else ""
    say(f"Approved {given}by {' and '.join(request.approved_by)}. {approvals.what_follows(request, granted=True)}")
