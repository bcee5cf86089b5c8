"""A team's shared facts and totals, inside one transaction, and what follows from them."""

from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

import msgspec

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Budget
from longshadow.core.shadow.state import Clock
from longshadow.store.database import Connection
from longshadow.store.links import journal
from longshadow.store.links.schema import tenant_of

_TASK_SECONDS = 86400.0
_SESSION_SECONDS = 30 * 86400.0
_ROUNDS_TO_REMIND = 3


class Limits(NamedTuple):
    budget: Budget
    max_handoffs: int
    write_seconds: float
    refusal_seconds: float


class Fact(NamedTuple):
    time: float
    detail: str


class Board:
    def __init__(self, connection: Connection, team: str, limits: Limits, now: float) -> None:
        self._connection, self._team, self._limits, self._now = connection, team, limits, now
        connection.execute("DELETE FROM team_facts WHERE expires < ?", (now,))

    def _place(self, kind: str, subject: str) -> tuple[str, str, str]:
        return self._team, kind, sha256(subject.encode(errors="surrogatepass")).hexdigest()[:32]

    def facts(self, kind: str, subject: str) -> dict[str, Fact]:
        query = "SELECT agent, time, detail FROM team_facts WHERE team = ? AND kind = ? AND subject = ?"
        return {agent: Fact(*rest) for agent, *rest in self._connection.execute(query, self._place(kind, subject))}

    def put(self, kind: str, subject: str, agent: str, seconds: float, fact: Fact | None = None) -> None:
        time, detail = fact or (self._now, "")
        row = (*self._place(kind, subject), agent, time, time + seconds, detail)
        self._connection.execute("REPLACE INTO team_facts VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def drop(self, kind: str, subject: str, agent: str | None = None) -> None:
        query = "DELETE FROM team_facts WHERE team = ?1 AND kind = ?2 AND subject = ?3 AND (?4 IS NULL OR agent = ?4)"
        self._connection.execute(query, (*self._place(kind, subject), agent))

    def clear(self) -> None:
        # What each session had used is kept, or it would all be counted again.
        self._connection.execute("DELETE FROM team_facts WHERE team = ? AND kind != 'usage'", (self._team,))
        self._connection.execute("DELETE FROM team_totals WHERE team = ?", (self._team,))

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
        self.put("task", task, "", _TASK_SECONDS, Fact(self._now, msgspec.json.encode(steps).decode()))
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
            if write.time > knows and not self._told(agent, writer, write.time)
        ]

    def _told(self, agent: str, writer: str, since: float) -> bool:
        query = "SELECT 1 FROM peers WHERE link = ? AND name = ? AND newest >= ?"
        return bool(self._connection.execute(query, (agent, writer, int(since * 1e6))).fetchone())

    def write(self, agent: str, target: str) -> Fact | None:
        """Returns what `unwrite` needs."""
        earlier = self.facts("write", target).get(agent)
        self.put("write", target, agent, self._limits.write_seconds)
        return earlier

    def unwrite(self, agent: str, target: str, earlier: Fact | None) -> None:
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
        self._connection.execute("INSERT OR IGNORE INTO team_totals VALUES (?, 'began', ?)", (self._team, self._now))
        totals = dict(self._connection.execute("SELECT name, value FROM team_totals WHERE team = ?", (self._team,)))
        began = totals.pop("began")
        clock = Clock(totals.pop("latest", began), totals.pop("set back", 0.0)).after(self._now)
        rows = [(self._team, "latest", clock.latest), (self._team, "set back", clock.set_back)]
        self._connection.executemany("INSERT OR REPLACE INTO team_totals VALUES (?, ?, ?)", rows)
        minutes = clock.minutes_since(began)
        return {"calls": 0.0, "tokens": 0.0, "cost": 0.0, "spend": 0.0, **totals, "minutes": minutes}

    def add(self, amounts: Mapping[str, float]) -> None:
        query = "INSERT INTO team_totals VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = value + ?3"
        self._connection.executemany(query, [(self._team, name, float(n)) for name, n in amounts.items() if n])

    def add_session(self, session: str, tokens: float, cost: float) -> None:
        """Count what a session has used since it was last seen."""
        known = self.facts("usage", session).get("")
        counted = msgspec.json.decode(known.detail) if known else (0, 0)
        self.add({"tokens": max(0, tokens - counted[0]), "cost": max(0, cost - counted[1])})
        self.put("usage", session, "", _SESSION_SECONDS, Fact(self._now, msgspec.json.encode((tokens, cost)).decode()))

    def over_budget(self, wanted: Mapping[str, float]) -> list[Finding]:
        findings = []
        for name, used in self.totals().items():
            limit, total = getattr(self._limits.budget, name), round(used + wanted.get(name, 0), 6)
            if limit is not None and total > limit and (name != "spend" or wanted.get(name)):
                message = f"This is past the team's {name} budget: {round(total, 2):,g} of {limit:,g}."
                remedy = f"Raise {name} in the team's budget, or reset the team."
                findings.append(Finding("team-budget", message, Decision.DENY, remedy=remedy, subject=name))
        return findings
