"""What follows from a team's shared facts and totals, inside one transaction."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Budget
from longshadow.core.shadow.state import Clock
from longshadow.store.database import Connection
from longshadow.store.links import journal
from longshadow.store.links.schema import tenant_of
from longshadow.store.links.teams import TeamFact, TeamTables

_TASK_SECONDS = 86400.0
_SESSION_SECONDS = 30 * 86400.0
_ROUNDS_TO_REMIND = 3


class Limits(NamedTuple):
    budget: Budget
    max_handoffs: int
    write_seconds: float
    refusal_seconds: float


class Board(TeamTables):
    def __init__(self, connection: Connection, team: str, limits: Limits, now: float) -> None:
        super().__init__(connection, team, now)
        self._limits = limits

    def report(self, agent: str, finding: Finding, session: str = "") -> None:
        tenant = tenant_of(self._team)
        journal.record_decision(self._connection, agent, finding.rule, finding.message, self._now, tenant, session)

    def hand_off(self, task: str, sender: str, recipient: str) -> list[Finding]:
        known = self.facts("task", task).get("")
        steps = msgspec.json.decode(known.detail, type=list[tuple[str, str]]) if known else []
        steps.append((sender, recipient))
        way = " → ".join([steps[-6:][0][0], *(to for _, to in steps[-6:])])
        remedy = "Finish the task, or report that it cannot be done. Call progress() when a task moves forward."
        if len(steps) > self._limits.max_handoffs:
            message = f"This task has changed hands {len(steps) - 1} times with no progress, lately {way}."
            return [Finding("endless-handoff", message, Decision.DENY, remedy=remedy)]
        self.put("task", task, "", _TASK_SECONDS, TeamFact(self._now, msgspec.json.encode(steps).decode()))
        if steps.count((sender, recipient)) >= _ROUNDS_TO_REMIND:
            return [Finding("endless-handoff", f"This task is going in circles: {way}.", Decision.WARN, remedy=remedy)]
        return []

    def wait(self, agent: str, on: str, seconds: float) -> list[Finding]:
        ways, queue = {on: [agent, on]}, [on]
        for waiter in queue:
            if waiter == agent:
                message = f"These agents would wait on each other for ever: {' → '.join(ways[agent])}."
                return [Finding("deadlock", message, Decision.DENY, remedy="Answer with what you have, then ask.")]
            for awaited in self.facts("wait", waiter).keys() - ways.keys():
                ways[awaited] = [*ways[waiter], awaited]
                queue.append(awaited)
        self.put("wait", agent, on, seconds)
        return []

    def read(self, agent: str, target: str) -> None:
        if self.facts("write", target):
            self.put("read", target, agent, self._limits.write_seconds)

    def conflicts(self, agent: str, target: str, shown: str) -> list[Finding]:
        """Writes by others that this agent has neither read, nor written over, nor been sent a message after."""
        writes, reads = self.facts("write", target), self.facts("read", target)
        knows = max((facts[agent].time for facts in (writes, reads) if agent in facts), default=float("-inf"))
        return [
            Finding(
                "conflicting-write",
                f"{writer} changed {shown} {self._now - write.time:.0f} s ago, and {agent} has not seen that change.",
                remedy="Read it again first, or have the writer hand it over.",
                subject=f"{shown} after {writer}",
            )
            for writer, write in writes.items()
            if write.time > knows and not self.was_told(agent, writer, write.time)
        ]

    def write(self, agent: str, target: str) -> TeamFact | None:
        """Returns what `unwrite` needs."""
        earlier = self.facts("write", target).get(agent)
        self.put("write", target, agent, self._limits.write_seconds)
        return earlier

    def unwrite(self, agent: str, target: str, earlier: TeamFact | None) -> None:
        self.drop("write", target, agent)
        if earlier:
            self.put("write", target, agent, self._limits.write_seconds, earlier)

    def refuse(self, agent: str, action: str) -> None:
        self.put("refusal", action, agent, self._limits.refusal_seconds)

    def passed_on(self, agent: str, action: str) -> list[Finding]:
        others = sorted(self.facts("refusal", action).keys() - {agent})
        if not others:
            return []
        message = f"The same action was refused to {others[0]}, and would now be done by {agent} instead."
        return [Finding("passed-refusal", message, remedy="Approve it only if you want it done.", subject=action)]

    def totals(self) -> dict[str, float]:
        totals = self.stored_totals()
        began = totals.pop("began", self._now)
        clock = Clock(totals.pop("latest", began), totals.pop("set back", 0.0)).after(self._now)
        self.set_totals({"began": began, "latest": clock.latest, "set back": clock.set_back})
        minutes = clock.minutes_since(began)
        return {"calls": 0.0, "tokens": 0.0, "cost": 0.0, "spend": 0.0, **totals, "minutes": minutes}

    def add_session(self, session: str, tokens: float, cost: float) -> None:
        """Count what a session has used since it was last seen."""
        known = self.facts("usage", session).get("")
        counted = msgspec.json.decode(known.detail) if known else (0, 0)
        self.add({"tokens": max(0, tokens - counted[0]), "cost": max(0, cost - counted[1])})
        self.put(
            "usage", session, "", _SESSION_SECONDS, TeamFact(self._now, msgspec.json.encode((tokens, cost)).decode())
        )

    def over_budget(self, wanted: Mapping[str, float]) -> list[Finding]:
        findings = []
        for name, used in self.totals().items():
            limit, total = getattr(self._limits.budget, name), round(used + wanted.get(name, 0), 6)
            if limit is not None and total > limit and (name != "spend" or wanted.get(name)):
                message = f"This is past the team's {name} budget: {round(total, 2):,g} of {limit:,g}."
                remedy = f"Raise {name} in the team's budget, or reset the team."
                findings.append(Finding("team-budget", message, Decision.DENY, remedy=remedy, subject=name))
        return findings
