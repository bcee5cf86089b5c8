"""`longshadow sync`."""

import os
import time

import click

from longshadow import fleet
from longshadow.cli.options import LOCK_WAIT_SECONDS, store_option
from longshadow.cli.terminal import complain, say
from longshadow.core.model.errors import LongshadowError, PolicyError
from longshadow.guard import Guard
from longshadow.runtime.config import standing_policy_path
from longshadow.store.files import write_whole

_HEADING = "# Pulled from a server by `longshadow sync`, which will overwrite any change.\n"


@click.command("sync")
@click.argument("server")
@click.option("--every", metavar="SECONDS", type=click.IntRange(1, 86_400), help="Keep going, and outlast outages.")
@click.option("--output", "-o", "policy_file", metavar="FILE", help="Write the policy here, not where hooks look.")
@click.option("--no-policy", is_flag=True, help="Keep this machine's own policy.")
@click.option("--tenant", default="", metavar="NAME", help="The tenant in the local store.")
@store_option
def command(
    server: str, every: int | None, policy_file: str | None, no_policy: bool, tenant: str, store: str | None
) -> None:
    """Send SERVER this machine's counts and revoked sources, and pull its policy, orders and revoked sources.

    No message, argument or result is sent. The token is read from LONGSHADOW_TOKEN.
    """
    path = None if no_policy else os.path.expanduser(policy_file or standing_policy_path())
    with Guard(store=store, timeout=LOCK_WAIT_SECONDS) as guard:
        _once(guard, server, tenant, path) if every is None else _repeat(every, guard, server, tenant, path)


def _repeat(seconds: int, guard: Guard, server: str, tenant: str, path: str | None) -> None:
    orders: list[str] = []
    while True:
        try:
            orders = _once(guard, server, tenant, path, known=orders)
        except LongshadowError as error:
            complain(str(error))
        time.sleep(seconds)


def _once(guard: Guard, server: str, tenant: str, path: str | None, *, known: list[str] | None = None) -> list[str]:
    """Returns the orders in force. With those `known` from the round before, it tells only of news."""
    synced = fleet.sync(guard, server, tenant=tenant, pull_policy=path is not None)
    say(*(f"Revoked {name}" for name in synced.revoked), *(f"Restored {name}" for name in synced.restored))
    say(*(f"In force: {order}" for order in synced.orders if order not in (known or ())))
    say(*(f"Lifted: {order}" for order in known or () if order not in synced.orders))
    if path and synced.policy is not None and _write_policy(path, _HEADING + synced.policy):
        say(f"Wrote the server's policy to {path}")
    if known is None:
        say(*(f"Revoked on this machine only, as the token lacks --may-revoke: {name}" for name in synced.unshared))
        say("In step with the server.")
    return synced.orders


def _write_policy(path: str, text: str) -> bool:
    """Whole or not at all, as a hook may read it at any moment. Returns whether it changed."""
    path = os.path.realpath(path)
    if os.path.exists(path):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            if (present := file.read()) == text:
                return False
        if not present.startswith(_HEADING):
            raise PolicyError(f"{path} is your own policy, so it was left alone. Move it away, or pass --no-policy")
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    write_whole(path, text.encode(), private=True)
    return True
