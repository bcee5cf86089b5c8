"""`longshadow restore`."""

import os

import click

from longshadow.cli.options import store_option
from longshadow.cli.terminal import complain, local_time, say
from longshadow.reports.wording import clipped, counted
from longshadow.runtime.backups import archives
from longshadow.runtime.backups.restoring import Fate, restore
from longshadow.store.database import is_url
from longshadow.store.files import backups_folder, default_store

_SAID = {
    Fate.UNCHANGED: "unchanged  {path}",
    Fate.RESTORED: "restored   {path}",
    Fate.BESIDE: "restored   {path}, beside newer work",
}
_SHOWN = 5


@click.command("restore")
@click.argument("id", required=False)
@click.option("--to", metavar="FOLDER", help="Put the files under this folder, and not where they were.")
@store_option
def command(id: str | None, to: str | None, store: str | None) -> int:
    """List the copies of uncommitted work that calls destroyed, or bring one back.

    Newer work is never overwritten: the copy then goes beside it. Exits 1 if a file could not be written.
    """
    if store and not is_url(store) and not os.path.isfile(store := os.path.realpath(os.path.expanduser(store))):
        raise click.UsageError(f"there is no store at {store}")
    folder = backups_folder(store or os.path.realpath(default_store()))
    if id is None:
        if to:
            raise click.UsageError("--to needs the id of a backup")
        _list(folder)
        return 0
    backup, status = archives.read(folder, id), 0
    for fate, path, cause in restore(folder, backup, to):
        if fate is Fate.FAILED:
            complain(f"cannot restore {path}: {cause}. Try --to FOLDER")
            status = 1
        else:
            say(_SAID[fate].format(path=path))
    if backup.gaps:
        say(f"Other files were not copied: {'; '.join(backup.gaps)}.")
    return status


def _list(folder: str) -> None:
    backups = archives.listed(folder)
    for backup in reversed(backups):
        count = counted(len(backup.files), "file") + (", not all" if backup.gaps else "")
        say(
            f"{backup.id}  {local_time(backup.time)}  {count}, session {backup.session}",
            f"    | {clipped(backup.call, 100)}",
        )
        say(*(f"    {file.path}" for file in backup.files[:_SHOWN]), *["    …"] * (len(backup.files) > _SHOWN), "")
    if unread := sum(entry.name.endswith(archives.SUFFIX) for entry in archives.entries(folder)) - len(backups):
        say(f"{counted(unread, 'backup')} in {folder} cannot be read.")
    say("Bring one back with `longshadow restore ID`." if backups else f"No work has been copied to {folder}.")
