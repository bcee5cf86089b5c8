"""Keeping a guard that judges locally in step with a server. docs/fleet.md is the manual."""

import time
from collections.abc import Sequence
from contextlib import closing
from types import NoneType

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.engine import Engine
from longshadow.files import state_folder
from longshadow.guard import Guard
from longshadow.memory import Operator
from longshadow.model.errors import LongshadowError, PolicyError
from longshadow.policy.parse import parse_policy
from longshadow.policy.schema import Policy
from longshadow.remote import wire
from longshadow.remote.client import Client
from longshadow.server import links, syncing, tally
from longshadow.store.database import Database
from longshadow.store.session_tables import get_shared, put_shared

__all__ = ["Synced", "sync"]

_BY = "the server"
_SERVED_SECONDS = 60


class Synced(Struct, frozen=True):
    revoked: list[str]
    restored: list[str]
    policy: str | None
    """The server's, as TOML, if it has one and it was pulled."""


def sync(
    guard: Guard, server: str | Sequence[str], token: str | None = None, *, tenant: str = "", pull_policy: bool = True
) -> Synced:
    """Send one local tenant's counts and revoked sources; take the server's revoked sources and its policy.

    Raises StoreError if the server cannot be reached, AccessError for a bad token, and PolicyError if this version
    cannot read the server's policy. The guard then goes on as it was.
    """
    engine, operator = guard._engine, Operator(guard, by=_BY, tenant=tenant)
    own = {name for each in operator.incidents() if each.by != _BY and not each.restored_by for name in each.outside}
    with closing(Client(server, token, timeout=60.0)) as client:
        me = client.get("/v1/me", wire.Me)
        if not _is_served(engine.database):  # a server raises its alerts from the events that it tallies itself
            tally.catch_up(engine.database)
        elif me.digest_key == syncing.clients_key(engine, me.tenant):
            raise LongshadowError(f"that server runs on this very store, {engine.database.path}: it needs no sync")
        download = _exchange(engine, client, tenant, sorted(own))
        revoked, restored = _follow(engine, operator, tenant, set(download.revoked))
        if peers := [peer for peer in links.recorded_in(state_folder()) if peer.link == me.name]:
            client.post("/v1/links", links.LinkReport(peers), NoneType)
    if not pull_policy or download.policy is None:
        return Synced(revoked, restored, None)
    pulled = parse_policy(download.policy, "the server's policy", [rule.name for rule in engine.rules])
    if pulled != _with_local_parts(pulled, Policy()):
        raise PolicyError("the server's policy sets [review], [reader] or notify, which only this machine's own may")
    engine.policy = _with_local_parts(pulled, engine.policy)
    return Synced(revoked, restored, download.policy)


def _is_served(database: Database) -> bool:
    query = "SELECT 1 FROM jobs WHERE name IN ('tally', 'traces') AND abs(due - ?) < ?"
    with database.transaction(write=False) as connection:
        return connection.execute(query, (time.time(), _SERVED_SECONDS)).fetchone() is not None


def _with_local_parts(pulled: Policy, local: Policy) -> Policy:
    approval = replace(pulled.approval, notify=local.approval.notify)
    return replace(pulled, review=local.review, reader=local.reader, approval=approval)


def _exchange(engine: Engine, client: Client, tenant: str, revoked: list[str]) -> syncing.Download:
    database, hasher, began = engine.database, engine.hasher(tenant), time.time()
    mark = f"synced:{hasher.digest(client.url)}"
    tally.forget_old_samples(database, 0)
    with database.transaction(write=False) as connection:
        last = get_shared(connection, tenant, mark)
        since = min(msgpack.decode(last, type=float), began) - 5 * tally.MINUTE if last else 0
        rows = connection.execute(
            "SELECT metric, start, sum(samples), sum(total), max(most) FROM tallies "
            "WHERE tenant = ? AND span = ? AND start >= ? AND start <= ? GROUP BY metric, start",
            (tenant, tally.MINUTE, int(since), int(began)),
        ).fetchall()
    counts = [syncing.Count(name, start, int(n), *rest) for name, start, n, *rest in rows if syncing.can_count(name)]
    origin = hasher.digest("origin")[:16]
    while True:
        upload = syncing.Upload(origin, counts[: syncing.MOST_COUNTS], revoked[: syncing.MOST_SOURCES])
        download = client.post("/v1/sync", upload, syncing.Download)
        counts, revoked = counts[syncing.MOST_COUNTS :], revoked[syncing.MOST_SOURCES :]
        if not counts and not revoked:
            break
    with database.transaction() as connection:
        put_shared(connection, tenant, mark, msgpack.encode(began))
    return download


def _follow(engine: Engine, operator: Operator, tenant: str, wanted: set[str]) -> tuple[list[str], list[str]]:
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
        syncing.revoke_source(engine, tenant, source, _BY)
    return revoked, restored
