"""What the server does about an alert by itself, and how a person takes that back."""

import logging
import os
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial

from msgspec import json

from longshadow.core.model.errors import ApprovalError, LongshadowError, StoreError
from longshadow.core.shadow.records import source_node
from longshadow.core.shadow.state import Order, Source
from longshadow.memory import NoteError
from longshadow.runtime import notify
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.runtime.review.follow import existing
from longshadow.server.operations import orders
from longshadow.server.operations.aftermath import Aftermath
from longshadow.server.operations.alerts import Alert, Alerts, NewAlert, shown
from longshadow.server.operations.config import Action, Event, Playbook
from longshadow.server.operations.events import LONGEST_TOOL
from longshadow.server.operations.outbox import Threads
from longshadow.server.service import Service
from longshadow.store.server import alerts, log, playbook_runs
from longshadow.store.server.alerts import Details, StoredAlert
from longshadow.store.server.playbook_runs import Run, State

CLAIM_SECONDS = 120.0
_MOST_HOOKS = 8
_HAS_RUN = (State.WAITING, State.DONE, State.FAILED)
_log = logging.getLogger("longshadow.alerts")


class Playbooks:
    def __init__(self, service: Service, alerts: Alerts) -> None:
        self._service, self._database, self._alerts = service, service.database, alerts
        self.threads = Threads()

    def dispatch(self) -> None:
        """Hooks wait their turn on threads of their own, so that a slow one delays no pause."""
        now = time.time()
        with self._database.transaction(write=False) as connection:
            runs = playbook_runs.unclaimed(connection, now)
        for run in runs:
            playbook = self._alerts.config.playbooks.get(run.playbook)
            if self._service.jobs.stopping.is_set():
                return
            if run.action == Action.RESTART and run.state == State.RUNNING:
                self._abandon(run, "Its replica stopped. The hook may or may not have run.")
            elif playbook is None or playbook.do != run.action:
                if run.due < now - CLAIM_SECONDS:  # until then, this replica may only be behind with the file
                    self._abandon(run, "The alerts file no longer has this playbook.")
            elif run.action == Action.RESTART:
                self.threads.start(f"hook {int(run.alert, 16) % _MOST_HOOKS}", partial(self._run, run, playbook))
            else:
                self._run(run, playbook)
        self._follow_up()

    def _follow_up(self) -> None:
        with self._database.transaction(write=False) as connection:
            found = [
                (alert, run.playbook, *orders.on_machines(connection, alert, run))
                for run in playbook_runs.waiting(connection)
                if (alert := alerts.named(connection, run.alert))
            ]
        for alert, name, state, outcome in found:
            if state is not State.WAITING:
                self._finish(alert, name, state, outcome)

    def _claim(self, run: Run, seconds: float) -> StoredAlert | None:
        with self._database.transaction() as connection:
            is_ours = playbook_runs.claim(connection, run, time.time() + seconds)
            return alerts.named(connection, run.alert) if is_ours else None

    def _abandon(self, run: Run, why: str) -> None:
        if alert := self._claim(run, CLAIM_SECONDS):
            self._finish(alert, run.playbook, State.FAILED, why)

    def _run(self, run: Run, playbook: Playbook) -> None:
        alert = self._claim(run, CLAIM_SECONDS + playbook.timeout_seconds)
        if alert is None:
            return
        name, state = run.playbook, State.DONE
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

    def _finish(self, alert: StoredAlert, name: str, state: State, outcome: str) -> None:
        with self._database.transaction() as connection:
            alerts.hold(connection)
            was, due = (State.RUNNING, State.WAITING), time.time() + orders.SYNC_SECONDS
            if not playbook_runs.change(connection, alert.id, name, was, state=state, outcome=outcome, due=due):
                return  # another replica has finished it, or a person has undone it
            if state is State.FAILED and (severity := self._alerts.config.severity_of(Event.PLAYBOOK_FAILED)):
                details = Details(f"The playbook {name} failed", outcome, alert.details.session)
                source, cause = Event.PLAYBOOK_FAILED.value, f"playbook:{alert.id}:{name}"
                new = NewAlert(alert.tenant, source, cause, severity, details, alert.agent, alert.session)
                self._alerts.open(connection, new, time.time())
        level = logging.ERROR if state is State.FAILED else logging.INFO
        _log.log(level, "The playbook %s for alert %s: %s.", name, alert.id, state)

    def _operator(self, alert: StoredAlert, name: str) -> StoreOperator:
        return StoreOperator(self._service.guard, by=f"playbook {name}", tenant=alert.tenant)

    def _quarantine(self, alert: StoredAlert, name: str, playbook: Playbook) -> str:
        source = playbook.source or _source_behind(self._service.engine, alert)
        with self._database.transaction() as connection:
            if not (incident := playbook_runs.incident_of(connection, alert.id, name)):
                incident = self._operator(alert, name)._revoke(source, is_reported=False).id
                playbook_runs.change(connection, alert.id, name, tuple(State), incident=incident)
        return f"Revoked {source} and all that it reached, as incident {incident}."

    def _restart(self, alert: StoredAlert, name: str, playbook: Playbook) -> str:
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


def _order(playbook: Playbook, alert: StoredAlert) -> Order:
    if playbook.do is not Action.DISABLE_TOOL:
        return Order(playbook.do is Action.PAUSE, profile=playbook.profile)
    if not (playbook.tool or 0 < len(alert.details.tool) < LONGEST_TOOL):
        raise LongshadowError("The tool's name is empty or too long, so it was not disabled.")
    return Order(tool=playbook.tool or alert.details.tool)


def _source_behind(engine: Engine, alert: StoredAlert) -> str:
    """The page, file or note that the objection points at; failing that, the one result that it points at."""
    with existing(engine, Identity(alert.details.session, alert.tenant)) as turn:
        call = log.call_at(turn.tables.connection, alert.session, alert.details.seq) if turn else None
        if turn is None or call is None:
            raise LongshadowError("The call is no longer in the log.")
        verdict = call.record.verdict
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
        alert = alerts.named(connection, alert_id) if alert_id.isprintable() else None
        if alert is None or alert.tenant != tenant:
            return None
        # One that was lifted after the page was drawn is as good as undone, so that is no error.
        found = shown(connection, Aftermath(database, connection, tenant), alert)
        runs = [run for run in found.runs if run.can_undo or run.state is State.LIFTED]
    if not runs:
        raise ApprovalError("there is nothing to undo: no playbook of this alert is in force, or one is still running")
    for run in runs:
        if run.action is Action.QUARANTINE_SOURCE:
            with database.transaction() as connection:
                incident = playbook_runs.incident_of(connection, alert.id, run.playbook)
                with suppress(NoteError):  # it revoked nothing, or a person has restored that already
                    StoreOperator(service.guard, by=by, tenant=tenant).restore(incident)
        elif run.state is not State.PENDING:
            orders.lift(service.engine, alert, run.playbook, by)
        with database.transaction() as connection:
            # One that waited may have finished meanwhile. One that had not begun may have, and is then in force.
            was = (State.PENDING,) if run.state is State.PENDING else _HAS_RUN
            undone = {"state": State.UNDONE, "undone_by": by, "outcome": orders.once_undone(run.outcome)}
            playbook_runs.change(connection, alert.id, run.playbook, was, **undone)
    with database.transaction() as connection:
        for still_open in alerts.held(connection, id=alert.id):
            still_open.details.undone_at = still_open.details.breach.values
            alerts.save(connection, still_open)
        return shown(connection, Aftermath(database, connection, tenant), alert)
