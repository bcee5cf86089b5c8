"""The exchange with agents that judge locally: counts come in, policy and orders go out, and revocations do both."""

import re
import time
from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from longshadow.core.model.errors import LimitError
from longshadow.core.policy.schema import Policy
from longshadow.core.text.links import untracked
from longshadow.runtime.engine import Engine
from longshadow.runtime.fleet.counts import NAME_PATTERN
from longshadow.runtime.fleet.machines import HeldOrder, SentOrder
from longshadow.runtime.notes import incidents
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.store.database import Database
from longshadow.store.server.machines import Machine, note_upload, uploaded
from longshadow.store.server.tallies import MINUTES_KEPT_SECONDS, Sample, add_samples

MOST_COUNTS = 10_000
MOST_SOURCES = 100
MOST_REVOKED_BY_ONE = 1000
_MOST_METRICS = 200
_CLOCK_SKEW_SECONDS = 300

SourceName = Annotated[str, Meta(max_length=incidents.LONGEST_SOURCE)]


class Count(Struct, frozen=True, forbid_unknown_fields=True):
    """One metric in one minute. Sending it again adds only what has grown."""

    metric: Annotated[str, Meta(pattern=NAME_PATTERN)]
    start: Annotated[int, Meta(ge=0, le=2**40)]
    samples: Annotated[int, Meta(ge=1, le=10**9)]
    total: Annotated[float, Meta(ge=0, le=1e15)]
    most: Annotated[float, Meta(ge=0, le=1e15)]


class Upload(Struct, forbid_unknown_fields=True):
    origin: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]
    """Tells apart the stores that share one token."""
    counts: Annotated[list[Count], Meta(max_length=MOST_COUNTS)] = []
    revoked: Annotated[list[SourceName], Meta(max_length=MOST_SOURCES)] = []
    """Pages, sites and peers that a person revoked there."""
    holds: Annotated[list[HeldOrder], Meta(max_length=MOST_COUNTS)] = []
    """The orders in force there."""


class Download(Struct):
    policy: str | None
    """As TOML. Null if the server was given no policy file."""
    revoked: list[str]
    orders: list[SentOrder] = []
    may_revoke: bool = True
    """False if the sources that were sent were not taken, because the token lacks that grant."""


def clients_key(engine: Engine, tenant: str) -> bytes:
    return bytes.fromhex(engine.hasher(tenant).digest(b"\xff the clients' key"))  # no text hashes to it


def can_count(metric: str) -> bool:
    return re.fullmatch(NAME_PATTERN, metric) is not None


def add_counts(database: Database, machine: Machine, counts: Iterable[Count]) -> None:
    now = time.time()
    latest = {(c.start, c.metric): c for c in counts if c.start > now - MINUTES_KEPT_SECONDS}
    if any(start > now + _CLOCK_SKEW_SECONDS for start, _ in latest):
        raise LimitError("a count lies in the future; this machine's clock or the server's is wrong")
    if len({metric for _, metric in latest}) > _MOST_METRICS:
        raise LimitError(f"an upload may name at most {_MOST_METRICS} metrics")
    samples = []
    with database.transaction() as connection:
        earlier = uploaded(connection, machine, min(latest, default=(2**40,))[0])
        for key, count in latest.items():
            number, total = earlier.get(key, (0, 0.0))
            if count.samples > number:
                more = (max(0.0, count.total - total), count.samples - number, count.most)
                samples.append(Sample(machine.tenant, machine.agent, count.metric, count.start, *more))
                note_upload(connection, machine, *key, count.samples, count.total)
        add_samples(connection, samples)


def take_revocations(operator: StoreOperator, by: str, sources: Iterable[str]) -> None:
    """One that a person here has undone stays undone: the agent that reported it cannot bring it back."""
    if not (wanted := sorted(filter(incidents.is_known_elsewhere, set(map(untracked, sources))))):
        return
    earlier = operator.incidents()
    known = {untracked(name) for each in earlier for name in each.outside}  # format 2 kept a link's tracking
    new = [source for source in wanted if source not in known]
    if new and sum(each.by == by and not each.restored_by for each in earlier) + len(new) > MOST_REVOKED_BY_ONE:
        raise LimitError(f"one agent may have at most {MOST_REVOKED_BY_ONE:,} revocations in force")
    for source in new:
        operator._revoke(source, is_reported=True)


def revoked_sources(operator: StoreOperator) -> list[str]:
    return sorted({name for incident in operator.incidents() if not incident.restored_by for name in incident.outside})


def portable(policy: Policy) -> dict[str, object]:
    """Less what would run a command, read a file or call a model on the machine that pulls it."""
    data = msgspec.to_builtins(policy)
    del data["review"], data["approval"]["notify"]
    # An older machine refuses a key that it does not know, so the newer keys go only where they were changed.
    if policy.screen:
        del data["screen"]
    if policy.storage.backups_megabytes == Policy().storage.backups_megabytes:
        del data["storage"]["backups_megabytes"]
    return _without_unset(data)


def _without_unset(table: dict[str, object]) -> dict[str, object]:
    return {k: _without_unset(v) if isinstance(v, dict) else v for k, v in table.items() if v is not None}
