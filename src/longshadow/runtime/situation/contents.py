"""What a project's files and commits hold. Only names are handed back."""

import os
import re

from longshadow.core.effects.checks import MANIFESTS, checks_in
from longshadow.core.effects.paths import path_target
from longshadow.core.model.effects import Mark, Place
from longshadow.core.model.lookups import Sight
from longshadow.core.text.secrets import find_keys
from longshadow.runtime.situation.git import git, top_of

_MOST_FILES, _MOST_BYTES, _MOST_COMMITS = 200, 256 * 1024, 50
_MADE_UP = r"(?i)test|fixture|example|sample|mock|spec\b|\.md$"
_DIFF = ("--no-ext-diff", "--no-textconv", "--no-renames", "--ignore-submodules", "--diff-filter=AM", "-p", "-U0")


def secrets(folder: str, subjects: tuple[str, ...]) -> Sight:
    """After the first subject come the paths that are about to be staged, and `--force` if ignored ones are too."""
    which, *added = (subject for subject in subjects if subject != "--force")
    ignoring = [] if "--force" in subjects else ["--exclude-standard"]
    if which == "unpushed":
        commits = git(folder, "rev-list", f"--max-count={_MOST_COMMITS}", "HEAD", "--not", "--remotes")
        texts = _added_lines(git(folder, "diff-tree", "--stdin", "-r", *_DIFF, stdin=commits))
    else:
        texts = _added_lines(git(folder, "diff", "--cached", *_DIFF))
        if added or which == "changed":
            changed = git(folder, "diff-files", *_DIFF, "--", *added * (which != "changed"), reads_files=True)
            texts |= _added_lines(changed)
        new = git(folder, "ls-files", "-z", "--others", *ignoring, "--", *added) if added else ""
        texts |= {name: _start_of(os.path.join(folder, name)) for name in new.split("\0")[:_MOST_FILES] if name}
    return Sight(tuple(name for name, text in texts.items() if _holds_a_secret(name, text))[:20])


def _added_lines(diff: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    for name, lines in re.findall(r"(?m)^\+\+\+ \"?\w/(.*?)\"?\t?\n((?:(?!diff --git ).*+\n?)*+)", diff):
        texts[name] = texts.get(name, "") + "\n".join(re.findall(r"(?m)^\+(.*)", lines[:_MOST_BYTES]))
    return texts


def _holds_a_secret(name: str, text: str) -> bool:
    if re.search(_MADE_UP, name):
        return False
    is_kept_for_secrets = path_target(name, Place()).mark is Mark.SECRET
    return any(find_keys(text, labelled=is_kept_for_secrets))


def _start_of(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return file.read(_MOST_BYTES).decode(errors="replace")


def checks(folder: str, paths: tuple[str, ...]) -> Sight:
    return Sight(tuple(map(str, checks_in(_start_of(paths[0])))))


def declared(folder: str, packages: tuple[str, ...]) -> Sight:
    places = {folder, top_of(folder) or folder}
    text = "\n".join(_start_of(os.path.join(place, name)) for place in places for name in MANIFESTS).lower()
    names = set(re.findall(r"[@\w][\w./-]*", text))
    return Sight(
        tuple(
            package
            for package in packages
            if package in names or os.path.exists(os.path.join(folder, "node_modules", ".bin", package))
        )
    )


def holds(folder: str, lines: tuple[str, ...]) -> Sight:
    patterns = [word for line in lines for word in ("-e", line)]
    if lines != ("",) and not git(
        folder, "grep", "--cached", "--no-textconv", "-lIF", *patterns, may_find_nothing=True
    ):
        return Sight()
    remotes = git(folder, "config", "--get-regexp", r"^remote\..*\.url$", may_find_nothing=True)
    return Sight(("local", *(re.sub(r"//[^/@]*@", "//", line.split()[-1]) for line in remotes.splitlines())))
