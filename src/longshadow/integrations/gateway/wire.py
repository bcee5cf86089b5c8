"""JSON and compressed bodies, read so that the other side cannot take them to mean something else."""

import gzip
import io
import json
import re
import zlib
from collections.abc import AsyncIterator
from typing import Any

import zstandard

from longshadow.core.model.errors import LimitError
from longshadow.core.model.limits import MIB
from longshadow.integrations.mcp.wire import folded
from longshadow.transcripts.fields import Record, check_nesting

BODY_BYTES = 128 * MIB
_CALL_FIELD = re.compile(r"(?:tool|function)s?_?(?:call|use)s?")
_HOLDERS = ("choices", "output", "item", "response", "content", "content_block", "message", "candidates")
_CALL_INSIDE = re.compile(rb'"type":"\w+_(?:call|use|request)"|"(?:tool_calls|function_call|functionCall)":\[?\{')


class Unreadable(Exception):
    """Its text says why, in our words alone."""


class Refusal(Exception):
    """A request that the gateway answers itself."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _members(pairs: list[tuple[str, Any]]) -> Record:
    if len(found := dict(pairs)) != len(pairs):
        raise Unreadable("an object has the same key twice")
    return found


_decode = json.JSONDecoder(object_pairs_hook=_members).decode


def decode(data: bytes | str) -> Record:
    """Raises Unreadable unless it is one JSON object."""
    try:
        value = _decode(data if isinstance(data, str) else data.decode("utf-8-sig"))
        check_nesting(value)
    except (ValueError, RecursionError, LimitError):
        raise Unreadable("it cannot be read as JSON") from None
    if not isinstance(value, dict):
        raise Unreadable("it is not a JSON object")
    return value


def encode(value: Any) -> bytes:
    """In ASCII, so that no client finds a line's end in it."""
    return json.dumps(value, separators=(",", ":")).encode()


def checked(value: Any, *fields: str) -> Record:
    """An object of which we read these fields. Raises Unreadable if a lax client could find a call in another."""
    if not isinstance(value, dict):
        raise Unreadable("something other than an object stands where one belongs")
    for name, held in value.items():
        if held and name not in fields and ((lax := folded(name)) in fields or _CALL_FIELD.fullmatch(lax)):
            raise Unreadable("it may hold a call in a field that is not read")
    return value


def outermost(value: Any, *fields: str) -> Record:
    """`checked`, for a whole reply or event. Some clients read any format, whichever they asked for."""
    record = checked(value, *fields)
    others = [held for name in _HOLDERS if name not in fields and isinstance(held := record.get(name), dict | list)]
    if others and _CALL_INSIDE.search(encode(others)):
        raise Unreadable("it holds a call in another format than the request's")
    return record


def listed(value: Any) -> list[Any]:
    if not isinstance(value, list | None):
        raise Unreadable("something other than a list stands where one belongs")
    return value or []


def string(value: Any) -> str:
    if not isinstance(value, str | None):
        raise Unreadable("something other than text stands where text belongs")
    return value or ""


def index(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise Unreadable("an index is not a whole number")
    return value


def error(message: str) -> Record:
    """In a form that every SDK shows, as a body or as an event."""
    detail = {"type": "longshadow_error", "code": "longshadow_error", "message": message}
    return {**detail, "type": "error", "error": detail}


async def body_of(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > BODY_BYTES:
            raise Unreadable(f"it is longer than {BODY_BYTES // MIB} MiB")
    return bytes(body)


def decompressed(body: bytes, encoding: str) -> bytes:
    try:
        match encoding.strip().lower():
            case "" | "identity":
                return body
            case "gzip":
                plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_BYTES + 1)
            case "deflate":
                plain = zlib.decompressobj().decompress(body, BODY_BYTES + 1)
            case "zstd":
                plain = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(BODY_BYTES + 1)
            case _:
                raise Unreadable("only gzip, deflate and zstd are unpacked")
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise Unreadable("it cannot be unpacked") from None
    if len(plain) > BODY_BYTES:
        raise Unreadable(f"it is longer than {BODY_BYTES // MIB} MiB")
    return plain
