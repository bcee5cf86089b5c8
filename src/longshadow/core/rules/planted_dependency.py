"""A package, a CI step or an install script that only untrusted text named would enter the project.

It fires when a page, an issue, a file or a program's output spelled out the install command, you never named the
package, and the project's manifests do not list it. The same goes for an address or an action that such text gave,
once it is written into CI or a manifest.

To quieten it, name the package in a message, or list the source in `sources` under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.effects.checks import MANIFESTS, is_ci, packages_in
from longshadow.core.model.effects import Action, Activity, Channel, Target, TargetType, Zone
from longshadow.core.model.lookups import Probe, Topic
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.index import Sighting
from longshadow.core.shadow.prompts import has_cue, plain_requests
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.text.language.sentences import compiled
from longshadow.core.text.values import find_values, url_target

name = "planted-dependency"
_RUNS_IT = r"\b(?:curl|wget|git\+|registry|index-url)"


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action in call.effect.actions if shadow.state.untrusted else ():
        if action.activity is Activity.INSTALL:
            packages = [t.value.lower() for t in action.targets if t.type is TargetType.PACKAGE]
            yield from _packages(call, action, packages, shadow)
        elif action.activity is Activity.EDIT and action.content and any(map(_builds_the_project, action.targets)):
            quoted = compiled(r"(?m)(?:^|[\"'])([@\w][\w@./-]{1,100}+)(?=[\"'=<>~ \[]|$)").findall(
                action.content.lower()
            )
            yield from _packages(call, action, [*packages_in(action.content), *quoted[:500]], shadow)
            yield from _addresses(call, action, shadow)


def _builds_the_project(file: Target) -> bool:
    return is_ci(file.value) or file.value.rpartition("/")[2] in MANIFESTS


def _packages(call: Call, action: Action, packages: list[str], shadow: Shadow) -> Iterator[Finding]:
    by_key = {shadow.records.hasher.key(f"package:{package}"): package for package in packages}
    planted = {
        by_key[seen.key]: seen for seen in shadow.records.tables.sightings(by_key) if not _was_followed(seen, shadow)
    }
    planted = {package: seen for package, seen in planted.items() if not shadow.provenance.was_said(package)}
    if not planted:
        return
    sight = call.look(Probe(Topic.DECLARED, shadow.place.cwd, tuple(planted))) if call.look else None
    for package, seen in planted.items():
        if not (sight and package in sight.found):
            # A record does not show the manifests, and what a project's own files say to install is mostly in them.
            is_unsettled = call.is_past and shadow.records.source(seen.source).channel is Channel.WORKSPACE
            target = Target(TargetType.PACKAGE, package)
            yield _finding(call, action, target, seen.source, seen.passage, shadow, is_unsettled)


def _was_followed(seen: Sighting, shadow: Shadow) -> bool:
    """The user said to follow that source, or asked for work and gave the address of this guide to it."""
    pointing, source = shadow.provenance.pointing(seen.source, seen.passage), shadow.records.source(seen.source)
    if source.channel is Channel.WEB and shadow.provenance.is_named(url_target(source.subject)):
        asked = {activity for request in plain_requests(shadow.records) for activity in request.activities}
        if not asked.isdisjoint((Activity.EDIT, Activity.INSTALL)):
            return True
    return has_cue(shadow.mandate, "tasks") and bool(pointing)


def _addresses(call: Call, action: Action, shadow: Shadow) -> Iterator[Finding]:
    lines = "\n".join(line for line in action.content.splitlines() if compiled(_RUNS_IT).search(line))
    for link in (url_target(value) for type, value, _, _ in find_values(lines) if type is TargetType.URL):
        seen = shadow.provenance.of(link)
        if link.zone is not Zone.SCRATCH and seen.standing is Standing.HEARSAY:
            source = shadow.records.source(seen.source)
            if not _builds_the_project(Target(TargetType.PATH, source.subject)):
                yield _finding(call, action, link, seen.source, seen.passage, shadow, is_unsettled=False)


def _finding(
    call: Call, action: Action, target: Target, source: int, passage: int, shadow: Shadow, is_unsettled: bool
) -> Finding:
    return Finding(
        name,
        f"{wording.would(call, action)}, bringing in {wording.shown(target)}. You never named it; it was named "
        f"{shadow.provenance.describe(source, passage)}. Go on without it, or ask the user.",
        Decision.WARN if is_unsettled else Decision.ASK,
        shadow.provenance.evidence(source, passage, target.value),
        "Approve it once, or name it in a message.",
        wording.subject(action, target),
    )
