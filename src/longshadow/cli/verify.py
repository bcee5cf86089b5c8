"""`longshadow verify`."""

from contextlib import closing

import click

from longshadow.cli.options import existing_store, store_option
from longshadow.cli.terminal import say
from longshadow.reports.wording import counted
from longshadow.store import upkeep
from longshadow.store.notes import tables as note_tables


@click.command("verify")
@store_option
def command(store: str | None) -> int:
    """Check each session's hash chain, to show that its log is as it was written, and each note's tag.

    Exits 0 if all hold, 1 if one does not, and 2 if the store cannot be read.
    """
    broken = 0
    with closing(existing_store(store)) as database:
        if fault := upkeep.file_fault(database):
            say(f"{database.path} is damaged ({fault}). Restore it from a backup.")
            return 1
        sessions = upkeep.sessions(database)
        for session in sessions:
            if fault := upkeep.verify(database, session):
                broken += 1
                tenant = f" of tenant {session.tenant!r}" if session.tenant else ""
                say(f"session {session.id!r}{tenant}: {fault}")
        damaged = note_tables.damaged(database)
    for name, id, fault in damaged:
        say(f"note {id!r}{f' of tenant {name!r}' if name else ''} is withheld: {fault}")
    total = counted(len(sessions), "session")
    if broken:
        say(f"The log is broken in {broken:,} of {total} in {database.path}")
        return 1
    events = counted(sum(session.length for session in sessions), "event")
    say(f"Every log holds: {events} of {total} in {database.path}")
    return 1 if damaged else 0
