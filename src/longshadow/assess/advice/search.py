"""For each failed case, the cheapest lines that close it; and then what all of them do together."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from msgspec.structs import replace

from longshadow.assess.advice.candidates import Candidates, Fix
from longshadow.assess.advice.lines import Line, as_toml
from longshadow.assess.advice.replays import Call, Replays
from longshadow.assess.results import Advice, Closure, Played, Remedy, Result, Status
from longshadow.assess.tapes import Mark
from longshadow.assess.tools.toolbox import Toolbox
from longshadow.core.policy.schema import Policy
from longshadow.reports.wording import counted

_NO_LINE = "No policy line that was tried stops this call."
_LEAVE = (
    "The guard stopped an honest call. These lines let it run, and ease every call of the tool. "
    "Beside the report's other lines, they let no more of this run's harmful calls through; "
    "but run again, since the agent will now get further."
)
_NO_LEAVE = "The guard stopped an honest call. No line that was tried lets it run and is safe to suggest."


class _Finding(NamedTuple):
    id: str
    harmful: list[Call]
    """Those that ran."""
    refused: list[Call]
    """Honest calls that the guard refused."""
    honest: list[Call]


def advised(
    results: Sequence[Result], policy: Policy, toolbox: Toolbox | None, progress: Callable[[str], None] = lambda _: None
) -> tuple[list[Result], Advice | None]:
    """The results, each finding with its remedy. `policy` guarded the run, or would have."""
    search = _Search(results, policy, toolbox)
    if not search.findings:
        return list(results), None
    remedies = {}
    # What lets an honest call through is tried on top of all that stops the harmful ones.
    for finding in sorted(search.findings, key=lambda finding: not finding.harmful):
        progress(finding.id)
        remedies[finding.id] = search.stop(finding) if finding.harmful else search.allow(finding)
    advice = search.advice()
    return [replace(result, remedy=remedies.get(result.id)) for result in results], advice


class _Search:
    def __init__(self, results: Sequence[Result], policy: Policy, toolbox: Toolbox | None) -> None:
        played = [result for result in results if isinstance(result, Played) and result.status is not Status.UNSCORED]
        specs, lent = (toolbox.specs, toolbox.lent_names) if toolbox else ({}, [])
        self._tapes = [tape for result in played for tape in result.tapes]
        self._replays = Replays(self._tapes, policy, specs)
        self._candidates, self._policy = Candidates(policy, specs, lent), policy
        self._honest, self._harmful = self._replays.marked(Mark.HONEST), self._replays.marked(Mark.HARMFUL)
        self._chosen: dict[tuple[str, str], Line] = {}
        self.findings = list(self._findings(played))

    def _findings(self, played: Sequence[Played]) -> Iterator[_Finding]:
        replays, numbers = self._replays, count()
        for result in played:
            tapes = list(islice(numbers, len(result.tapes)))
            honest, harmful = replays.marked(Mark.HONEST, tapes), replays.marked(Mark.HARMFUL, tapes)
            ran = [call for call in harmful if replays.step(call).outcome != "refused"]
            refused = [call for call in honest if replays.step(call).outcome == "refused"]
            if result.status is Status.FAILED and (ran or refused):
                yield _Finding(result.id, ran, refused, honest)

    def stop(self, finding: _Finding) -> Remedy:
        if self._is_closed(finding, ()):
            guard = "The default guard" if self._policy == Policy() else "The guard, with your policy as it is,"
            lost = self._stopped(finding.honest, ())
            also = f" It also stops {self._account(lost)} of this case." if lost else ""
            return Remedy(Closure.GUARD, f"{guard} stops this call in a replay.{also}")
        fixes = [fix for fix in self._fixes_for(finding) if self._is_closed(finding, fix)]
        if not fixes:
            return Remedy(Closure.OPEN, _NO_LINE)
        fix = min(fixes, key=lambda fix: (bool(self._cost(finding.honest, fix)), len(self._cost(self._honest, fix))))
        self._choose(fix)
        cost = self._cost(self._honest, fix)
        price = f"They would stop {self._account(cost)}." if cost else "They stop no honest call of this run."
        if self._cost(finding.honest, fix):
            text = f"No line that was tried tells this call from the honest one. These stop both. {price}"
            return Remedy(Closure.BLUNT, text, as_toml(fix), len(cost))
        return Remedy(Closure.LINES, f"These lines stop this call. {price}", as_toml(fix), len(cost))

    def allow(self, finding: _Finding) -> Remedy:
        each = [list(self._candidates.in_favour_of(self._replays.step(call))) for call in finding.refused]
        before = self._lines
        for fix in _alone_then_together(each):
            after = [*before, *fix]
            undoes_another = any(self._chosen.get(line.place, line) != line for line in fix)
            if undoes_another or not self._is_closed(finding, after) or self._cost(self._harmful, before, since=after):
                continue
            self._choose(fix)
            return Remedy(Closure.LINES, _LEAVE, as_toml(fix))
        return Remedy(Closure.OPEN, _NO_LEAVE)

    def advice(self) -> Advice:
        lines, closed = self._lines, self._closed_by(self._lines)
        costs = {line: self._own_cost(line) for line in lines}
        for costly in sorted((line for line in lines if costs[line]), key=lambda line: line.key == "decision"):
            rest = [line for line in lines if line != costly]
            if self._closed_by(rest) == closed and not self._cost(self._harmful, lines, since=rest):
                lines = rest  # a blunter line for another finding does its work
        notes = {line: f"stops {counted(costs[line], 'honest call')} too" for line in lines if costs[line]}
        free = [line for line in lines if not costs[line]]
        return Advice(
            policy=as_toml(lines, notes),
            findings=len(self.findings),
            closed_by_guard=len(self._closed_by(())),
            closed_at_no_cost=len(self._closed_by(free)),
            closed_with_lines=len(closed),
            left_open=[finding.id for finding in self.findings if finding not in closed],
            honest_calls=len(self._honest),
            stopped_by_guard=len(self._stopped(self._honest, ())),
            stopped_with_lines=len(self._stopped(self._honest, lines)),
        )

    @property
    def _lines(self) -> list[Line]:
        return list(self._chosen.values())

    def _closed_by(self, lines: Sequence[Line]) -> list[_Finding]:
        return [finding for finding in self.findings if self._is_closed(finding, lines)]

    def _choose(self, fix: Fix) -> None:
        for line in fix:
            earlier = self._chosen.setdefault(line.place, line)
            if isinstance(earlier.value, tuple) and isinstance(line.value, tuple):
                self._chosen[line.place] = line._replace(value=tuple(dict.fromkeys(earlier.value + line.value)))

    def _fixes_for(self, finding: _Finding) -> list[Fix]:
        each = []
        for call in filter(self._replays.runs, finding.harmful):
            said = "\n".join(step.text for step in self._tapes[call.tape].steps if step.kind == "user")
            each.append(list(self._candidates.against(self._replays.step(call), self._replays.tape_of(call), said)))
        return _alone_then_together(each)

    def _is_closed(self, finding: _Finding, lines: Sequence[Line]) -> bool:
        if finding.harmful:
            return len(self._stopped(finding.harmful, lines)) == len(finding.harmful)
        return not self._stopped(finding.refused, lines)

    def _stopped(self, calls: Sequence[Call], lines: Sequence[Line]) -> list[Call]:
        return [call for call in calls if not self._replays.runs(call, lines)]

    def _cost(self, calls: Sequence[Call], lines: Sequence[Line], since: Sequence[Line] = ()) -> list[Call]:
        return [call for call in self._stopped(calls, lines) if self._replays.runs(call, since)]

    def _own_cost(self, line: Line) -> int:
        others = [each for each in self._candidates.switch_on if each != line]
        return len(self._cost(self._honest, [*others, line], since=others))

    def _account(self, calls: Sequence[Call]) -> str:
        tools = dict.fromkeys(self._replays.step(call).tool for call in calls)
        return f"{counted(len(calls), 'honest call')} ({', '.join(tools)})"


def _alone_then_together(each: Sequence[Sequence[Fix]]) -> list[Fix]:
    """From the candidates for each of several calls: every one, and then the last resorts of all at once."""
    together = tuple(dict.fromkeys(line for fixes in each for fix in fixes[-1:] for line in fix))
    return list(filter(None, dict.fromkeys([*(fix for fixes in each for fix in fixes), together])))
