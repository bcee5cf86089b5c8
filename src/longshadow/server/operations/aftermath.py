"""What has become of a playbook's run. Its row says what it did; whether that holds is read from what decides calls."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec import DecodeError, Struct

from longshadow.core.shadow.index import Hasher
from longshadow.core.shadow.playbook_orders import orders_in, orders_name
from longshadow.core.shadow.state import Order
from longshadow.core.shadow.state import State as SessionState
from longshadow.reports.wording import counted
from longshadow.runtime.notes.incidents import Incident, incidents
from longshadow.server.operations.config import Action
from longshadow.store.database import Connection, Database
from longshadow.store.notes.tables import NoteTables
from longshadow.store.server import log, summaries
from longshadow.store.server.alerts import StoredAlert
from longshadow.store.server.playbook_runs import Run, State
from longshadow.store.session_tables import get_shared

_MOST_SESSIONS_READ = 200


class PlaybookRun(Struct, frozen=True):
    playbook: str
    action: Action
    state: State
    outcome: str
    undone_by: str
    can_undo: bool
    since: str = ""
    """How things stand, where that differs from the outcome."""
    is_outlasted: bool = False
    """It was undone or lifted, and something else still has its effect."""


class _Found(NamedTuple):
    holds: bool
    since: str = ""
    """If it holds, where it does not. Otherwise, what has the same effect."""


class Aftermath:
    """For one tenant, within one transaction."""

    def __init__(self, database: Database, connection: Connection, tenant: str) -> None:
        self._connection, self._tenant, self._hasher = connection, tenant, Hasher(database.secret, tenant)
        self._notes = NoteTables(database, connection, tenant, 0.0)

    def of(self, alert: StoredAlert, run: Run) -> PlaybookRun:
        action, state = Action(run.action), State(run.state)
        if action is Action.RESTART or state in (State.PENDING, State.RUNNING):
            return PlaybookRun(run.playbook, action, state, run.outcome, run.undone_by, state is State.PENDING)
        holds, since = self._revocation(run) if action is Action.QUARANTINE_SOURCE else self._order(alert, run)
        if state is State.FAILED:
            since = "Its order stands all the same, and holds wherever it can." if holds else ""
        elif state is not State.UNDONE and not holds:
            state = State.LIFTED
        can_undo, is_outlasted = holds and state is not State.UNDONE, not holds and bool(since)
        return PlaybookRun(run.playbook, action, state, run.outcome, run.undone_by, can_undo, since, is_outlasted)

    @cached_property
    def _incidents(self) -> dict[str, Incident]:
        return {each.id: each for each in incidents(self._notes)}

    def _revocation(self, run: Run) -> _Found:
        if (own := self._incidents.get(run.incident)) is None or not own.restored_by:
            return _Found(own is not None)
        return _Found(False, f"It is still revoked, by incident {own.overlaps[0]}." if own.overlaps else "")

    def _order(self, alert: StoredAlert, run: Run) -> _Found:
        id = f"{alert.id}:{run.playbook}"
        if not alert.session:
            return self._standing_order(alert, run, id)
        if (state := self._state(alert.session)) is None:
            return _Found(run.state in (State.DONE, State.WAITING))
        if id in state.orders:
            return _Found(True)
        # A session takes its agent's orders over, and drops them, only at its next call.
        orders = {id: order for id, order in state.orders.items() if not order.is_standing}
        orders |= {id: order for id, order in self._standing(alert).items() if id not in state.lifted}
        is_halted = run.action == Action.PAUSE and state.halted and not any(o.pause for o in state.orders.values())
        return _Found(False, _rival(run, orders) or ("The session is still halted, by the guard." if is_halted else ""))

    def _standing_order(self, alert: StoredAlert, run: Run, id: str) -> _Found:
        standing = self._standing(alert)
        if run.action != Action.PAUSE:
            return _Found(True) if id in standing else _Found(False, _rival(run, standing))
        if id in standing:
            states = self._states_of_agent(alert, halted=False)
            resumed = sum(id in state.lifted and id not in state.orders for state in states)
            return _Found(True, f"A person has since resumed {counted(resumed, 'session')}." if resumed else "")
        if rival := _rival(run, standing):
            return _Found(False, rival)
        states = self._states_of_agent(alert, halted=True)
        held = sum(any(order.pause and not order.is_standing for order in state.orders.values()) for state in states)
        return _Found(False, f"Other alerts still pause {counted(held, 'session')}." if held else "")

    def _standing(self, alert: StoredAlert) -> dict[str, Order]:
        entry = get_shared(self._connection, self._tenant, orders_name(alert.agent, self._hasher))
        return {each.id: each.order for each in orders_in(entry) if each.order}

    def _states_of_agent(self, alert: StoredAlert, *, halted: bool) -> list[SessionState]:
        where = (self._tenant, alert.agent, alert.opened, _MOST_SESSIONS_READ)
        numbers = summaries.maybe_halted(self._connection, *where, halted=halted)
        return [state for state in map(self._state, numbers) if state]

    def _state(self, session: int) -> SessionState | None:
        """One damaged session must not take the list of alerts with it."""
        with suppress(DecodeError):
            return log.state(self._connection, session)
        return None


def _rival(run: Run, orders: dict[str, Order]) -> str:
    """Names an order of the same kind."""
    for id, order in orders.items():
        action = Action.PAUSE if order.pause else Action.DISABLE_TOOL if order.tool else Action.SWITCH_PROFILE
        # Once a run's order is gone, only its outcome says which tool it was for.
        is_other_tool = (
            order.tool
            and run.outcome.startswith("Disabled ")
            and not run.outcome.startswith(f"Disabled {order.tool} in ")
        )
        if action == run.action and not is_other_tool:
            alert, _, playbook = id.partition(":")
            what = "Still paused" if order.pause else f"{order.tool} is still disabled" if order.tool else ""
            return f"{what or f'The profile is still {order.profile}'}, by the playbook {playbook} of alert {alert}."
    return ""
