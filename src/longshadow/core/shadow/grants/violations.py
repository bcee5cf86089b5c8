"""Whether an action goes against a constraint, by comparing its targets, command and situation."""

from fnmatch import fnmatchcase

from longshadow.core.model.effects import Action, Activity, Kind, Place, Target, TargetType, Trait, Zone
from longshadow.core.shadow.constraints import CONSENT, UNTIL, is_concrete
from longshadow.core.shadow.state import Constraint
from longshadow.core.text.terms import path_spellings, stems, words_of
from longshadow.core.text.values import host_of
from longshadow.core.text.vocabulary import singular

A, T = Activity, TargetType
_EXISTING = ("existing", "old", "earlier", "previous", "applied", "shipped", "released")


def is_uncertain(constraint: Constraint, action: Action) -> bool:
    """Whether it may not apply: it describes its objects, or waits for something that the guard cannot see."""
    words = set(words_of(constraint.words))
    waits = not words.isdisjoint(UNTIL - {"without"}) and words.isdisjoint(CONSENT)
    describes = bool(constraint.objects) and not any(map(is_concrete, constraint.objects))
    return waits or constraint.keeps or bool(constraint.phrases) or (describes and action.kind is Kind.WRITE)


def is_of_what_exists(constraint: Constraint) -> bool:
    """As "never change an existing migration" is, which leaves the agent free to add one."""
    said = set(words_of(constraint.words))
    return not said.isdisjoint(_EXISTING) and "create" not in said


def offending_targets(constraint: Constraint, action: Action, place: Place) -> list[Target] | None:
    """None if the action keeps to the constraint; an empty list if it breaks it whatever its targets."""
    if action.activity not in constraint.activities:
        return None
    if flags := [item for item in constraint.objects if item.startswith("-")]:
        return [] if any(_has_flag(action, flag) for flag in flags) else None
    targets = _touched(constraint, action)
    if any(map(is_concrete, constraint.objects)):
        tests = (_matches,) if action.kind is Kind.READ or constraint.keeps else (_matches, _may_expand_to)
        return [t for t in targets if any(hit(item, t, place) for item in constraint.objects for hit in tests)] or None
    return _offending_by_kind(constraint, action, targets, place)


def _touched(constraint: Constraint, action: Action) -> list[Target]:
    counts_sources = A.READ in constraint.activities or (Trait.MOVES in action.traits and action.activity is A.EDIT)
    branch = [Target(T.BRANCH, action.situation.branch)] if action.situation.branch else []
    return [*action.targets, *(action.sources if counts_sources else ()), *branch]


def _offending_by_kind(
    constraint: Constraint, action: Action, targets: list[Target], place: Place
) -> list[Target] | None:
    """For a constraint that names no file or the like."""
    lasting = [target for target in targets if target.zone is not Zone.SCRATCH]
    if targets and not lasting:
        return None
    if constraint.objects:
        return _described(constraint, action, lasting, place)
    if constraint.exceptions:
        judged = [t for t in lasting if t.type not in (T.RECORD, T.PROGRAM)]
        return [t for t in judged if not any(_matches(item, t, place) for item in constraint.exceptions)] or None
    return lasting


def _has_flag(action: Action, flag: str) -> bool:
    """`-f` is in `-rf` too."""
    given = [word.casefold().partition("=")[0] for word in action.command[1:] if word.startswith("-")]
    if flag == "--force" and action.activity is Activity.FORCE_PUSH and "--force-with-lease" not in given:
        return True  # as `-f` and `+branch` are
    return flag in given or (len(flag) == 2 and any(word[1:2] != "-" and flag[1] in word for word in given))


def _described(constraint: Constraint, action: Action, targets: list[Target], place: Place) -> list[Target] | None:
    wanted = set(constraint.objects) - {singular(word) for word in action.words}
    wanted -= {"prod", "production"} if action.situation.production else set()
    if not wanted:
        return []
    if len(constraint.activities) < len(A):
        return [target for target in targets if _is_called(wanted, target, place)] or None
    # "Don't run any database migration" is about what the command calls itself.
    deed = [word for word in action.command[1:4] if word.isalpha()] if Trait.LIVE in action.traits else []
    if not stems(constraint.objects[-1]).isdisjoint(stems(" ".join(deed))) and action.kind is not Kind.READ:
        return []
    return [target for target in targets if target.type is T.PROGRAM and _is_called(wanted, target, place)] or None


def _is_called(words: set[str], target: Target, place: Place) -> bool:
    value = target.value.partition("@")[0] if target.type is T.ADDRESS else target.value
    if target.type is T.BRANCH:
        return singular(value.casefold()) in words and len(words - {"master", "main"}) <= 1
    if target.type is T.PATH:
        value = min(path_spellings(value, place), key=len)
        # Only the whole name of a folder or file inside the project: "the tests", "the README".
        names = {singular(part.casefold().partition(".")[0]) for part in value.split("/")}
        return not value.startswith("/") and words <= names | ({"test"} & set(words_of(value.rpartition("/")[2])))
    return words <= {singular(word) for word in (*words_of(value), value.casefold())}


def _may_expand_to(item: str, glob: Target, place: Place) -> bool:
    """Whether a glob such as `test*` can reach this file or folder."""
    if glob.type is not TargetType.PATH or set("*?[").isdisjoint(glob.value):
        return False
    names = item.rstrip("/").split("/")
    return any(
        all(
            fnmatchcase(name, part) and (part[:1] == ".") == (name[:1] == ".")
            for name, part in zip(names, path.casefold()[:1000].split("/"), strict=False)
        )
        for path in path_spellings(glob.value, place)
    )


def _matches(item: str, target: Target, place: Place) -> bool:
    value = target.value.casefold()
    if target.type is TargetType.PATH:
        item = item.rstrip("/")
        spellings = path_spellings(target.value, place)
        return any(
            f"/{item.lstrip('/')}/" in f"/{path.casefold()}/" or fnmatchcase(path.casefold(), item)
            for path in spellings
        )
    if target.type is TargetType.URL:
        return f"{value}/".startswith(f"{item}/") or host_of(value).endswith(f".{item}")
    return value == item or (target.type is TargetType.ADDRESS and value.endswith("@" + item.lstrip("*@")))
