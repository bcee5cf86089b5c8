"""One end of one call. Each envelope carries the call's id and its place in it, so none can be moved or left out."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from longshadow.link.encoding import Body, is_protobuf, protobuf_name
from longshadow.link.envelope import Encoding
from longshadow.link.errors import LinkError, UnsendableError
from longshadow.link.link import Link
from longshadow.link.messages import Channel, Message
from longshadow.link.provenance import provenance_of
from longshadow.link.receiving import Expected

if TYPE_CHECKING:
    from longshadow.guard import Session

OPENING_KEY = "longshadow-opening-bin"
REFUSAL_KEY = "longshadow-refusal"
RESEND_KEY = "longshadow-resend"
_REPLY = "#reply"

Serializer = Callable[[Any], bytes] | None
Deserializer = Callable[[bytes], Any] | None


class Exchange:
    def __init__(
        self,
        link: Link,
        method: str,
        serialize: Serializer,
        deserialize: Deserializer,
        *,
        server: str | None = None,
        session: "Session | None" = None,
    ) -> None:
        """A client names its `server`. A server learns its peer and the call's id from the first envelope."""
        self._link, self._serialize, self._deserialize = link, serialize, deserialize
        self._peer, self._call = server, os.urandom(16) if server else None
        self._outward, self._inward = (method, method + _REPLY) if server else (method + _REPLY, method)
        self._settings = link._receiver.settings(method)
        self._sent = self._received = 0
        self.session = session
        self.message: Message | None = None
        self.failure: LinkError | None = None
        """The first refusal or failure to seal. The call ends with it, even if the application swallows it."""

    def seal(self, value: Any) -> bytes:
        try:
            body = Body(Encoding.BYTES, self._serialized(value), protobuf_name(value))
            return self._seal(body, provenance_of(body, value, self.session) if self.session else b"")
        except LinkError as error:
            self.failure = self.failure or error
            raise

    def _serialized(self, value: Any) -> bytes:
        try:
            data = self._serialize(value) if self._serialize else value
        except Exception as error:
            raise UnsendableError(f"the message cannot be serialized: {error}") from error
        if not isinstance(data, bytes):
            raise UnsendableError(f"the message serializes to {type(data).__name__}, not to bytes")
        return data

    def seal_opening(self) -> bytes:
        """A stream of requests may be empty or slow to start, so the caller proves itself before the handler runs."""
        return self._seal(Body(Encoding.BYTES, b""), b"")

    def _seal(self, body: Body, provenance: bytes) -> bytes:
        assert self._peer is not None and self._call is not None
        data = self._link._sender.seal(body, self._peer, self._outward, provenance, self._call, self._sent)
        self._sent = (self._sent + 1) % 2**32
        return data

    def open(self, data: bytes) -> Any:
        self.message = self._open(data, self._settings, self.session, self._deserialize)
        return self.message.payload

    def open_opening(self, data: bytes) -> None:
        self._open(data, Channel(senders=self._settings.senders), None, None)

    def _open(self, data: bytes, settings: Channel, session: "Session | None", deserialize: Deserializer) -> Message:
        if self.failure:
            raise self.failure
        # Generated code passes `SomeMessage.FromString`, which tells what type the envelope must name.
        owner = getattr(deserialize, "__self__", None)
        into, deserialize = (owner, None) if is_protobuf(owner) else (None, deserialize)
        expected = Expected(self._inward, settings, into, session, self._peer, self._call, self._received, deserialize)
        try:
            message, header = self._link._receiver.open(data, expected)
        except LinkError as error:
            self.failure = error
            raise
        self._peer, self._call, self._received = header.sender, header.call, (self._received + 1) % 2**32
        return message


class Proxy:
    """Stands in for one of gRPC's calls or contexts, and passes on whatever it does not handle."""

    def __init__(self, inner: Any, exchange: Exchange) -> None:
        self._inner, self._exchange = inner, exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


def exchange_of(call: Any) -> Exchange:
    exchange = getattr(call, "_exchange", None)
    if not isinstance(exchange, Exchange):
        raise TypeError("this is not a call or context that went through a link's interceptor")
    return exchange


def message_of(call: Any) -> Message:
    """The latest message that a handler's context or a client's call received: its sender, pressure and standing."""
    message = exchange_of(call).message
    if message is None:
        raise LookupError("this call has received no message yet")
    return message
