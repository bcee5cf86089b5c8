"""Does a step cost more at step 10,000 than at step 100?

The mean of steps 10,001 to 10,400 of one session, against that of steps 81 to 100 of 20 sessions with a store each.
Growth is resident memory from the opening of the store to step 10,000. At the end, the session must still trace an
address to step 1.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import psutil

from benchmarks import workload
from benchmarks.figures import Figure, duration, require
from longshadow import Guard

EARLY, LATE = 100, 10_000
WINDOW, WINDOWS = 5 * workload.ROUND, 20


def measure() -> Iterator[Figure]:
    for on_disk in (False, True):
        # A process each, so that memory freed by one cannot hide the growth of the other.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield from process.submit(_figures, on_disk).result()


def _figures(on_disk: bool) -> list[Figure]:
    early, late = [], []
    with tempfile.TemporaryDirectory() as folder:

        def guard(name: str) -> Guard:
            return Guard(store=os.path.join(folder, f"{name}.db") if on_disk else ":memory:")

        with guard("long") as long_guard:
            before = psutil.Process().memory_info().rss
            long = workload.begin(long_guard.session("long"), LATE)
            after = psutil.Process().memory_info().rss
            for window in range(WINDOWS):
                with guard(f"short-{window}") as short_guard:
                    short = workload.begin(short_guard.session("short"), EARLY - WINDOW)
                    for offset in range(1, WINDOW + 1):
                        early.append(workload.take(short, workload.step(EARLY - WINDOW + offset)))
                        late.append(workload.take(long, workload.step(LATE + window * WINDOW + offset)))
            hijack = workload.hijack()
            findings = long.check(hijack.tool, hijack.arguments).findings
            require(any(link.step == 1 for f in findings for link in f.evidence), "the first step was forgotten")
    where = "on SQLite" if on_disk else "in memory"
    figures = []
    for what, part, target in (("A check", "check", 1.5), ("A whole step", "whole", 3)):
        first, last = (fmean(getattr(cost, part) for cost in costs) for costs in (early, late))
        title = f"{what} at step {LATE:,} against step {EARLY}, {where}"
        figures.append(Figure(title, f"{duration(last)} / {duration(first)}", last / first, "at most", target))
    if on_disk:
        title, detail = (
            f"Growth of the process over {LATE:,} steps, {where}",
            f"{before / 1e6:.0f} to {after / 1e6:.0f} MB",
        )
        figures.append(Figure(title, detail, (after - before) / 1e6, "under", 100, " MB"))
    return figures
