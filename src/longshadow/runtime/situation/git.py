"""Asking git, in such a way that it runs nothing which a repository's configuration names."""

import os
import shutil
import subprocess

_SECONDS = 5
_HARMLESS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.untrackedCache": "false",
    "protocol.allow": "never",  # a partial clone would fetch what it lacks
    "log.showSignature": "false",
    "submodule.recurse": "false",
}
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}


def top_of(folder: str) -> str:
    """The work tree that holds a path. Empty if none does. Sandboxes leave empty `.git` folders about."""
    while not (os.path.isfile(dot := os.path.join(folder, ".git")) or os.path.lexists(os.path.join(dot, "HEAD"))):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    return folder


def git(
    folder: str,
    *arguments: str,
    reads_files: bool = False,
    stdin: str = "",
    may_find_nothing: bool = False,
    errors: str = "replace",
) -> str:
    """Its output. Raises OSError or SubprocessError. To compare a file, git would put it through a filter first."""
    settings = dict(_HARMLESS)
    if reads_files:
        keys = git(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_find_nothing=True)
        for driver in {key.rpartition(".")[0] for key in keys.split("\0") if key}:
            settings |= {f"{driver}.clean": "", f"{driver}.process": "", f"{driver}.required": "false"}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {**_VARIABLES, "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    done = subprocess.run(
        [_program(folder), "--no-pager", *arguments],
        cwd=folder,
        env=environment,
        input=os.fsencode(stdin),
        capture_output=True,
        timeout=_SECONDS,
    )
    if not (may_find_nothing and done.returncode == 1):
        done.check_returncode()
    return done.stdout.decode(errors=errors)


def _program(folder: str) -> str:
    """Never one that the project has put on the path."""
    top = top_of(folder) + os.sep
    trusted = [
        path
        for path in os.get_exec_path()
        if os.path.isabs(path) and (top == os.sep or not (path + os.sep).startswith(top))
    ]
    if not (program := shutil.which("git", path=os.pathsep.join(trusted))):
        raise FileNotFoundError("git")
    return program
