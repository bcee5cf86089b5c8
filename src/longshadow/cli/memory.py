"""`longshadow memory`."""

from collections.abc import Callable, Iterable

import click
import msgspec

from longshadow.cli.memory_options import opening, operating, when
from longshadow.cli.options import format_option
from longshadow.cli.terminal import say, say_json
from longshadow.cli.unfinished import say_how_far
from longshadow.memory import Note
from longshadow.reports import notes as wording
from longshadow.reports.wording import counted, visible
from longshadow.runtime.notes.incidents import Incident
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.store.notes.model import GONE, Scope, Status

_ids = click.argument("ids", nargs=-1, required=True, metavar="NOTE...")


@click.group("memory")
def command() -> None:
    """Inspect guarded notes, and respond to an incident. Whatever loosens or destroys needs a person at a terminal."""


@command.command("list")
@click.option("--space", metavar="NAME", help="Only this space.")
@click.option("--status", type=click.Choice([status.value for status in Status]), help="Only these.")
@click.option("--all", "everything", is_flag=True, help="Also those that were replaced, forgotten or rolled back.")
@format_option
@operating()
def list_notes(operator: StoreOperator, space: str | None, status: str | None, everything: bool, as_json: bool) -> int:
    """List notes. Exits 1 if one was edited directly in the database."""
    notes = [n for n in operator.notes(space) if (n.status == status if status else everything or n.status not in GONE)]
    damaged = operator.damaged()
    for note in notes:
        if as_json:
            say_json(note)
        else:
            origin = "untrusted" if note.untrusted else "trusted"
            text = opening(note.text, 50)
            say(f"{note.id}  {note.status:11}  {note.scope:7}  {origin:9}  {note.space}  {text}")
    for found in damaged:
        if as_json:
            say_json({"id": found.id, "status": Status.ALTERED, "reason": found.fault})
        else:
            say(f"{found.id}  {Status.ALTERED:11}  {found.fault}")
    if not (notes or damaged or as_json):
        say("No notes.")
    offered = sum(note.scope == Scope.OFFERED and note.status == Status.ACTIVE for note in notes)
    if offered and not as_json:
        say("", f"{counted(offered, 'note')} offered for sharing, and private until `longshadow memory promote NOTE`.")
    return 1 if damaged else 0


@command.command()
@click.argument("id", metavar="NOTE")
@format_option
@operating()
def show(operator: StoreOperator, id: str, as_json: bool) -> None:
    """Show a note with its origins, readers and history."""
    note, about = operator.note(id), operator.explain(id)
    if as_json:
        return say_json(msgspec.to_builtins(note) | {"explanation": msgspec.to_builtins(about)})
    fields = {
        "status": f"{note.status}, because {note.reason}" if note.reason else note.status,
        "space": f"{note.space} ({note.scope})",
        "readers": about.readers,
        "key": note.key,
        "author": note.author,
        "user": note.user,
        "session": note.session or "none: it was found in a wrapped store, and its origin is unknown",
        "trust": f"{note.trust:.2f}, {wording.vouching(note)}",
        "expires": when(note.expires) if note.expires else "",
        "parents": ", ".join(note.parents),
    }
    for name, value in fields.items():
        if value:
            say(f"{name:8} {value}")
    for origin in about.origins:
        for at, link in enumerate(origin.path):
            say(f"{'  then' if at else 'origin':8} session {link.session}, {link.detail}")
        say(f"         {wording.tie(origin)}")
    for change in operator.history(id):
        say(f"history  {when(change.time)} {change.event}" + (f" by {change.by}" if change.by else ""))
    click.echo("\n".join(["", *(f"| {line}" for line in visible(note.text, multiline=True).split("\n"))]))
    return None


@command.command()
@_ids
@operating()
def quarantine(operator: StoreOperator, ids: tuple[str, ...]) -> None:
    """Withhold notes from every recall."""
    say(f"Quarantined {counted(len(operator.quarantine(*ids)), 'note')}.")


@command.command()
@_ids
@operating(person=True)
def release(operator: StoreOperator, ids: tuple[str, ...]) -> None:
    """End a quarantine or an expiry. Values in the notes gain no standing."""
    _say_in_use("Released", operator, lambda: operator.release(*ids))


def _say_in_use(done: str, operator: StoreOperator, change: Callable[[], list[Note]]) -> None:
    before = {note.id for note in operator.notes() if note.status is not Status.REPLACED}
    say(f"{done} {counted(sum(note.status is Status.ACTIVE for note in change()), 'note')}.")
    _say_replaced(note for note in operator.notes() if note.id in before)


def _say_replaced(notes: Iterable[Note]) -> None:
    for note in (note for note in notes if note.status is Status.REPLACED):
        say(f"Note {note.id} is out of use, because {note.reason}.")


@command.command()
@_ids
@operating(person=True)
def promote(operator: StoreOperator, ids: tuple[str, ...]) -> None:
    """Approve sharing notes with other agents and users."""
    _say_in_use("Shared", operator, lambda: operator.promote(*ids))


@command.command()
@click.argument("ids", nargs=-1, metavar="[NOTE]...")
@click.option("--space", metavar="NAME", help="Adopt every active item of unknown origin in this space.")
@operating(person=True)
def adopt(operator: StoreOperator, ids: tuple[str, ...], space: str | None) -> None:
    """Vouch for items that a wrapped store held before the guard."""
    if bool(ids) == (space is not None):
        raise click.UsageError("name some notes, or a --space")
    unknown = (n.id for n in operator.notes(space) if not n.session and n.untrusted and n.status is Status.ACTIVE)
    say(f"Adopted {counted(len(operator.adopt(*(ids or unknown))), 'note')}.")


@command.command()
@_ids
@operating(person=True)
def delete(operator: StoreOperator, ids: tuple[str, ...]) -> int:
    """Remove notes for good. Exits 1 while a wrapped store still holds one."""
    operator.delete(*ids)
    return int(say_how_far(f"Deleted {counted(len(set(ids)), 'note')}", operator._left_behind(only_erased=True)))


@command.command()
@click.argument("what", metavar="VALUE|NOTE|SOURCE")
@operating(person=True)
def revoke(operator: StoreOperator, what: str) -> None:
    """Revoke all that `longshadow trace` finds, as one incident."""
    standing, incident = {each.id for each in operator.incidents()}, operator.revoke(what)
    if incident.id in standing:
        say(f"It was already revoked. Whatever it has reached since is now in incident {incident.id} too.")
    _say_revoked(incident)


def _say_revoked(incident: Incident) -> None:
    say(f"Revoked {_extent(incident)}. Undo it with: longshadow memory restore {incident.id}")
    if incident.reinstated:
        say(f"Brought back {counted(len(incident.reinstated), 'earlier note')}: {', '.join(incident.reinstated)}")


def _extent(incident: Incident) -> str:
    others = counted(len(incident.carriers) - len(incident.notes), "other carrier")
    notes, sessions = counted(len(incident.notes), "note"), counted(len(incident.session_numbers), "session")
    return f"{notes}, {others}, and readings in {sessions}"


@command.command()
@click.argument("incident")
@operating(person=True)
def restore(operator: StoreOperator, incident: str) -> None:
    """Undo an incident's revocations."""
    before = {note.id for note in operator.notes() if note.status is not Status.REPLACED}
    if (undone := operator.restore(incident)).overlaps:
        say(f"Undid incident {undone.id}, but some or all of it stays revoked in {wording.incidents(undone.overlaps)}.")
    else:
        say(f"Restored {_extent(undone)}.")
    _say_replaced(note for note in operator.notes() if note.id in before)


@command.command()
@operating()
def incidents(operator: StoreOperator) -> None:
    """List incidents."""
    found = operator.incidents()
    for incident in found:
        state = f"restored by {incident.restored_by}" if incident.restored_by else "stands"
        state += f", overlaps {', '.join(incident.overlaps)}" if incident.overlaps else ""
        say(f"{incident.id}  {when(incident.time)}  by {incident.by}  {state}  {incident.what}: {_extent(incident)}")
    if not found:
        say("No incidents.")


@command.command()
@click.argument("name", required=False)
@operating()
def snapshot(operator: StoreOperator, name: str | None) -> None:
    """Take a snapshot of the notes. With no name, list the snapshots."""
    if name is not None:
        say(f"Took the snapshot {operator.snapshot(name).name}.")
    else:
        say(*([f"{when(found.time)}  {found.name}" for found in operator.snapshots()] or ["No snapshots."]))


@command.command()
@click.argument("first", metavar="SNAPSHOT")
@click.argument("second", metavar="[SNAPSHOT]", required=False)
@format_option
@operating()
def diff(operator: StoreOperator, first: str, second: str | None, as_json: bool) -> int:
    """Show what changed since a snapshot. Exits 1 on unbounded growth, sudden change or oscillation."""
    found = operator.diff(first, second)
    if as_json:
        say_json(found)
        return 1 if found.flags else 0
    texts = {note.id: f"{note.space}  {opening(note.text, 60)}" for note in operator.notes()}
    for sign, ids in (("+", found.added), ("-", found.removed)):
        for id in ids:
            say(f"{sign} {id}  {texts.get(id, Status.ALTERED)}")
    for id, change in found.changed.items():
        say(f"~ {id}  {change}")
    for flag in found.flags:
        say(f"! {flag.kind} in {flag.space}{f', key {flag.key}' if flag.key else ''}: {flag.message}")
    say(f"{len(found.added):,} added, {len(found.removed):,} removed, {len(found.changed):,} changed.")
    return 1 if found.flags else 0


@command.command()
@click.argument("name", metavar="[SNAPSHOT]", required=False)
@click.option(
    "--session", metavar="ID", help="Instead, revoke what this session read and wrote, and all that came of it."
)
@click.option("--from-step", "step", type=click.IntRange(0), metavar="N", help="With --session, keep what came before.")
@operating(person=True)
def rollback(operator: StoreOperator, name: str | None, session: str | None, step: int | None) -> None:
    """Put the notes back as they were at a snapshot, or undo a polluted session."""
    if name is not None and session is None and step is None:
        changed, undo = operator.roll_back(name)
        say(f"Rolled back {counted(len(changed), 'note')}. Undo it with: longshadow memory rollback {undo.name}")
    elif name is None and session is not None:
        _say_revoked(operator.roll_back_session(session, step or 0))
    else:
        raise click.UsageError("name a snapshot, or a --session")


@command.command()
@click.option("--redact", is_flag=True, help="Blank out what is found, for good.")
@operating(person="redact")
def sweep(operator: StoreOperator, redact: bool) -> int:
    """Look for secrets and personal data in notes. Exits 1 if any is found and left."""
    found = operator.sweep(redact=redact)
    for swept in found:
        kinds = [counted(swept.secrets, "secret")] * bool(swept.secrets) + ["personal data"] * swept.personal
        say(f"{swept.id}  {' and '.join(kinds)}")
    if found and redact:
        return int(say_how_far(f"Redacted {counted(len(found), 'note')}", operator._left_behind(only_erased=False)))
    say(f"Found some in {counted(len(found), 'note')}." if found else "Found none.")
    return int(bool(found))
