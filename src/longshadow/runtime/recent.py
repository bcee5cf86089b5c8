"""What the guard has done lately, over all of a store's sessions."""

from collections import Counter

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.core.shadow.approvals import REJECTED
from longshadow.runtime.fates import Fate, fates_of
from longshadow.runtime.fleet.counts import objection_in, was_stopped
from longshadow.store import upkeep
from longshadow.store.database import Database


class Stop(Struct):
    """One call, however often the agent repeated it."""

    time: float
    session: str
    seq: int
    finding: Finding
    is_enforced: bool
    fate: Fate | None = None

    @property
    def outcome(self) -> str:
        if not self.is_enforced:
            return "observed"
        if self.fate:
            return self.fate.stage
        return "halted" if self.finding.decision is Decision.HALT else "denied"


class Recent(Struct):
    sessions: int = 0
    calls: int = 0
    stops: list[Stop] = []
    """The latest last."""

    @property
    def by_rule(self) -> Counter[str]:
        return Counter(stop.finding.rule for stop in self.stops)


def since(database: Database, moment: float) -> Recent:
    recent = Recent()
    for session in (each for each in upkeep.sessions(database) if each.updated >= moment):
        stops: dict[str, Stop] = {}
        steps = set()
        for entry in upkeep.calls_since(database, session, moment):
            called = entry.fact
            assert isinstance(called, facts.Called)
            verdict, digest = called.record.verdict, called.record.digest
            steps.add(verdict.step)
            is_rejected_repeat = digest in stops and any(each.rule == REJECTED for each in verdict.findings)
            if (finding := objection_in(verdict)) and not is_rejected_repeat:
                stops[digest] = Stop(entry.time, session.id, entry.seq, finding, was_stopped(called))
        asks = [stop.seq for stop in stops.values() if stop.is_enforced and stop.finding.decision is Decision.ASK]
        fates = fates_of(database, session.number, asks)
        for stop in stops.values():
            stop.fate = fates.get(stop.seq)
        recent.sessions, recent.calls = recent.sessions + bool(steps), recent.calls + len(steps)
        recent.stops += stops.values()
    recent.stops.sort(key=lambda stop: stop.time)
    return recent
