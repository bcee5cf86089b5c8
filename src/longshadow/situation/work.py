"""Which files hold work that git cannot restore."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from longshadow.effects.paths import SOME_FILES
from longshadow.model.lookups import Sight, Unsaved
from longshadow.situation.git import git, top_of

_MOST = 1000
_STATES = {"??": Unsaved.UNTRACKED, "!!": Unsaved.IGNORED}


def present(folder: str, paths: tuple[str, ...]) -> Sight:
    return Sight(
        tuple(path for path in paths if os.path.isdir(path) or (os.path.isfile(path) and os.path.getsize(path)))
    )


def unsaved(folder: str, paths: tuple[str, ...]) -> Sight:
    """With no paths, all of the folder's repository."""
    by_top: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        path = path.removesuffix(f"/{SOME_FILES}").replace("$(...)", "*")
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
        if entry and entry[:2] not in (" D", "D "):
            yield _STATES.get(entry[:2], Unsaved.CHANGED), os.path.join(top, entry[3:].rstrip("/"))


def _loose(paths: list[str]) -> Iterator[tuple[Unsaved, str]]:
    matches = (match for path in paths for match in glob.iglob(path))
    return islice(((Unsaved.LOOSE, file) for match in matches for file in _files_under(match)), _MOST + 1)


def _files_under(path: str) -> Iterator[str]:
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def _line(state: Unsaved, path: str) -> str:
    changed_at = os.lstat(path).st_mtime if os.path.lexists(path) else 0.0
    return f"{state} {changed_at:.3f} {path.encode(errors='replace').decode()}"
