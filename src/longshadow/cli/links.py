"""`longshadow links`."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import chain

import click
import msgspec

from longshadow.cli.options import format_option
from longshadow.cli.terminal import local_time, say
from longshadow.core.model.errors import LongshadowError, StoreError
from longshadow.reports.tables import table
from longshadow.store.links import journal
from longshadow.store.links.journal import Arrival, Event, PeerHealth, Shelf
from longshadow.store.links.schema import open_store, store_path

_RECORDS = {PeerHealth: "peer", Event: "event", Arrival: "message"}


@click.command("links")
@click.argument("agent", required=False)
@click.option("--before", metavar="TIME", help="List what AGENT received up to this ISO time; local unless it says.")
@click.option(
    "--last", type=click.IntRange(1, 100_000), default=10, show_default=True, help="How many of each to list."
)
@format_option
@click.option("--store", metavar="FILE", help="The links' store. Default: links.db in the state folder.")
def command(agent: str | None, before: str | None, last: int, as_json: bool, store: str | None) -> int:
    """Show each link's health, the latest refusals, and the messages that came before each bad decision.

    With AGENT, only what that agent received. Exits 1 if a peer is isolated.
    """
    if before is not None and agent is None:
        raise click.UsageError("--before needs the AGENT that received the messages")
    path = store_path(store)
    if not os.path.isfile(path) or not os.path.getsize(path):
        raise StoreError(f"there is no store of links at {path}; a link makes it when it first opens a message")
    with closing(open_store(path)) as database, database.transaction(write=False) as connection:
        peers = [peer for peer in journal.with_causes(connection, agent, time.time()) if peer.arrived]
        events = journal.events(connection, agent)
        unproven = journal.unproven_counts(connection, agent)
        arrivals = journal.messages_before(connection, agent, _moment(before), last) if agent and before else None
    if agent is not None and not peers and not events:
        raise LongshadowError(f"nothing is recorded for {agent!r} in {path}")
    shelves = {shelf: [event for event in events if event.shelf is shelf][-last:] for shelf in Shelf}
    if as_json:
        _say_records(chain(peers, *shelves.values()) if arrivals is None else arrivals)
    else:
        say(*(_report(peers, shelves, unproven) if arrivals is None else _arrivals(arrivals)))
    return int(any(peer.breaker != "closed" for peer in peers))


def _say_records(records: Iterable[PeerHealth | Event | Arrival]) -> None:
    for record in records:
        click.echo(json.dumps({"record": _RECORDS[type(record)], **msgspec.to_builtins(record)}))


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        # Times are shown to the second, so one copied from a log must take in that whole second.
        return moment.timestamp() + (0 if moment.microsecond else 0.999999)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 2030-01-31T14:05:00", param_hint="--before") from None


def _table(rows: Sequence[Sequence[str]], indent: str = "") -> Iterator[str]:
    return (indent + line for line in table(rows, widest=40))


def _report(
    peers: list[PeerHealth], shelves: dict[Shelf, list[Event]], unproven: dict[str, dict[str, int]]
) -> Iterator[str]:
    rows = [
        (
            f"{peer.peer} → {peer.link}",
            f"{peer.trust:.2f}",
            peer.breaker,
            peer.pressure,
            f"{peer.arrived:,}",
            f"{peer.failed:,}",
            local_time(peer.last_heard),
        )
        for peer in peers
    ]
    heading = ("LINK", "TRUST", "BREAKER", "PRESSURE", "MESSAGES", "FAILED", "LAST HEARD")
    yield from _table([heading, *rows]) if rows else ["No authentic message has arrived."]
    if shelves[Shelf.PEER]:
        yield from ("", "Failures that count against the sender")
        yield from _events(shelves[Shelf.PEER])
    if unproven:
        yield from ("", "Refusals that anyone could have caused; the sender is only a claim")
        for link, counts in unproven.items():
            yield f"  to {link} in all: " + ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        yield from _events(shelves[Shelf.UNPROVEN])
    for event in shelves[Shelf.DECISION]:
        yield from ("", f"{local_time(event.time)}  {event.link}, {event.kind}: {event.detail}", "  Before that:")
        yield from _arrivals(event.before, "  ")


def _events(events: list[Event]) -> Iterator[str]:
    return _table([(local_time(e.time), f"{e.sender or '?'} → {e.link}", e.kind, e.detail) for e in events], "  ")


def _arrivals(arrivals: Sequence[Arrival], indent: str = "") -> Iterator[str]:
    rows = [
        (local_time(one.received), f"from {one.sender}", one.channel, f"pressure {one.pressure}", one.outcome, one.id)
        for one in reversed(arrivals)
    ]
    yield from _table(rows, indent) if rows else [f"{indent}No message is on record."]
