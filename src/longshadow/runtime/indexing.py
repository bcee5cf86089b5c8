"""Reading bulky content while the store is free, and writing its index in short transactions.

Huge content goes to a process of its own. There it takes the interpreter's lock from no other session's thread, and
is not lost when a hook has to answer.
"""

import math
import os
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from longshadow.core.model.errors import LimitError, StoreError
from longshadow.core.model.events import Context, Event, ToolResult
from longshadow.core.shadow import facts
from longshadow.core.shadow.events import bulky
from longshadow.core.shadow.events.results import plain_content
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.shadow import Shadow
from longshadow.runtime.config import load_vocabulary
from longshadow.runtime.engine import Engine, Identity, SessionTransaction
from longshadow.store.opening import open_database, tables_to_read

if TYPE_CHECKING:
    from subprocess import Popen

_MOST_RUNNING = 2
_LOCK_WAIT_SECONDS = 60.0
_LONGEST_REST = 0.05
_START = "import sys; sys.path[:] = sys.argv[2:]; import longshadow.runtime.indexing as i; i.in_child(sys.argv[1])"


class Job(NamedTuple):
    who: Identity
    event: Event
    token: str
    before: dict[str, bytes]
    """The entries that logging the event has changed, as they were."""
    is_huge: bool


class _ErasedError(Exception):
    pass


def logged_unread(who: Identity, event: Event, txn: SessionTransaction) -> Job | None:
    """Log the event without its content, if that is bulky."""
    event = bulky.demoted(event)
    if (size := bulky.size_of(bulky.content_of(event))) < bulky.BULKY_CHARS:
        return None
    records, token = txn.shadow.records, os.urandom(8).hex()
    records.save()
    names = ["state", *([records.name("call", event.call_id)] if isinstance(event, ToolResult) else [])]
    before = {name: value for name in names if (value := txn.tables.get(name))}
    for fact in bulky.unread_facts(event, size, token, txn.shadow):
        txn.record(fact)
        if isinstance(event, Context) and isinstance(fact, facts.Received):
            event = replace(event, path=fact.source.subject)  # only the caller can follow its links
    machine = who.machine and replace(who.machine, resolve=None)
    return Job(Identity(who.id, who.tenant, machine=machine), event, token, before, size >= bulky.HUGE_CHARS)


class Indexer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.patience = math.inf
        """Wait for a process no longer than this many seconds. It then goes on alone."""
        self._running: list[Popen[bytes]] = []

    def __call__(self, who: Identity, event: Event, txn: SessionTransaction) -> bool:
        """Take the event, if it is bulky."""
        if job := logged_unread(who, event, txn):
            self._engine.database.after_commit(lambda: self._run(job))
        return job is not None

    def _run(self, job: Job) -> None:
        if not (job.is_huge and self._handed_over(job)):
            index(self._engine, job)
        self._engine.nudge(job.who)

    def _handed_over(self, job: Job) -> bool:
        """False where there is no Python to start, or it failed."""
        import subprocess

        try:
            work, child = packed(self._engine, job), start_child(subprocess.PIPE)
        except (LimitError, OSError):
            return False
        assert child.stdin
        with suppress(OSError), child.stdin:  # its exit status tells
            child.stdin.write(work)
        with suppress(subprocess.TimeoutExpired):
            return child.wait(None if self.patience == math.inf else self.patience) == 0
        self._running = running = [*(other for other in self._running if other.poll() is None), child]
        if len(running) > _MOST_RUNNING:
            running[0].wait()
        return True


def packed(engine: Engine, job: Job) -> bytes:
    """All that another process needs in order to do it. Raises LimitError."""
    event = bulky.with_content(job.event, plain_content(bulky.content_of(job.event)))
    return pickle.dumps(
        (engine.policy_of(job.who.tenant), engine.machine, job._replace(event=event), engine.database.location)
    )


def start_child(work: int, then_remove: str = "") -> "Popen[bytes]":
    """It reads `work`, a descriptor, to its end. Raises OSError."""
    import subprocess

    if not sys.executable or getattr(sys, "frozen", False):
        raise FileNotFoundError("python")
    command, nowhere = [sys.executable, "-I", "-c", _START, then_remove, *sys.path], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=work, stdout=nowhere, stderr=nowhere, start_new_session=True)


def in_child(then_remove: str) -> None:
    with removing(then_remove):
        policy, machine, job, location = pickle.load(sys.stdin.buffer)
        with closing(open_database(location, _LOCK_WAIT_SECONDS, create=False)) as database:
            index(Engine(database, policy, (), machine), job)


@contextmanager
def removing(path: str) -> Iterator[None]:
    """A job's file stays only if another try could go better. Without it, the session knows that it has read less."""
    try:
        yield
    except StoreError:
        path = ""
        raise
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)


def shadow_to_read(engine: Engine, who: Identity, pinned: dict[str, bytes]) -> Shadow | None:
    """For slow work that changes nothing, and so need keep no other session waiting. None if the session is gone."""
    if (tables := tables_to_read(engine.database, who.tenant, who.id, pinned)) is None:
        return None
    records = Records(tables, engine.hasher(who.tenant))
    return Shadow(records, engine.policy_of(who.tenant), load_vocabulary(), who.machine or engine.machine)


@contextmanager
def reading(engine: Engine, who: Identity, content: Any) -> Iterator[Shadow]:
    """A session's memory, for work on some content that changes nothing. For bulky content it holds no lock."""
    with engine.transaction(who) as txn:
        if bulky.size_of(content) < bulky.BULKY_CHARS:
            yield txn.shadow
            return
    if (shadow := shadow_to_read(engine, who, {})) is None:
        raise StoreError("the session has just been erased")
    yield shadow


def index(engine: Engine, job: Job) -> None:
    who = job.who
    if (shadow := shadow_to_read(engine, who, job.before)) is None:
        return
    with suppress(_ErasedError):
        for part in bulky.index_of(job.event, job.token, shadow):
            began = time.monotonic()
            with engine.transaction(who) as txn:
                if job.token not in txn.shadow.state.unread:
                    raise _ErasedError
                txn.record(part)
            if not part.is_last:  # SQLite keeps no queue: a writer that waits gets in only if it finds the lock free
                time.sleep(min(2 * (time.monotonic() - began), _LONGEST_REST))


def limit_waiting(engine: Engine, seconds: float) -> None:
    """For a caller that must answer within that time, whether or not what it was given has been read by then."""
    if isinstance(indexer := engine.take_bulky, Indexer):
        indexer.patience = seconds
