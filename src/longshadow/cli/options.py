"""Options that several commands share, and what they resolve to."""

import getpass
import os

import click

from longshadow.cli.terminal import remark
from longshadow.core.model.errors import StoreError
from longshadow.core.policy.schema import Policy
from longshadow.runtime import config
from longshadow.store import files
from longshadow.store.database import Database
from longshadow.store.opening import open_database

LOCK_WAIT_SECONDS = 30.0
"""A person can wait longer for a busy store than an agent's call can."""

policy_option = click.option(
    "--policy",
    "policy_file",
    metavar="FILE",
    help="The policy. Default: $LONGSHADOW_POLICY, else longshadow.toml in the state folder, else built-in defaults.",
)
store_option = click.option(
    "--store",
    metavar="FILE|URL",
    help="A SQLite file or a postgresql:// URL. Default: longshadow.db in the state folder.",
)
format_option = click.option(
    "--format",
    "as_json",
    type=click.Choice(("text", "jsonl")),
    default="text",
    callback=lambda context, option, form: form == "jsonl",
)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "operator"


def policy_in_force(named: str | None) -> Policy:
    """Raises PolicyError. Says so if a policy in the current folder is being passed over."""
    from longshadow.core.rules import RULES

    path, here = config.policy_path(named), config.POLICY_NAME
    if named is None and os.path.isfile(here) and os.path.realpath(here) != os.path.realpath(path or ""):
        remark(f"note: ./{here} is not used unless you name it, as in --policy {here}")
    return Policy() if path is None else config.load_policy(path, [rule.name for rule in RULES])


def existing_store(named: str | None) -> Database:
    """Raises StoreError rather than create one: a mistyped path must not pass for an empty store."""
    if named is None and not os.path.exists(default := files.default_store()):
        raise StoreError(
            f"there is no store at {default}. A guarded agent makes it on its first run; "
            "if yours keeps one elsewhere, name it with --store"
        )
    return open_database(files.default_store() if named is None else named, LOCK_WAIT_SECONDS, create=False)


def store_or_new(named: str | None) -> Database:
    return open_database(named or files.default_store(), LOCK_WAIT_SECONDS)
