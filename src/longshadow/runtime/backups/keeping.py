"""Copying what a call is about to destroy."""

import glob
import os
import stat
import subprocess
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

import msgspec

from longshadow.core.effects.paths import SOME_FILES
from longshadow.core.model.effects import Doomed
from longshadow.core.policy.schema import Storage
from longshadow.runtime.backups import archives
from longshadow.runtime.backups.archives import Backup, Kept
from longshadow.runtime.situation.git import git, top_of
from longshadow.runtime.situation.work import files_under
from longshadow.store.files import sync_folder_of

MOST_FILES, _MOST_STASHES = 2000, 100
_UNREADABLE = "they, or their names, cannot be read"
_AS_A_PATCH = (
    *("--patch", "--binary", "--include-untracked"),
    *("--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"),
)
SHARE = 5
"""One backup may take this fraction of the room, so that it cannot push out all the others."""


def keep(folder: str, storage: Storage, doomed: Doomed, tenant: str, session: str, call: str, least_room: int) -> str:
    """Returns why not all of it was copied, if so."""
    room, gaps = storage.backups_megabytes * 1_000_000, set(doomed.gaps)
    try:
        patches = dict(patch for place in doomed.stashes_in for patch in _stashes(place, gaps))
        found = [
            *_files(doomed.paths, gaps),
            *(Kept(path, stat.S_IFREG | 0o600, len(text)) for path, text in patches.items()),
        ]
        if len(files := _within(room // SHARE, found)) < len(found):
            gaps.add("they are too large or too many")
        if files:
            days = storage.retention_days
            backup = Backup(os.urandom(4).hex(), time.time(), tenant, session, call, files, sorted(gaps), days)
            _write(folder, backup, patches)
            archives.apply_retention(folder, days)
            archives.make_room(folder, max(room, least_room * 1_000_000))
    except (OSError, subprocess.SubprocessError) as error:
        return f"No copy was kept of the work that this destroys ({getattr(error, 'strerror', '') or 'git failed'})."
    return f"No copy was kept of some files that this may destroy: {'; '.join(sorted(gaps))}." if gaps else ""


def _files(patterns: Iterable[str], gaps: set[str]) -> Iterator[Kept]:
    head_of = cache(_head)
    paths = sorted(pattern.removesuffix(f"/{SOME_FILES}") for pattern in patterns)
    if any("\ufffd" in path and not os.path.lexists(path) for path in paths):  # as a look spells what is not UTF-8
        gaps.add(_UNREADABLE)
    named = (match for path in paths for match in ([path] if os.path.lexists(path) else glob.iglob(path)))
    listed = list(islice((file for match in named for file in files_under(match)), MOST_FILES + 1))
    if len(listed) > MOST_FILES:
        gaps.add("there are too many")
    for above, name in map(os.path.split, dict.fromkeys(listed)):
        with suppress(FileNotFoundError):
            found = os.lstat(path := os.path.join(os.path.realpath(above), name))
            is_file, is_link = stat.S_ISREG(found.st_mode), stat.S_ISLNK(found.st_mode)
            # One such file must not cost the others their copy. A zip file holds only names in UTF-8.
            if (is_file and not os.access(path, os.R_OK)) or path.encode(errors="replace").decode() != path:
                gaps.add(_UNREADABLE)
            elif is_file or is_link:
                yield Kept(path, found.st_mode, found.st_size, head_of(top_of(os.path.dirname(path))))


def _head(top: str) -> str:
    return git(top, "rev-parse", "--quiet", "--verify", "HEAD", may_find_nothing=True).strip() if top else ""


def _stashes(place: str, gaps: set[str]) -> Iterator[tuple[str, bytes]]:
    """Each as a patch, under the name that it would come back as."""
    top = os.path.realpath(top_of(place)) if top_of(place) else ""
    commits = git(top, "stash", "list", "--format=%H").split() if top else []
    if len(commits) > _MOST_STASHES:
        gaps.add(f"only the latest {_MOST_STASHES} stashes are copied")
    for commit in commits[:_MOST_STASHES]:
        patch = git(top, "stash", "show", *_AS_A_PATCH, commit, errors="surrogateescape")
        yield os.path.join(top, f"stash-{commit[:8]}.patch"), patch.encode(errors="surrogateescape")


def _within(room: int, found: list[Kept]) -> list[Kept]:
    """The smallest first: source files matter more than one huge dump."""
    files = []
    for file in sorted(found, key=lambda file: file.size)[:MOST_FILES]:
        if (room := room - file.size) >= 0:
            files.append(file)
    return sorted(files, key=lambda file: file.path)


def _write(folder: str, backup: Backup, patches: dict[str, bytes]) -> None:
    """On the disk, whole or not at all, before the call may run."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    path, draft = archives.path_of(folder, backup.id), os.path.join(folder, backup.id + archives.DRAFT)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            with zipfile.ZipFile(stream, "w", strict_timestamps=False) as archive:
                archive.writestr(archives.MANIFEST, msgspec.json.encode(backup))
                for file in backup.files:
                    if file.path in patches or stat.S_ISLNK(file.mode):
                        archive.writestr(file.member, patches.get(file.path) or os.fsencode(os.readlink(file.path)))
                    else:
                        archive.write(file.path, file.member)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
        sync_folder_of(path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
