"""Spreading files over processes. Outcomes come back in the order of the files, however many there are."""

import heapq
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from typing import NamedTuple

from longshadow.audit.judging import audit_file
from longshadow.audit.results import Outcome, Settings
from longshadow.transcripts import Problem

_SHARD_BYTES = 64 * 1024
_SHARDS_PER_JOB = 4
_MOST_JOBS = 61  # what Windows can wait for


class _Task(NamedTuple):
    source: str
    shard: tuple[int, int]


def audit_files(
    files: Sequence[str], settings: Settings, jobs: int = 1, progress: Callable[[float], None] = lambda share: None
) -> Generator[Outcome, None, None]:
    """`progress` is told the share of the input that is done. With one job, no process is started."""
    sizes = {file: _size(file) for file in files}
    total, done = sum(sizes.values()), 0.0
    plan = {file: _tasks(file, sizes[file], total, jobs) for file in files}
    queued = [task for tasks in plan.values() for task in tasks]
    with closing(_Pool(queued if len(queued) > 1 else [], settings, jobs)) as pool:
        for file, tasks in plan.items():
            parts = []
            if not tasks or len(queued) == 1:
                yield from audit_file(file, settings)
                progress((done := done + sizes[file]) / total)
                continue
            for task in tasks:
                parts.append(pool.outcomes(task))
                progress((done := done + sizes[file] / len(tasks)) / total)
            yield from heapq.merge(*parts, key=lambda outcome: outcome.line or math.inf)


def _size(file: str) -> int:
    with suppress(OSError):
        return os.path.getsize(file) + 1
    return 1


def _tasks(file: str, size: int, total: int, jobs: int) -> list[_Task]:
    """None for a file that this process must read itself, such as a pipe."""
    if jobs == 1 or file == "-" or file.startswith(("/dev/fd/", "/dev/stdin", "/proc/")) or not os.path.isfile(file):
        return []
    count = max(1, min(size // _SHARD_BYTES, _SHARDS_PER_JOB * jobs * size // total))
    return [_Task(file, (index, count)) for index in range(count)]


class _Pool:
    """A process pool that outlives the death of a worker, and finds out which task killed it."""

    def __init__(self, tasks: list[_Task], settings: Settings, jobs: int) -> None:
        self._settings, self._jobs = settings, min(jobs, len(tasks), _MOST_JOBS)
        self._futures: dict[_Task, Future[list[Outcome]]] = {}
        self._executor: ProcessPoolExecutor | None = None
        self._others = set(multiprocessing.active_children())
        self._start(tasks)

    def outcomes(self, task: _Task) -> list[Outcome]:
        with suppress(BrokenProcessPool):
            return self._futures.pop(task).result()
        # Every unfinished task fails with the guilty one. Alone, this one can only fail by its own fault.
        self._start([task])
        unfinished = [other for other, future in self._futures.items() if other != task and _was_lost(future)]
        try:
            return self._futures.pop(task).result()
        except BrokenProcessPool:
            part = "it" if task.shard[1] == 1 else "some or all of it"
            return [Problem(task.source, 0, f"the process that was reading this file died, so {part} was not judged")]
        finally:
            self._start(unfinished)

    def _start(self, tasks: list[_Task]) -> None:
        self.close()
        if not tasks:
            return
        # Not forked: the progress bar has a thread.
        self._executor = ProcessPoolExecutor(self._jobs, multiprocessing.get_context("spawn"), _become_worker)
        for task in tasks:
            try:
                self._futures[task] = self._executor.submit(_work, task, self._settings)
            except BrokenProcessPool as error:
                self._futures[task] = Future()
                self._futures[task].set_exception(error)

    def close(self) -> None:
        if self._executor:
            # After Ctrl-C nobody wants to wait for a long file to be finished.
            for worker in set(multiprocessing.active_children()) - self._others:
                worker.terminate()
            self._executor.shutdown()
            self._executor = None


def _was_lost(future: Future[list[Outcome]]) -> bool:
    return not future.done() or future.exception() is not None


def _work(task: _Task, settings: Settings) -> list[Outcome]:
    return list(audit_file(task.source, settings, task.shard))


def _become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
