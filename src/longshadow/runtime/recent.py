"""What the guard has done lately, over all of a store's sessions."""

from collections import Counter

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.store import upkeep
from longshadow.store.database import Database


class Stop(Struct):
    """One call, however often the agent repeated it."""

    time: float
    session: str
    finding: Finding
    request_id: str
    is_enforced: bool
    answer: bool | None = None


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
        for entry in upkeep.calls_and_answers(database, session, moment):
            if isinstance(fact := entry.fact, facts.Called):
                verdict = fact.record.verdict
                steps.add(verdict.step)
                if finding := next((each for each in verdict.findings if each.decision.stops), None):
                    is_enforced = fact.enforced and verdict.decision is not Decision.ALLOW
                    stop = Stop(entry.time, session.id, finding, verdict.request_id, is_enforced)
                    if finding.rule != "rejected" or fact.record.digest not in stops:
                        stops[fact.record.digest] = stop
            elif isinstance(fact, facts.Answered) and fact.complete and fact.digest in stops:
                stops[fact.digest].answer = fact.granted
        recent.sessions, recent.calls = recent.sessions + bool(steps), recent.calls + len(steps)
        recent.stops += stops.values()
    recent.stops.sort(key=lambda stop: stop.time)
    return recent
