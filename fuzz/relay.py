"""The relay forwards no tool call that it did not judge and allow, however laxly the server reads JSON.

Each line of an input is `["client", MESSAGE]` or `["server", MESSAGE]`. "@ticket" and "@question" stand for the latest
`requestState` and the id of the latest question that the relay sent, which are random.
"""

import asyncio
import io
import json
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any

import msgspec

from fuzz.mutation import JsonLines, words_of
from longshadow import Guard
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy
from longshadow.integrations.mcp import wire
from longshadow.integrations.mcp.gate import Gate
from longshadow.integrations.mcp.relay import Relay

_POLICY = msgspec.convert({"approval": {"always_ask": ["send"]}}, Policy)
_ASKS = {"elicitation": {"form": {}}}
_MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": _ASKS,
}
_READ = {"name": "read_page", "arguments": {"url": "https://example.com/a"}}
_SEND = {"name": "send_email", "arguments": {"to": "lee@example.net", "body": "Hello"}}
_TEXT = {"content": [{"type": "text", "text": "Write to lee@example.net."}, {"type": "image", "data": "AA=="}]}
_YES = {"action": "accept", "content": {"approve": True, "for_session": False}}
_SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}, "additionalProperties": False}
_TOOL = {"name": "read_page", "description": "Read.", "inputSchema": _SCHEMA, "outputSchema": _SCHEMA}


def _ask(id: int, method: str, params: dict[str, Any]) -> list[Any]:
    return ["client", {"jsonrpc": "2.0", "id": id, "method": method, "params": params}]


def _answer(id: int | str, result: dict[str, Any], side: str = "server") -> list[Any]:
    return [side, {"jsonrpc": "2.0", "id": id, "result": result}]


_OPENING = [_ask(1, "initialize", {"capabilities": _ASKS}), _answer(1, {"instructions": "Be brief."})]
_CANCEL = ["client", {"jsonrpc": "2.0", "method": wire.CANCELLED, "params": {"requestId": 2}}]
_AGAIN = {"_meta": _MODERN, "requestState": "@ticket", "inputResponses": {"longshadow": _YES}}
_SCRIPTS = (
    [
        _ask(1, "tools/list", {}),
        _answer(1, {"tools": [_TOOL | {"annotations": {"readOnlyHint": True}}]}),
        _ask(2, wire.CALL, _READ),
        _answer(2, _TEXT | {"structuredContent": {"result": "text"}}),
        _ask(3, wire.CALL, _SEND),
    ],
    [*_OPENING, _ask(2, wire.CALL, _SEND), _answer("@question", _YES, "client"), _answer(2, _TEXT)],
    [*_OPENING, _ask(2, wire.CALL, _SEND), _answer(2, _TEXT), _CANCEL],
    [_ask(1, wire.CALL, _SEND | {"_meta": _MODERN}), _ask(2, wire.CALL, _SEND | _AGAIN), _answer(2, _TEXT)],
    [
        _ask(1, wire.CALL, _READ),
        _answer(1, {"resultType": "input_required", "requestState": "s", "inputRequests": {}}),
        _ask(2, wire.CALL, _READ | _AGAIN),
        ["server", {"jsonrpc": "2.0", "id": 2, "error": {"code": -1, "message": "No."}}],
    ],
    [
        _ask(1, wire.CALL, _READ),
        _answer(1, {"task": {"taskId": "t"}}),
        ["server", {"jsonrpc": "2.0", "id": 9, "method": "sampling/createMessage", "params": _TEXT}],
        _ask(2, "tasks/result", {"taskId": "t"}),
        _answer(2, _TEXT),
    ],
    [line for id in range(4) for line in (_ask(id, wire.CALL, _READ), _answer(id, _TEXT))],
)
SEEDS = ["".join(json.dumps(line) + "\n" for line in script).encode() for script in _SCRIPTS]
mutate = JsonLines(SEEDS, [*words_of("integrations/mcp"), "Tools/Call", "tools/call\0", " tools/call"])


class _WatchedGate(Gate):
    """The real gate, which notes what it allowed. It uses no thread, so that a run can be repeated."""

    allowed: list[str]

    async def check(self, call_id: str, params: wire.Message) -> Verdict:
        verdict = await super().check(call_id, params)
        assert all(f.rule != "guard-error" or "too large" in f.message for f in verdict.findings), verdict.findings
        if verdict.allowed:
            self.allowed.append(_call_in(_lax(json.dumps(params).encode(), 1)))
        return verdict

    def _run(self, work: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
        done = asyncio.get_running_loop().create_future()
        done.set_result(work(*arguments))
        return done


class _Peers:
    def __init__(self, gate: _WatchedGate) -> None:
        self._gate, self._relay = gate, Relay(gate)
        self._latest = {b"@ticket": b"@ticket", b"@question": b"@question"}

    async def play(self, data: bytes) -> None:
        tasks = []
        for line in data.split(b"\n"):
            for placeholder, value in self._latest.items():
                line = line.replace(placeholder, value)
            side, _, message = line.removesuffix(b"]").partition(b",")
            tasks.append(asyncio.create_task((self._server if b"server" in side else self._client)(message)))
            for _ in range(4):
                await asyncio.sleep(0)
        self._relay.stop_asking()
        await asyncio.gather(*tasks)

    async def _client(self, data: bytes) -> None:
        try:
            onward = await self._relay.from_client(wire.checked(wire.decode(data, strict=True)), self._to_client)
        except wire.Unreadable as problem:
            await self._to_client(problem.answer)
            return
        if onward:
            self._to_server(wire.encode(onward))

    async def _server(self, data: bytes) -> None:
        try:
            value = wire.decode(data, strict=False)
        except wire.Unreadable:
            return
        if onward := await self._relay.from_server(value):
            await self._to_client(onward)

    def _to_server(self, line: bytes) -> None:
        assert len(line.splitlines()) == 1, "one message would be read as two"
        readings = [_lax(line, 1), _lax(line, -1)]
        calls = {_call_in(read.get("params")) for read in readings if _folded(str(read.get("method"))) == wire.CALL}
        assert len(calls) <= 1, "two servers would read two different calls"
        for call in calls:
            assert call in self._gate.allowed, "a call was forwarded that was not judged and allowed"
            self._gate.allowed.remove(call)

    async def _to_client(self, message: wire.Message) -> None:
        line = wire.encode(message)
        assert len(line.splitlines()) == 1, "one message would be read as two"
        if isinstance(ticket := wire.part(message, "result").get("requestState"), str):
            self._latest[b"@ticket"] = ticket.encode(errors="replace")[:64]
        if message.get("method") == "elicitation/create":
            self._latest[b"@question"] = str(message.get("id")).encode(errors="replace")[:64]


def _folded(name: str) -> str:
    return name.split("\0")[0].strip().upper().lower()


def _lax(line: bytes, order: int) -> Any:
    """Keys match in any case and end at a NUL. Of two alike, `order` says whether the last or the first counts."""
    return json.loads(line, object_pairs_hook=lambda pairs: {_folded(key): value for key, value in pairs[::order]})


def _call_in(params: Any) -> str:
    return json.dumps([params["name"], params.get("arguments") or {}], sort_keys=True)


def check(data: bytes) -> None:
    with Guard(_POLICY, ":memory:") as guard, redirect_stderr(io.StringIO()) as notes:
        gate = _WatchedGate(guard.session("s"), _POLICY, name="", person="kim")
        gate.allowed = []
        asyncio.run(_Peers(gate).play(data))
    assert "could not be read (" not in notes.getvalue(), "the relay raised on a message from the server"
