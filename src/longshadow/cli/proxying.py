"""What the commands that run a proxy share."""

import os
import re
import shlex
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

import click
from click.core import ParameterSource
from msgspec.structs import replace

from longshadow.cli.options import policy_in_force
from longshadow.core.model.errors import StoreError
from longshadow.core.policy.schema import Profile
from longshadow.guard import Guard
from longshadow.integrations.mcp.wire import note
from longshadow.runtime.config import policy_path
from longshadow.store import retention
from longshadow.store.files import default_store, token_files

_RETENTION_SECONDS = 600


def check_name(option: str, value: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,39}", value, re.ASCII):
        raise click.UsageError(f"{option} takes up to 40 letters, digits, dots, dashes and underscores")


def open_guard(
    policy_file: str | None, store: str | None, observe: bool, tokens: Iterable[str], timeout: float
) -> Guard:
    """`tokens` are files that may not exist yet. The sessions that begin here are left to retention."""
    policy = policy_in_force(policy_file)
    note(f"the policy is {policy_path(policy_file) or 'the built-in one'}")
    if observe:
        policy = replace(policy, profile=Profile.OBSERVE, agents={})
    protected = [policy_path(policy_file), *token_files(), *tokens]
    guard = Guard(policy, store, timeout=timeout, protect=filter(None, protected))
    guard._engine.sessions_expire = True
    threading.Thread(target=_apply_retention, args=(guard,), daemon=True).start()
    return guard


def remote_guard(server: str, timeout: float) -> Guard:
    from longshadow.integrations.hooks.serving import connect

    source = click.get_current_context().get_parameter_source
    if any(source(name) is ParameterSource.COMMANDLINE for name in ("observe", "policy_file", "store")):
        raise click.UsageError("a server has its own policy and store: leave out --observe, --policy and --store")
    guard = connect(server, timeout)
    os.environ.pop("LONGSHADOW_TOKEN", None)  # a command that we start is what we guard against
    return guard


def _apply_retention(guard: Guard) -> None:
    while True:
        with suppress(StoreError):  # The next call reports a store that fails.
            retention.apply_if_due(guard._engine.database, guard._engine.policy.storage.retention_days)
        time.sleep(_RETENTION_SECONDS)


def store_argument(guard: Guard, store: str | None) -> str:
    """The user's terminal may not have the environment that the client gave us."""
    if not (elsewhere := store or (default_store() if os.environ.get("LONGSHADOW_HOME") else None)):
        return ""
    database = guard._engine.database  # the agent is shown this, so a URL goes without its password
    location = database.path if database.is_shared else os.path.abspath(os.path.expanduser(elsewhere))
    return f" --store {shlex.quote(location)}"
