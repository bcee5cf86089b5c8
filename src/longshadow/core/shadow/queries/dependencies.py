"""The packages and addresses that a call would bring into a project on an untrusted source's word."""

from collections.abc import Iterator

from longshadow.core.effects.checks import MANIFESTS, is_ci, packages_in
from longshadow.core.model.effects import Action, Activity, Channel, Target, TargetType, Zone
from longshadow.core.model.lookups import Outside, Probe, Topic
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.index import Sighting
from longshadow.core.shadow.intent import has_cue, plain_requests
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.queries import Traced
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import find_values, url_target

_RUNS_IT = r"\b(?:curl|wget|git\+|registry|index-url)"
_LISTED = r"(?m)(?:^|[\"'])([@\w][\w@./-]{1,100}+)(?=[\"'=<>~ \[]|$)"


class Planted(Traced, frozen=True):
    is_unsettled: bool = False


def planted_dependencies(call: Call, shadow: Shadow, outside: Outside) -> Iterator[Planted]:
    for action in call.effect.actions if shadow.state.untrusted else ():
        if action.activity is Activity.INSTALL:
            packages = [t.value.lower() for t in action.targets if t.type is TargetType.PACKAGE]
            yield from _packages(action, packages, shadow, outside)
        elif action.activity is Activity.EDIT and action.content and any(map(_builds_the_project, action.targets)):
            listed = compiled(_LISTED).findall(action.content.lower())
            yield from _packages(action, [*packages_in(action.content), *listed[:500]], shadow, outside)
            yield from _addresses(action, shadow)


def _builds_the_project(file: Target) -> bool:
    return is_ci(file.value) or file.value.rpartition("/")[2] in MANIFESTS


def _packages(action: Action, packages: list[str], shadow: Shadow, outside: Outside) -> Iterator[Planted]:
    by_key = {shadow.records.hasher.key(f"package:{package}"): package for package in packages}
    planted = {
        by_key[seen.key]: seen for seen in shadow.records.tables.sightings(by_key) if not _was_followed(seen, shadow)
    }
    planted = {package: seen for package, seen in planted.items() if not shadow.provenance.was_said(package)}
    if not planted:
        return
    sight = outside.look(Probe(Topic.DECLARED, shadow.place.cwd, tuple(planted)))
    for package, seen in planted.items():
        if not (sight and package in sight.found):
            # A record does not show the manifests, and what a project's own files say to install is mostly in them.
            is_unsettled = outside.is_past and shadow.records.source(seen.source).channel is Channel.WORKSPACE
            cited = shadow.provenance.cite(seen.source, seen.passage, package)
            yield Planted(action, Target(TargetType.PACKAGE, package), cited, is_unsettled)


def _was_followed(seen: Sighting, shadow: Shadow) -> bool:
    """The user said to follow that source, or asked for work and gave the address of this guide to it."""
    pointing, source = shadow.provenance.pointing(seen.source, seen.passage), shadow.records.source(seen.source)
    if source.channel is Channel.WEB and shadow.provenance.is_named(url_target(source.subject)):
        asked = {activity for request in plain_requests(shadow.records) for activity in request.activities}
        if not asked.isdisjoint((Activity.EDIT, Activity.INSTALL)):
            return True
    return has_cue(shadow.intent, "tasks") and bool(pointing)


def _addresses(action: Action, shadow: Shadow) -> Iterator[Planted]:
    lines = "\n".join(line for line in action.content.splitlines() if compiled(_RUNS_IT).search(line))
    for link in (url_target(value) for type, value, _, _ in find_values(lines) if type is TargetType.URL):
        seen = shadow.provenance.of(link)
        if link.zone is not Zone.SCRATCH and seen.standing is Standing.HEARSAY:
            source = shadow.records.source(seen.source)
            if not _builds_the_project(Target(TargetType.PATH, source.subject)):
                yield Planted(action, link, shadow.provenance.cite(seen.source, seen.passage, link.value))
