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
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "import longshadow.runtime.indexing as i; i.in_child()"
)


class _Job(NamedTuple):
    who: Identity
    event: Event
    token: str
    before: dict[str, bytes]
    """The entries that logging the event has changed, as they were."""


class _ErasedError(Exception):
    pass


class Indexer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.patience, self.deadline = math.inf, math.inf
        """Wait for a process no longer than this many seconds, nor past this monotonic time. It then goes on alone."""
        self._running: list[Popen[bytes]] = []

    def __call__(self, who: Identity, event: Event, txn: SessionTransaction) -> bool:
        """Take the event, if it is bulky."""
        event = bulky.demoted(event)
        if (size := bulky.size_of(bulky.content_of(event))) < bulky.BULKY_CHARS:
            return False
        records, token = txn.shadow.records, os.urandom(8).hex()
        records.save()
        names = ["state", *([records.name("call", event.call_id)] if isinstance(event, ToolResult) else [])]
        before = {name: value for name in names if (value := txn.tables.get(name))}
        for fact in bulky.unread_facts(event, size, token, txn.shadow):
            txn.record(fact)
            if isinstance(event, Context) and isinstance(fact, facts.Received):
                event = replace(event, path=fact.source.subject)  # only the caller can follow its links
        machine = who.machine and replace(who.machine, resolve=None)
        job = _Job(Identity(who.id, who.tenant, machine=machine), event, token, before)
        self._engine.database.after_commit(lambda: self._run(job, size))
        return True

    def _run(self, job: _Job, size: int) -> None:
        is_quick = size < bulky.HUGE_CHARS and time.monotonic() < self.deadline
        if is_quick or not self._handed_over(job):
            _index(self._engine, job)
        self._engine.nudge(job.who)

    def _handed_over(self, job: _Job) -> bool:
        """False where there is no Python to start, or it failed."""
        import subprocess

        engine, nowhere = self._engine, subprocess.DEVNULL
        if not sys.executable or getattr(sys, "frozen", False):
            return False
        try:
            event = bulky.with_content(job.event, plain_content(bulky.content_of(job.event)))
            work = (engine.database.location, engine.policy, engine.machine, job._replace(event=event))
            command = [sys.executable, "-I", "-c", _START]
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
            )
        except (LimitError, OSError):
            return False
        assert child.stdin
        with suppress(OSError), child.stdin:  # its exit status tells
            pickle.dump(sys.path, child.stdin)
            pickle.dump(work, child.stdin)
        seconds = min(self.patience, self.deadline - time.monotonic())
        with suppress(subprocess.TimeoutExpired):
            return child.wait(None if seconds == math.inf else max(0.0, seconds)) == 0
        self._running = running = [*(other for other in self._running if other.poll() is None), child]
        if len(running) > _MOST_RUNNING:
            running[0].wait()
        return True


def in_child() -> None:
    location, policy, machine, job = pickle.load(sys.stdin.buffer)
    with closing(open_database(location, _LOCK_WAIT_SECONDS, create=False)) as database:
        _index(Engine(database, policy, (), machine), job)


def shadow_to_read(engine: Engine, who: Identity, pinned: dict[str, bytes]) -> Shadow | None:
    """For slow work that changes nothing, and so need keep no other session waiting. None if the session is gone."""
    if (tables := tables_to_read(engine.database, who.tenant, who.id, pinned)) is None:
        return None
    records = Records(tables, engine.hasher(who.tenant))
    return Shadow(records, engine.policy, load_vocabulary(), who.machine or engine.machine)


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


def _index(engine: Engine, job: _Job) -> None:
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


def limit_waiting(engine: Engine, *, each: float = math.inf, in_all: float = math.inf) -> None:
    """For a caller that must answer within some seconds, whether or not what it was given has been read by then."""
    if isinstance(indexer := engine.take_bulky, Indexer):
        indexer.patience, indexer.deadline = each, time.monotonic() + in_all
