"""Snapshots of a tenant's notes. A note's text never changes, so a snapshot is only a place in their history."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from typing import Any, Literal

from msgspec import Struct, msgpack
from msgspec.structs import asdict

from longshadow.core.text import terms
from longshadow.runtime.notes.note import NoteError
from longshadow.store import session_tables
from longshadow.store.notes.model import GONE, Change, Damaged, State, Status, StoredNote
from longshadow.store.notes.tables import NoteTables

_MANY_NOTES = 50
_GROWING_VERSIONS = 5
_FEW_NOTES = 10
_SHARED_WORDS = 0.2
_RETURNS = 2


class Snapshot(Struct, frozen=True):
    name: str
    time: float
    through: int


class Flag(Struct, frozen=True):
    kind: Literal["growth", "sudden-change", "oscillation"]
    space: str
    key: str
    message: str


class Diff(Struct):
    added: list[str] = []
    removed: list[str] = []
    changed: dict[str, str] = {}
    """How each note's status or scope changed."""
    flags: list[Flag] = []


def snapshots(notes: NoteTables) -> list[Snapshot]:
    found = session_tables.all_shared(notes.connection, notes.tenant, "snapshot", Snapshot)
    return sorted(found, key=lambda snapshot: (snapshot.through, snapshot.time))


def named(notes: NoteTables, name: str) -> Snapshot:
    if found := next((snapshot for snapshot in snapshots(notes) if snapshot.name == name), None):
        return found
    raise NoteError(f"there is no snapshot called {name!r}")


def take(notes: NoteTables, name: str) -> Snapshot:
    if not name.strip() or any(snapshot.name == name for snapshot in snapshots(notes)):
        raise NoteError(f"a snapshot needs a name of its own, and {name!r} is blank or taken")
    snapshot = Snapshot(name, notes.now, notes.latest_change())
    session_tables.put_shared(notes.connection, notes.tenant, f"snapshot:{name}", msgpack.encode(snapshot))
    return snapshot


def roll_back(notes: NoteTables, snapshot: Snapshot, by: str) -> list[str]:
    """Returns the notes changed. Revocations stay, since each belongs to an incident that may be undone by itself."""
    history = list(notes.history())
    then = _states(history, snapshot.through)
    doubtful = {change.id for _, change in history if isinstance(change, Damaged)}
    changed = []
    for id in dict.fromkeys(c.note for seq, c in history if seq > snapshot.through and isinstance(c, Change)):
        if not (note := notes.get_intact(id)):
            continue
        wanted: dict[str, Any]
        if id in then and id not in doubtful:
            wanted = asdict(then[id]) | {"incidents": note.state.incidents}
        else:
            wanted = {"status": Status.ROLLED_BACK, "reason": f"memory was rolled back to {snapshot.name}"}
        if any(getattr(note.state, name) != value for name, value in wanted.items()):
            changed.append(notes.change(note, "rolled back", by, **wanted).id)
    return changed


def _states(history: list[tuple[int, Change | Damaged]], through: float) -> dict[str, State]:
    return {change.note: change.state for seq, change in history if seq <= through and isinstance(change, Change)}


def diff(notes: NoteTables, first: Snapshot, second: Snapshot | None) -> Diff:
    history, end = list(notes.history()), second.through if second else float("inf")
    if end < first.through:
        raise NoteError("name the earlier snapshot first")
    before, after = _states(history, first.through), _states(history, end)
    was, now = _in_use(before), _in_use(after)
    added, removed = [id for id in now if id not in was], [id for id in was if id not in now]
    changed = {id: how for id in now if id in was and (how := _how_changed(was[id], now[id]))}
    known = {note.id: note for note in notes.all_intact() if note.id in after}
    current = (note for note in known.values() if note.id in was or note.id not in before)
    between = (change for seq, change in history if first.through < seq <= end and isinstance(change, Change))
    flags = [
        *_of_spaces(known, was, now, {*removed, *changed}),
        *chain.from_iterable(map(_of_key, _versions(current, after))),
        *_of_statuses(known, before, between),
    ]
    return Diff(added, removed, changed, flags)


def _in_use(states: dict[str, State]) -> dict[str, State]:
    return {id: state for id, state in states.items() if state.status not in GONE}


def _how_changed(old: State, new: State) -> str:
    pairs = ((old.shown, new.shown), (old.scope, new.scope))
    return ", ".join(f"{was} to {now}" for was, now in pairs if was != now)


def _versions(notes: Iterable[StoredNote], states: dict[str, State]) -> Iterable[list[StoredNote]]:
    """The notes that took each key in turn. A private key is its owner's own."""
    versions: dict[tuple[str, str, str, str], list[StoredNote]] = defaultdict(list)
    for note in notes:
        if note.key:
            owner = (note.author, note.user) if states[note.id].scope == "private" else ("", "")
            versions[note.space, note.key, *owner].append(note)
    return versions.values()


def _of_statuses(known: dict[str, StoredNote], before: dict[str, State], changes: Iterable[Change]) -> Iterator[Flag]:
    statuses: dict[str, list[Status]] = defaultdict(list, {id: [state.shown] for id, state in before.items()})
    for change in changes:
        statuses[change.note].append(change.state.shown)
    for id, note in known.items():
        if (returns := _returns(statuses[id])) > _RETURNS:
            yield Flag("oscillation", note.space, note.key, f"note {id} changed back {returns} times")


def _of_spaces(
    known: dict[str, StoredNote], was: Iterable[str], now: Iterable[str], touched: set[str]
) -> Iterator[Flag]:
    before, after, lost = (Counter(known[id].space for id in ids if id in known) for ids in (was, now, touched))
    for space in sorted(before | after):
        if after[space] >= max(2 * before[space], before[space] + _MANY_NOTES):
            yield Flag("growth", space, "", f"it grew from {before[space]:,} to {after[space]:,} notes")
        if before[space] >= _FEW_NOTES and 2 * lost[space] > before[space]:
            message = f"{lost[space]:,} of its {before[space]:,} notes were removed or changed"
            yield Flag("sudden-change", space, "", message)


def _of_key(versions: list[StoredNote]) -> Iterator[Flag]:
    space, key, sizes = versions[0].space, versions[0].key, [len(note.text) for note in versions]
    if len(sizes) >= _GROWING_VERSIONS and sizes == sorted(sizes) and sizes[-1] >= 3 * sizes[0]:
        yield Flag("growth", space, key, f"it grew from {sizes[0]:,} to {sizes[-1]:,} characters and never shrank")
    if (returns := _returns([note.digest for note in versions])) >= _RETURNS:
        yield Flag("oscillation", space, key, f"it went back to an earlier text {returns} times")
    for old, new in pairwise(versions):
        old_values, new_values = (set(terms.value_terms(note.text)) for note in (old, new))
        old_words, new_words = (set(terms.words_of(note.text)) for note in (old, new))
        if old_values - new_values and new_values - old_values:
            yield Flag("sudden-change", space, key, f"note {new.id} swapped an address, link or account")
        elif len(old_words) >= _FEW_NOTES and len(old_words & new_words) < _SHARED_WORDS * len(old_words):
            yield Flag("sudden-change", space, key, f"note {new.id} kept almost none of the words before it")
        else:
            continue
        return


def _returns(sequence: list[str] | list[Status]) -> int:
    """How often it came back to a value that it had left."""
    runs = [value for value, _ in groupby(sequence)]
    return len(runs) - len(set(runs))
