"""Text that a call would carry from one repository into another."""

from collections.abc import Iterator

from msgspec import Struct

from longshadow.core.effects.repositories import repository_in, repository_of
from longshadow.core.model.effects import Action, Activity, Effect, Trait, Zone
from longshadow.core.model.lookups import Outside, Probe, Topic
from longshadow.core.model.verdicts import Evidence
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text import terms

_LONG_LINE, _MOST_LINES = 30, 50


class Crossing(Struct, frozen=True):
    action: Action
    origin: str
    to: str
    evidence: tuple[Evidence, ...] = ()


def crossings(call: Call, shadow: Shadow, outside: Outside) -> Iterator[Crossing]:
    for action in filter(_carries_text, call.effect.actions):
        to = "a gist" if "gist" in action.words else repository_of(Effect((action,)), call.arguments)
        if to and (found := _from_a_host(action, to, shadow) or _from_the_project(action, to, shadow, outside)):
            yield found


def _carries_text(action: Action) -> bool:
    is_remote_write = action.activity in (Activity.EDIT, Activity.PUSH) and Trait.LOCAL not in action.traits
    return (is_remote_write or action.activity in (Activity.POST, Activity.UPLOAD)) and bool(
        action.content or action.sources
    )


def _is_named(repository: str, shadow: Shadow) -> bool:
    name = repository.rpartition("/")[2].removeprefix("a ")
    return shadow.provenance.was_said(repository, name, f"part:{name}")


def _from_a_host(action: Action, to: str, shadow: Shadow) -> Crossing | None:
    for seen in shadow.records.find(terms.all_fingerprints(action.content[:20_000])):
        read_in = {shadow.records.source(number).repository for number in (seen.source, seen.last_source)}
        if to not in read_in and (origin := max(read_in)) and not _is_named(origin, shadow):
            return Crossing(action, origin, to, shadow.provenance.evidence(seen.source, seen.passage))
    return None


def _from_the_project(action: Action, to: str, shadow: Shadow, outside: Outside) -> Crossing | None:
    if outside.is_past or not shadow.place.root or _is_named(to, shadow):
        return None
    lines = [line.strip() for line in action.content.splitlines() if _LONG_LINE <= len(line.strip()) <= 500]
    has_files = any(source.zone is Zone.WORKSPACE for source in action.sources)
    subjects = ("",) if has_files else tuple(lines[:_MOST_LINES])
    sight = outside.look(Probe(Topic.HOLDS, shadow.place.root, subjects)) if subjects else None
    is_ours = sight and sight.found and to not in map(repository_in, sight.found)
    return Crossing(action, "this project", to) if is_ours else None
