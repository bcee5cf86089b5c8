"""Keeping a guard that judges locally in step with a server. docs/fleet/api.md is the manual."""

import time
from collections.abc import Sequence
from contextlib import closing
from types import NoneType

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.errors import LongshadowError, PolicyError
from longshadow.core.policy.parse import parse_policy
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.shadow.facts import Ordered
from longshadow.core.shadow.playbook_orders import PULLED, orders_in, unheeded_name
from longshadow.core.shadow.state import Order
from longshadow.guard import Guard
from longshadow.runtime.engine import Engine
from longshadow.runtime.fleet import syncing, tally
from longshadow.runtime.fleet.machines import HeldOrder, SentOrder
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.runtime.remote import wire
from longshadow.runtime.remote.client import Client
from longshadow.store.database import Database
from longshadow.store.files import state_folder
from longshadow.store.server import jobs, links, tallies
from longshadow.store.session_tables import drop_shared, get_shared, put_shared

__all__ = ["Synced", "sync"]

_BY = "the server"


class Synced(Struct, frozen=True):
    revoked: list[str]
    restored: list[str]
    policy: str | None
    """The server's, as TOML, if it has one and it was pulled."""
    orders: list[str]
    """What playbooks have imposed on this machine, in words."""
    unshared: list[str]
    """Revoked on this machine alone, because the token may not revoke for the tenant."""


def sync(
    guard: Guard, server: str | Sequence[str], token: str | None = None, *, tenant: str = "", pull_policy: bool = True
) -> Synced:
    """Send one local tenant's counts and revoked sources; take the server's orders, revoked sources and policy.

    Raises StoreError if the server cannot be reached, AccessError for a bad token, and PolicyError if this version
    cannot read the server's policy. The guard then keeps its policy.
    """
    engine, operator = guard._engine, StoreOperator(guard, by=_BY, tenant=tenant)
    own = {name for each in operator.incidents() if each.by != _BY and not each.restored_by for name in each.outside}
    with closing(Client(server, token, timeout=60.0)) as client:
        me = client.get("/v1/me", wire.Me)
        if not jobs.is_served(engine.database):  # a server raises its alerts from the events that it tallies itself
            tally.catch_up(engine.database)
        elif me.digest_key == syncing.clients_key(engine, me.tenant):
            raise LongshadowError(f"that server runs on this very store, {engine.database.path}: it needs no sync")
        holds = _holds(engine, tenant)
        download = _exchange(engine, client, tenant, sorted(own), holds)
        # Any other profile could loosen the policy that this machine is to keep.
        orders = [order for order in download.orders if pull_policy or order.profile in (None, Profile.STRICT)]
        _obey(engine.database, tenant, orders)
        try:
            revoked, restored = _follow(operator, set(download.revoked))
            if policy := download.policy if pull_policy else None:
                _take_policy(engine, policy)
        finally:
            if (held := _holds(engine, tenant)) != holds:
                client.post("/v1/sync", syncing.Upload(_origin(engine, tenant), holds=held), syncing.Download)
        if peers := links.to_upload(state_folder(), me.name):
            client.post("/v1/links", links.LinkReport(peers), NoneType)
    unshared = [] if download.may_revoke else sorted(own - set(download.revoked))
    return Synced(revoked, restored, policy, list(map(_in_words, orders)), unshared)


def _take_policy(engine: Engine, text: str) -> None:
    pulled = parse_policy(text, "the server's policy", [rule.name for rule in engine.rules])
    if pulled != _with_local_parts(pulled, Policy()):
        raise PolicyError("the server's policy sets [review], [reader] or notify, which only this machine's own may")
    engine.policy = _with_local_parts(pulled, engine.policy)


def _obey(database: Database, tenant: str, orders: list[SentOrder]) -> None:
    """Every session takes these over, or drops them, before its next call is judged."""
    ordered = [Ordered(o.id, o.by, Order(o.pause, o.tool, o.profile, is_standing=True)) for o in orders]
    with database.transaction() as connection:
        earlier = orders_in(get_shared(connection, tenant, PULLED))
        if earlier != ordered:
            connection.must_last()
            put_shared(connection, tenant, PULLED, msgpack.encode(ordered))
            for each in earlier:
                drop_shared(connection, tenant, unheeded_name(each.id))


def _holds(engine: Engine, tenant: str) -> list[HeldOrder]:
    with engine.database.transaction(write=False) as connection:
        orders = {each.id: each.order for each in orders_in(get_shared(connection, tenant, PULLED)) if each.order}
        switched = [order.profile for order in orders.values() if order.profile]
        observes = (switched[-1] if switched else engine.policy.profile) is Profile.OBSERVE
        return [
            HeldOrder(id, bool(order.profile) or not (observes or get_shared(connection, tenant, unheeded_name(id))))
            for id, order in orders.items()
        ]


def _in_words(order: SentOrder) -> str:
    deed = "Paused" if order.pause else f"{order.tool} is disabled" if order.tool else f"The profile is {order.profile}"
    return f"{deed}, by {order.by}"


def _origin(engine: Engine, tenant: str) -> str:
    return engine.hasher(tenant).digest("origin")[:16]


def _with_local_parts(pulled: Policy, local: Policy) -> Policy:
    approval = replace(pulled.approval, notify=local.approval.notify)
    return replace(pulled, review=local.review, reader=local.reader, approval=approval)


def _exchange(
    engine: Engine, client: Client, tenant: str, revoked: list[str], holds: list[HeldOrder]
) -> syncing.Download:
    database, hasher, began = engine.database, engine.hasher(tenant), time.time()
    mark = f"synced:{hasher.digest(client.url)}"
    tallies.forget(database, 0)
    with database.transaction(write=False) as connection:
        last = get_shared(connection, tenant, mark)
        since = min(msgpack.decode(last, type=float), began) - 5 * tallies.MINUTE if last else 0
        sums = tallies.minutes(connection, tenant, int(since), int(began))
    counts = [
        syncing.Count(name, start, s.samples, s.total, s.most)
        for (name, start), s in sums.items()
        if syncing.can_count(name)
    ]
    origin = _origin(engine, tenant)
    while True:
        upload = syncing.Upload(origin, counts[: syncing.MOST_COUNTS], revoked[: syncing.MOST_SOURCES], holds)
        download = client.post("/v1/sync", upload, syncing.Download)
        counts, revoked = counts[syncing.MOST_COUNTS :], revoked[syncing.MOST_SOURCES :]
        if not counts and not revoked:
            break
    with database.transaction() as connection:
        put_shared(connection, tenant, mark, msgpack.encode(began))
    return download


def _follow(operator: StoreOperator, wanted: set[str]) -> tuple[list[str], list[str]]:
    """What a person revoked on this machine stays, whatever the server says."""
    restored, held = [], set[str]()
    for incident in operator.incidents():
        if incident.restored_by:
            continue
        if incident.by == _BY and incident.what not in wanted:
            operator.restore(incident.id)
            restored.append(incident.what)
        else:
            held.update([incident.what] if incident.by == _BY else incident.outside)
    revoked = sorted(wanted - held)
    for source in revoked:
        operator._revoke(source, is_reported=True)
    return revoked, restored
