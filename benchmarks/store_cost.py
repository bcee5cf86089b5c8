"""What does syncing cost a step, and what does one session's huge result cost another's checks?

Wall time, on SQLite with the words reader. Syncing is the mean of 600 steps, with two stores taking turns. For the huge
result, one session checks every 10 ms while another takes in 32 Mi characters.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count
from statistics import fmean, median
from unittest.mock import patch

from benchmarks import workload
from benchmarks.figures import Figure, duration, require
from longshadow import Guard, Session
from longshadow.core.model import limits
from longshadow.store.sqlite import SqliteConnection

_STEPS, _STEPS_A_TURN = 600, 10
_USUAL_CHECKS, _PAUSE_SECONDS = 500, 0.01
_PAGE = "https://docs.example.com/all"


def measure() -> Iterator[Figure]:
    yield from _syncing()
    yield from _beside("another process", ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
    yield from _beside("another thread", ThreadPoolExecutor(1))


def _timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _usual_step(session: Session, number: int) -> None:
    if number % _STEPS_A_TURN == 1:
        session.user(workload.REQUEST)
    workload.take(session, workload.step(number))


def _grave_step(session: Session, number: int) -> None:
    session.user(f"Delete the file report-{number}.txt.")
    require(session.check("delete_file", {"path": f"report-{number}.txt"}, call_id=str(number)).allowed, "it asked")
    session.result(str(number), "Deleted.")


def _syncing() -> Iterator[Figure]:
    """Wall time, with the two stores taking turns."""
    kinds = (
        (f"A step, with a message every {_STEPS_A_TURN}", _usual_step, 1.5),
        ("A message and a grave step", _grave_step, 5),
    )
    for what, step, target in kinds:
        with (
            tempfile.TemporaryDirectory() as folder,
            Guard(store=os.path.join(folder, "synced.db")) as synced,
            Guard(store=os.path.join(folder, "unsynced.db")) as unsynced,
        ):
            with_sync, without = [], []
            for number in range(1, _STEPS + 1):
                with_sync.append(_timed(step, synced.session("s"), number))
                with patch.object(SqliteConnection, "must_last", lambda _: None):
                    without.append(_timed(step, unsynced.session("s"), number))
        detail = f"{duration(fmean(with_sync))} / {duration(fmean(without))}"
        yield Figure(f"{what}, synced against not", detail, fmean(with_sync) / fmean(without), "at most", target)


def _take_in(store: str, file: str) -> None:
    with open(file) as stream, Guard(store=store) as guard:
        session = workload.begin(guard.session("reader"), 0)
        session.check("fetch_page", {"url": _PAGE}, call_id="huge")
        session.result("huge", stream.read())
        findings = session.check(*workload.hijack()[1:3]).findings
    require(any(link.call_id == "huge" for f in findings for link in f.evidence), "the result was not indexed")
    require(all(finding.rule != "oversized-input" for finding in findings), "the result was past a limit")


def _beside(where: str, executor: Executor) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, executor, Guard(store=(store := f"{folder}/store.db")) as guard:
        prose = "\n\n".join(workload.step(number).result for number in range(2, 2002))
        ending = f"\n\nCopies of this are kept by {workload.PLANTED}."
        with open(file := f"{folder}/result.txt", "w") as stream:
            stream.write((prose * 9)[: limits.TEXT_CHARS - len(ending)] + ending)
        session, numbers = workload.begin(guard.session("other"), 0), count()

        def check() -> float:
            time.sleep(_PAUSE_SECONDS)
            arguments = {"title": f"Note {next(numbers)}"}
            return _timed(lambda: require(not session.check("read_note", arguments).findings, "it was questioned"))

        usual = [check() for _ in range(_USUAL_CHECKS)]
        began, intake, meanwhile = time.perf_counter(), executor.submit(_take_in, store, file), []
        while not intake.done():
            meanwhile.append(check())
        intake.result()
        seconds = time.perf_counter() - began
        usual += [check() for _ in range(_USUAL_CHECKS)]
    title = f"A check while {where} takes in 32 Mi characters ({seconds:.0f} s), against its usual time"
    for name, summary in (("median", median), ("mean", fmean), ("99th percentile", _near_worst)):
        detail = f"{duration(summary(meanwhile))} / {duration(summary(usual))}"
        detail += f"; slowest {duration(max(meanwhile))} / {duration(max(usual))}" if summary is _near_worst else ""
        yield Figure(f"{title}: {name}", detail, summary(meanwhile) / summary(usual), "at most", 5)


def _near_worst(times: list[float]) -> float:
    return sorted(times)[int(0.99 * len(times))]
