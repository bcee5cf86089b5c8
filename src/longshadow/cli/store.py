"""`longshadow store`."""

from contextlib import closing

import click

from longshadow.cli.options import LOCK_WAIT_SECONDS, existing_store
from longshadow.cli.terminal import say
from longshadow.reports.wording import counted
from longshadow.store import upkeep
from longshadow.store.database import is_url
from longshadow.store.notes import tables
from longshadow.store.opening import require_postgres


@click.group("store")
def command() -> None:
    """Move a store from SQLite to PostgreSQL."""


@command.command("copy")
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
def copy(source: str, target: str) -> int:
    """Copy the SQLite store FROM into the empty PostgreSQL database at the URL TO, all or nothing.

    FROM is left as it is. Stop whatever writes to it first: later events are not copied.
    Exits 0 if the copy verifies, 1 if it was made but a log or note in it does not, and 2 if nothing was copied.
    """
    if is_url(source) or not is_url(target):
        raise click.UsageError("FROM is the path of a SQLite store, and TO is a postgresql:// URL.")
    require_postgres(target)
    from longshadow.store.postgres.copy import copy_store
    from longshadow.store.postgres.key import configured_key

    with closing(existing_store(source)) as old:
        rows = copy_store(old, target, LOCK_WAIT_SECONDS)
    with closing(existing_store(target)) as new:
        copied = ", ".join(counted(rows[f"{noun}s"], noun) for noun in ("session", "event", "note"))
        say(f"Copied {copied} to {new.path}")
        say(f"Every replica needs {configured_key()!r}.")
        broken = sum(upkeep.verify(new, session) is not None for session in upkeep.sessions(new))
        damaged = len(tables.damaged(new))
    if broken or damaged:
        faults = f"{counted(broken, 'log')} and {counted(damaged, 'note')}"
        click.echo(f"{faults} do not verify. `longshadow verify` names them, in either store.")
        return 1
    click.echo("Every log and note verifies.")
    return 0
