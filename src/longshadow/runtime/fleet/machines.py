"""The machines that judge locally and sync: the orders that they are sent, and those that they say they hold."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, msgpack

from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.playbook_orders import orders_in, orders_name
from longshadow.runtime.engine import Engine
from longshadow.store.database import Connection
from longshadow.store.server import playbook_runs
from longshadow.store.server.machines import Machine, holds_of, note_holds
from longshadow.store.server.playbook_runs import State
from longshadow.store.session_tables import get_shared


class SentOrder(Struct, frozen=True):
    """What a playbook imposes on all of an agent's sessions, until a person undoes it."""

    id: str
    by: str
    pause: bool = False
    tool: str = ""
    profile: Profile | None = None


class HeldOrder(Struct, frozen=True, forbid_unknown_fields=True):
    id: Annotated[str, Meta(max_length=1000)]
    stops_calls: bool
    """False under the profile `observe`."""


class Reached(NamedTuple):
    """Numbers of machines."""

    holding: int
    observing: int
    missing: int


def exchange(engine: Engine, machine: Machine, holds: list[HeldOrder]) -> list[SentOrder]:
    tenant, agent, _ = machine
    with engine.database.transaction() as connection:
        standing = orders_in(get_shared(connection, tenant, orders_name(agent, engine.hasher(tenant))))
        holds = [held for held in holds if any(held.id == ordered.id for ordered in standing)]
        note_holds(connection, machine, msgpack.encode(holds))
        for held in holds:
            if not held.stops_calls:  # it may show only at a call, after the run was reported as done
                alert, playbook = held.id.split(":", 1)
                playbook_runs.change(connection, alert, playbook, (State.DONE,), state=State.WAITING)
    return [SentOrder(each.id, each.by, o.pause, o.tool, o.profile) for each in standing if (o := each.order)]


def reached(connection: Connection, tenant: str, agent: str, order: str, since: float) -> Reached:
    """Of the machines that have synced since then."""
    found = [
        next((held.stops_calls for held in msgpack.decode(holds, type=list[HeldOrder]) if held.id == order), None)
        for holds in holds_of(connection, tenant, agent, since)
    ]
    return Reached(found.count(True), found.count(False), found.count(None))
