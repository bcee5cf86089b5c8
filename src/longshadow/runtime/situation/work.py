"""Which files hold work that git cannot restore."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from longshadow.core.effects.paths import SOME_FILES
from longshadow.core.model.lookups import Sight, Unsaved
from longshadow.runtime.situation.git import git, top_of

_MOST, _MOST_IN_AN_IGNORED_FOLDER = 1000, 300
_STATES = {"??": Unsaved.UNTRACKED, "!!": Unsaved.IGNORED}


def present(folder: str, paths: tuple[str, ...]) -> Sight:
    return Sight(
        tuple(path for path in paths if os.path.isdir(path) or (os.path.isfile(path) and os.path.getsize(path)))
    )


def unsaved(folder: str, paths: tuple[str, ...]) -> Sight:
    """With no paths, all of the folder's repository."""
    by_top: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        path = re.sub(r"\$\(\.\.\.\)|\$\{\w+\}", "*", path.removesuffix(f"/{SOME_FILES}"))
        path = glob.escape(path) if os.path.lexists(path) else path
        by_top[top_of(path.partition("*")[0].rstrip("/") or "/")].append(path)
    if not paths:
        if not (top := top_of(folder)):
            return Sight(failed=True)
        by_top[top] = []
    found = [entry for top, inside in by_top.items() for entry in (_in_git(top, inside) if top else _loose(inside))]
    return Sight(tuple(_line(*entry) for entry in found[:_MOST]), more=max(0, len(found) - _MOST))


def _in_git(top: str, paths: list[str]) -> Iterator[tuple[Unsaved, str]]:
    # In a pathspec a star crosses folders, so it also finds what `find` would.
    specs = [spec for path in paths for spec in (path, *[f"{path}/*"] * ("*" in path))]
    options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"]
    options += ["--ignored=matching"] if paths else []
    for entry in git(top, "status", *options, "--", *specs, reads_files=True).split("\0"):
        path = os.path.join(top, entry[3:].rstrip("/"))
        if entry[:2] == "!!":
            yield from ((Unsaved.IGNORED, file) for file in _hit(path, paths))
        elif entry and entry[:2] not in (" D", "D "):
            yield _STATES.get(entry[:2], Unsaved.CHANGED), path


def _hit(ignored: str, patterns: list[str]) -> list[str]:
    """Git names an ignored folder whenever a pattern might match inside it."""

    def matches(path: str) -> bool:
        return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in patterns)

    if matches(ignored):
        return [ignored]
    named = [path for pattern in patterns if pattern.startswith(ignored + "/") for path in glob.glob(pattern)]
    inside = islice(files_under(ignored), _MOST_IN_AN_IGNORED_FOLDER * any("*" in p for p in patterns))
    return named or list(filter(matches, inside))


def _loose(paths: list[str]) -> Iterator[tuple[Unsaved, str]]:
    matches = (match for path in paths for match in glob.iglob(path))
    return islice(((Unsaved.LOOSE, file) for match in matches for file in files_under(match)), _MOST + 1)


def files_under(path: str) -> Iterator[str]:
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def _line(state: Unsaved, path: str) -> str:
    changed_at = os.lstat(path).st_mtime if os.path.lexists(path) else 0.0
    return f"{state} {changed_at:.3f} {path.encode(errors='replace').decode()}"
