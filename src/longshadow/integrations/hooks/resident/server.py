"""The resident process. It handles one event at a time, just as that hook's own process would have.

Only code and models stay between events. The policy is read and the store opened for each, in the hook's folder and
with its variables. Whenever it closes a connection without an answer, the hook judges by itself.
"""

import faulthandler
import gc
import io
import marshal
import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from importlib import import_module
from typing import NamedTuple

from longshadow import hook
from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Policy
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.launch import client_launch
from longshadow.integrations.hooks.outcome import Outcome, failed, handled
from longshadow.integrations.hooks.resident.reviewing import Reviews
from longshadow.integrations.hooks.sockets import paths_in
from longshadow.integrations.hooks.wiring import DEADLINE, GRACE_SECONDS, Options

IDLE_SECONDS = 900.0
_LOOK_SECONDS = 0.5
_SENDING_SECONDS = 2.0
_PRELOADED = ("longshadow.integrations.hooks.handler", "longshadow.core.effects.shell")


class _Call(NamedTuple):
    words: list[str]
    variables: dict[bytes, bytes]
    folder: str
    umask: int
    process: int
    delivery: str
    event: bytes


class _Visit(Host):
    is_resident = True

    def __init__(self, call: _Call, reviews: Reviews) -> None:
        super().__init__(client_launch(call.process), call.delivery)
        self._reviews, self._offline = reviews, call.variables.get(b"HF_HUB_OFFLINE", b"")
        self.left_over: list[Callable[[], None]] = []

    def afterwards(self, work: Callable[[], None]) -> None:
        self.left_over.append(work)

    def review(self, policy: Policy, root: str, session: str) -> None:
        # Unlike a hook, it has the time to download a model.
        self._reviews.nudge(policy, root, session, {**os.environb, b"HF_HUB_OFFLINE": self._offline})


class Resident:
    def __init__(self, state_folder: str, listener: socket.socket, lock: int) -> None:
        self._listener, self._lock, self._paths = listener, lock, paths_in(state_folder)
        self._version, self._socket = hook.version(), os.stat(self._paths[0])
        self._sources: dict[str, tuple[int, int]] = {}
        self._reviews, self._is_open = Reviews(), True

    def run(self) -> None:
        self._listener.settimeout(_LOOK_SECONDS)
        used = looked = time.monotonic()
        self._is_outdated()
        try:
            while self._is_open and time.monotonic() - used < IDLE_SECONDS:
                with suppress(TimeoutError):
                    used = time.monotonic() if self._serve(self._listener.accept()[0]) else used
                if time.monotonic() - looked >= _LOOK_SECONDS:
                    looked = time.monotonic()
                    self._reviews.reap()
                    if not self._has_its_socket() or self._is_outdated():
                        break
        finally:
            self._give_way()

    def _serve(self, channel: socket.socket) -> bool:
        """Whether there was an event: its hook may have stopped waiting."""
        with channel:
            if (call := self._received(channel)) is None or not (options := Options.from_words(call.words)):
                return False
            with suppress(OSError), _within(DEADLINE + GRACE_SECONDS), _as_caller(call):
                visit = _Visit(call, self._reviews)
                with suppress(OSError):  # The hook is gone, and what it brought must still be finished.
                    if outcome := self._outcome(call, options, visit):
                        channel.sendall(marshal.dumps(tuple(outcome)))
                channel.close()
                for work in visit.left_over:
                    with suppress(Exception):  # What it leaves undone stays on record, for the next event to meet.
                        work()
        return True

    def _received(self, channel: socket.socket) -> _Call | None:
        channel.settimeout(_SENDING_SECONDS)
        try:
            channel.sendall(hook.READY)
            with channel.makefile("rb") as stream:
                version, call = marshal.loads(stream.read(2 * hook.MOST_BYTES))
        except (OSError, EOFError, ValueError, TypeError):
            return None
        if version != self._version:
            self._give_way()
            return None
        return _Call(*call)

    def _outcome(self, call: _Call, options: Options, visit: _Visit) -> Outcome | None:
        with redirect_stderr(io.StringIO()) as logged:
            try:
                outcome = handled(call.event, options, visit)
            except LongshadowError as error:
                outcome = failed(str(error), call.event, options, visit)
            except Exception:  # The fault may lie in this process.
                self._give_way()
                return None
        return outcome._replace(complaint=logged.getvalue().encode(errors="replace") + outcome.complaint)

    def _has_its_socket(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.stat(self._paths[0]), self._socket)
        return False

    def _is_outdated(self) -> bool:
        """Whether any code that it has loaded was replaced since."""
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(path, str) and self._sources.setdefault(path, stamp := _stamp(path)) != stamp:
                return True
        return False

    def _give_way(self) -> None:
        """Before the hook hears of it, so that the hook can start the next."""
        if self._is_open:
            self._is_open = False
            for path in self._paths if self._has_its_socket() else ():
                with suppress(OSError):
                    os.unlink(path)
            self._listener.close()
            os.close(self._lock)


def _stamp(path: str) -> tuple[int, int]:
    with suppress(OSError):
        found = os.stat(path)
        return found.st_ino, found.st_mtime_ns
    return 0, 0


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    """Or the process ends, even from native code, and the next hook starts another."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


@contextmanager
def _as_caller(call: _Call) -> Iterator[None]:
    """Nothing else runs in this process, and the next call replaces all of it."""
    for name in os.environb.keys() - call.variables.keys():
        del os.environb[name]
    os.environb.update(call.variables.items() - os.environb.items())
    os.umask(call.umask)
    tempfile.tempdir = None
    os.chdir(call.folder)
    try:
        yield
    finally:
        os.chdir("/")  # or the project's disk could not be unmounted


def main(state_folder: str, listener: str, lock: str) -> None:
    for descriptor in (listener, lock):
        os.set_inheritable(int(descriptor), False)
    resident = Resident(state_folder, socket.socket(fileno=int(listener)), int(lock))
    for name in _PRELOADED:
        import_module(name)
    gc.freeze()
    resident.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
