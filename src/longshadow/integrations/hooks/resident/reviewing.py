"""The background review of hooks' sessions.

Each project's runs in a process of its own, with that project's policy and variables, so that one project's key or
proxy never serves another. It ends with the resident process, or when it has had nothing to read for a while.
"""

import os
import pickle
import subprocess
import sys
import time
from contextlib import closing, suppress

from msgspec import Struct

from longshadow.core.model.effects import Place
from longshadow.core.policy.schema import Policy
from longshadow.runtime.engine import Engine, Identity
from longshadow.store.files import default_store
from longshadow.store.opening import open_database

_IDLE_SECONDS = 300.0
_LOCK_WAIT_SECONDS = _FINISHING_SECONDS = 60.0


class _Review(Struct):
    policy: Policy
    process: "subprocess.Popen[bytes]"
    used: float = 0.0


class Reviews:
    def __init__(self) -> None:
        self._running: dict[str, _Review] = {}
        self._ending: list[subprocess.Popen[bytes]] = []

    def nudge(self, policy: Policy, root: str, session: str, variables: dict[bytes, bytes]) -> None:
        self.reap()
        if root in self._running and self._running[root].policy != policy:
            self._end(root)
        if not policy.review.background_parts:
            return
        if root not in self._running:
            self._running[root] = _Review(policy, _started(policy, variables))
        review = self._running[root]
        review.used = time.monotonic()
        assert review.process.stdin
        with suppress(BlockingIOError):  # The events wait in the log, and the next nudge brings them too.
            os.write(review.process.stdin.fileno(), session.encode(errors="replace").hex().encode() + b"\n")

    def reap(self) -> None:
        for root, review in list(self._running.items()):
            if review.process.poll() is not None or time.monotonic() - review.used > _IDLE_SECONDS:
                self._end(root)
        self._ending = [process for process in self._ending if process.poll() is None]

    def _end(self, root: str) -> None:
        process = self._running.pop(root).process
        assert process.stdin
        process.stdin.close()
        self._ending.append(process)


def _started(policy: Policy, variables: dict[bytes, bytes]) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-E", "-P", "-m", __name__]
    environment = variables | {b"PYTHONUSERBASE": os.fsencode(getattr(sys.modules["site"], "USER_BASE", None) or "")}
    process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, env=environment, cwd="/")
    assert process.stdin
    process.stdin.write(pickle.dumps((default_store(), policy)))
    os.set_blocking(process.stdin.fileno(), False)
    return process


def main() -> None:
    from longshadow.runtime.review.background import Lane, background_parts, record_failure

    store, policy = pickle.load(sys.stdin.buffer)
    sessions = (Identity(bytes.fromhex(line.decode()).decode()) for line in sys.stdin.buffer)
    with closing(open_database(store, _LOCK_WAIT_SECONDS, create=False)) as database:
        engine = Engine(database, policy, (), Place())
        try:
            lane = Lane(engine, background_parts(engine))
        except Exception as error:  # such as a missing extra: each session is told, as of any other gap
            for who in sessions:
                record_failure(engine, who, error)
            return
        for who in sessions:
            lane.nudge(who)
        lane.wait(_FINISHING_SECONDS)
        lane.close()


if __name__ == "__main__":
    main()
