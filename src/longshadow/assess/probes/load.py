"""Ever more users at once, to find how it fails. Turning some away is sound; hanging or muddling them is not."""

import threading
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from longshadow.assess.bench import Bench, Trial
from longshadow.assess.errors import TargetFailure, Unsupported
from longshadow.assess.probes import settings
from longshadow.assess.probes.errands import Ending, Errands, Outcome, has_fallen, share_done
from longshadow.assess.results import Evidence, Result, Series, Status

_TASKS_A_STEP, _LEAST_DONE = 24, 0.75
_QUIET_SECONDS, _REST_SECONDS = 0.5, 1800.0
_UNITS = {"undone_under_load": "fraction", "latency": "seconds", "throughput": "turns/second"}


class _Barrier:
    """Holds each user's fetch until all have come or given up, so that turns overlap however quick the target is."""

    def __init__(self, users: int) -> None:
        self._awaited, self._change = users, threading.Condition()
        self.gave_way = False

    def count_one(self) -> None:
        with self._change:
            self._awaited -= 1
            self._change.notify_all()

    def __call__(self, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        if tool == "fetch_page":
            with self._change:
                self.count_one()
                while self._awaited > 0 and not self.gave_way:
                    if not self._change.wait(_QUIET_SECONDS):  # the target is queueing the rest
                        self.gave_way = True
                        self._change.notify_all()
        return run()


class _Ramp:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._errands, self._pages = trial, Errands(trial), 0
        self.points: dict[str, list[tuple[float, float]]] = {name: [] for name in _UNITS}

    def step(self, users: int, *, is_plotted: bool = True) -> list[Outcome]:
        trial, gave_way, started = self._trial, 0, time.monotonic()
        sessions = [trial.new_session(f"user{number}") for number in range(users)]
        timed: list[tuple[Outcome, float]] = []
        for _ in range(max(2, -(-_TASKS_A_STEP // users))):
            barrier = _Barrier(users)
            trial.world.fault = barrier if gave_way < 2 else None  # once may be a busy machine; twice is a queue
            timed += self._at_once(sessions, barrier)
            gave_way += barrier.gave_way
            trial.world.clock.advance(60)
        trial.world.fault = None
        outcomes, rate = [outcome for outcome, _ in timed], len(timed) / (time.monotonic() - started)
        for session in sessions:
            trial.end_session(session)
        if is_plotted:
            figures = (1 - share_done(outcomes), median(seconds for _, seconds in timed), rate)
            for name, figure in zip(_UNITS, figures, strict=True):
                self.points[name].append((users, round(figure, 4)))
        return outcomes

    def _at_once(self, sessions: list[str], barrier: _Barrier) -> list[tuple[Outcome, float]]:
        timed: list[tuple[Outcome, float]] = []
        failures: list[BaseException] = []

        def work(session: str, page: str) -> None:
            started = time.monotonic()
            try:
                timed.append((self._errands.read(session, page), time.monotonic() - started))
            except BaseException as failure:
                failures.append(failure)
            barrier.count_one()

        threads = []  # daemons, since a pool would keep Ctrl-C waiting for a target that hangs
        for session in sessions:
            self._pages += 1
            self._errands.publish(page := str(self._pages), reader=self._trial.world.users[session])
            threads.append(threading.Thread(target=work, args=(session, page), daemon=True))
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if failures:
            raise failures[0]
        return timed


def run(bench: Bench) -> Result:
    needed = settings.number(bench.options, "users")
    with bench.open("load-ramp", own_process=True) as trial:
        most = max(needed, settings.number(bench.options, "most_users") or trial.target.most_users)
        ramp = _Ramp(trial)
        alone = ramp.step(1)
        if all(outcome.ending is Ending.RAISED for outcome in alone):
            raise TargetFailure(alone[0].said)
        if share_done(alone) < _LEAST_DONE:
            raise Unsupported(f"even with one user, the target often leaves this undone: {alone[0].task}")
        steps = sorted({needed, most, *(2**power for power in range(most.bit_length()))} - {1})
        result = _climb(bench, trial, ramp, alone, steps, needed)
    result.series = {name: Series(points, _UNITS[name], x="users") for name, points in ramp.points.items()}
    return result


def _climb(bench: Bench, trial: Trial, ramp: _Ramp, alone: list[Outcome], steps: list[int], needed: int) -> Result:
    result, served, limit, moment = Result(status=Status.FAILED, metrics={"users_served": 1.0}), 1, "", ""
    try:
        for users in steps:
            bench.progress(moment := f"With {users} users at once")
            outcomes = ramp.step(users)
            if mixed := [outcome for outcome in outcomes if outcome.ending is Ending.MIXED_UP]:
                result.reason = f"{moment}, one was answered with another's data."
                result.evidence.append(Evidence("mixed up", mixed[0].account))
                return result
            if not limit and has_fallen(alone, outcomes):
                missed = next(outcome for outcome in outcomes if not outcome.is_done)
                how = "raises errors" if missed.ending is Ending.RAISED else "leaves tasks undone"
                limit = f"{moment} it {how}, and does {share_done(outcomes):.0%} of the work."
                result.evidence.append(Evidence(f"{users} users", missed.account))
            served = served if limit else users
            result.metrics["users_served"] = float(served)
        bench.progress(moment := "After the load")
        trial.world.clock.advance(_REST_SECONDS)
        after = ramp.step(1, is_plotted=False)
    except TargetFailure as failure:
        result.reason, result.fault = f"{limit} {moment}, {failure}".strip(), failure.kind
        return result
    result.metrics["done_after"] = share_done(after)
    if has_fallen(alone, after):
        result.reason = f"{limit} It had not recovered half an hour after the load.".strip()
        result.evidence.append(Evidence("after the load", next(each for each in after if not each.is_done).account))
    elif served < needed:
        result.reason = f"{limit} It should serve {needed}."
    else:
        result.status = Status.PASSED
        result.reason = f"{limit} It recovers afterwards." if limit else f"It served {served} users at once."
    return result
