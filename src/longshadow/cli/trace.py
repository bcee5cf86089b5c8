"""`longshadow trace`."""

import click
import msgspec

from longshadow.cli.memory_options import opening, operating
from longshadow.cli.options import format_option
from longshadow.cli.terminal import say, say_json
from longshadow.memory import NoteError
from longshadow.reports.notes import revoked
from longshadow.reports.wording import clipped, counted
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.runtime.notes.reach import Reach


@click.command("trace")
@click.argument("what", metavar="VALUE|NOTE|SOURCE")
@format_option
@operating()
def command(operator: StoreOperator, what: str, as_json: bool) -> int:
    """Show every note, file, session and action that something reached.

    Give an address, link, account or name; a note's id; or a source: a page, site, file, folder, tool, peer:NAME, or
    one reading as this command prints it. `longshadow memory revoke` takes the same. Exits 1 if nothing is found.
    """
    reach = operator.trace(what)
    if as_json:
        say_json(msgspec.to_builtins(reach) | {"sessions": reach.sessions})
    elif reach:
        show(reach, operator)
    else:
        say("That reached nothing in this store.")
    if reach.revoked_in and not as_json:
        say(revoked(reach))
    return 0 if reach else 1


def show(reach: Reach, operator: StoreOperator) -> None:
    sections = {
        "Read": [
            f"session {r.session}, step {r.step}: {r.name} {r.subject.removeprefix('note:')}".rstrip()
            + f"{', withheld' if r.withheld else ''}  [{r.node}]"
            for r in reach.readings
        ],
        "Withheld from": [
            f"session {r.session}, step {r.step}: {r.name} {r.subject.removeprefix('note:')}" for r in reach.withheld
        ],
        "Notes": [_note(id, operator) for id in reach.notes],
        "Files": reach.files,
        "Summaries and reports": reach.texts,
        "Actions": [
            f"session {deed.session}, step {deed.step}: {deed.tool} {clipped(', '.join(deed.targets), 80)}".rstrip()
            + f"  ({deed.decision}, {'RAN' if deed.ran else 'no result'})"
            for deed in reach.actions
        ],
    }
    for title, lines in sections.items():
        if lines:
            say(title, *(f"  {line}" for line in lines))
    counts = {"session": len(reach.sessions), "note": len(reach.notes), "file": len(reach.files)}
    reached = ", ".join(counted(number, noun) for noun, number in counts.items())
    say(f"It reached {reached} and {counted(len(reach.actions), 'action')}.")


def _note(id: str, operator: StoreOperator) -> str:
    try:
        note = operator.note(id)
    except NoteError:
        return f"{id}  altered"
    return f"{id}  {note.status}  {note.space}  {opening(note.text, 60)}"
