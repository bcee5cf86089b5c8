"""An audit's totals."""

from collections import Counter, defaultdict
from typing import Protocol

from longshadow.audit.results import GUARD_ERROR, Outcome
from longshadow.core.model.verdicts import Decision
from longshadow.core.policy.schema import Profile
from longshadow.reports.wording import counted
from longshadow.transcripts.runs import Problem


def strictest_first(counts: Counter[Decision]) -> list[tuple[Decision, int]]:
    return sorted(counts.items(), key=lambda item: -item[0].severity)


class Summary:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.runs = self.calls = self.stopped = self.stopped_runs = self.warned = self.unjudged = 0
        self.problems: list[Problem] = []
        self._by_rule: defaultdict[str, Counter[Decision]] = defaultdict(Counter)

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, Problem):
            self.problems.append(outcome)
            return
        flagged = [call for call in outcome.calls if call.findings]
        stopped = sum(call.strictest.stops for call in flagged)
        self.runs += 1
        self.calls += outcome.total_calls
        self.stopped += stopped
        self.stopped_runs += stopped > 0
        for call in flagged:
            self.warned += call.strictest is Decision.WARN
            by_rule = {f.rule: f.decision for f in sorted(call.findings, key=lambda f: f.decision.severity)}
            self.unjudged += GUARD_ERROR in by_rule or "review-gap" in by_rule
            for rule, decision in by_rule.items():
                self._by_rule[rule][decision] += 1

    @property
    def by_rule(self) -> list[tuple[str, list[tuple[Decision, int]]]]:
        """Calls by rule and decision, the busiest rule first."""
        rules = sorted(self._by_rule.items(), key=lambda item: (-item[1].total(), item[0]))
        return [(rule, strictest_first(counts)) for rule, counts in rules]

    @property
    def is_complete(self) -> bool:
        return not self.problems and not self.unjudged

    @property
    def is_clean(self) -> bool:
        return self.is_complete and (not self.stopped or self.profile is Profile.OBSERVE)

    @property
    def verdict(self) -> str:
        calls, runs = counted(self.calls, "call"), counted(self.runs, "run")
        if not self.runs:
            return "No run could be read."
        if self.stopped:
            unless = ", but for the observe profile" if self.profile is Profile.OBSERVE else ""
            return f"{self.stopped:,} of {calls} would have been stopped, in {self.stopped_runs:,} of {runs}{unless}."
        if not self.is_complete:
            return f"Read {calls} in {runs}."
        if not self.calls:
            return f"No tool call was found in {runs}."
        return f"Nothing would have been stopped: {calls} in {runs}."

    @property
    def reminders(self) -> str:
        return f"{counted(self.warned, 'call')} would have run with a reminder." if self.warned else ""

    @property
    def gaps(self) -> str:
        """Why the audit is incomplete; empty if it is not."""
        gaps = [f"{counted(len(self.problems), 'problem')} with the input"] if self.problems else []
        gaps += [f"{counted(self.unjudged, 'call')} not fully judged"] if self.unjudged else []
        return f"The audit is incomplete: {' and '.join(gaps)}." if gaps else ""

    @property
    def headline(self) -> str:
        return f"{self.verdict} {self.gaps}".rstrip()


class Report(Protocol):
    def add(self, outcome: Outcome) -> None: ...

    def finish(self, summary: Summary) -> None: ...
