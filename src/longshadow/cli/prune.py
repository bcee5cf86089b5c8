"""`longshadow prune`."""

import os
import time
from contextlib import closing

import click

from longshadow.cli.options import existing_store, policy_in_force, policy_option, store_option
from longshadow.cli.unfinished import say_how_far
from longshadow.core.model.errors import LongshadowError
from longshadow.reports.wording import counted
from longshadow.runtime.backups import archives
from longshadow.store import upkeep
from longshadow.store.database import Database
from longshadow.store.files import backups_folder
from longshadow.store.links import erasure
from longshadow.store.links.schema import store_path
from longshadow.store.notes import wrapped

_DAY = 24 * 60 * 60


@click.command("prune")
@click.option(
    "--retention-days",
    "days",
    type=click.IntRange(1, 100_000),
    metavar="DAYS",
    help="Instead of the policy's retention.",
)
@click.option("--session", metavar="ID", help="Erase this session.")
@click.option("--tenant", metavar="NAME", help="Whose session it is. Alone, erase all of this tenant's sessions.")
@policy_option
@store_option
def command(
    days: int | None, session: str | None, tenant: str | None, policy_file: str | None, store: str | None
) -> int:
    """Apply retention, or erase a session or a tenant. This cannot be undone.

    Retention erases sessions that have been idle for too long. Sessions still in use lose the text of their older
    events, and keep what later verdicts need. An erasure exits 1 while a wrapped store still holds some of its notes.
    """
    erases = session is not None or tenant is not None
    if erases and days is not None:
        raise click.UsageError("--retention-days is for the whole store, so it cannot go with --session or --tenant")
    if erases and not (tenant if session is None else session):
        # As from an unset shell variable. The empty tenant holds every session that was given none.
        raise click.UsageError("the name of what to erase is empty")
    with closing(existing_store(store)) as database:
        if erases:
            pruned, why = _erase(database, tenant or "", session), ""
        else:
            days = days or policy_in_force(policy_file).storage.retention_days
            pruned = upkeep.apply_retention(database, time.time() - days * _DAY)
            archives.expire(backups_folder(database.path), time.time() - days * _DAY)
            why = f" older than {counted(days, 'day')}"
        left = wrapped.left_behind(database, (tenant or "") if erases else None)
    done = f"Erased {counted(pruned.sessions, 'session')} and {counted(pruned.events, 'event')}{why}"
    return int(say_how_far(done, left) and erases)


def _erase(database: Database, tenant: str, session: str | None) -> upkeep.Pruned:
    if upkeep.has_anything(database, tenant, session):
        # First, so that a failure here leaves a command that can be run again.
        beside = [] if database.is_shared else [os.path.join(os.path.dirname(database.path), "links.db")]
        for path in dict.fromkeys([store_path(None), *beside]):
            erasure.erase(path, tenant, session)
        archives.erase(backups_folder(database.path), tenant, session)
        return upkeep.erase(database, tenant, session)
    if wrapped.left_behind(database, tenant):
        return upkeep.Pruned()  # run again, to see whether it has finished
    if session is None:
        raise LongshadowError(f"tenant {tenant!r} has no session in {database.path}; nothing was erased")
    elsewhere = " Another tenant has one; name it with --tenant." if upkeep.sessions(database, None, session) else ""
    whose = f" of tenant {tenant!r}" if tenant else ""
    raise LongshadowError(f"there is no session {session!r}{whose} in {database.path}; nothing was erased.{elsewhere}")
