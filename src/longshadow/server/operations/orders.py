"""Giving a playbook's order to a session or an agent, and saying truly how far it has reached."""

import logging
import time
from typing import NamedTuple

from msgspec import msgpack

from longshadow.core.model.errors import StoreError
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.playbook_orders import orders_in, orders_name
from longshadow.core.shadow.state import Order
from longshadow.reports.wording import counted
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.fleet import machines
from longshadow.runtime.review.follow import existing
from longshadow.store import locks, upkeep
from longshadow.store.database import Connection
from longshadow.store.server import log, summaries
from longshadow.store.server.alerts import StoredAlert
from longshadow.store.server.playbook_runs import Run, State
from longshadow.store.session_tables import get_shared, put_shared

ACTIVE_SECONDS = 24 * 60 * 60
SYNC_SECONDS = 300
"""How long a run waits for the agent's machines to sync."""
_ONLY_A_HOOK = "Only a `restart` playbook, whose command is yours, can stop it."
_ON_MACHINES = " Where it syncs: "
_log = logging.getLogger("longshadow.alerts")


class _Given(NamedTuple):
    profile: Profile
    is_traced: bool


def impose(engine: Engine, alert: StoredAlert, name: str, order: Order) -> tuple[State, str]:
    id, order.is_standing = f"{alert.id}:{name}", not alert.session
    given = _give(engine, alert, facts.Ordered(id, f"playbook {name}", order), time.time() - ACTIVE_SECONDS)
    with engine.database.transaction(write=False) as connection:
        syncs = not alert.session and any(_reached(connection, alert, id))
        was_traced = None if given or alert.session else _was_last_traced(connection, alert)
    judged = [each.profile for each in given if order.profile or not each.is_traced]
    outcome = _deed(order, len(judged))
    if not order.profile and (fault := _why_calls_go_on(outcome, judged, len(judged) < len(given) or bool(was_traced))):
        return State.FAILED, fault
    if syncs:
        return State.WAITING, f"{outcome if judged else ''}{_ON_MACHINES}waiting for its next sync.".lstrip()
    if not given and was_traced is None:
        cause = "its session is gone" if alert.session else "this agent neither has its calls judged here nor syncs"
        return State.FAILED, f"Nothing was stopped: {cause}. {_ONLY_A_HOOK}"
    return State.DONE, outcome


def _deed(order: Order, sessions: int) -> str:
    done = "Paused" if order.pause else f"Disabled {order.tool} in" if order.tool else f"Set {order.profile} in"
    return f"{done} {counted(sessions, 'session')}{', and any that the agent opens' if order.is_standing else ''}."


def _why_calls_go_on(deed: str, judged: list[Profile], is_traced: bool) -> str:
    """Empty if the order does stop them."""
    if is_traced:
        traced = f"the server sees this agent's calls in traces, after they have run. {_ONLY_A_HOOK}"
        return f"{deed} But {traced}" if judged else f"Nothing was stopped: {traced}"
    if observed := judged.count(Profile.OBSERVE):
        return f"{deed} But the profile observe stops no call, and holds in {observed} of them."
    return ""


def on_machines(connection: Connection, alert: StoredAlert, run: Run) -> tuple[State, str]:
    """What has become of a run that waits for the agent's machines."""
    holding, observing, missing = _reached(connection, alert, f"{alert.id}:{run.playbook}")
    said = f"{f' {run.outcome}'.partition(_ON_MACHINES)[0]}{_ON_MACHINES}".lstrip()
    said += f"in force on {holding} of {counted(holding + observing + missing, 'machine')}."
    if observing:
        return State.FAILED, f"{said} The profile observe stops no call, and holds on {observing}."
    if not missing:
        return State.DONE, said
    if time.time() < run.due:
        return State.WAITING, run.outcome
    return State.FAILED, f"{said} {missing} did not take it in time; it is offered again at each sync."


def lift(engine: Engine, alert: StoredAlert, name: str, by: str) -> None:
    _give(engine, alert, facts.Ordered(f"{alert.id}:{name}", by), alert.opened - ACTIVE_SECONDS)


def once_undone(outcome: str) -> str:
    is_on_machines = _ON_MACHINES in f" {outcome}"
    return f"{outcome} Each machine lifts it at its next sync." if is_on_machines else outcome


def _reached(connection: Connection, alert: StoredAlert, order: str) -> machines.Reached:
    return machines.reached(connection, alert.tenant, alert.agent, order, alert.opened - ACTIVE_SECONDS)


def _was_last_traced(connection: Connection, alert: StoredAlert) -> bool | None:
    """Of an agent that has been idle. None if it has never had a session here."""
    latest = summaries.latest_of(connection, alert.tenant, alert.agent)
    return log.is_traced(connection, latest.session) if latest else None


def _give(engine: Engine, alert: StoredAlert, ordered: facts.Ordered, since: float) -> list[_Given]:
    """To the alert's session, or else to its agent. Doing it twice changes nothing.

    A session that has been idle since then takes it over at its next call.
    """
    sessions = [alert.details.session]
    if not alert.session:
        with engine.database.transaction() as connection:
            _keep_standing(connection, orders_name(alert.agent, engine.hasher(alert.tenant)), alert, ordered)
            sessions = summaries.maybe_of_agent(connection, alert.tenant, alert.agent, since)
    given = []
    for id in sessions:
        try:
            with existing(engine, Identity(id, alert.tenant)) as turn:
                if turn and (alert.session or turn.shadow.state.agent == alert.agent):
                    if (ordered.id in turn.shadow.state.orders) == (ordered.order is None):
                        turn.record(ordered)
                    given.append(_Given(turn.shadow.profile, log.is_traced(turn.tables.connection, turn.tables.number)))
        except StoreError:
            found = upkeep.sessions(engine.database, alert.tenant, id)
            if not any(upkeep.verify(engine.database, session) for session in found):
                raise
            # No check can read it either, and trying again would keep the order from the sessions after it.
            _log.error("The session %r is damaged, so a playbook passed over it.", id)
    return given


def _keep_standing(connection: Connection, name: str, alert: StoredAlert, ordered: facts.Ordered) -> None:
    locks.memory(connection, alert.tenant)
    connection.must_last()
    others = [earlier for earlier in orders_in(get_shared(connection, alert.tenant, name)) if earlier.id != ordered.id]
    put_shared(connection, alert.tenant, name, msgpack.encode([*others, ordered] if ordered.order else others))
