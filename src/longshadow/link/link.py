"""Link: one agent's end of all its links."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct

from longshadow.core.model.peer_health import Pressure
from longshadow.link.encoding import check_type, encode
from longshadow.link.envelope import check_name
from longshadow.link.errors import KeyRingError, LinkError, UnsendableError
from longshadow.link.keyring import KeyRing
from longshadow.link.keys import Keys, SharedSecret
from longshadow.link.messages import Channel, Message, ResendRequest
from longshadow.link.pressure import PressureMonitor, shared_monitor
from longshadow.link.provenance import provenance_of
from longshadow.link.receiving import Expected, Receiver
from longshadow.link.sending import Sender
from longshadow.link.snapshot import Lock, snapshot
from longshadow.link.state import ReceiverState
from longshadow.store.links import journal
from longshadow.store.links.schema import FilePath, store_path

if TYPE_CHECKING:
    from longshadow.guard import Session

DEFAULT_CHANNEL = "default"
RESEND_CHANNEL = "longshadow/resend"


class _Resend(Struct):
    channel: str
    message_id: str
    reason: str
    damaged: bool


class Link:
    """Seals messages as `name`, and opens those sent to it. Safe from any number of threads and processes."""

    def __init__(
        self,
        name: str,
        *,
        secret: bytes | str | KeyRing,
        channels: Mapping[str, Channel] | None = None,
        store: FilePath | None = None,
        max_age: float = 300.0,
        skew: float = 30.0,
        window: int = 100_000,
        keep_sent: int = 0,
        pressure: Callable[[], Pressure | str] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """docs/building-agents/links.md describes each setting."""
        if not isinstance(secret, bytes | bytearray | str | KeyRing):
            raise KeyRingError(f"secret must be bytes, text or a KeyRing, not {type(secret).__name__}")
        if not (max_age > 0 and skew >= 0 and window > 0):
            raise ValueError("max_age and window must be above zero, and skew at least zero")
        channels = dict(channels or {})
        if not all(isinstance(settings, Channel) for settings in channels.values()):
            raise TypeError('channels maps names to settings, as in {"metrics": Channel("sampled")}')
        self.name, self._clock = check_name(name, "a link's name"), clock
        keys: Keys = secret if isinstance(secret, KeyRing) else SharedSecret(secret)
        longest = max([max_age, *(settings.max_age or 0 for settings in channels.values())])
        self._pressure = pressure or shared_monitor()
        self._state = ReceiverState(name, store_path(store), window, longest)
        self._sender = Sender(name, keys, self._pressure, clock, keep_sent)
        self._receiver = Receiver(name, keys, self._state, channels, max_age, skew, clock)

    def seal(
        self,
        payload: Any,
        *,
        to: str,
        channel: str = DEFAULT_CHANNEL,
        session: "Session | None" = None,
        lock: Lock | None = None,
        version: Callable[[], int] | None = None,
        timeout: float = 1.0,
    ) -> bytes:
        """The payload in an envelope, with its provenance if a guard's `session` is given. Raises LinkError.

        If other threads may change the payload, give their `lock`, or a `version` that is odd during each change.
        """
        body = snapshot(payload, lock, version, timeout)
        return self._sender.seal(body, to, channel, provenance_of(body, payload, session) if session else b"")

    def open(
        self, data: bytes, *, channel: str = DEFAULT_CHANNEL, into: Any = None, session: "Session | None" = None
    ) -> Message:
        """Check an envelope that arrived on `channel`, and enter it in the `session` if given. Raises LinkError.

        `into` is a dataclass, pydantic model, protobuf class or type hint for the payload. Anything else raises
        TypeError, and leaves the message unused.
        """
        check_type(into)
        return self._receiver.open(_bytes(data), Expected(channel, self._receiver.settings(channel), into, session))[0]

    def ask_resend(self, error: LinkError, *, to: str | None = None) -> bytes | None:
        """A sealed request to send a refused message again, or None if that cannot help.

        It is addressed `to` whoever the transport says sent the message, or else to whoever the envelope named.
        """
        if error.resendable:
            request = _Resend(error.channel, error.message_id, error.reason, error.damaged)
            with suppress(UnsendableError):  # the damage left no name
                return self._sender.seal(encode(request), to or error.sender, RESEND_CHANNEL)
        return None

    def open_resend(self, data: bytes) -> ResendRequest:
        """Check a peer's `ask_resend`, always in full. Raises LinkError."""
        message, _ = self._receiver.open(_bytes(data), Expected(RESEND_CHANNEL, into=_Resend))
        asked = message.payload
        original = self._sender.sent(asked.message_id, message.sender) if asked.damaged else None
        return ResendRequest(message.sender, asked.channel, asked.message_id, asked.reason, original)

    def record_bad_decision(self, description: str) -> None:
        """Record that this agent decided badly, with the messages that came before, for `longshadow links`."""
        with self._state.transaction() as connection:
            journal.record_decision(connection, self.name, "reported", description, self._clock())

    def health(self) -> dict[str, journal.PeerHealth]:
        with self._state.transaction(write=False) as connection:
            return {health.peer: health for health in journal.peers(connection, self.name, self._clock())}

    def events(self) -> list[journal.Event]:
        """The latest refusals, changes of a breaker and bad decisions, oldest first."""
        with self._state.transaction(write=False) as connection:
            return journal.events(connection, self.name)

    def close(self) -> None:
        """Finish deferred checks, and end the threads. A monitor that other links use starts again by itself."""
        self._receiver.close()
        self._state.close()
        if isinstance(self._pressure, PressureMonitor):
            self._pressure.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, type: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


def _bytes(data: bytes) -> bytes:
    if type(data) is bytes:
        return data
    # A buffer is copied, or it could change between being verified and being decoded.
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"an envelope is bytes, not {type(data).__name__}")
    return bytes(data)
