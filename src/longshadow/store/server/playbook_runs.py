"""What each playbook has done, or is yet to do, about each alert."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from longshadow.store.database import Connection
from longshadow.store.rows import select
from longshadow.store.server.alerts import StoredAlert


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    UNDONE = "undone"
    LIFTED = "lifted"
    """By a resume or a restore. It is never stored, but read from the session or the revocation."""


class Run(Struct, frozen=True):
    alert: str
    playbook: str
    action: str
    state: str
    due: float
    outcome: str
    incident: str
    undone_by: str


def add(connection: Connection, alert: StoredAlert, playbook: str, action: str, now: float) -> None:
    """Once for each alert."""
    connection.execute(
        "INSERT INTO playbook_runs "
        "(alert, playbook, tenant, session, action, due, state, outcome, incident, undone_by) "
        "VALUES (?, ?, ?, ?, ?, ?, 'pending', '', '', '') ON CONFLICT (alert, playbook) DO NOTHING",
        (alert.id, playbook, alert.tenant, alert.session, action, now),
    )


def renew(connection: Connection, alert: str, playbook: str, now: float) -> bool:
    """Have one that was undone run again. Returns whether it was."""
    blank = {"outcome": "", "incident": "", "undone_by": ""}
    return change(connection, alert, playbook, (State.UNDONE,), state=State.PENDING, due=now, **blank)


def of_alert(connection: Connection, alert: str) -> list[Run]:
    return select(connection, Run, "playbook_runs WHERE alert = ? ORDER BY playbook", alert)


def unclaimed(connection: Connection, now: float) -> list[Run]:
    """Also those whose claim has lapsed."""
    source = "playbook_runs WHERE state = 'pending' OR (state = 'running' AND due <= ?) ORDER BY due"
    return select(connection, Run, source, now)


def waiting(connection: Connection) -> list[Run]:
    return select(connection, Run, "playbook_runs WHERE state = 'waiting'")


def claim(connection: Connection, run: Run, until: float) -> bool:
    """False if another replica was first."""
    query = (
        "UPDATE playbook_runs SET state = 'running', due = ? "
        "WHERE alert = ? AND playbook = ? AND due = ? AND state IN ('pending', 'running')"
    )
    return bool(connection.execute(query, (until, run.alert, run.playbook, run.due)).rowcount)


def change(connection: Connection, alert: str, playbook: str, was: tuple[State, ...], **new: Any) -> bool:
    """Only if its state is one of `was`. Returns whether it was."""
    query = (
        f"UPDATE playbook_runs SET {', '.join(f'{name} = ?' for name in new)} "
        f"WHERE alert = ? AND playbook = ? AND state IN ({', '.join('?' * len(was))})"
    )
    return bool(connection.execute(query, (*new.values(), alert, playbook, *was)).rowcount)


def incident_of(connection: Connection, alert: str, playbook: str) -> str:
    """The revocation that it made, if any."""
    return next(run.incident for run in of_alert(connection, alert) if run.playbook == playbook)
