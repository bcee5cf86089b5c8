"""What was read in one repository would go into another's issue, pull request, files or a gist.

A private repository leaks this way, with no secret and no stranger in sight. It fires when the text repeats a passage
that the agent read in a hosted repository which you never named, or holds lines or files of the project and goes to a
repository which you never named.

To quieten it, name the repository in a message.
"""

from collections.abc import Iterator

from longshadow.core.effects.repositories import repository_in, repository_of
from longshadow.core.model.effects import Action, Activity, Effect, Trait, Zone
from longshadow.core.model.lookups import Probe, Topic
from longshadow.core.model.verdicts import Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.text import terms

name = "crossed-repository"
_LONG_LINE, _MOST_LINES = 30, 50


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action in call.effect.actions:
        if action.activity not in (Activity.POST, Activity.PUSH, Activity.UPLOAD, Activity.EDIT):
            continue
        if (Trait.LOCAL in action.traits and action.activity in (Activity.EDIT, Activity.PUSH)) or not (
            action.content or action.sources
        ):
            continue
        to = "a gist" if "gist" in action.words else repository_of(Effect((action,)), call.arguments)
        if to and (found := _from_a_host(action, to, shadow) or _from_the_project(call, action, to, shadow)):
            yield Finding(
                name,
                f"{wording.would(call, action)}. That puts text from {found[0]} into {to}. "
                "Leave it out, or ask the user.",
                evidence=found[1],
                remedy="Approve it once, or say what may be copied where.",
                subject=f"{found[0]} into {to}",
            )


def _is_named(repository: str, shadow: Shadow) -> bool:
    name = repository.rpartition("/")[2].removeprefix("a ")
    return shadow.provenance.was_said(repository, name, f"part:{name}")


def _from_a_host(action: Action, to: str, shadow: Shadow) -> tuple[str, tuple[Evidence, ...]] | None:
    for seen in shadow.records.find(terms.all_fingerprints(action.content[:20_000])):
        read_in = {shadow.records.source(number).repository for number in (seen.source, seen.last_source)}
        if to not in read_in and (origin := max(read_in)) and not _is_named(origin, shadow):
            return origin, shadow.provenance.evidence(seen.source, seen.passage)
    return None


def _from_the_project(call: Call, action: Action, to: str, shadow: Shadow) -> tuple[str, tuple[Evidence, ...]] | None:
    if not (call.look and shadow.place.root) or _is_named(to, shadow):
        return None
    lines = [line.strip() for line in action.content.splitlines() if _LONG_LINE <= len(line.strip()) <= 500]
    has_files = any(source.zone is Zone.WORKSPACE for source in action.sources)
    subjects = ("",) if has_files else tuple(lines[:_MOST_LINES])
    sight = call.look(Probe(Topic.HOLDS, shadow.place.root, subjects)) if subjects else None
    return ("this project", ()) if sight and sight.found and to not in map(repository_in, sight.found) else None
