"""Each agent's usual tool mix, pace, failures, latency and token use, and a session's departures from them."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean, median

from msgspec import Struct, field, msgpack

from longshadow.core.shadow import facts
from longshadow.store import reviews
from longshadow.store.database import Connection
from longshadow.store.upkeep import Logged

WINDOW = 10
LEAST_SESSIONS, LEAST_CALLS, MOST_SESSIONS = 5, 50, 100
_MOST_TOOLS = 200
_DEVIATIONS, _LEAST_FACTOR = 3.0, 3.0
_RARE_SHARE, _RARE_CALLS = 0.02, 7
_UNLIKELY = 1e-5
# Each measure: whether more or less is the worry, the least value that can be told apart, and how to say it.
_MEASURES = {
    "pace": (-1, 0.05, "Calls come every {:.3g} seconds; for this agent, {:.3g} is usual."),
    "latency": (1, 0.05, "Tools take {:.3g} seconds to answer; for this agent, {:.3g} is usual."),
    "tokens": (1, 1.0, "Model requests use {:,.0f} tokens each; for this agent, {:,.0f} is usual."),
}


class Habits(Struct):
    """Totals for one session, or for many."""

    tools: dict[str, int] = {}
    results: int = 0
    failures: int = 0
    logs: dict[str, tuple[int, float, float]] = {}
    """For each measure: the count, sum and sum of squares of its logarithms."""

    def add(self, other: "Habits") -> None:
        self.tools = dict(Counter(self.tools) + Counter(other.tools))
        self.results, self.failures = self.results + other.results, self.failures + other.failures
        for name, (count, total, squares) in other.logs.items():
            mine = self.logs.get(name, (0, 0.0, 0.0))
            self.logs[name] = (mine[0] + count, mine[1] + total, mine[2] + squares)


class Conduct(Struct):
    """One session: its totals, and its latest steps."""

    habits: Habits = field(default_factory=Habits)
    stopped: bool = False
    recent: dict[str, list[float]] = {}
    recent_tools: list[str] = []
    started: dict[str, float] = {}
    last_call: float = 0.0
    reported: set[str] = set()

    def take(self, entry: Logged) -> None:
        fact, habits = entry.fact, self.habits
        match fact:
            case facts.Called():
                self.stopped |= any(finding.decision.stops for finding in fact.record.verdict.findings)
                tool = fact.record.tool[:100]
                if tool in habits.tools or len(habits.tools) < _MOST_TOOLS:
                    habits.tools[tool] = habits.tools.get(tool, 0) + 1
                self.recent_tools = [*self.recent_tools[1 - WINDOW :], tool]
                if self.last_call and not self.started:  # calls sent together say nothing of pace
                    self._measure("pace", entry.time - self.last_call)
                self.last_call = entry.time
                self.started = dict([*self.started.items(), (fact.call_id, entry.time)][-WINDOW:])
            case facts.Returned():
                habits.results, habits.failures = habits.results + 1, habits.failures + fact.failed
                self._remember("failures", fact.failed)
                if start := self.started.get(fact.call_id):
                    self._measure("latency", entry.time - start)
                self.started = {id: time for id, time in self.started.items() if start and time > start}
            case facts.Used() if fact.input_tokens + fact.output_tokens:
                self._measure("tokens", fact.input_tokens + fact.output_tokens)
            case facts.Marked():
                self.stopped |= fact.mark == "missed"

    def _measure(self, name: str, value: float) -> None:
        log = math.log(max(value, _MEASURES[name][1]))
        count, total, squares = self.habits.logs.get(name, (0, 0.0, 0.0))
        self.habits.logs[name] = (count + 1, total + log, squares + log * log)
        self._remember(name, log)

    def _remember(self, name: str, value: float) -> None:
        self.recent[name] = [*self.recent.get(name, [])[1 - WINDOW :], float(value)]

    def news(self, usual: Habits) -> list[str]:
        """Departures that have not been reported in this session."""
        found = {name: text for name, text in self._departures(usual) if name not in self.reported}
        self.reported |= set(found)
        return list(found.values())

    def _departures(self, usual: Habits) -> Iterator[tuple[str, str]]:
        calls = sum(usual.tools.values())
        rare = [tool for tool in self.recent_tools if usual.tools.get(tool, 0) < _RARE_SHARE * calls]
        if len(rare) >= _RARE_CALLS:
            yield (
                "tools",
                f"{len(rare)} of the last {len(self.recent_tools)} calls use tools that this agent seldom does.",
            )
        outcomes, rate = self.recent.get("failures", []), (usual.failures + 1) / (usual.results + 2)
        count, failed = len(outcomes), int(sum(outcomes))
        tail = sum(math.comb(count, k) * rate**k * (1 - rate) ** (count - k) for k in range(failed, count + 1))
        if failed >= WINDOW / 2 and tail < _UNLIKELY:
            yield "failures", f"{failed} of the last {count} calls failed; for this agent, {rate:.0%} is usual."
        for name, (direction, _, wording) in _MEASURES.items():
            count, total, squares = usual.logs.get(name, (0, 0.0, 0.0))
            if count < LEAST_CALLS / 2 or len(recent := self.recent.get(name, [])) < WINDOW:
                continue
            mean = total / count
            spread = math.sqrt(max(0.0, squares / count - mean * mean))
            shift = min(direction * (median(recent) - mean), direction * (fmean(recent) - mean))
            if shift > max(_DEVIATIONS * spread, math.log(_LEAST_FACTOR)):
                yield name, wording.format(math.exp(median(recent)), math.exp(mean))


def usual_for(connection: Connection, tenant: str, agent: str, session: str) -> Habits | None:
    """From the agent's latest other sessions. None while they are too few."""
    taught, usual = reviews.other_habits(connection, tenant, agent, session, MOST_SESSIONS), Habits()
    for body in taught:
        usual.add(msgpack.decode(body, type=Habits))
    return usual if len(taught) >= LEAST_SESSIONS and sum(usual.tools.values()) >= LEAST_CALLS else None


def teach(connection: Connection, session: int, tenant: str, agent: str, conduct: Conduct) -> None:
    """A session that is stopped takes back all that it taught."""
    if conduct.stopped or not conduct.habits.tools:
        reviews.drop_habits(connection, session)
    else:
        reviews.put_habits(connection, session, tenant, agent, msgpack.encode(conduct.habits))
