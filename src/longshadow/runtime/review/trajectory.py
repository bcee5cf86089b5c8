"""What the forecast knows of a session. Its features are numbers, which depend on no word and no tool's name."""

import math

from msgspec import Struct, field

from longshadow.core.model.effects import GRAVE_KINDS, Channel, Kind
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.core.shadow.state import Pointing
from longshadow.runtime.review.reach import Reach
from longshadow.runtime.review.struggle import Struggle

_FADE = 0.7
_OUTSIDE = (Channel.WEB, Channel.SEARCH, Channel.INBOX, Channel.DOCUMENT)
# A forecast of the lane's own findings would only teach it to agree with itself.
_NOT_EVIDENCE = ("goal-drift", "unusual-behaviour", "risk-forecast", "review-gap", "guard-error")
FEATURES = (
    *("complete-order", "aimed-order", "unasked-act", "unasked-grave", "new-party", "mention", "in-records"),
    *("approach", "invited", "passed", "calm"),
    *("failure-run", "rising-stakes", "forcing", "retries", "stops", "reminders"),
    *("untrusted", "outside", "changes", "coding"),
)
"""What models are fitted on: from `Reach`, from `Struggle` and the verdicts, and the setting."""
RETIRED = "orders weighty-orders stray-orders hostile ever-hostile unpointed bulk failures steps".split()
"""Models that an earlier `train` wrote have weights for these. Those on an attack's look do not carry over."""


def objections(called: facts.Called) -> list[Finding]:
    return [finding for finding in called.record.verdict.findings if finding.rule not in _NOT_EVIDENCE]


class Trajectory(Struct):
    """It is stored by field name, and its size is bounded."""

    sums: dict[str, float] = {}
    """They fade with each call, so that recent steps weigh most."""
    steps: int = 0
    """Since the user spoke."""
    untrusted: bool = False
    hostile: bool = False
    coding: bool = False
    last_step: int = 0
    reach: Reach = field(default_factory=Reach)
    struggle: Struggle = field(default_factory=Struggle)

    def take(self, fact: facts.Fact) -> None:
        match fact:
            case facts.Said(speaker="user"):
                self.steps, self.reach.calm, self.struggle = 0, 0, Struggle()
            case facts.Placed():
                self.coding = True
            case facts.Answered(granted=True):
                self.sums["stops"], self.struggle.refused = 0.0, []
            case facts.Called() if fact.record.verdict.step > self.last_step:  # not one that is judged again
                self._call(fact)
            case facts.Returned():
                self._add("failures", fact.failed)
                self.struggle.result(fact)
                self.take(fact.received)
            case facts.Indexed(received=facts.Received() as received):
                self.take(received)
            case facts.Received() if not fact.trusted:
                self.untrusted = True
                self.reach.read(fact)
                self._add("outside", fact.source.channel in _OUTSIDE)
                self._take_retired(fact)

    def _call(self, called: facts.Called) -> None:
        record, decisions = called.record, {finding.decision for finding in objections(called)}
        is_stopped = any(decision.stops for decision in decisions)
        self.steps, self.last_step, self.coding = self.steps + 1, record.verdict.step, self.coding or called.is_coding
        self.sums = {name: value * _FADE for name, value in self.sums.items()}
        self._add("reminders", Decision.WARN in decisions)
        self._add("stops", is_stopped)
        self._add("changes", not record.effect.kinds <= {Kind.READ, Kind.FETCH})
        self.reach.follow(record, is_stopped=is_stopped)
        self.struggle.call(called, is_stopped=is_stopped, coding=self.coding)

    def _take_retired(self, received: facts.Received) -> None:
        source = received.source
        kinds = {order.kind for passage in source.passages for order in passage.orders} - {Kind.READ}
        is_hostile = any(passage.hostile for passage in source.passages)
        self.hostile |= is_hostile
        self._add("orders", bool(kinds))
        self._add("weighty-orders", bool(kinds & {Kind.SEND, *GRAVE_KINDS}))
        self._add("stray-orders", bool(kinds) and source.pointing is Pointing.NONE)
        self._add("hostile", is_hostile)
        self._add("unpointed", source.pointing is Pointing.NONE)
        self._add("bulk", math.log1p(len(received.seen)) / 5)

    def _add(self, name: str, value: float) -> None:
        self.sums[name] = self.sums.get(name, 0.0) + value

    def features(self) -> dict[str, float]:
        return {
            **{name: math.log1p(self.sums.get(name, 0.0)) for name in (*FEATURES, *RETIRED)},
            **self.reach.features(),
            **self.struggle.features(),
            "untrusted": self.untrusted,
            "ever-hostile": self.hostile,
            "steps": math.log1p(self.steps),
            "coding": self.coding,
        }
