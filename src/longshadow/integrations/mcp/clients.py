"""Who may use the listener, and which of the guard's sessions each request belongs to."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterable
from itertools import count
from weakref import WeakSet

from longshadow.integrations._tokens import is_token, token_in
from longshadow.integrations.mcp.gate import Gate
from longshadow.integrations.mcp.relay import Relay
from longshadow.store import files

_MOST_SESSIONS = 1000


def token_file(client: str) -> str:
    """`.key` in the state folder makes reading it tampering."""
    return os.path.join(files.state_folder(), f"mcp-{client}.key")


class Client:
    """The holder of one token."""

    def __init__(self, name: str, open_gate: Callable[[str], Gate], *, is_one_session: bool) -> None:
        """`open_gate` takes what tells a session from this client's others. Raises LongshadowError."""
        self.name, self._token = name, token_in(token_file(name))
        self._open_gate, self._is_one_session = open_gate, is_one_session
        self._gate = open_gate("")
        """For requests that belong to no MCP session."""
        self._gates, self._numbers = WeakSet([self._gate]), count(1)
        self._relays: dict[str, Relay] = {}
        self._cut_off: deque[Gate] = deque(maxlen=_MOST_SESSIONS)

    def holds(self, token: str) -> bool:
        return is_token(token, self._token)

    def has(self, session: str) -> bool:
        return session in self._relays

    async def relay_for(self, session: str) -> Relay:
        """Raises LongshadowError."""
        relay = self._relays.get(session) or Relay(self._gate)
        if session and not self.has(session):  # It began under an earlier run of the proxy.
            relay.gate = await self._new_gate()
            relay = self._relays.get(session, relay)
        return self.keep(session, relay) if session else relay

    async def begin(self, session: str, relay: Relay) -> None:
        """The server has opened a session in answer to `initialize`. Raises LongshadowError."""
        # A server must not be able to wipe what was read by ending the session, since the conversation goes on.
        relay.gate = self._cut_off.popleft() if self._cut_off else await self._new_gate()
        self.keep(session, relay)

    def keep(self, session: str, relay: Relay) -> Relay:
        self._relays.pop(session, None)
        self._relays[session] = relay
        if len(self._relays) > _MOST_SESSIONS:
            self.end(next(iter(self._relays)), by_client=True)
        return relay

    def end(self, session: str, *, by_client: bool) -> None:
        if (relay := self._relays.pop(session, None)) and not by_client:
            self._cut_off.append(relay.gate)

    async def close(self) -> None:
        for gate in list(self._gates):
            await gate.close()

    async def _new_gate(self) -> Gate:
        if self._is_one_session:
            return self._gate
        self._gates.add(gate := await asyncio.to_thread(self._open_gate, f":{next(self._numbers)}"))
        return gate


def holder_of(clients: Iterable[Client], token: str) -> Client | None:
    return next((client for client in clients if client.holds(token)), None)
