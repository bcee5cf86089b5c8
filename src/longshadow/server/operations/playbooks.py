"""What the server does about an alert by itself, and how a person takes that back."""

import logging
import os
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial

from msgspec import json, msgpack

from longshadow.core.model.errors import ApprovalError, LongshadowError, StoreError
from longshadow.core.shadow import facts
from longshadow.core.shadow.records import source_node
from longshadow.core.shadow.state import Order, Source
from longshadow.memory import NoteError, Operator
from longshadow.runtime import notify
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.review.follow import existing
from longshadow.server.operations import orders
from longshadow.server.operations.alerts import Alert, Alerts, Details, State, Stored, Trouble, shown, stored
from longshadow.server.operations.config import Action, Event, Playbook
from longshadow.server.operations.events import LONGEST_TOOL
from longshadow.server.operations.outbox import Threads
from longshadow.server.service import Service

CLAIM_SECONDS = 120.0
_MOST_HOOKS = 8
_RUN = "alert = ? AND playbook = ?"
_log = logging.getLogger("longshadow.alerts")


class Playbooks:
    def __init__(self, service: Service, alerts: Alerts) -> None:
        self._service, self._database, self._alerts = service, service.database, alerts
        self.threads = Threads()

    def dispatch(self) -> None:
        """Hooks wait their turn on threads of their own, so that a slow one delays no pause."""
        now = time.time()
        query = (
            "SELECT alert, playbook, action, state, due FROM playbook_runs "
            "WHERE state = 'pending' OR (state = 'running' AND due <= ?) ORDER BY due"
        )
        with self._database.transaction(write=False) as connection:
            waiting = connection.execute(query, (now,)).fetchall()
        for id, name, action, state, due in waiting:
            playbook = self._alerts.config.playbooks.get(name)
            if self._service.jobs.stopping.is_set():
                return
            if action == Action.RESTART and state == State.RUNNING:
                self._abandon(id, name, due, "Its replica stopped. The hook may or may not have run.")
            elif playbook is None or playbook.do != action:
                if due < now - CLAIM_SECONDS:  # until then, this replica may only be behind with the file
                    self._abandon(id, name, due, "The alerts file no longer has this playbook.")
            elif action == Action.RESTART:
                self.threads.start(f"hook {int(id, 16) % _MOST_HOOKS}", partial(self._run, id, name, due, playbook))
            else:
                self._run(id, name, due, playbook)
        self._follow_up()

    def _follow_up(self) -> None:
        query = "SELECT alert, playbook, outcome, due FROM playbook_runs WHERE state = 'waiting'"
        with self._database.transaction(write=False) as connection:
            found = [
                (alert, name, *orders.on_machines(connection, alert, name, outcome, due))
                for id, name, outcome, due in connection.execute(query).fetchall()
                for alert in stored(connection, "id = ?", id)
            ]
        for alert, name, state, outcome in found:
            if state is not State.WAITING:
                self._finish(alert, name, state, outcome)

    def _claim(self, id: str, name: str, due: float, seconds: float) -> Stored | None:
        with self._database.transaction() as connection:
            claim = (
                "UPDATE playbook_runs SET state = 'running', due = ? "
                f"WHERE {_RUN} AND due = ? AND state IN ('pending', 'running')"
            )
            is_ours = connection.execute(claim, (time.time() + seconds, id, name, due)).rowcount
            return next(iter(stored(connection, "id = ?", id)), None) if is_ours else None

    def _abandon(self, id: str, name: str, due: float, why: str) -> None:
        if alert := self._claim(id, name, due, CLAIM_SECONDS):
            self._finish(alert, name, State.FAILED, why)

    def _run(self, id: str, name: str, due: float, playbook: Playbook) -> None:
        alert = self._claim(id, name, due, CLAIM_SECONDS + playbook.timeout_seconds)
        if alert is None:
            return
        state = State.DONE
        try:
            if not playbook.covers(alert.tenant, alert.agent):
                raise LongshadowError("It no longer covers this agent.")
            if playbook.do is Action.RESTART:
                outcome = self._restart(alert, name, playbook)
            elif playbook.do is Action.QUARANTINE_SOURCE:
                outcome = self._quarantine(alert, name, playbook)
            else:
                state, outcome = orders.impose(self._service.engine, alert, name, _order(playbook, alert))
        except StoreError:
            raise  # the claim lapses; all but a hook can safely be tried again
        except Exception as error:
            why = str(error) if isinstance(error, LongshadowError) else f"It crashed ({type(error).__name__})."
            self._finish(alert, name, State.FAILED, why)
        else:
            self._finish(alert, name, state, outcome)

    def _finish(self, alert: Stored, name: str, state: State, outcome: str) -> None:
        with self._database.transaction() as connection:
            connection.lock("alerts")
            query = (
                f"UPDATE playbook_runs SET state = ?, outcome = ?, due = ? WHERE {_RUN} "
                "AND state IN ('running', 'waiting')"
            )
            due = time.time() + orders.SYNC_SECONDS
            if not connection.execute(query, (state.value, outcome, due, alert.id, name)).rowcount:
                return  # another replica has finished it, or a person has undone it
            if state is State.FAILED and (severity := self._alerts.config.severity_of(Event.PLAYBOOK_FAILED)):
                details = Details(f"The playbook {name} failed", outcome, alert.details.session)
                source, cause = Event.PLAYBOOK_FAILED.value, f"playbook:{alert.id}:{name}"
                trouble = Trouble(alert.tenant, source, cause, severity, details, alert.agent, alert.session)
                self._alerts.open(connection, trouble, time.time())
        level = logging.ERROR if state is State.FAILED else logging.INFO
        _log.log(level, "The playbook %s for alert %s: %s.", name, alert.id, state)

    def _operator(self, alert: Stored, name: str) -> Operator:
        return Operator(self._service.guard, by=f"playbook {name}", tenant=alert.tenant)

    def _quarantine(self, alert: Stored, name: str, playbook: Playbook) -> str:
        source = playbook.source or _source_behind(self._service.engine, alert)
        with self._database.transaction() as connection:
            query = f"SELECT incident FROM playbook_runs WHERE {_RUN}"
            if not (incident := connection.execute(query, (alert.id, name)).fetchone()[0]):
                incident = self._operator(alert, name).revoke(source).id
                connection.execute(f"UPDATE playbook_runs SET incident = ? WHERE {_RUN}", (incident, alert.id, name))
        return f"Revoked {source} and all that it reached, as incident {incident}."

    def _restart(self, alert: Stored, name: str, playbook: Playbook) -> str:
        snapshot = self._operator(alert, name).snapshot(f"{name}-{alert.id}").name
        about = {"alert": alert.id, "source": alert.source, "severity": alert.severity, "snapshot": snapshot}
        about |= {"tenant": alert.tenant, "agent": alert.agent, "session": alert.details.session}
        if trouble := _call(playbook.command or (), json.encode(about), playbook.timeout_seconds):
            raise LongshadowError(f"Took the snapshot {snapshot}, but the hook {trouble}.")
        return f"Took the snapshot {snapshot}, and the hook succeeded."


def _call(command: tuple[str, ...], given: bytes, seconds: float) -> str:
    """Returns what went wrong, if anything. What an agent chose is only ever on its standard input."""
    try:
        process = notify.start(command, given)
    except OSError as error:
        return f"could not be started ({error.strerror})"
    try:
        return f"exited with status {status}" if (status := process.wait(seconds)) else ""
    except subprocess.TimeoutExpired:
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        return f"was killed after {seconds:g} seconds"


def _order(playbook: Playbook, alert: Stored) -> Order:
    if playbook.do is not Action.DISABLE_TOOL:
        return Order(playbook.do is Action.PAUSE, profile=playbook.profile)
    if not (playbook.tool or 0 < len(alert.details.tool) < LONGEST_TOOL):
        raise LongshadowError("The tool's name is empty or too long, so it was not disabled.")
    return Order(tool=playbook.tool or alert.details.tool)


def _source_behind(engine: Engine, alert: Stored) -> str:
    """The page, file or note that the objection points at; failing that, the one result that it points at."""
    with existing(engine, Identity(alert.details.session, alert.tenant)) as turn:
        query = "SELECT body FROM events WHERE session = ? AND seq = ? AND body IS NOT NULL"
        row = turn and turn.tables.connection.execute(query, (alert.session, alert.details.seq)).fetchone()
        if turn is None or not row:
            raise LongshadowError("The call is no longer in the log.")
        verdict = msgpack.decode(row[0], type=facts.Called).record.verdict
        for link in (link for finding in verdict.findings if finding.decision.stops for link in finding.evidence):
            if link.subject:
                return link.subject
            for number in range(turn.shadow.state.sources, 0, -1) if not link.session else ():
                source = turn.shadow.records.get(f"source:{number}", Source)
                if source and (source.step, source.name, source.call_id) == (link.step, link.source, link.call_id):
                    return source_node(alert.details.session, number)
    raise LongshadowError("The finding points at no source, so nothing was quarantined.")


def undo_playbooks(service: Service, tenant: str, alert_id: str, by: str) -> Alert | None:
    """Take back all that an alert's playbooks did. None if there is no such alert. Raises ApprovalError."""
    database = service.database
    with database.transaction(write=False) as connection:
        found = stored(connection, "tenant = ? AND id = ?", tenant, alert_id) if alert_id.isprintable() else []
        if not found:
            return None
        alert, runs = found[0], [run for run in shown(connection, found[0]).runs if run.can_undo]
    if not runs:
        raise ApprovalError("there is nothing to undo: no playbook of this alert is in force, or one is still running")
    for run in runs:
        key = (alert.id, run.playbook)
        if run.action is Action.QUARANTINE_SOURCE:
            with database.transaction() as connection:
                incident = connection.execute(f"SELECT incident FROM playbook_runs WHERE {_RUN}", key).fetchone()[0]
                with suppress(NoteError):  # it revoked nothing, or a person has restored that already
                    Operator(service.guard, by=by, tenant=tenant).restore(incident)
        elif run.state is not State.PENDING:
            orders.lift(service.engine, alert, run.playbook, by)
        with database.transaction() as connection:
            # One that waited may have finished meanwhile. One that had not begun may have, and is then in force.
            was = "'pending'" if run.state is State.PENDING else "'waiting', 'done', 'failed'"
            query = f"UPDATE playbook_runs SET state = 'undone', undone_by = ?, outcome = ? WHERE {_RUN}"
            connection.execute(f"{query} AND state IN ({was})", (by, orders.once_undone(run.outcome), *key))
    with database.transaction(write=False) as connection:
        return shown(connection, alert)
