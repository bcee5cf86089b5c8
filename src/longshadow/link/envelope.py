"""The wire format, as docs/internals/envelope.md specifies it. No I/O, and no judgement beyond layout."""

import struct
from enum import IntEnum

from msgspec import Struct

from longshadow.core.model.limits import MIB
from longshadow.core.model.peer_health import PRESSURES, Pressure
from longshadow.link.errors import (
    MalformedError,
    NotSealedError,
    TooLargeError,
    UnsendableError,
    UnsupportedVersionError,
)

# No protobuf message, JSON document or line of text starts with a zero byte, so none is mistaken for the other.
MAGIC = b"\x00LSE"
VERSION = 1
DOMAIN = b"longshadow envelope\x00"
NAME_BYTES = 255
PROVENANCE_BYTES = 16 * MIB
PAYLOAD_BYTES = 64 * MIB
NO_CALL = bytes(16)

_FIXED = struct.Struct(">4sBBBBq8s16s16sI32sBBBBII")


class Algorithm(IntEnum):
    HMAC = 1
    ED25519 = 2


class Encoding(IntEnum):
    DATA = 1
    BYTES = 2


_ENCODINGS = frozenset(Encoding)
_SIGNATURE_BYTES: dict[int, int] = {Algorithm.HMAC: 32, Algorithm.ED25519: 64}


class Header(Struct, frozen=True):
    """All that the signature covers."""

    algorithm: int
    encoding: int
    pressure: Pressure
    time: int
    """Microseconds since the epoch."""
    key_id: bytes
    id: bytes
    call: bytes
    sequence: int
    fingerprint: bytes
    sender: str
    recipient: str
    channel: str
    type: str
    """A protobuf message's full name; otherwise empty."""
    provenance: bytes


class Envelope(Struct, frozen=True):
    header: Header
    signed: bytes
    """The header's bytes as they arrived, after the domain."""
    signature: bytes
    payload: memoryview


def check_name(name: str, what: str) -> str:
    if not isinstance(name, str) or not name or not name.isprintable() or len(name.encode()) > NAME_BYTES:
        raise UnsendableError(f"{what} must be 1 to {NAME_BYTES} bytes of printable text, not {name!r:.80}")
    return name


def pack_header(header: Header, payload_size: int) -> bytes:
    if payload_size > PAYLOAD_BYTES:
        raise UnsendableError(f"the payload is {payload_size:,} bytes; the limit is {PAYLOAD_BYTES:,}")
    if len(header.provenance) > PROVENANCE_BYTES:
        raise UnsendableError(f"the provenance is longer than {PROVENANCE_BYTES:,} bytes; send less at a time")
    names = header.sender.encode(), header.recipient.encode(), header.channel.encode(), header.type.encode()
    fixed = _FIXED.pack(
        MAGIC,
        VERSION,
        header.algorithm,
        header.encoding,
        PRESSURES.index(header.pressure),
        header.time,
        header.key_id,
        header.id,
        header.call,
        header.sequence,
        header.fingerprint,
        *map(len, names),
        len(header.provenance),
        payload_size,
    )
    return b"".join((fixed, *names, header.provenance))


def parse(data: bytes) -> Envelope:
    """Cut an envelope into its parts. Nothing in the result is authenticated yet."""
    if data[:4] != MAGIC:
        raise NotSealedError("the data is not in an envelope; does the sender seal its messages?")
    if len(data) < _FIXED.size:
        raise MalformedError(f"the envelope was cut short at {len(data)} bytes")
    fields = _FIXED.unpack_from(data)
    version, algorithm, encoding, pressure = fields[1:5]
    sender_size, recipient_size, channel_size, type_size, provenance_size, payload_size = fields[11:]
    if version != VERSION:
        raise UnsupportedVersionError(f"the envelope is of version {version}; this Longshadow reads {VERSION}")
    if algorithm not in _SIGNATURE_BYTES or encoding not in _ENCODINGS or pressure >= len(PRESSURES):
        raise MalformedError("the envelope names an unknown algorithm, encoding or pressure")
    recipient_at = _FIXED.size + sender_size
    channel_at = recipient_at + recipient_size
    type_at = channel_at + channel_size
    provenance_at = type_at + type_size
    signature_at = provenance_at + provenance_size
    payload_at = signature_at + _SIGNATURE_BYTES[algorithm]
    if len(data) != payload_at + payload_size:
        raise MalformedError(f"the envelope is {len(data):,} bytes long, but says {payload_at + payload_size:,}")
    if provenance_size > PROVENANCE_BYTES or payload_size > PAYLOAD_BYTES:
        raise TooLargeError(f"the limits are {PAYLOAD_BYTES:,} bytes of payload and {PROVENANCE_BYTES:,} of provenance")
    if not (sender_size and recipient_size and channel_size):
        raise MalformedError("the envelope lacks its sender, recipient or channel")
    try:
        header = Header(
            algorithm,
            encoding,
            PRESSURES[pressure],
            fields[5],
            fields[6],
            fields[7],
            fields[8],
            fields[9],
            fields[10],
            data[_FIXED.size : recipient_at].decode(),
            data[recipient_at:channel_at].decode(),
            data[channel_at:type_at].decode(),
            data[type_at:provenance_at].decode(),
            data[provenance_at:signature_at],
        )
    except UnicodeDecodeError:
        raise MalformedError("a name in the envelope is not UTF-8") from None
    return Envelope(header, DOMAIN + data[:signature_at], data[signature_at:payload_at], memoryview(data)[payload_at:])
