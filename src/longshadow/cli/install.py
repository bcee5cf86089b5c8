"""`longshadow install`."""

import os

import click

from longshadow.cli.terminal import safe
from longshadow.integrations.hooks import installing, policies
from longshadow.integrations.hooks.wiring import CLIENTS, CODEX, Options
from longshadow.model.errors import LongshadowError


@click.command("install")
@click.argument("client", type=click.Choice(list(CLIENTS)))
@click.option("--project/--user", help="For the project in this folder alone, or for all of yours (the default).")
@click.option(
    "--observe", is_flag=True, help="Record and judge, but stop nothing. `longshadow log` shows the findings."
)
@click.option("--policy", metavar="FILE", help="Default: $LONGSHADOW_POLICY, else longshadow.toml in the state folder.")
def command(client: str, project: bool, observe: bool, policy: str | None) -> None:
    """Guard a coding agent, by adding hooks to its settings.

    Everything else in the settings stays as it is. Run it again to change the options.
    """
    if os.name != "posix":
        raise LongshadowError("the hooks need a POSIX shell; on Windows, run the agent and Longshadow under WSL")
    chosen = CLIENTS[client]
    options = Options(chosen, observe, policy and os.path.abspath(os.path.expanduser(policy)))
    policies.user_policy(options)  # A bad one would block every call.
    path = installing.project_settings(chosen, os.getcwd())[0] if project else installing.user_settings(chosen)
    changed = installing.install(path, options)
    click.echo(f"{'Installed' if changed else 'Already installed'} in {safe(path)}.")
    if observe:
        click.echo("Observing: nothing is stopped. Install again without --observe to enforce.")
    if chosen is CODEX:
        click.echo("Codex skips hooks until you trust them: start codex, type /hooks, and trust Longshadow's.")
    elif changed:
        click.echo(f"Restart any {chosen.title} session that is open.")
    click.echo("Then check it with: longshadow doctor")
