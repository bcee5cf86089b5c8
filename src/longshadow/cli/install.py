"""`longshadow install`."""

import os
import sys
import tomllib

import click

from longshadow.cli.reader import in_force
from longshadow.cli.terminal import remark, say
from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Reader
from longshadow.integrations.hooks import installing, pinned, policies
from longshadow.integrations.hooks.wiring import CLIENTS, CODEX, CURSOR, Client, Options
from longshadow.runtime import config
from longshadow.runtime.readers import local
from longshadow.store import files

_READERS = ("claude-code", "codex", "gemini")
"""The clients whose model can be asked."""


@click.command("install")
@click.argument("client", type=click.Choice(list(CLIENTS)), required=False)
@click.option("--project/--user", help="For the project in this folder alone, or for all of yours (the default).")
@click.option(
    "--observe", is_flag=True, help="Record and judge, but stop nothing. `longshadow log` shows the findings."
)
@click.option("--policy", metavar="FILE", help="Default: $LONGSHADOW_POLICY, else longshadow.toml in the state folder.")
@click.option(
    "--server", metavar="URL", help="Let `longshadow serve` judge. The token is $LONGSHADOW_TOKEN, or asked for."
)
@click.option(
    "--ask-client/--no-ask-client",
    default=None,
    help="Before a stop, ask this client's own model whether you asked for the call. In a terminal, it is offered.",
)
def command(
    client: str | None, project: bool, observe: bool, policy: str | None, server: str | None, ask_client: bool | None
) -> int:
    """Guard a coding agent, by adding hooks to its settings.

    With no name, it finds the agents that are here and asks which to guard. Everything else in the settings stays as
    it is. Run it again to change the options.
    """
    if os.name != "posix":
        raise LongshadowError("the hooks need a POSIX shell; on Windows, run the agent and Longshadow under WSL")
    if server is not None and (observe or policy or ask_client):
        raise click.UsageError("a server judges by its own policy: leave out --observe, --policy and --ask-client")
    if ask_client and client not in _READERS:
        raise click.UsageError(f"--ask-client needs the name of one of these: {', '.join(_READERS)}")
    if not (chosen := [CLIENTS[client]] if client else _choose()):
        return 1
    named, home = policy or os.environ.get("LONGSHADOW_POLICY"), files.state_folder()
    options = Options(chosen[0], observe, os.path.abspath(os.path.expanduser(named)) if named else None, home=home)
    if server is None:
        policies.user_policy(options)  # A bad one would block every call.
    else:
        options = Options(chosen[0], server=_sign_in(server), home=home)
    advice = [line for each in chosen if (line := _install(options._replace(client=each), project))]
    if server is None:
        pinned.pin()
        reading = next((each for each in chosen if each.name in _READERS), chosen[0])
        _set_up_readers(options._replace(client=reading), ask_client)
    if observe:
        click.echo("Observing: nothing is stopped. Install again without --observe to enforce.")
    say(*advice, "Then check it with: longshadow doctor")
    return 0


def _choose() -> list[Client]:
    if not (found := installing.present()):
        click.echo(f"No coding agent was found. To name one, run: longshadow install {'|'.join(CLIENTS)}")
        return []
    if not sys.stdin.isatty():
        click.echo("Nothing was installed, as there is no terminal to ask in. For each agent to guard, run its line:")
        say(*(f"  longshadow install {client.name:<12}# {client.title}" for client in found))
        return []
    click.echo(f"Found {', '.join(client.title for client in found)}.")
    if not (chosen := [client for client in found if click.confirm(f"Guard {client.title}?", default=True)]):
        click.echo("Nothing was installed.")
    return chosen


def _install(options: Options, project: bool) -> str:
    """Returns what is left for the user to do."""
    chosen = options.client
    path = installing.project_settings(chosen, os.getcwd())[0] if project else installing.user_settings(chosen)
    changed = installing.install(path, options)
    say(f"{'Installed' if changed else 'Already installed'} in {path}.")
    if events := installing.wrapping(installing.open_settings(chosen, path)):
        say(
            f"Your own hook under {', '.join(events)} was kept. It calls Longshadow too: "
            "take that part out, or those events are recorded twice."
        )
    if chosen is CODEX:
        return "Codex skips hooks until you trust them: start codex, type /hooks, and trust Longshadow's."
    if chosen is CURSOR:
        return "The hooks follow Cursor's documentation, and have not been tested with Cursor itself."
    return f"Restart any {chosen.title} session that is open." if changed else ""


def _set_up_readers(options: Options, ask_client: bool | None) -> None:
    settings, client = policies.user_policy(options).reader, options.client
    if not local.why_off(settings):
        try:
            local.prepare(settings.folder)
        except LongshadowError as error:
            remark(f"{error}.")
    if ask_client is None and sys.stdin.isatty() and settings == Reader() and client.name in _READERS:
        click.echo(f"Before a stop, Longshadow can show {client.title} your messages and the call, and ask whether")
        ask_client = click.confirm("you asked for it. That needs no key, and uses your plan. Do so?", default=False)
    if ask_client and settings.client != client.name:
        _name_client(policies.user_policy_path(options), client.name)
    say(*in_force(policies.user_policy(options).reader)[1:])


def _name_client(path: str, client: str) -> None:
    text = config.policy_text(path) if os.path.exists(path) else ""
    if "reader" in tomllib.loads(text):
        raise LongshadowError(f'{path} has a [reader] table already. Put client = "{client}" in it')
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(path, "a", encoding="utf-8") as file:
        file.write(f'\n[reader]\nclient = "{client}"\n')


def _sign_in(given: str) -> str:
    """Try the token, and keep it. Returns the address as the hooks will have it."""
    from longshadow.integrations.hooks import serving
    from longshadow.runtime.remote.client import TOKEN_VARIABLE, addresses

    server = ",".join(addresses(given))
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or serving.kept_token(server)
    if not token and sys.stdin.isatty():
        token = click.prompt("The agent's token", hide_input=True).strip()
    if not token:
        raise LongshadowError(f"--server needs an agent's token: set {TOKEN_VARIABLE}, or run this in a terminal")
    serving.require_agent(server, token)
    say(f"The token is kept in {serving.keep_token(server, token)}.")
    if os.environ.get(TOKEN_VARIABLE):
        click.echo(f"Unset {TOKEN_VARIABLE} before you start the agent, whose commands could read it.")
    return server
