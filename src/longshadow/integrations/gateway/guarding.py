"""What all of a gateway's requests share."""

from dataclasses import dataclass

from msgspec import msgpack

from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.lineage.carriers import ANY_ORDER
from longshadow.core.shadow.lineage.tool_notes import ANY_REVOKED
from longshadow.guard import Guard, Session
from longshadow.integrations.gateway.history import Names
from longshadow.integrations.gateway.reader import UpstreamReaders
from longshadow.integrations.gateway.stored import Lately
from longshadow.integrations.gateway.threads import MOST_THREADS, Threads, Trace
from longshadow.runtime.config import this_machine
from longshadow.runtime.engine import Identity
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
        self.server = guard._backend.server
        self.machine = this_machine([]) if self.server else guard._engine.machine
        if settings.asks_upstream:
            guard._engine.readers = UpstreamReaders(guard._engine.policy.reader)
        # A server cannot be asked for the traces. A session that is not known again reads its history anew.
        self.threads = Threads([] if self.server else self._kept_traces())

    def _kept_traces(self) -> list[tuple[str, Trace]]:
        with self.guard._engine.database.transaction(write=False) as connection:
            kept = entry_of_each(connection, "", f"kept:{self._digest(TRACE)}", MOST_THREADS)
        return [(id, msgpack.decode(value, type=Trace)) for id, value in kept]

    def _digest(self, text: str) -> str:
        return self.guard._backend.digest(Identity(""), text)

    def names_for(self, *owner: str) -> Names:
        return Names(self._digest(repr(("gateway", *owner))).encode()[:64])

    def session(self, id: str, client: str, user: str) -> Session:
        """At a server, the token names the agent."""
        return self.guard.session(id, agent="" if self.server else client, user=user)

    def observes(self, client: str) -> bool:
        """By the policy as it is now: a server's may change, and goes by its own name for the agent."""
        return self.guard._backend.policy.profile_of(self.session("any", client, "")._who.agent) is Profile.OBSERVE

    def has_anything_to_screen(self) -> bool:
        """Not until an agent has copied a planted order, or a note may have been revoked. Raises StoreError."""
        if self.server:
            return True
        with self.guard._engine.database.transaction(write=False) as connection:
            return any(get_shared(connection, "", name) for name in (ANY_ORDER, ANY_REVOKED))
