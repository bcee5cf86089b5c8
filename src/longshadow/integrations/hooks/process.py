"""A hook that judges in its own process: an event on standard input, and an answer on standard output in time."""

import _thread
import faulthandler
import gc
import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from longshadow.core.model import limits
from longshadow.core.model.errors import LongshadowError
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.launch import client_launch
from longshadow.integrations.hooks.outcome import BLOCK, Outcome, blocks, failed, handled
from longshadow.integrations.hooks.wiring import GRACE_SECONDS, Options

if TYPE_CHECKING:
    from longshadow.hook import Attempt

_LEAST_SECONDS = 2.0
"""Left even after a resident process has used up the deadline: the policy says what a failure means."""


def enter(options: Options) -> NoReturn:
    """Try the resident process first."""
    try:
        from longshadow.hook import hand_over
        from longshadow.store.files import state_folder

        folder = options.home or state_folder()
    except Exception:  # whatever is broken, judging will say so
        HookProcess(options).run()
    take_over(options.words(), folder, hand_over(options.words(), folder))


def take_over(words: list[str], state_folder: str, attempt: "Attempt") -> NoReturn:
    """No resident process has answered. Start one for the next event, and judge this one."""
    if (options := Options.from_words(words)) is None:
        sys.exit(f"these are not the arguments of a hook: {words}")
    with suppress(Exception):
        from longshadow.integrations.hooks.resident.starting import start

        start(state_folder)
    HookProcess(options, attempt).run()


class HookProcess:
    def __init__(self, options: Options, attempt: "Attempt | None" = None) -> None:
        self._options, self._seconds = options, options.deadline
        self._event, self._host = b"", Host()
        if attempt:
            self._event, self._host = attempt.read, Host(delivery=attempt.id, is_repeat=attempt.was_sent)
            self._seconds = max(_LEAST_SECONDS, attempt.began + options.deadline - time.monotonic())
        self._ending = _thread.allocate_lock()

    def run(self) -> NoReturn:
        gc.disable()  # The process lives for a fraction of a second, and makes little garbage.
        try:
            _thread.start_new_thread(self._watch_the_clock, ())
            # Native code can keep that thread from running. This exits 1, which the installed command turns into 2.
            faulthandler.dump_traceback_later(self._seconds + GRACE_SECONDS, exit=True, file=2)
            if sys.stdin.isatty():
                raise LongshadowError("this command is for a coding agent to run, with an event on standard input")
            self._event += sys.stdin.buffer.read(limits.RECORD_BYTES + 1 - len(self._event))
            self._host.launch = client_launch()
            self._end(handled(self._event, self._options, self._host))
        except LongshadowError as error:
            self._fail(str(error))
        except ImportError as error:
            self._fail(f"its installation is broken ({error})")
        except BaseException as error:
            self._fail(f"it crashed ({type(error).__name__})")

    def _watch_the_clock(self) -> None:
        time.sleep(self._seconds)
        self._fail(f"it ran out of time after {self._options.deadline:g} seconds")

    def _fail(self, cause: str) -> NoReturn:
        self._end(failed(cause, self._event, self._options, self._host))

    def _end(self, outcome: Outcome) -> NoReturn:
        self._ending.acquire()  # Never released: of the two threads, one answers.
        status = outcome.status
        try:
            if outcome.answer:
                print(outcome.answer.decode(), end="", flush=True)
            if outcome.complaint:
                os.write(2, outcome.complaint)
        except OSError:
            status = status or BLOCK * blocks(self._event, self._options, self._host)
        os._exit(status)  # Tearing the interpreter down would take a tenth of the run.
