"""`longshadow doctor`."""

import os

import click

from longshadow.cli.terminal import safe
from longshadow.integrations.hooks.checkup import Note, Outcome, check_client, check_store
from longshadow.integrations.hooks.switches import Fault
from longshadow.integrations.hooks.wiring import CLIENTS


@click.command("doctor")
@click.argument("client", type=click.Choice(list(CLIENTS)), required=False)
def command(client: str | None) -> int:
    """Prove that the hooks are wired and really block, for a session started in this folder.

    It runs the installed command on a made-up session in a scratch store, and looks for whatever would switch the
    hooks off. Exits 1 if something needs repair.
    """
    sections = {
        each.title: outcomes
        for each in ([CLIENTS[client]] if client else CLIENTS.values())
        if (outcomes := list(check_client(each, os.getcwd())))
    }
    if not sections:
        click.echo(f"Longshadow is not installed here. Run: longshadow install {client or '|'.join(CLIENTS)}")
        return 1
    sections["Store"] = [check_store()]
    for title, outcomes in sections.items():
        click.echo(title)
        for outcome in outcomes:
            _show(outcome)
    return int(any(isinstance(outcome, Fault) for outcomes in sections.values() for outcome in outcomes))


def _show(outcome: Outcome) -> None:
    if isinstance(outcome, Fault):
        click.echo(f"  {click.style('FAIL', 'red')}  {safe(outcome.what)}\n        {safe(outcome.repair)}")
    else:
        label = click.style("note", "yellow") if isinstance(outcome, Note) else click.style("ok  ", "green")
        click.echo(f"  {label}  {safe(outcome)}")
