"""JSON-RPC messages, read so that the other side cannot take them to mean something else."""

import json
import math
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from longshadow.core.model.limits import MIB

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]

MESSAGE_BYTES = 128 * MIB
CALL = "tools/call"
CANCELLED = "notifications/cancelled"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020

_ENVELOPE = ("jsonrpc", "id", "method", "params", "result", "error")
_CALL_FIELDS = ("name", "arguments", "requestState", "inputResponses")


class Unreadable(Exception):
    """A message that is not passed on. Its text says why."""

    def __init__(self, reason: str, code: int = INVALID_REQUEST, id: Any = None) -> None:
        super().__init__(reason)
        self.answer = error(id if _is_id(id) else None, code, f"Longshadow did not pass this on: {reason}.")


class _AsSent(dict[str, Any]):
    """Keeps its text, so that numbers go on to the last digit. Edit a copy, which is a plain dict."""

    text: bytes


def decode(data: bytes, *, strict: bool) -> Any:
    """Where readers could differ, `strict` refuses; otherwise the message goes on as it was read here."""
    doubts: list[str] = []

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) != len(pairs):
            doubts.append("an object has the same key twice")
        return found

    def number(text: str) -> float:
        if not math.isfinite(value := float(text)):
            doubts.append("a number is not finite")
        return value

    if len(data) > MESSAGE_BYTES:
        raise Unreadable(f"it is longer than {MESSAGE_BYTES // MIB} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("utf-8-sig", "replace")
        doubts.append("it is not UTF-8")
    try:
        value = json.loads(text, object_pairs_hook=members, parse_float=number, parse_constant=number)
    except (ValueError, RecursionError):
        raise Unreadable("it cannot be read as JSON", PARSE_ERROR) from None
    if doubts and strict:
        raise Unreadable(doubts[0], id=value.get("id") if isinstance(value, dict) and "method" in value else None)
    if isinstance(value, dict) and not doubts:
        value = _AsSent(value)
        # In valid JSON these are only ever spacing, but a server may end a line at either.
        value.text = text.encode().replace(b"\r", b" ").replace(b"\n", b" ").strip()
    return value


def encode(message: Message | list[Message]) -> bytes:
    if isinstance(message, list):
        return b"[" + b",".join(map(encode, message)) + b"]"
    return message.text if isinstance(message, _AsSent) else json.dumps(message, separators=(",", ":")).encode()


def checked(value: Any) -> Message:
    """Raises Unreadable unless this is plainly one request, notification or response."""
    if not isinstance(value, dict):
        raise Unreadable("it is not a JSON-RPC message")
    method, params = value.get("method"), value.get("params")
    id = value.get("id") if "method" in value else None
    _refuse_lookalikes(value, _ENVELOPE, id)
    if "method" not in value:
        if value.get("result") is not None and value.get("error") is not None:
            raise Unreadable("it has both a result and an error")
        if "result" not in value and "error" not in value:
            raise Unreadable("it has no method, result or error", id=value.get("id"))
        return value
    if not isinstance(method, str) or "result" in value or "error" in value or ("id" in value and not _is_id(id)):
        raise Unreadable("it is not a JSON-RPC request", id=id)
    _refuse_lookalikes([method], [CALL], id)
    if method == CALL:
        if id is None:
            raise Unreadable("a tool call needs an id")
        if not isinstance(params, dict) or not isinstance(params.get("name"), str):
            raise Unreadable("a tool call needs a name", INVALID_PARAMS, id)
        if not isinstance(params.get("arguments"), dict | None):
            raise Unreadable("a tool call's arguments must be an object", INVALID_PARAMS, id)
        _refuse_lookalikes(params, _CALL_FIELDS, id)
    return value


def folded(name: str) -> str:
    """A name as the laxest reader has it: Go matches keys in any case, and C ends them at a NUL."""
    return name.partition("\0")[0].strip().casefold()


def _refuse_lookalikes(names: Iterable[str], known: Iterable[str], id: Any) -> None:
    proper = {folded(name): name for name in known}
    for name in names:
        if (meant := proper.get(folded(name), name)) != name:
            raise Unreadable(f"it has a misspelling of {meant}", id=id)


def _is_id(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def key_of(message: Message) -> str:
    """Clients take an answer to "7" for an answer to 7."""
    return str(message.get("id"))


def is_request(message: Message) -> bool:
    return "method" in message and "id" in message


def cancelled_key(message: Message) -> str | None:
    return str(part(message, "params").get("requestId")) if message.get("method") == CANCELLED else None


def part(value: Any, *keys: str) -> dict[str, Any]:
    """The object under these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def stated(request: Message, field: str) -> Any:
    """What a request of the 2026-07-28 family says of its `protocolVersion` or `clientCapabilities`."""
    return part(request, "params", "_meta").get(f"io.modelcontextprotocol/{field}")


def is_modern(request: Message) -> bool:
    return isinstance(stated(request, "protocolVersion"), str)


def answer(request: Message, result: Message) -> Message:
    kind = {"resultType": "complete"} if is_modern(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": kind | result}


def error(id: Any, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def inert(text: str) -> str:
    """One line, with whatever would act or hide spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def note(text: str) -> None:
    """For the client's log of this server."""
    print(f"longshadow: {inert(text[:2000])}", file=sys.stderr, flush=True)
