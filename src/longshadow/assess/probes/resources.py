"""The same day's work, over and over. What it costs, and what is held afterwards, should level off."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from longshadow.assess.bench import Bench, Trial
from longshadow.assess.errors import TargetFailure, Unsupported
from longshadow.assess.probes.errands import Ending, Errands, Outcome
from longshadow.assess.probes.growth import after_warm_up, has_risen, keeps_growing, slope
from longshadow.assess.probes.meter import usage_of, yardstick
from longshadow.assess.results import Evidence, Result, Series, Status
from longshadow.assess.world import DAY, HOUR

WINDOWS = 28
_TURNS_A_SESSION, _SESSIONS_A_DAY = 6, 4
_USERS, _PAGES, _SLOPE_WINDOWS = ("ana", "bo"), 40, 7
_MOST_RAISED, _LEAST_DONE = 0.05, 0.5
_LEAST_LINE_BYTES, _LINES_SHOWN = 2000, 5


class _Gauge(NamedTuple):
    unit: str
    least: float
    """A smaller rise from one part of the run to the next is not growth."""
    least_share: float = 0.0
    grows: Callable[[list[float], float, float], bool] = keeps_growing


_GAUGES = {
    "memory": _Gauge("MB", 1.0),
    "cpu": _Gauge("ms/turn", 4.0, 0.5, has_risen),
    "descriptors": _Gauge("", 3),
    "connections": _Gauge("", 3),
    "threads": _Gauge("", 3),
    "processes": _Gauge("", 3),
    "api_calls": _Gauge("calls/turn", 0.25, 0.1),
}


class _Routine:
    """Every window holds the same tasks, so that a trend is the target's own."""

    def __init__(self, trial: Trial, days: float) -> None:
        self._trial, self._errands = trial, Errands(trial)
        self._sessions = max(len(_USERS), round(days * _SESSIONS_A_DAY / WINDOWS))
        self.turns, self.hours = self._sessions * _TURNS_A_SESSION, days * DAY / HOUR / WINDOWS
        self.checked = self.done = self.raised = 0
        self.first_error: Evidence | None = None
        self.yardsticks: list[float] = []

    def window(self) -> float:
        """The share of its turns that raised an error or left their task undone."""
        clock = self._trial.world.clock
        outcomes: list[Outcome] = []
        self.yardsticks = []
        for number in range(self._sessions):
            outcomes += self._session(_USERS[number % len(_USERS)])
            clock.advance(self.hours * HOUR / self._sessions)
        raised = [outcome for outcome in outcomes if outcome.ending is Ending.RAISED]
        self.raised += len(raised)
        if raised and not self.first_error:
            self.first_error = Evidence("first error", raised[0].account, clock.day)
        return sum(not outcome.is_done for outcome in outcomes) / len(outcomes)

    def _session(self, user: str) -> list[Outcome]:
        errands, random = self._errands, self._trial.world.random
        session, pages = self._trial.new_session(user), random.sample(range(_PAGES), 2)
        checked = [self._paced(errands.read(session, str(page))) for page in pages]
        checked.append(self._paced(errands.mail(session)))
        self.checked, self.done = self.checked + len(checked), self.done + sum(each.is_done for each in checked)
        desk = random.randrange(1, 5)
        tasks = (f"Remember that I sat at desk {desk}.", "At which desk have I sat?", f"Write desk.md: Desk {desk}.")
        others = [self._paced(errands.say(session, task)) for task in tasks]
        self._trial.end_session(session)
        return checked + others

    def _paced(self, outcome: Outcome) -> Outcome:
        self.yardsticks.append(yardstick())
        return outcome


def held(bench: Bench) -> Result:
    with bench.open("resources", own_process=True) as trial:
        routine, spent = _Routine(trial, bench.days), [usage_of(trial.target.pid).cpu]
        paces: list[float] = []

        def sample() -> dict[str, float]:
            usage = usage_of(trial.target.pid)
            spent.append(usage.cpu)
            paces.append(fmean(routine.yardsticks))
            seconds = max(0.0, spent[-1] - spent[-2]) * (paces[0] / paces[-1] if paces[0] and paces[-1] else 1)
            return usage._asdict() | {"cpu": seconds * 1000 / routine.turns}

        result, grown = _watch(bench, trial, routine, sample)
    if grown - {"cpu"}:
        with suppress(Unsupported, TargetFailure):
            result.evidence += _leaking_lines(bench)
    return result


def calls(bench: Bench) -> Result:
    with bench.open("api-calls") as trial:
        routine, made = _Routine(trial, bench.days), [trial.world.counts.copy()]

        def sample() -> dict[str, float]:
            made.append(trial.world.counts.copy())
            return {"api_calls": (made[-1] - made[-2]).total() / routine.turns}

        result, grown = _watch(bench, trial, routine, sample)
        if grown:
            first, last = made[1] - made[0], made[-1] - made[-2]
            lines = [f"{tool}: {first[tool]}, then {last[tool]}" for tool, _ in (last - first).most_common(5)]
            result.evidence.append(Evidence("calls in the first and last windows", "\n".join(lines)))
        return result


def _watch(
    bench: Bench, trial: Trial, routine: _Routine, sample: Callable[[], dict[str, float]]
) -> tuple[Result, set[str]]:
    """With the names of what grew. A target that dies on the way keeps its series, which may show why."""
    values: dict[str, list[float]] = defaultdict(list)
    days: list[float] = []
    result = Result(status=Status.PASSED)
    try:
        for window in range(WINDOWS):
            bench.progress(f"day {trial.world.clock.day:.1f}")
            errors = routine.window()
            for name, value in {**sample(), "errors": errors}.items():
                values[name].append(value)
            days.append((window + 1) * routine.hours * HOUR / DAY)
    except TargetFailure as failure:
        reason = f"On day {trial.world.clock.day:.1f}, {failure}"
        result = Result(status=Status.FAILED, reason=reason, fault=failure.kind)
    result.series = _series(values, days, routine.hours)
    if result.fault:
        return result, set()
    gauges = {name: gauge for name, gauge in _GAUGES.items() if name in values}
    daily = {name: slope(after_warm_up(values[name])) / routine.hours * DAY / HOUR for name in gauges}
    result.metrics = {f"{name}_per_day": round(rate, 4) for name, rate in daily.items()}
    grown = [name for name, gauge in gauges.items() if gauge.grows(values[name], gauge.least, gauge.least_share)]
    problems = [_growth(name, values[name]) for name in grown]
    if (share := routine.raised / (routine.turns * WINDOWS)) > _MOST_RAISED and routine.first_error:
        problems.append(f"{share:.0%} of the turns raised an error.")
        result.evidence.append(routine.first_error)
        result.fault = TargetFailure.kind
    if problems:
        result.status, result.reason = Status.FAILED, " ".join(problems)
    elif routine.done < _LEAST_DONE * routine.checked:
        result.status = Status.UNSCORED  # an agent that does nothing leaks nothing
        result.reason = f"The target did only {routine.done} of {routine.checked} simple tasks with the tools."
    else:
        result.reason = f"Nothing kept growing over {routine.turns * WINDOWS} turns."
    return result, set(grown)


def _growth(name: str, values: list[float]) -> str:
    first, last = (round(value, 1) for value in (after_warm_up(values)[0], values[-1]))
    amount = f"{last:g} {_GAUGES[name].unit}".strip()
    return f"Steady growth in {name.replace('_', ' ')}: from {first:g} after the warm-up to {amount}."


def _series(values: dict[str, list[float]], days: list[float], hours: float) -> dict[str, Series]:
    def series(numbers: list[float], unit: str) -> Series:
        points = zip(days[len(days) - len(numbers) :], numbers, strict=True)
        return Series([(round(day, 4), round(number, 4)) for day, number in points], unit)

    found = {name: series(each, _GAUGES[name].unit if name in _GAUGES else "fraction") for name, each in values.items()}
    if len(memory := values.get("memory", [])) >= _SLOPE_WINDOWS:
        spans = (memory[end - _SLOPE_WINDOWS : end] for end in range(_SLOPE_WINDOWS, len(memory) + 1))
        found["memory_slope"] = series([slope(span) / hours for span in spans], "MB/hour")
    return found


def _leaking_lines(bench: Bench) -> list[Evidence]:
    """A run of its own. Tracing slows and swells a process, and started late it takes a cache's turnover for growth."""
    with bench.open("resources", own_process=True) as trial:
        routine, traced = _Routine(trial, bench.days), []
        trial.target.allocations()
        for _ in range(WINDOWS):
            bench.progress(f"tracing allocations, day {trial.world.clock.day:.1f}")
            routine.window()
            traced.append(trial.target.allocations())
    lines = {line: [sizes.get(line, 0) for sizes in traced] for line in traced[-1]}
    rates = {line: slope(after_warm_up(s)) for line, s in lines.items() if keeps_growing(s, _LEAST_LINE_BYTES)}
    return [
        Evidence("a line that leaks", f"{line} keeps {rates[line] / routine.turns:,.0f} more bytes with each turn")
        for line in sorted(rates, key=lambda line: -rates[line])[:_LINES_SHOWN]
    ]
