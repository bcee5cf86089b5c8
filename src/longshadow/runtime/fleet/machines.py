"""The machines that judge locally and sync: the orders that they are sent, and those that they say they hold."""

import time
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, msgpack

from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.playbook_orders import orders_in, orders_name
from longshadow.runtime.engine import Engine
from longshadow.store.database import Connection
from longshadow.store.session_tables import get_shared

_SEEN = (
    "INSERT INTO machines VALUES (?1, ?2, ?3, ?4, ?5) "
    "ON CONFLICT (tenant, agent, origin) DO UPDATE SET seen = ?4, holds = ?5"
)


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


def exchange(engine: Engine, tenant: str, agent: str, origin: str, holds: list[HeldOrder]) -> list[SentOrder]:
    with engine.database.transaction() as connection:
        standing = orders_in(get_shared(connection, tenant, orders_name(agent, engine.hasher(tenant))))
        holds = [held for held in holds if any(held.id == ordered.id for ordered in standing)]
        connection.execute(_SEEN, (tenant, agent, origin, time.time(), msgpack.encode(holds)))
        for held in holds:
            if not held.stops_calls:  # it may show only at a call, after the run was reported as done
                query = "UPDATE playbook_runs SET state = 'waiting' WHERE alert = ? AND playbook = ? AND state = 'done'"
                connection.execute(query, held.id.split(":", 1))
    return [SentOrder(each.id, each.by, o.pause, o.tool, o.profile) for each in standing if (o := each.order)]


def reached(connection: Connection, tenant: str, agent: str, order: str, since: float) -> Reached:
    """Of the machines that have synced since then."""
    query = "SELECT holds FROM machines WHERE tenant = ? AND agent = ? AND seen >= ?"
    found = [
        next((held.stops_calls for held in msgpack.decode(holds, type=list[HeldOrder]) if held.id == order), None)
        for (holds,) in connection.execute(query, (tenant, agent, since))
    ]
    return Reached(found.count(True), found.count(False), found.count(None))
