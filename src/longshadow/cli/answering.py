"""What the commands that answer for a person share: the store, who is answering, and showing a call as text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import click

from longshadow.cli.options import existing_store, login_name
from longshadow.cli.terminal import as_json
from longshadow.core.model.approvals import Request
from longshadow.core.model.effects import Place
from longshadow.core.model.errors import ApprovalError, LongshadowError
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.reports.evidence import by_subject
from longshadow.runtime import approvals
from longshadow.runtime.engine import Engine
from longshadow.store import upkeep
from longshadow.store.database import Database

by_option = click.option("--by", default=login_name, metavar="NAME", help="Who you are. Default: your login name.")
tenant_option = click.option("--tenant", metavar="NAME", help="Whose session it is, if several tenants have that id.")


@contextmanager
def opened(store: str | None) -> Iterator[Engine]:
    """It judges nothing, so it needs no policy."""
    with closing(existing_store(store)) as database:
        yield Engine(database, Policy(), (), Place())


def waiting_under(engine: Engine, id: str) -> Request:
    for request in approvals.pending(engine, id):
        return request
    raise ApprovalError(
        f"no call is waiting under the id {id} in {engine.database.path}; it was answered already, or has expired "
        "or run. `longshadow pending` lists those that wait"
    )


def stored_session(database: Database, id: str, tenant: str | None) -> upkeep.StoredSession:
    found = upkeep.sessions(database, tenant, id)
    if not found:
        longer = [session.id for session in upkeep.sessions(database, tenant) if session.id.startswith(id)]
        hint = f". Did you mean {longer[0]!r}?" if len(longer) == 1 else "; `longshadow log` lists them"
        raise LongshadowError(f"there is no session {id!r} in {database.path}{hint}")
    if len(found) > 1:
        tenants = ", ".join(sorted(repr(session.tenant) for session in found))
        raise LongshadowError(f"the tenants {tenants} each have a session {id!r}; choose one with --tenant")
    return found[0]


def whose(request: Request) -> str:
    labels = {"session": request.session, "tenant": request.tenant, "agent": request.agent, "user": request.user}
    return ", ".join(f"{label} {value}" for label, value in labels.items() if value)


def objection_lines(objections: Iterable[str]) -> list[str]:
    return [f"  {subject} ({', '.join(rules)})" for subject, rules in by_subject(objections).items()]


def call_lines(request: Request) -> Iterator[str]:
    """All of it. Each line of the agent's text is behind a bar, so none can pass for ours."""
    yield f"{request.tool} ({whose(request)})"
    if request.cwd:
        yield f"  in {request.cwd}"
    arguments = request.arguments if isinstance(request.arguments, dict) else {"input": request.arguments}
    for name, value in arguments.items():
        if isinstance(value, str) and "\n" in value:
            yield f"  | {name}:"
            yield from (f"  |     {line}" for line in value.split("\n"))
        else:
            yield f"  | {name}: {as_json(value)}"


def finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        label = "note" if finding.decision is Decision.ALLOW else finding.decision
        yield f"{label}[{finding.rule}] {finding.message}"
        for evidence in finding.evidence:
            quoted = f": {as_json(evidence.excerpt)}" if evidence.excerpt else ""
            session = f"in session {evidence.session}, " if evidence.session else ""
            step = "" if evidence.detail.startswith("at step") else f"at step {evidence.step}, "
            yield f"    {session}{step}{evidence.detail}{quoted}"
