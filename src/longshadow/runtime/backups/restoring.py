"""Bringing a backup back, over nothing that would be lost."""

import os
import stat
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from longshadow.core.model.errors import LongshadowError
from longshadow.runtime.backups import archives
from longshadow.runtime.backups.archives import Backup, Kept
from longshadow.runtime.situation.git import git, top_of
from longshadow.store.files import write_whole


class Fate(Enum):
    UNCHANGED = auto()
    RESTORED = auto()
    BESIDE = auto()
    """There is newer work at its path."""
    FAILED = auto()


class Restored(NamedTuple):
    fate: Fate
    path: str
    cause: str = ""


def restore(folder: str, backup: Backup, to: str | None = None) -> Iterator[Restored]:
    """Where the files were, or under `to`. Raises LongshadowError if the backup is damaged."""
    as_committed = cache(_as_committed)
    common = os.path.commonpath([os.path.dirname(file.path) for file in backup.files])
    with zipfile.ZipFile(archives.path_of(folder, backup.id)) as archive:
        for file in backup.files:
            try:
                content = archive.read(file.member)
            except (zipfile.BadZipFile, KeyError):
                raise LongshadowError(f"the backup {archive.filename} is damaged at {file.path}") from None
            path = os.path.join(os.path.realpath(to), os.path.relpath(file.path, common)) if to else file.path
            try:
                is_committed = not to and os.path.isfile(path) and path in as_committed(top_of(path), file.commit)
                yield _put_back(path, content, file, backup.id, is_committed)
            except OSError as error:
                yield Restored(Fate.FAILED, path, error.strerror or "")


def _put_back(path: str, content: bytes, file: Kept, id: str, is_committed: bool) -> Restored:
    if os.path.realpath(above := os.path.dirname(path)) != above:
        return Restored(Fate.FAILED, path, "a folder above it is now a link to somewhere else")
    present = _content(path)
    if present == content:
        return Restored(Fate.UNCHANGED, path)
    fate = Fate.RESTORED
    if os.path.lexists(path) and not (present == b"" or is_committed):
        fate, path = Fate.BESIDE, f"{path}.restored-{id}"
        if os.path.lexists(path):
            return Restored(fate, path) if _content(path) == content else Restored(Fate.FAILED, path, "it has changed")
    os.makedirs(above, exist_ok=True)
    if stat.S_ISLNK(file.mode):
        with suppress(FileNotFoundError):
            os.unlink(path)
        os.symlink(os.fsdecode(content), path)
    else:
        write_whole(path, content, private=True)
        os.chmod(path, file.mode & 0o777)
    return Restored(fate, path)


def _content(path: str) -> bytes | None:
    if os.path.islink(path):
        return os.fsencode(os.readlink(path))
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read()


def _as_committed(top: str, commit: str) -> set[str]:
    """The files that are just as that commit has them: what a reset leaves, and git can bring back."""
    if top and commit.isalnum():
        with suppress(OSError, subprocess.SubprocessError):
            # Lower case marks a file whose changes git has been told to overlook.
            watched = {line[2:] for line in git(top, "ls-files", "-v", "-z").split("\0") if line.startswith("H ")}
            held = git(top, "ls-tree", "-r", "-z", "--name-only", commit).split("\0")
            changed = git(top, "diff", "--name-only", "-z", "--no-renames", commit, "--", reads_files=True).split("\0")
            return {os.path.join(top, name) for name in watched.intersection(held).difference(changed)}
    return set()
