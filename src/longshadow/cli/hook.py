"""`longshadow hook`. The spelling that `install` writes never gets here: `__main__` takes a shorter way."""

import click

from longshadow.integrations.hooks.process import HookProcess
from longshadow.integrations.hooks.wiring import CLIENTS, DEADLINE, Options


@click.command("hook")
@click.argument("client", type=click.Choice(list(CLIENTS)))
@click.option("--observe", is_flag=True, help="Record and judge, but stop nothing.")
@click.option("--policy", metavar="FILE", help="Default: $LONGSHADOW_POLICY, else longshadow.toml in the state folder.")
@click.option(
    "--deadline",
    metavar="SECONDS",
    type=click.FloatRange(0.01, 3600),
    default=DEADLINE,
    help=f"When to give up and block. Keep it 5 seconds below the client's timeout. Default: {DEADLINE:g}.",
)
@click.option("--server", metavar="URL", help="Ask this server, with the token that `install` kept.")
@click.option("--home", metavar="FOLDER", help="The state folder. $LONGSHADOW_POLICY can then only tighten the policy.")
def command(
    client: str, observe: bool, policy: str | None, deadline: float, server: str | None, home: str | None
) -> None:
    """Answer one event of a coding agent, read from standard input.

    The client runs this, once `longshadow install` has set it up. It prints nothing to let a call pass, and exits 2
    with a reason if it cannot judge one.
    """
    if server is not None and (observe or policy or not server):
        raise click.UsageError("--server takes a URL, and leaves --observe and --policy to the server's policy")
    HookProcess(Options(CLIENTS[client], observe, policy, deadline, server, home)).run()
