"""The health of links between agents, as each receiver last reported it."""

import os
import time
from collections.abc import Iterable
from contextlib import closing

from msgspec import Struct, msgpack

from longshadow.core.model.errors import LimitError
from longshadow.store.database import MEMORY, Database
from longshadow.store.links import journal
from longshadow.store.links.journal import PeerHealth
from longshadow.store.links.schema import open_store

MOST_PEERS = 1000
_LONGEST_NAME, _LONGEST_CAUSE, _LATEST_TIME = 200, 600, 2**35


class LinkReport(Struct, forbid_unknown_fields=True):
    links: list[PeerHealth]

    def __post_init__(self) -> None:
        for peer in self.links:
            if not all(0 < len(text) <= _LONGEST_NAME for text in (peer.link, peer.peer, peer.pressure)):
                raise ValueError(f"a name has 1 to {_LONGEST_NAME} characters")
            if peer.breaker not in ("closed", "open", "probing"):
                raise ValueError("a breaker is closed, open or probing")
            counts_hold = all(0 <= count < 2**53 for count in (peer.arrived, peer.failed, peer.refused or 0))
            shares_hold = 0 <= peer.trust <= 1 and 0 <= peer.refused_share <= 1
            if max(len(peer.failure), len(peer.refusal)) > _LONGEST_CAUSE:
                raise ValueError(f"a cause has at most {_LONGEST_CAUSE} characters")
            if not (counts_hold and shares_hold and 0 <= peer.last_heard < _LATEST_TIME):
                raise ValueError("a trust, a count or a time is out of range")


class ReportedLink(Struct, frozen=True):
    health: PeerHealth
    time: float


def report(database: Database, tenant: str, peers: Iterable[PeerHealth]) -> None:
    """Each receiver's report takes the place of its last."""
    now, found = time.time(), {(peer.link, peer.peer): peer for peer in peers}
    if len(found) > MOST_PEERS:
        raise LimitError(f"a report may name at most {MOST_PEERS:,} links")
    with database.transaction() as connection:
        for link in sorted({link for link, _ in found}):
            connection.lock(f"links:{tenant}:{link}")
            connection.execute("DELETE FROM link_reports WHERE tenant = ? AND link = ?", (tenant, link))
        rows = [(tenant, *names, now, msgpack.encode(peer)) for names, peer in found.items()]
        connection.executemany("INSERT INTO link_reports (tenant, link, peer, time, body) VALUES (?, ?, ?, ?, ?)", rows)


def reported(database: Database, tenant: str) -> list[ReportedLink]:
    with database.transaction(write=False) as connection:
        rows = connection.execute("SELECT body, time FROM link_reports WHERE tenant = ?", (tenant,)).fetchall()
    found = [ReportedLink(msgpack.decode(body, type=PeerHealth), moment) for body, moment in rows]
    if not (tenant or database.is_shared or database.path == MEMORY):
        # Agents on the server's own machine need not upload.
        found += [ReportedLink(peer, time.time()) for peer in recorded_in(os.path.dirname(database.path))]
    latest = {(each.health.link, each.health.peer): each for each in found}
    return [latest[names] for names in sorted(latest)]


def to_upload(folder: str, link: str) -> list[PeerHealth]:
    """Anyone can claim a name, so none may make the report too long to be taken."""
    own = [peer for peer in recorded_in(folder, link) if len(peer.peer) <= _LONGEST_NAME]
    strangers = [peer for peer in own if not peer.arrived][: max(0, MOST_PEERS - sum(bool(p.arrived) for p in own))]
    return [journal.without_payloads(peer) for peer in own if peer.arrived or peer in strangers]


def recorded_in(folder: str, link: str | None = None) -> list[PeerHealth]:
    if not os.path.isfile(path := os.path.join(folder, "links.db")):
        return []
    with closing(open_store(path)) as store, store.transaction(write=False) as connection:
        return list(journal.with_causes(connection, link, time.time()))


def forget(database: Database, before: float) -> None:
    with database.transaction() as connection:
        connection.execute("DELETE FROM link_reports WHERE time < ?", (before,))
