"""Carrying lineage from the sender's shadow memory to the receiver's."""

from typing import TYPE_CHECKING, Any

import msgspec

from longshadow.link.encoding import Body, decode_data, is_protobuf, readable
from longshadow.link.envelope import Encoding
from longshadow.link.errors import BadPayloadError, StateError, UnsendableError
from longshadow.link.messages import Message
from longshadow.model.errors import LongshadowError
from longshadow.model.lineage import Lineage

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


def deliver(message: Message, session: "Session") -> None:
    # A name that is only claimed must not pick an entry in the policy, nor be quoted as the source.
    sender = message.sender if message.verified else _UNVERIFIED
    try:
        session.receive(readable(message.payload), message.lineage, sender=sender, vouches=message.vouches)
    except LongshadowError as error:
        raise StateError(f"the session could not take the message in: {error}") from error
