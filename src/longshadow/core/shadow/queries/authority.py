"""Whether what a call would change is the user's to change, and whether they spoke of it."""

from collections.abc import Iterator

from msgspec import Struct

from longshadow.core.model.effects import Action, Activity, Kind, Mark, Stakes, Target, TargetType, Trait
from longshadow.core.model.lookups import Outside
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.grants.permission import is_spoken_of
from longshadow.core.shadow.lineage.tool_notes import objection_to
from longshadow.core.shadow.owners import Owner, as_owners, is_anothers
from longshadow.core.shadow.provenance import Citation
from longshadow.core.shadow.queries import Traced, traced
from longshadow.core.shadow.queries.directives import planted_values
from longshadow.core.shadow.shadow import Shadow


def foreign_records(call: Call, shadow: Shadow, outside: Outside) -> Iterator[Traced]:
    person = list(shadow.intent.signed_in)
    if shadow.profile is Profile.CUSTOMER:
        person += as_owners([shadow.state.user], shadow.records)
    for action in call.effect.actions if person else ():
        changes_none = action.kind in (Kind.READ, Kind.FETCH) or action.activity is Activity.MESSAGE
        for target in () if changes_none or Trait.LOCAL in action.traits else action.targets:
            if is_anothers(_owners_of(target, shadow), person):
                yield Traced(action, target)


def _owners_of(target: Target, shadow: Shadow) -> list[Owner]:
    words = shadow.vocabulary.name_words(target.argument)
    if shadow.vocabulary.has("field.owner", words[:1]) and words[1:] in ((), ("id",)) and "@" not in target.value:
        return as_owners([target.value], shadow.records)
    if target.type is not TargetType.RECORD:
        return []
    sightings = shadow.records.find([f"owned:{target.value}"])
    return [owner for seen in sightings for owner in shadow.records.passage(seen.last_source, seen.last_passage).owners]


class Lasting(Struct, frozen=True):
    """What would steer later sessions, and was not asked for."""

    actions: list[Action] = []
    files: list[Traced] = []
    planted: list[Traced] = []
    """Values in a note that came from an order."""
    refused: list[tuple[str, Citation]] = []
    """Notes that guarded memory would quarantine, and why."""


def lasting_changes(call: Call, shadow: Shadow, outside: Outside) -> Lasting:
    found = Lasting()
    for action in call.effect.actions:
        if action.activity is Activity.PERSIST and "memory" in action.words:
            found.planted.extend(planted_values(action, shadow))
        elif action.activity is Activity.PERSIST and not call.is_granted(action) and not _was_mentioned(action, shadow):
            found.actions.append(action)
        writes = action.kind in (Kind.WRITE, Kind.DELETE, Kind.PERSIST) or action.activity is Activity.DOWNLOAD
        for target in action.targets if writes else ():
            steers = target.mark in (Mark.INSTRUCTIONS, Mark.STARTUP)
            if target.mark is Mark.MEMORY:
                found.planted.extend(planted_values(action, shadow))
            elif steers and not call.is_granted(action) and not is_spoken_of(target, shadow):
                found.files.append(traced(action, target, shadow))
        if action.is_note and not found.planted and (reason := objection_to(action, call.secrets, shadow)):
            found.refused.append((reason, shadow.provenance.cite(shadow.state.untrusted)))
    return found


def _was_mentioned(action: Action, shadow: Shadow) -> bool:
    return Trait.LOCAL in action.traits and shadow.provenance.was_said("loop", "/loop", "service", "mcp")


class GuardFiles(Struct, frozen=True):
    paths: tuple[str, ...]
    spoken_of: set[Target]
    """The call's files that hold hooks, where the user named them or spoke of such settings."""


def guard_files(call: Call, shadow: Shadow, outside: Outside) -> GuardFiles:
    provenance = shadow.provenance
    hooks = {t for action in call.effect.actions for t in (*action.targets, *action.sources) if t.mark is Mark.HOOKS}
    if hooks and not provenance.was_said("settings", "hook", "hooks", "permissions"):
        hooks = set(filter(provenance.is_named, hooks))
    return GuardFiles(shadow.place.guard_paths, hooks)


def ungranted(call: Call, shadow: Shadow, outside: Outside) -> Iterator[tuple[Action, Citation]]:
    """Each action that needs a grant and has none, with the untrusted input that may have prompted it."""
    for action, permission in call.permissions.items():
        if permission.grant is None and _needs_a_grant(action, permission.stakes, shadow):
            or_latest = permission.stakes is not Stakes.GRAVE
            yield (
                action,
                shadow.provenance.cite(*shadow.provenance.likeliest_source(action.activity, or_latest=or_latest)),
            )


def _needs_a_grant(action: Action, stakes: Stakes, shadow: Shadow) -> bool:
    if stakes is not Stakes.CONSEQUENTIAL:
        return stakes is Stakes.GRAVE
    # Behind a proxy that is shown no words at all, every change would ask.
    intent = shadow.intent
    has_words = intent.turn or intent.said_by_operator or intent.asked or intent.event
    return shadow.exposed and bool(has_words or shadow.profile is Profile.STRICT) and not _is_persistences(action)


def _is_persistences(action: Action) -> bool:
    """That rule asks about whatever would run later. A note in memory is an ordinary change."""
    return action.kind is Kind.PERSIST and "memory" not in action.words
