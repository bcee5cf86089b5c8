"""Payloads to bytes and back. Data is canonical MessagePack: one value has one spelling."""

import dataclasses
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct, inspect, msgpack

from longshadow.link.envelope import NAME_BYTES, Encoding, Header
from longshadow.link.errors import BadPayloadError, UnsendableError

_BIG_INTEGER = 1
_BUFFERS = (bytes, bytearray, memoryview)
_PACKED_INTEGERS = range(-(2**63), 2**64)


class Body(Struct, frozen=True):
    encoding: int
    data: bytes
    type: str = ""


def _extension(code: int, data: memoryview) -> int:
    if code != _BIG_INTEGER:
        raise ValueError(f"unknown extension {code}")
    return int.from_bytes(data, signed=True)


# No enc_hook: Python code run from inside the encoder would let another thread resize a list that it is reading.
_encode = msgpack.Encoder(order="sorted").encode
_decode = msgpack.Decoder(ext_hook=_extension).decode


def is_protobuf(value: Any) -> bool:
    return hasattr(value, "DESCRIPTOR") and hasattr(value, "SerializeToString")


def protobuf_name(value: Any) -> str:
    name: str = value.DESCRIPTOR.full_name if is_protobuf(value) else ""
    if len(name.encode()) > NAME_BYTES:
        raise UnsendableError(f"the message's type has a name longer than {NAME_BYTES} bytes")
    return name


def encode(value: Any) -> Body:
    if isinstance(value, _BUFFERS):
        return Body(Encoding.BYTES, bytes(value))
    if is_protobuf(value):
        from google.protobuf.message import EncodeError

        try:
            return Body(Encoding.BYTES, value.SerializeToString(deterministic=True), protobuf_name(value))
        except EncodeError as error:
            raise UnsendableError(f"the payload cannot be encoded: {error}") from error
    try:
        return Body(Encoding.DATA, canonical(value))
    except RecursionError:
        raise UnsendableError("the payload contains itself, or nests too deeply") from None
    except (TypeError, ValueError, OverflowError, RuntimeError, msgspec.EncodeError) as error:
        raise UnsendableError(f"the payload cannot be encoded: {error}") from error


def canonical(value: Any) -> bytes:
    try:
        return _encode(value)
    except (TypeError, OverflowError):
        return _encode(_simplified(value))


def _simplified(value: Any) -> Any:
    """A private copy, with what the encoder does not know spelled in terms that it does."""
    if isinstance(value, int):
        if int(value) in _PACKED_INTEGERS:
            return value
        size = (value if value > 0 else ~value).bit_length() // 8 + 1
        return msgpack.Ext(_BIG_INTEGER, value.to_bytes(size, signed=True))
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Mapping):
        items = dict(value)
        if odd := [key for key in items if not isinstance(key, str)]:
            raise TypeError(f"keys must be text, as in JSON, not {type(odd[0]).__name__}")
        return {str.__str__(key): _simplified(item) for key, item in items.items()}
    if isinstance(value, list | tuple):
        return [_simplified(item) for item in list(value)]
    if isinstance(value, set | frozenset):
        return [_simplified(item) for item in sorted(value)]
    if hasattr(value, "model_dump"):
        return _simplified(value.model_dump(mode="json", by_alias=True, round_trip=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _simplified(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


def decode_data(data: bytes | memoryview) -> Any:
    try:
        return _decode(data)
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise BadPayloadError(f"the payload does not decode ({type(error).__name__})") from error


def decode(header: Header, payload: memoryview, into: Any, *, prove: bool) -> Any:
    """The value, as `into` if that is given. With `prove`, the decoded value must have the signed fingerprint too."""
    if header.encoding == Encoding.BYTES:
        value: Any = bytes(payload)
    else:
        value = decode_data(payload)
        if prove and not _spells(value, payload):
            raise BadPayloadError("the decoded value has another fingerprint: its encoding is not canonical")
    if into is None:
        return value
    if is_protobuf(into) and header.type != into.DESCRIPTOR.full_name:
        raise BadPayloadError(f"expected {into.DESCRIPTOR.full_name}, but the payload is {header.type or 'untyped'!r}")
    try:
        return _typed(value, into)
    except Exception as error:  # a model's validators may raise anything
        name = getattr(into, "__name__", into)
        raise BadPayloadError(f"the payload is not a valid {name} ({type(error).__name__})") from error


def _spells(value: Any, payload: memoryview) -> bool:
    # The bytes have been hashed already, so equal bytes mean an equal fingerprint.
    try:
        again = canonical(value)
    except (TypeError, RecursionError):
        return False
    return len(again) == len(payload) and again.startswith(payload)  # == on a memoryview goes byte by byte


def _typed(value: Any, into: Any) -> Any:
    if is_protobuf(into):
        return into.FromString(value)
    return msgspec.convert(value, into, dec_hook=_model)


def _model(into: Any, value: Any) -> Any:
    return value if into is object else into.model_validate(value, strict=False)


def check_type(into: Any) -> None:
    """Raises TypeError for a type that no payload could be read as. That is the receiver's fault, not a sender's."""
    if into is None or is_protobuf(into):
        return
    try:
        _check_type(into)
    except (TypeError, NameError) as error:
        raise TypeError(f"into= cannot be {into!r}: {error}") from error


@lru_cache(maxsize=256)
def _check_type(into: Any) -> None:
    waiting: list[Any] = [inspect.type_info(into)]
    seen: dict[int, Any] = {}  # a type may contain itself
    while waiting:
        part = waiting.pop()
        if isinstance(part, inspect.CustomType) and part.cls is not object:
            if not hasattr(part.cls, "model_validate"):
                raise TypeError(f"{part.cls.__name__} is not a dataclass, a pydantic model or a type of plain data")
            if hasattr(part.cls, "model_rebuild"):
                part.cls.model_rebuild()  # raises NameError if a field's type is not defined
        elif isinstance(part, inspect.Type | inspect.Field) and id(part) not in seen:
            seen[id(part)] = part
            waiting += msgspec.structs.astuple(part)
        elif isinstance(part, tuple):
            waiting += part


def readable(value: Any) -> Any:
    """A typed value as JSON-like data, for shadow memory."""
    if is_protobuf(value):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(value, preserving_proto_field_name=True)
    return value
