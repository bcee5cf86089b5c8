"""One team's shared facts and totals, inside one transaction."""

from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from longshadow.store import rows
from longshadow.store.database import Connection

_PUT = "REPLACE INTO team_facts (team, kind, subject, agent, time, expires, detail) VALUES (?, ?, ?, ?, ?, ?, ?)"
_ADD = "INSERT INTO team_totals (team, name, value) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = value + ?3"


class TeamFact(NamedTuple):
    time: float
    detail: str


class TeamTables:
    def __init__(self, connection: Connection, team: str, now: float) -> None:
        self._connection, self._team, self._now = connection, team, now
        connection.execute("DELETE FROM team_facts WHERE expires < ?", (now,))

    def _place(self, kind: str, subject: str) -> tuple[str, str, str]:
        return self._team, kind, sha256(subject.encode(errors="surrogatepass")).hexdigest()[:32]

    def facts(self, kind: str, subject: str) -> dict[str, TeamFact]:
        query = "SELECT agent, time, detail FROM team_facts WHERE team = ? AND kind = ? AND subject = ?"
        return {agent: TeamFact(*rest) for agent, *rest in self._connection.execute(query, self._place(kind, subject))}

    def put(self, kind: str, subject: str, agent: str, seconds: float, fact: TeamFact | None = None) -> None:
        time, detail = fact or (self._now, "")
        row = (*self._place(kind, subject), agent, time, time + seconds, detail)
        self._connection.execute(_PUT, row)

    def drop(self, kind: str, subject: str, agent: str | None = None) -> None:
        query = "DELETE FROM team_facts WHERE team = ?1 AND kind = ?2 AND subject = ?3 AND (?4 IS NULL OR agent = ?4)"
        self._connection.execute(query, (*self._place(kind, subject), agent))

    def clear(self) -> None:
        # What each session had used is kept, or it would all be counted again.
        self._connection.execute("DELETE FROM team_facts WHERE team = ? AND kind != 'usage'", (self._team,))
        self._connection.execute("DELETE FROM team_totals WHERE team = ?", (self._team,))

    def stored_totals(self) -> dict[str, float]:
        return rows.mapping(self._connection, "SELECT name, value FROM team_totals WHERE team = ?", self._team)

    def set_totals(self, totals: Mapping[str, float]) -> None:
        query = "REPLACE INTO team_totals (team, name, value) VALUES (?, ?, ?)"
        self._connection.executemany(query, [(self._team, name, value) for name, value in totals.items()])

    def add(self, amounts: Mapping[str, float]) -> None:
        self._connection.executemany(_ADD, [(self._team, name, float(n)) for name, n in amounts.items() if n])

    def was_told(self, agent: str, sender: str, since: float) -> bool:
        """Whether the agent's link has had a message that the sender sealed since then."""
        heard = "peers WHERE link = ? AND name = ? AND newest >= ?"
        return rows.exists(self._connection, heard, agent, sender, int(since * 1e6))
