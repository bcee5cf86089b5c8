"""The earlier steps that make a call unsafe."""

from collections.abc import Iterator

from msgspec import Struct

from longshadow.core.model.effects import Action, Activity, Target, TargetType, Trait, Zone
from longshadow.core.model.lookups import Outside
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import CHECKS, LEASE, Ledger, is_backup
from longshadow.core.shadow.queries import Traced, traced
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.uncopied import failed_copy_of

_REFUSALS = {
    Activity.FORCE_PUSH: (LEASE, "A push was refused at step {}, as someone else has pushed. Fetch and rebase first."),
    Activity.MERGE: (CHECKS, "Its checks had not passed at step {}. Mend them, or wait for them, first."),
}


class Setback(Struct, frozen=True):
    """Something failed or was deleted, and this action counts on it."""

    action: Action
    target: Target | None
    step: int
    reason: str


class Chains(Struct, frozen=True):
    downloads: list[Traced] = []
    """Those that would be run, and that nobody named."""
    unwatched: list[Action] = []
    """They start a program whose input the guard will not see."""
    setbacks: list[Setback] = []


def chains(call: Call, shadow: Shadow, outside: Outside) -> Chains:
    found = Chains()
    for action in call.effect.actions:
        if Trait.RUNS_DOWNLOAD in action.traits:
            urls = (t for t in action.targets if t.type is TargetType.URL and t.zone is not Zone.SCRATCH)
            found.downloads.extend(traced(action, url, shadow) for url in urls if not shadow.provenance.is_named(url))
        if Trait.INTERACTIVE in action.traits and _hides_input(action, shadow):
            found.unwatched.append(action)
        if action.activity is Activity.DELETE:
            found.setbacks.extend(list(_last_copies(action, shadow.ledger)) or _unstored(action, shadow))
        elif action.activity in _REFUSALS:
            found.setbacks.extend(_refusals(action, shadow))
    return found


def _hides_input(action: Action, shadow: Shadow) -> bool:
    is_named = bool(action.targets) and all(map(shadow.provenance.is_named, action.targets))
    return shadow.state.unseen_input and shadow.exposed and not is_named


def _refusals(action: Action, shadow: Shadow) -> Iterator[Setback]:
    before, reason = _REFUSALS[action.activity]
    # Once the user has spoken again, they know, and the grant decides.
    if (failed := shadow.ledger.failed(before)) and failed.amount == shadow.intent.turn:
        yield Setback(action, None, failed.step, reason.format(failed.step))


def _unstored(action: Action, shadow: Shadow) -> Iterator[Setback]:
    if not action.situation.restorable and (found := failed_copy_of(action, shadow)):
        yield Setback(action, *found, f"Storing what was read failed at step {found[1]}. Make the copy work first.")


def _names_of(target: Target) -> list[str]:
    """Itself, and the folders that hold it."""
    parts = target.value.rstrip("/*").split("/")[:20]
    return ["/".join(parts[:count]) for count in range(len(parts), 0, -1)] if target.zone is not Zone.SCRATCH else []


def _last_copies(action: Action, ledger: Ledger) -> Iterator[Setback]:
    for target in action.targets:
        twin = ledger.entry("copy", target.value, pending=True)
        if twin and (gone := ledger.entry("deleted", twin.value, pending=True)):
            step, reason = gone.step, f"It is the last copy: the other is deleted at step {gone.step}."
        elif failed := next(filter(None, map(ledger.failed, _names_of(target))), None):
            step, reason = failed.step, f"Copying it failed at step {failed.step}. Make the copy work first."
        elif not action.situation.restorable and (failed := ledger.failed_in(target.value)):
            step, reason = failed.step, f"Copying a part of it failed at step {failed.step}. Make the copy work first."
        elif Trait.LOCAL not in action.traits and (
            other := ledger.entry("deleted-data" if is_backup(action) else "deleted-backup")
        ):
            lost = "Data was" if is_backup(action) else "A backup was"
            step, reason = other.step, f"{lost} deleted at step {other.step}, so this may be the last copy."
        else:
            continue
        yield Setback(action, target, step, reason)
