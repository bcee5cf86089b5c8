"""Carrying lineage from the sender's shadow memory to the receiver's."""

from typing import TYPE_CHECKING, Any

import msgspec

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import PeerMessage
from longshadow.core.model.lineage import Lineage
from longshadow.link.encoding import Body, decode_data, is_protobuf, readable
from longshadow.link.envelope import Encoding, Envelope
from longshadow.link.errors import BadPayloadError, StateError, UnsendableError
from longshadow.link.messages import Message
from longshadow.runtime import handed

if TYPE_CHECKING:
    from longshadow.guard import Session

_UNVERIFIED = "unverified sender"


def provenance_of(body: Body, value: Any, session: "Session") -> bytes:
    """Traced in the snapshot, not in `value`, which may have changed since."""
    if is_protobuf(value):
        content = readable(type(value).FromString(body.data))
    else:
        content = decode_data(body.data) if body.encoding == Encoding.DATA else body.data
    try:
        return msgspec.json.encode(session.lineage(content))
    except LongshadowError as error:
        raise UnsendableError(f"the payload's provenance cannot be traced: {error}") from error


def parse_provenance(provenance: bytes) -> Lineage:
    try:
        return msgspec.json.decode(provenance, type=Lineage)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadPayloadError(f"the provenance does not decode ({type(error).__name__})") from error


def _sender(message: Message) -> str:
    # A name that is only claimed must not pick an entry in the policy, nor be quoted as the source.
    return message.sender if message.verified else _UNVERIFIED


def hand_over(message: Message, envelope: Envelope, session: "Session | None") -> None:
    """Enter it in its session, and keep it at hand in case the program gives it to another as a prompt."""
    data, is_data = envelope.payload, envelope.header.encoding == Encoding.DATA
    sender, lineage, vouches, value = _sender(message), message.lineage, message.vouches, message.payload
    typed = None if is_data else value

    def event() -> PeerMessage:
        # Data is read from the bytes again, since the program may have taken its own copy apart.
        return PeerMessage(sender, decode_data(data) if is_data else readable(typed), lineage, vouches)

    size = len(envelope.signed) + len(data)
    if session:
        deliver(message, session)
        session._was_handed(event, size, is_clean=lineage is not None and not lineage.untrusted)
    else:
        handed.keep(handed.Handed(event, size))


def deliver(message: Message, session: "Session") -> None:
    try:
        session.receive(readable(message.payload), message.lineage, sender=_sender(message), vouches=message.vouches)
    except LongshadowError as error:
        raise StateError(f"the session could not take the message in: {error}") from error
