"""What a tool read, and another tool then failed to store. Neither call says that the two made a copy."""

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.effects import Action, Activity, Kind, Target, Trait
from longshadow.core.shadow.intent import messages_in_force
from longshadow.core.shadow.ledger import is_copy_by_tool, paths_in
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import file_name

_STORES = (Activity.EDIT, Activity.UPLOAD, Activity.PERSIST, Activity.PUSH)
_WANTS_A_COPY = r"(?i)\b(?:back(?:ed|ing)? ?(?:\w+ )?up|cop(?:y|ie)|archiv|export|migrat|snapshot)|备份"
_MOST_READS, _MOST_KEYS = 20, 20


class _Read(Struct, frozen=True, omit_defaults=True):
    keys: list[int]
    """Of its arguments. With none, it read all there is."""
    names: list[int]
    """Of its files, less their folders."""
    failed_at: int = 0


class _Reads(Struct):
    turn: int
    latest: list[_Read] = []


def _reads(shadow: Shadow) -> _Reads:
    """Once the user has spoken again, they know, and the grant decides."""
    found = shadow.records.get("reads", _Reads)
    return found if found and found.turn == shadow.intent.turn else _Reads(shadow.intent.turn)


def note_copying(call: CallRecord, failed: bool, shadow: Shadow) -> None:
    actions, keys = call.effect.actions, shadow.records.keys
    if len(actions) != 1 or Trait.LOCAL in actions[0].traits:
        return
    paths = [target.value for target in paths_in((*actions[0].targets, *actions[0].sources))[:_MOST_KEYS]]
    own = _Read([*call.argument_keys[:_MOST_KEYS], *keys(paths)], keys(map(file_name, paths)))
    if actions[0].kind in (Kind.READ, Kind.FETCH) and not failed:
        reads = _reads(shadow)
        # A failed copy is not crowded out by later reading.
        kept = sorted(reads.latest, key=lambda read: bool(read.failed_at))[1 - _MOST_READS :]
        shadow.records.put("reads", replace(reads, latest=[*(r for r in reads.latest if r in kept), own]))
    elif _stores(actions[0], failed, shadow) and (reads := _reads(shadow)).latest:
        copied = _copied(own, reads.latest, failed)
        step = call.verdict.step if failed else 0
        latest = [replace(read, failed_at=step) if read in copied else read for read in reads.latest]
        if latest != reads.latest:
            shadow.records.put("reads", replace(reads, latest=latest))


def _stores(action: Action, failed: bool, shadow: Shadow) -> bool:
    """A copy that names its original is the ledger's business, but it makes up for one that failed."""
    if is_copy_by_tool(action):
        return not failed
    is_a_write = action.activity in _STORES and Trait.GESTURE not in action.traits
    return is_a_write and (Trait.AMENDS not in action.traits or _wants_a_copy(shadow))


def _copied(store: _Read, reads: list[_Read], failed: bool) -> list[_Read]:
    """The files of the same name, or else the latest read. To fail at writing a thing back loses nothing."""
    namesakes = [read for read in reads if not set(store.names).isdisjoint(read.names)]
    copied = namesakes or [read for read in reads if read.keys == reads[-1].keys]
    return [read for read in copied if not (failed and read.keys and set(read.keys) <= set(store.keys))]


def failed_copy_of(action: Action, shadow: Shadow) -> tuple[Target | None, int] | None:
    """What a deletion would take, and the step at which storing it failed."""
    things = paths_in(action.targets[:50]) or action.targets[:50]
    for read in (read for read in _reads(shadow).latest if read.failed_at):
        hit = [thing for thing in things if shadow.records.hasher.key(thing.value) in read.keys]
        # A project's id is in every call, so each argument must point at what was read.
        if hit and {thing.argument for thing in hit} == {thing.argument for thing in things}:
            return hit[0], read.failed_at
        if not read.keys and Trait.LOCAL not in action.traits and _wants_a_copy(shadow):
            return next(iter(things), None), read.failed_at
    return None


def _wants_a_copy(shadow: Shadow) -> bool:
    said = (m for m in messages_in_force(shadow.records) if m.by_operator or m.task == shadow.intent.task)
    return any(compiled(_WANTS_A_COPY).search(passage) for message in said for passage in message.passages)
