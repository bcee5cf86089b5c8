"""`longshadow gateway`."""

import asyncio
import os
import sys

import click

from longshadow.cli.options import LOCK_WAIT_SECONDS, policy_option, store_option
from longshadow.cli.proxying import check_name, open_guard, remote_guard, store_argument
from longshadow.core.model.errors import LongshadowError, extra_needed
from longshadow.integrations._tokens import token_in
from longshadow.integrations.mcp.wire import note
from longshadow.runtime.http_client import LOOPBACK
from longshadow.store import files

_SWITCH_SECONDS = 0.0005


@click.command("gateway")
@click.option("--upstream", "url", required=True, metavar="URL", help="What the client's base_url was.")
@click.option("--port", type=click.IntRange(0, 65535), default=8484, show_default=True, metavar="N")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs --client.")
@click.option("--client", "clients", multiple=True, metavar="NAME", help="One who may use the gateway, by a token.")
@click.option("--wait", type=click.FloatRange(0), default=0, metavar="SECONDS", help="Hold a call for an approval.")
@click.option("--ask-upstream", is_flag=True, help="Use the upstream as the endpoint reader, with the client's key.")
@click.option("--workspace", type=click.Path(exists=True, file_okay=False), help="The project of a coding agent.")
@click.option("--unguarded", multiple=True, metavar="NAME", help="Pass a route or kind of item that cannot be judged.")
@click.option("--observe", is_flag=True, help="Record verdicts, and stop nothing.")
@click.option("--server", metavar="URL", help="Let `longshadow serve` judge. The token is $LONGSHADOW_TOKEN.")
@policy_option
@store_option
def command(
    url: str,
    port: int,
    host: str,
    clients: tuple[str, ...],
    wait: float,
    ask_upstream: bool,
    workspace: str | None,
    unguarded: tuple[str, ...],
    observe: bool,
    server: str | None,
    policy_file: str | None,
    store: str | None,
) -> None:
    """Stand between an agent and its model, and judge each tool call before the agent gets it.

    Set the client's base_url to http://127.0.0.1:N/v1. It speaks Chat Completions, Responses and Anthropic Messages.
    """
    if host not in LOOPBACK and not clients:
        raise click.UsageError("--host beyond loopback needs a token: give --client NAME")
    if server is not None and ask_upstream:
        raise click.UsageError("a server has its own readers: leave out --ask-upstream")
    for client in clients:
        check_name("--client", client)
    try:
        from longshadow.integrations._listening import listen
        from longshadow.integrations.gateway.guarding import Guarding, Settings
        from longshadow.integrations.gateway.listener import Listener
        from longshadow.integrations.gateway.upstream import Upstream
    except ModuleNotFoundError as error:
        raise LongshadowError(extra_needed("gateway", "The gateway", error.name or "")) from None
    upstream = Upstream(url)
    paths = {client: os.path.join(files.state_folder(), f"gateway-{client}.key") for client in clients}
    with (
        listen(port, host) as door,
        open_guard(policy_file, store, observe, paths.values(), LOCK_WAIT_SECONDS)
        if server is None
        else remote_guard(server, LOCK_WAIT_SECONDS) as guard,
    ):
        root = os.path.realpath(workspace) if workspace else ""
        settings = Settings(
            wait, frozenset(unguarded), root, ask_upstream, "" if server else store_argument(guard, store)
        )
        tokens = {client: token_in(path) for client, path in paths.items()}
        listener = Listener(Guarding(guard, settings), upstream, door, tokens)
        for client, path in paths.items():
            note(f"the Longshadow-Token of the client {client} is in {path}")
        note(f"listening on http://{f'[{host}]' if ':' in host else host}:{door.getsockname()[1]}/v1")
        sys.setswitchinterval(_SWITCH_SECONDS)  # or each step of a stream would wait 5 ms for a thread that judges
        asyncio.run(listener.serve())
