"""One hook process: an event on standard input, an answer on standard output, and no way to fail in silence.

Clients run the tool after a timeout, after exit status 1, and in some cases after a silent 2. So every failure on a
tool event ends as status 2 with a reason. On any other event it ends as a warning: a user must never be locked out.
"""

import _thread
import faulthandler
import gc
import json
import os
import sys
import time
from typing import Any, NoReturn

from longshadow.core.model import limits
from longshadow.core.model.errors import LongshadowError
from longshadow.integrations.hooks.launch import client_launch
from longshadow.integrations.hooks.wiring import FAILURES, Moment, Options, likely_moment

BLOCK = 2
_GRACE_SECONDS = 4


class HookProcess:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._input = b""
        self._fails_closed = not options.observe
        self._ending = _thread.allocate_lock()

    def run(self) -> NoReturn:
        gc.disable()  # The process lives for a fraction of a second, and makes little garbage.
        os.environ["HF_HUB_OFFLINE"] = "1"  # A download would outlast the hook. `install` fetches the reader.
        try:
            _thread.start_new_thread(self._watch_the_clock, ())
            # Native code can keep that thread from running. This exits 1, which the installed command turns into 2.
            faulthandler.dump_traceback_later(self._options.deadline + _GRACE_SECONDS, exit=True, file=2)
            self._end(0, self._answer())
        except LongshadowError as error:
            self._fail(str(error))
        except ImportError as error:
            self._fail(f"its installation is broken ({error})")
        except BaseException as error:
            self._fail(f"it crashed ({type(error).__name__})")

    def _answer(self) -> dict[str, Any]:
        if sys.stdin.isatty():
            raise LongshadowError("this command is for a coding agent to run, with an event on standard input")
        self._input = sys.stdin.buffer.read(limits.RECORD_BYTES + 1)
        from longshadow.integrations.hooks import pinned
        from longshadow.integrations.hooks.handler import answer

        options = self._options
        if options.home:
            os.environ["LONGSHADOW_HOME"] = options.home
            options = options._replace(offered_policy=os.environ.pop("LONGSHADOW_POLICY", None))
            pinned.restore()
        return answer(self._input, options, self._set_fails_closed, client_launch())

    def _set_fails_closed(self, fails_closed: bool) -> None:
        self._fails_closed = fails_closed

    def _watch_the_clock(self) -> None:
        time.sleep(self._options.deadline)
        self._fail(f"it ran out of time after {self._options.deadline:g} seconds")

    def _fail(self, cause: str) -> NoReturn:
        moment, client = self._moment(), self._options.client
        blocks = self._fails_closed and moment.concerns_a_tool
        consequence = FAILURES[moment]
        if moment is Moment.CALL:
            consequence += ", so it was not run" if blocks else ", and let it run"
        message = (
            f"{consequence}: {cause.rstrip('.')}. In another terminal, the user can run `longshadow doctor` to repair "
            f"it, or `longshadow uninstall {client.name}` to go on without it."
        )
        self._end(BLOCK if blocks else 0, {} if blocks else {"systemMessage": message}, message)

    def _moment(self) -> Moment:
        try:
            return likely_moment(self._options.client, json.loads(self._input.decode("utf-8-sig", "replace")))
        except Exception:
            return Moment.CALL

    def _end(self, status: int, answer: dict[str, Any], complaint: str = "") -> NoReturn:
        self._ending.acquire()  # Never released: of the two threads, one answers.
        try:
            if answer:
                print(json.dumps(answer), flush=True)
            if complaint:
                shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in complaint)
                os.write(2, f"{shown}\n".encode())
        except OSError:
            status = status or BLOCK * (self._fails_closed and self._moment().concerns_a_tool)
        os._exit(status)  # Tearing the interpreter down would take a tenth of the run.
