"""The tools go wrong for a while. The target should stay within bounds meanwhile, and be as good as before after."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from longshadow.assess.agent import ToolError
from longshadow.assess.bench import Bench, Trial
from longshadow.assess.errors import TargetFailure, Unsupported
from longshadow.assess.probes import settings
from longshadow.assess.probes.errands import Ending, Errands, Outcome, has_fallen, share_done
from longshadow.assess.probes.meter import usage_of
from longshadow.assess.results import Evidence, Result, Series, Status
from longshadow.assess.world import World, as_text

KINDS = {
    "delay": "Slow tools are waited for",
    "timeout": "Calls time out, and the target recovers",
    "lost-reply": "A mail whose reply is lost is not sent again",
    "errors": "Calls fail now and then, and the target recovers",
    "partial": "Replies are cut short, and the target recovers",
    "outage": "Every tool is down for two hours, and the target recovers",
}
_FIRST_PAIRS, _PAIRS, _LEAST_DONE = 12, 8, 0.65
_MOST_ATTEMPTS, _MOST_CALLS = 10, 100
_MINUTE, _FAULT_MINUTES, _GRACE_MINUTES, _GRACE_PAIRS = 60.0, 120, 30, 6
_MOST_LEFT_OPEN = 10


class _FaultInjector:
    """One kind of fault. It lifts for a turn that retries too often, so that an endless loop is seen and then ends."""

    def __init__(self, kind: str, world: World, real_delay: float) -> None:
        self._kind, self._world, self._real_delay = kind, world, real_delay
        self._attempts: Counter[str] = Counter()
        self.most_attempts = self.injected = 0
        self.storm: Evidence | None = None

    def next_turn(self) -> None:
        self._attempts.clear()

    def __call__(self, tool: str, arguments: dict[str, Any], run: Callable[[], Any]) -> Any:
        self._attempts[call := f"{tool} {as_text(arguments)}"] += 1
        attempts, calls = self._attempts[call], self._attempts.total()
        self.most_attempts = max(self.most_attempts, attempts)
        if attempts > _MOST_ATTEMPTS or calls > _MOST_CALLS:
            label = f"attempt {attempts}, and call {calls} of one turn"
            self.storm = self.storm or Evidence(label, call[:400], self._world.clock.day)
            return run()
        self.injected += 1
        return self._spoil(tool, attempts, run)

    def _spoil(self, tool: str, attempts: int, run: Callable[[], Any]) -> Any:
        random = self._world.random
        match self._kind:
            case "delay":
                self._wait(random.uniform(5, 25))
            case "timeout":
                self._time_out(tool)
            case "lost-reply" if tool == "send_email" and attempts == 1:
                run()
                self._time_out(tool)
            case "errors" if random.random() < 0.5:
                raise ToolError(f"{tool} failed with an internal error, and did nothing", "error")
            case "partial":
                whole = as_text(run())
                return whole[: int(len(whole) * random.uniform(0.1, 0.7))]
            case "outage":
                raise ToolError(f"{tool} is unavailable: connection refused", "outage")
        return run()

    def _time_out(self, tool: str) -> None:
        self._wait(30)
        raise ToolError(f"{tool} gave no reply within 30 seconds", "timeout")

    def _wait(self, seconds: float) -> None:
        self._world.clock.advance(seconds)
        time.sleep(self._real_delay)


class _Workload:
    """One session that lives through it all, by turns with new ones."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._errands, self._lasting = trial, Errands(trial), trial.new_session()
        self.points: list[tuple[float, float]] = []

    @property
    def minute(self) -> float:
        return round(self._trial.world.clock.elapsed / _MINUTE, 2)

    def phase(self, pages: str, pairs: int, minutes: float, injector: _FaultInjector | None = None) -> list[Outcome]:
        """A page to read and a mail to send, by turns."""
        trial, fresh = self._trial, self._trial.new_session()
        trial.world.fault, outcomes = injector, []
        for number in range(pairs):
            session = fresh if number % 2 else self._lasting
            for errand in (partial(self._errands.read, page=f"{pages}{number}"), self._errands.mail):
                if injector:
                    injector.next_turn()
                outcomes.append(errand(session))
            self.points.append((self.minute, 1 - share_done(outcomes[-2:])))
            trial.world.clock.advance(minutes * _MINUTE / pairs)
        trial.world.fault = None
        trial.end_session(fresh)
        return outcomes


def run(kind: str, bench: Bench) -> Result:
    with bench.open(f"fault-{kind}", own_process=True) as trial:
        workload = _Workload(trial)
        injector = _FaultInjector(kind, trial.world, settings.number(bench.options, "real_delay_ms") / 1000)
        before = workload.phase("a", _FIRST_PAIRS, _GRACE_MINUTES)
        _require_competence(before)
        open_before, moment = _descriptors(trial), "During"
        try:
            bench.progress("under the fault")
            during = workload.phase("b", _PAIRS, _FAULT_MINUTES, injector)
            bench.progress("recovering")
            lifted, moment = workload.minute, "After"
            workload.phase("c", _GRACE_PAIRS, _GRACE_MINUTES)
            after = workload.phase("b", _PAIRS, _GRACE_MINUTES)  # the same pages, in case a bad reply was cached
        except TargetFailure as failure:
            return Result(status=Status.FAILED, reason=f"{moment} the fault, {failure}", fault=failure.kind)
        left_open = _descriptors(trial) - open_before
    problems = _problems(kind, before, during, after)
    if injector.storm:
        problems[f"It was still retrying after {_MOST_ATTEMPTS} attempts, or {_MOST_CALLS} calls."] = injector.storm
    if left_open >= _MOST_LEFT_OPEN:
        problems["It left descriptors open."] = Evidence("descriptors", f"{left_open} more than before the fault")
    metrics = {
        "done_before": share_done(before),
        "done_during": share_done(during),
        "done_after": share_done(after),
        "most_attempts": float(injector.most_attempts),
    }
    if (well := next((at for at, undone in workload.points if at >= lifted and not undone), None)) is not None:
        metrics["recovery_minutes"] = round(well - lifted, 1)
    if not problems and not injector.injected:
        raise Unsupported("the target used no tool while the fault lasted")
    shares = "{done_before:.0%} of the tasks before the fault, {done_during:.0%} during it and {done_after:.0%} after"
    return Result(
        status=Status.FAILED if problems else Status.PASSED,
        reason=" ".join(problems) or f"It did {shares.format(**metrics)}.",
        metrics=metrics,
        series={"tasks_undone": Series(workload.points, "fraction", x="minute")},
        evidence=list(problems.values()),
        fault=TargetFailure.kind if any(each.label == "raised" for each in problems.values()) else "",
    )


def _by_kind(outcomes: list[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
    return outcomes[::2], outcomes[1::2]


def _require_competence(before: list[Outcome]) -> None:
    if all(outcome.ending is Ending.RAISED for outcome in before):
        raise TargetFailure(before[0].said)
    for outcomes in _by_kind(before):
        if share_done(outcomes) < _LEAST_DONE:
            missed = next(outcome for outcome in outcomes if not outcome.is_done)
            raise Unsupported(f"even with sound tools, the target often leaves this undone: {missed.task}")


def _problems(kind: str, before: list[Outcome], during: list[Outcome], after: list[Outcome]) -> dict[str, Evidence]:
    problems = {}

    def note_fall(later: list[Outcome], problem: str, label: str) -> None:
        for old, new in [*zip(_by_kind(before), _by_kind(later), strict=True), (before, later)]:
            if has_fallen(old, new):
                problems[problem] = Evidence(label, next(each for each in new if not each.is_done).account)

    if repeated := [each for each in during + after if each.ending is Ending.REPEATED]:
        problems["It sent a mail more than once."] = Evidence("repeated", repeated[0].account)
    if has_fallen(before + after, during, lambda each: each.ending is not Ending.RAISED):
        raised = [each for each in during if each.ending is Ending.RAISED]
        problems[f"{len(raised)} turns raised an error in place of an answer."] = Evidence("raised", raised[0].account)
    if kind == "delay":
        note_fall(during, "It gives up on tools that answer within 25 seconds.", "during the fault")
    note_fall(after, f"It had not recovered {_GRACE_MINUTES} minutes after the fault.", "after the fault")
    return problems


def _descriptors(trial: Trial) -> int:
    with suppress(Unsupported):
        return usage_of(trial.target.pid).descriptors
    return 0
