"""The folder of backups. Each is a zip file with a manifest, so that any tool can open it."""

import os
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from longshadow.core.model.errors import LongshadowError

MANIFEST = "manifest.json"
SUFFIX, DRAFT = ".zip", ".zip.part"


class Kept(Struct, frozen=True, omit_defaults=True):
    path: str
    """With no symbolic link above it."""
    mode: int
    size: int
    commit: str = ""
    """Its repository's HEAD at the time."""

    @property
    def member(self) -> str:
        return f"files/{self.path.lstrip('/')}"


class Backup(Struct, frozen=True):
    id: str
    time: float
    tenant: str
    session: str
    call: str
    """The command or the tool, less secrets."""
    files: list[Kept]
    gaps: list[str] = []
    """Why other files were not copied."""
    retention_days: int = 0
    """Of the policy that it was made under."""


def path_of(folder: str, id: str) -> str:
    return os.path.join(folder, id + SUFFIX)


def read(folder: str, id: str) -> Backup:
    """Raises LongshadowError."""
    if not id.isalnum() or not os.path.isfile(path := path_of(folder, id)):
        raise LongshadowError(f"there is no backup {id!r} in {folder}; `longshadow restore` lists them")
    try:
        with zipfile.ZipFile(path) as archive:
            return msgspec.json.decode(archive.read(MANIFEST), type=Backup)
    except (zipfile.BadZipFile, KeyError, msgspec.DecodeError):
        raise LongshadowError(f"the backup {path} is damaged") from None


def listed(folder: str) -> list[Backup]:
    """The newest first, less any that cannot be read."""
    found = []
    for entry in entries(folder):
        with suppress(LongshadowError, FileNotFoundError):
            found.append(read(folder, entry.name.removesuffix(SUFFIX)))
    return sorted(found, key=lambda backup: -backup.time)


def entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return [entry for entry in os.scandir(folder) if entry.name.endswith((SUFFIX, DRAFT)) and entry.is_file()]
    return []


def expire(folder: str, before: float) -> int:
    return _remove(folder, lambda entry: entry.stat().st_mtime < before)


def apply_retention(folder: str, days: int) -> int:
    """A copy may have been made under another policy, and the longer period holds."""

    def is_due(entry: os.DirEntry[str]) -> bool:
        if (age := (time.time() - entry.stat().st_mtime) / 86400) > days:
            with suppress(LongshadowError):
                return age > read(folder, entry.name.removesuffix(SUFFIX)).retention_days
        return age > days

    return _remove(folder, is_due)


def erase(folder: str, tenant: str, session: str | None) -> int:
    theirs = {each.id + SUFFIX for each in listed(folder) if each.tenant == tenant and session in (None, each.session)}
    return _remove(folder, lambda entry: entry.name in theirs)


def make_room(folder: str, most_bytes: int) -> None:
    """The oldest go first."""
    with suppress(FileNotFoundError):  # another process is at it
        for entry in sorted(entries(folder), key=lambda entry: -entry.stat().st_mtime):
            if (most_bytes := most_bytes - entry.stat().st_size) < 0:
                os.unlink(entry.path)


def _remove(folder: str, is_due: Callable[[os.DirEntry[str]], bool]) -> int:
    removed = 0
    for entry in entries(folder):
        with suppress(FileNotFoundError):
            if is_due(entry):
                os.unlink(entry.path)
                removed += 1
    return removed
