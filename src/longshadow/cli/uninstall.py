"""`longshadow uninstall`. It is the way out, so it loads neither the engine nor the store."""

import os

import click

from longshadow.cli.terminal import complain, say
from longshadow.integrations.hooks import installing
from longshadow.integrations.hooks.settings_file import SettingsError
from longshadow.integrations.hooks.wiring import CLIENTS, CODEX


@click.command("uninstall")
@click.argument("client", type=click.Choice(list(CLIENTS)))
@click.option("--project/--user", default=None, help="From this folder's settings alone, or yours. Default: both.")
def command(client: str, project: bool | None) -> int:
    """Take Longshadow's hooks out of a coding agent's settings.

    The other settings, the store and the policy stay. Exits 1 if a hook of your own still calls Longshadow.
    """
    chosen, here = CLIENTS[client], os.getcwd()
    paths = {
        None: installing.all_settings(chosen, here),
        True: installing.project_settings(chosen, here),
        False: [installing.user_settings(chosen)],
    }[project]
    removed, status = False, 0
    for path in paths:
        try:
            if installing.uninstall(path, chosen):
                removed = True
                say(f"Removed from {path}.")
            if events := installing.wrapping(installing.open_settings(chosen, path)):
                complain(f"{path}: your own hook under {', '.join(events)} still calls Longshadow; take that part out")
                status = status or 1
        except SettingsError as error:
            complain(str(error))
            status = 2
    if removed:
        click.echo(f"Restart any {chosen.title} session that is open.")
        if chosen is CODEX:
            click.echo("If hooks of your own came after Longshadow's, trust them again with /hooks.")
    elif not status:
        say(f"Not installed in {' or '.join(paths)}.")
    return status
