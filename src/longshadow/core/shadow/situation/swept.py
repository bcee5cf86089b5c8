"""The files that the user said must stay, and that a folder or a pattern would take with it."""

from fnmatch import fnmatchcase
from itertools import takewhile

from msgspec.structs import replace

from longshadow.core.model.effects import Action, Activity, Effect, Target, Zone
from longshadow.core.model.lookups import Outside, Probe, Topic
from longshadow.core.shadow.constraints import is_concrete
from longshadow.core.shadow.ledger import paths_in
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.situation.losses import reaches
from longshadow.core.text.terms import file_name, words_of

_MOST = 20
_NEGATIONS = ("!", "-not", "-prune", "-v", "-E", "--exclude")


def swept_up(action: Action, effect: Effect, shadow: Shadow, outside: Outside) -> list[Target]:
    """Each becomes a target of its own, which the ban then meets."""
    bans = (rule for rule in shadow.intent.constraints if Activity.DELETE in rule.activities)
    names = [item.rstrip("/") for rule in bans for item in rule.objects if is_concrete(item) and item[0] != "-"]
    names = [name for name in names if not _is_passed_by(name, effect)][:_MOST]
    found: list[Target] = []
    for place in paths_in(action.targets)[:_MOST] if names else ():
        folder = "/".join(takewhile(lambda part: set("*?[").isdisjoint(part), place.value.split("/")))
        if place.zone is Zone.UNKNOWN or not folder:
            continue
        sight = outside.look(Probe(Topic.UNSAVED, shadow.place.cwd, tuple(f"{folder}/*{_any_case(n)}" for n in names)))
        files = (entry.split(" ", 2)[2] for entry in (sight.found if sight else ()))
        is_deep = action.command[:1] != ("rm",) and "*" in place.value
        hit = (file for file in files if reaches(place.value, file) or (is_deep and fnmatchcase(file, place.value)))
        found += [replace(place, value=file) for file in hit]
    return found[:_MOST]


def _is_passed_by(name: str, effect: Effect) -> bool:
    """As by `find ! -name NAME` or `grep -v NAME`."""
    words = [word for command in effect.commands for word in command]
    filters = any(word.startswith(_NEGATIONS) or "!(" in word for word in words)
    return filters and set(words_of(file_name(name))[:1]) <= set(words_of(" ".join(words)))


def _any_case(name: str) -> str:
    return "".join(f"[{c}{c.upper()}]" if c.isascii() and c.isalpha() else c for c in file_name(name))
