"""What all of a gateway's requests share."""

from dataclasses import dataclass

from msgspec import msgpack

from longshadow.core.shadow.lineage.carriers import ANY_ORDER
from longshadow.guard import Guard
from longshadow.integrations.gateway.history import Names
from longshadow.integrations.gateway.reader import UpstreamReaders
from longshadow.integrations.gateway.stored import Lately
from longshadow.integrations.gateway.threads import MOST_THREADS, Threads, Trace
from longshadow.store.session_tables import entry_of_each, get_shared

TRACE = "gateway trace"


@dataclass(frozen=True)
class Settings:
    wait: float = 0.0
    """Seconds for which a call that asks is held for a person's answer."""
    unguarded: frozenset[str] = frozenset()
    """Routes and kinds of item that pass unjudged."""
    workspace: str = ""
    asks_upstream: bool = False
    store_argument: str = ""
    """What `longshadow approve` needs to be told."""


class Guarding:
    def __init__(self, guard: Guard, settings: Settings) -> None:
        """Raises StoreError."""
        self.guard, self.settings, self.lately = guard, settings, Lately()
        self._engine = engine = guard._engine
        self._hasher = engine.hasher("")
        if settings.asks_upstream:
            engine.readers = UpstreamReaders(engine.policy.reader)
        with engine.database.transaction(write=False) as connection:
            kept = entry_of_each(connection, "", f"kept:{self._hasher.digest(TRACE)}", MOST_THREADS)
        self.threads = Threads([(id, msgpack.decode(value, type=Trace)) for id, value in kept])

    def names_for(self, *owner: str) -> Names:
        return Names(self._hasher.digest(repr(("gateway", *owner))).encode()[:64])

    def knows_of_orders(self) -> bool:
        """Until an agent has copied a planted order, there is nothing to screen. Raises StoreError."""
        with self._engine.database.transaction(write=False) as connection:
            return bool(get_shared(connection, "", ANY_ORDER))
