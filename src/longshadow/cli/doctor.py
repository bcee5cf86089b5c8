"""`longshadow doctor`."""

import os

import click

from longshadow.integrations.hooks.checkup import (
    Note,
    Outcome,
    check_client,
    check_resident,
    check_server,
    check_store,
    servers_of,
)
from longshadow.integrations.hooks.switches import Fault
from longshadow.integrations.hooks.wiring import CLIENTS
from longshadow.reports.wording import visible


@click.command("doctor")
@click.argument("client", type=click.Choice(list(CLIENTS)), required=False)
@click.option("--server", metavar="URL", help="Try this server and its token, and see that the hooks ask it.")
def command(client: str | None, server: str | None) -> int:
    """Prove that the hooks are wired and really block, for a session started in this folder.

    It runs the installed command on a made-up session in a scratch store, and looks for whatever would switch the
    hooks off. Exits 1 if something needs repair.
    """
    clients, root = [CLIENTS[client]] if client else list(CLIENTS.values()), os.getcwd()
    sections = {each.title: outcomes for each in clients if (outcomes := list(check_client(each, root)))}
    asked = {found for each in clients for found in servers_of(each, root)}
    if server is not None:
        from longshadow.runtime.remote.client import addresses

        sections["Server"] = list(check_server(server := ",".join(addresses(server))))
        if asked != {server}:
            repair = f"Run: longshadow install {client or '|'.join(CLIENTS)} --server {server}"
            sections["Server"].append(Fault("not all hooks ask it" if asked else "no hook is installed here", repair))
    if not sections:
        click.echo(f"Longshadow is not installed here. Run: longshadow install {client or ''}".strip())
        return 1
    if None in asked:
        sections["Store"] = [check_store()]
    if asked:
        sections["Speed"] = [check_resident()]
    for title, outcomes in sections.items():
        click.echo(title)
        for outcome in outcomes:
            _show(outcome)
    return int(any(isinstance(outcome, Fault) for outcomes in sections.values() for outcome in outcomes))


def _show(outcome: Outcome) -> None:
    if isinstance(outcome, Fault):
        click.echo(f"  {click.style('FAIL', 'red')}  {visible(outcome.what)}\n        {visible(outcome.repair)}")
    else:
        label = click.style("note", "yellow") if isinstance(outcome, Note) else click.style("ok  ", "green")
        click.echo(f"  {label}  {visible(outcome)}")
