"""Bulky content that waits in a file to be indexed, so that a hook can answer first and a crash loses none of it.

A file is written inside the transaction that logs its event, and is locked by whoever is indexing it.
"""

import os
import pickle
import time
from contextlib import suppress
from typing import BinaryIO

from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import Event
from longshadow.runtime import indexing
from longshadow.runtime.engine import Engine, Identity, SessionTransaction

_LOOK_SECONDS = 0.005
_HUGE = ".huge"


class Backlog:
    def __init__(self, engine: Engine, folder: str, seconds: float) -> None:
        """It takes the engine's bulky events from now on. All of its waiting ends after `seconds`."""
        self._engine, self._folder, self._deadline = engine, folder, time.monotonic() + seconds
        self._own: list[str] = []
        engine.take_bulky = self._keep

    def finish(self, who: Identity) -> None:
        """Before a check: have all that this session has read indexed, by whichever process, if there is time."""
        self._work_through([name for name in self._names() if name.startswith(self._prefix(who))], waits=True)

    def take_up(self, *, waits: bool) -> None:
        """Set going whatever nobody is indexing. With `waits`, see what came through this engine to its end."""
        self._work_through(self._own, waits=waits)
        self._work_through(self._names(), waits=False)

    def _keep(self, who: Identity, event: Event, txn: SessionTransaction) -> bool:
        if (job := indexing.logged_unread(who, event, txn)) is None:
            return False
        try:
            work = indexing.packed(self._engine, job)
        except LimitError:  # It will be refused as quickly.
            self._engine.database.after_commit(lambda: indexing.index(self._engine, job))
            return True
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        self._own.append(name := f"{self._prefix(who)}{job.token}{_HUGE * job.is_huge}")
        with open(os.open(os.path.join(self._folder, name), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(work)
        return True

    def _prefix(self, who: Identity) -> str:
        return self._engine.hasher(who.tenant).digest(f"backlog\0{who.id}")[:16]

    def _names(self) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(self._folder)
        return []

    def _work_through(self, names: list[str], *, waits: bool) -> None:
        if names:
            with (
                self._engine.database.transaction()
            ):  # Whoever was writing one of them has now committed, or never will.
                pass
        for path in (os.path.join(self._folder, name) for name in names):
            is_handed_on = False
            while os.path.exists(path):
                with suppress(FileNotFoundError), open(path, "rb") as file:
                    if _locked(file) and os.path.exists(path):
                        # If a process of its own has failed at it, this one finds out why.
                        is_handed_on = self._begin(path, file, may_hand_on=not is_handed_on)
                if not waits or time.monotonic() >= self._deadline:
                    break
                time.sleep(_LOOK_SECONDS * os.path.exists(path))

    def _begin(self, path: str, file: BinaryIO, *, may_hand_on: bool) -> bool:
        """Whether another process goes on with it. That one inherits the lock."""
        if may_hand_on and (path.endswith(_HUGE) or time.monotonic() >= self._deadline):
            with suppress(OSError):
                indexing.start_child(file.fileno(), path)
                return True
        with indexing.removing(path), suppress(EOFError, pickle.UnpicklingError):  # cut short, and so never logged
            policy, machine, job, _ = pickle.load(file)
            indexing.index(Engine(self._engine.database, policy, (), machine), job)
        return False


def _locked(file: BinaryIO) -> bool:
    import fcntl

    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
