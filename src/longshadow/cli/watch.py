"""`longshadow watch`."""

import signal
import threading
import time
from collections import Counter
from contextlib import closing

import click

from longshadow.cli.options import existing_store, policy_in_force, policy_option, store_option, store_or_new
from longshadow.cli.terminal import remark, say
from longshadow.core.model.effects import Place
from longshadow.core.model.errors import LongshadowError, StoreError
from longshadow.core.rules import review_gap
from longshadow.core.shadow.facts import Reviewed
from longshadow.reports.wording import counted
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.review.background import Lane, background_parts
from longshadow.runtime.review.follow import unread

_POLL_SECONDS = 0.25


@click.command("watch")
@click.option("--once", is_flag=True, help="Catch up, then exit.")
@click.option(
    "--since-minutes",
    "since",
    type=click.IntRange(0, 10**8),
    default=60,
    show_default=True,
    metavar="N",
    help="Also read the sessions in use this long before now.",
)
@policy_option
@store_option
def command(once: bool, since: int, policy_file: str | None, store: str | None) -> int:
    """Run the background lane for short-lived guards, by following their store.

    It does what [review] in the policy asks for, and prints each finding as it is left for the next verdict.
    Exits 1 if some of that could not be done.
    """
    policy = policy_in_force(policy_file)
    if not policy.review.background_parts:
        raise LongshadowError(
            "the policy asks for nothing in the background. Set drift, baselines, forecast or a reviewer in [review]"
        )
    # It may start before the first hook has run, but a mistyped path must not pass for a quiet store.
    with closing(existing_store(store) if store or once else store_or_new(None)) as database:
        engine, tally = Engine(database, policy, (), Place()), _Tally()
        lane = Lane(engine, background_parts(engine), tally.hear)
        try:
            _follow(engine, lane, time.time() - 60 * since, once)
        finally:
            left = lane.close()
    totals = tally.totals
    remark(
        f"{counted(totals['findings'], 'finding')}, {counted(totals['gaps'], 'gap')}, "
        f"{counted(totals['dropped'], 'step')} dropped, {counted(left, 'session')} unfinished, "
        f"{counted(totals['tokens'], 'reviewer token')}."
    )
    return 1 if totals["gaps"] or left else 0


def _follow(engine: Engine, lane: Lane, since: float, once: bool) -> None:
    stop = threading.Event()
    if not once:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        remark(f"Watching {engine.database.path}. Ctrl-C stops.")
    while not stop.is_set():
        try:
            for worker in lane.workers:
                for who in unread(engine, worker.part.name, since):
                    worker.nudge(who)
        except StoreError as error:
            if once:
                raise
            remark(f"{error}; trying again")
            time.sleep(1)
        while once and not lane.wait(_POLL_SECONDS):
            pass
        if once:
            return
        time.sleep(_POLL_SECONDS)


class _Tally:
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._lock = threading.Lock()

    def hear(self, who: Identity, found: Reviewed) -> None:
        with self._lock:
            self.totals.update(dropped=found.dropped, tokens=found.tokens)
            for finding in (notice.finding for notice in found.notices.values() if notice):
                is_gap = finding.rule == review_gap.name
                self.totals["gaps" if is_gap else "findings"] += 1
                name = f"{who.tenant}/{who.id}" if who.tenant else who.id
                say(f"{name}: {'note' if is_gap else finding.decision}[{finding.rule}] {finding.message}")
