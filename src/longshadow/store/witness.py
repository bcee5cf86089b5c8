"""A small file beside a SQLite store that counts its synced commits.

SQLite takes a damaged write-ahead log for one that a crash cut short, and goes back to an earlier state in silence.
The store holds the same count, so it then falls behind this file.
"""

import os
import struct
import sys
import time
from binascii import crc32
from contextlib import suppress

from longshadow.core.model.errors import StoreError
from longshadow.store.files import sync_folder_of

SUFFIX = ".synced"
_RECORD = struct.Struct(">Qd")
_CHECKED = struct.Struct(f">{_RECORD.size}sI")


class Witness:
    def __init__(self, store: str, path: str, likely_cause: str) -> None:
        self._store, self.path, self._likely_cause = store, path, likely_cause

    def read(self) -> tuple[int, float]:
        """The count, and when it was reached. A file that is missing or torn proves nothing."""
        with suppress(FileNotFoundError, struct.error), open(self.path, "rb") as file:
            record, checksum = _CHECKED.unpack(file.read(_CHECKED.size))
            if checksum == crc32(record):
                count, when = _RECORD.unpack(record)
                return count, when
        return 0, 0.0

    def make_room(self) -> None:
        """Before the commit, so that a full disk refuses the event whole."""
        if not os.path.exists(self.path) or not os.path.getsize(self.path):
            self.note(0)
            sync_folder_of(self.path)

    def note(self, count: int) -> None:
        self.write(count)
        sync(self.path)

    def write(self, count: int) -> None:
        """Only once that commit is on the disk: the file may be behind the store, and never ahead of it."""
        with open(self.path, "r+b", buffering=0, opener=_private) as file:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
            if count >= self.read()[0]:
                record = _RECORD.pack(count, time.time())
                file.write(_CHECKED.pack(record, crc32(record)))

    def forget(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def loss(self, missing: int, when: float) -> StoreError:
        last = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
        return StoreError(
            f"cannot use the store at {self._store}: it has gone back in time, and lacks {missing:,} acknowledged "
            f"change(s), the last from {last}. {self._likely_cause}. "
            f"To go on without them, delete {self.path}, then repeat any recent rule, rejection or revocation"
        )


def sync(path: str) -> None:
    """Never for the database or its -shm file: closing any descriptor of those would drop SQLite's locks."""
    descriptor = os.open(path, os.O_RDWR)
    try:
        if sys.platform == "darwin":
            import fcntl

            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                return
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)
