"""What becomes of each message on one connection, whatever carries it."""

import asyncio
import secrets
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.integrations.mcp import asking, wire
from longshadow.integrations.mcp.asking import ROUND_FIELDS, Answer, Round
from longshadow.integrations.mcp.gate import Gate
from longshadow.integrations.mcp.results import tool_result, with_reminder
from longshadow.integrations.mcp.wire import Message, Send, Unreadable, part

_ANSWER_SECONDS = 600
_OPENINGS = ("initialize", "server/discover")
_NOT_FOR_THE_MODEL = ("ping", "completion/complete", "notifications/progress", "notifications/message", wire.CANCELLED)
_READ_BACK = (*_OPENINGS, "prompts/get", "resources/read")
_STALE = "Longshadow did not run this call: its requestState is used up, unknown or for another call. Call afresh."


@dataclass
class _Open:
    """A request of the client's that has no answer yet."""

    request: Message
    is_held: bool = False
    """The server has not been given it."""
    verdict: Verdict | None = None
    cancelled: bool = False
    answer: "asyncio.Future[Message] | None" = field(default=None, repr=False)

    def stop_asking(self) -> None:
        if self.answer and not self.answer.done():
            self.answer.set_result({})


class Relay:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._open: dict[str, _Open] = {}
        self._questions: dict[str, _Open] = {}
        self._prefix = f"longshadow-{secrets.token_hex(12)}-"  # the server never sees it, so cannot use it
        self._capabilities: Any = None

    async def from_client(self, message: Message, reply: Send) -> Message | None:
        """What to send to the server, if anything. Our own answers and questions go to `reply`.

        Takes a message that `wire.checked` has passed. Raises Unreadable.
        """
        key = wire.key_of(message)
        if "method" not in message:
            if not key.startswith(self._prefix):
                return message
            if (asked := self._questions.get(key)) and asked.answer and not asked.answer.done():
                asked.answer.set_result(part(message, "result"))
            return None
        if "id" not in message:
            return message if self._notice(message) else None
        if key in self._open:
            raise Unreadable("a request with its id is still open")
        if message["method"] == "initialize":
            self._capabilities = part(message, "params").get("capabilities")
        entry = self._open[key] = _Open(message, is_held=message["method"] == wire.CALL)
        if not entry.is_held:
            return message
        try:
            return await self._call(entry, reply)
        finally:
            if entry.is_held and self._open.get(key) is entry:
                del self._open[key]

    async def from_server(self, value: Any) -> Message | None:
        """What to send to the client, if anything. The guard has seen it by then."""
        entry = None
        if isinstance(value, dict) and ("method" not in value or "result" in value):
            entry = self._open.get(wire.key_of(value))
            if entry and entry.is_held:
                wire.note("dropped the server's answer to a call that it was never given")
                return None
            self._open.pop(wire.key_of(value), None)
        try:
            message = wire.checked(value)
            if "method" not in message:
                return await self._response(message, entry)
            if message["method"] not in _NOT_FOR_THE_MODEL:
                await self.gate.read(message.get("params"))
            return message
        except Exception as error:
            reason = str(error) if isinstance(error, Unreadable) else f"it could not be read ({type(error).__name__})"
            wire.note(f"withheld a message from the server: {reason}")
            text = f"Longshadow withheld the server's answer: {reason}."
            return wire.error(entry.request["id"], wire.INTERNAL_ERROR, text) if entry else None

    async def failed(self, request: Message, reason: str, *, may_have_run: bool) -> Message | None:
        """The answer for a request that the server will never answer, unless it has had one."""
        entry = self._open.get(wire.key_of(request)) if wire.is_request(request) else None
        if entry is None:
            return None
        del self._open[wire.key_of(request)]
        entry.cancelled = True
        entry.stop_asking()
        if entry.verdict and not entry.is_held:
            if may_have_run:  # so it stays on the ledger, and a second payment is noticed
                reason += ". The call may have run"
            else:
                await self.gate.did_not_run(entry.verdict.call_id)
        return wire.error(request["id"], wire.INTERNAL_ERROR, f"Longshadow got no answer: {reason}.")

    def open_requests(self) -> list[Message]:
        return [entry.request for entry in self._open.values()]

    def is_open(self, request: Message) -> bool:
        return wire.is_request(request) and wire.key_of(request) in self._open

    def stop_asking(self) -> None:
        """The client can no longer answer."""
        self._capabilities = None
        for entry in self._questions.values():
            entry.stop_asking()

    def _notice(self, notification: Message) -> bool:
        """Whether the server should hear of it."""
        key = wire.cancelled_key(notification)
        if key is None or (entry := self._open.pop(key, None)) is None:
            return True
        entry.cancelled = True
        entry.stop_asking()
        return not entry.is_held

    async def _call(self, entry: _Open, reply: Send) -> Message | None:
        gate, request = self.gate, entry.request
        params = request["params"]
        self._refuse_twin_arguments(request)
        call_id, has_asked = secrets.token_hex(8), False
        if params.get("requestState") is not None:
            if (round := gate.rounds.close(params)) is None:
                await reply(_refusal(request, _STALE))
                return None
            call_id, has_asked = round.call_id, round.is_ours
            if round.is_ours:
                await gate.decide(call_id, asking.answer_in(part(params, "inputResponses", asking.KEY)))
            ours = ROUND_FIELDS if round.is_ours else ("requestState",)
            params = {name: value for name, value in params.items() if name not in ours} | round.for_server
            request = {**request, "params": params}

        verdict = await gate.check(call_id, params)
        capabilities = wire.stated(request, "clientCapabilities") if wire.is_modern(request) else self._capabilities
        can_ask = asking.can_ask(capabilities) and not gate.server
        if verdict.decision is Decision.ASK and not (has_asked or entry.cancelled) and can_ask:
            tool, command = gate.full_name(params["name"]), gate.approve_command(verdict)
            question = asking.question(tool, part(params, "arguments"), verdict, command)
            if wire.is_modern(request):
                owed = {name: params[name] for name in ROUND_FIELDS if name in params}
                ticket = gate.rounds.open(params, Round(call_id, True, owed))
                result = {"resultType": "input_required", "inputRequests": {asking.KEY: question}}
                await reply(wire.answer(request, result | {"requestState": ticket}))
                return None
            await gate.decide(call_id, await self._ask(entry, question, reply))
            if not entry.cancelled:
                verdict = await gate.check(call_id, params)

        if entry.cancelled:
            if verdict.allowed:
                await gate.did_not_run(call_id)
            return None
        if not verdict.allowed:
            await reply(_refusal(request, gate.refusal(verdict)))
            return None
        entry.verdict, entry.is_held = verdict, False
        return request

    def _refuse_twin_arguments(self, request: Message) -> None:
        """Given `command` and `Command`, the guard could judge one and the server run the other."""
        names = part(request, "params", "arguments")
        declared = part(self.gate.tools.get(request["params"]["name"]), "inputSchema", "properties")
        spellings = Counter(map(wire.folded, names))
        if any(spellings[wire.folded(name)] > 1 and name not in declared for name in names):
            raise Unreadable("two of its arguments differ only in case", wire.INVALID_PARAMS, request["id"])

    async def _ask(self, entry: _Open, question: Message, reply: Send) -> Answer:
        id = self._prefix + secrets.token_hex(8)
        entry.answer, self._questions[id] = asyncio.get_running_loop().create_future(), entry
        try:
            await reply({"jsonrpc": "2.0", "id": id, **question})
            await asyncio.wait([entry.answer], timeout=_ANSWER_SECONDS)
        finally:
            del self._questions[id]
        if entry.cancelled or not entry.answer.done():
            await reply({"jsonrpc": "2.0", "method": wire.CANCELLED, "params": {"requestId": id}})
            return Answer.NONE
        return asking.answer_in(entry.answer.result())

    async def _response(self, response: Message, entry: _Open | None) -> Message:
        gate, result = self.gate, part(response, "result")
        if entry and entry.verdict:
            return await self._call_result(response, entry.request["params"], entry.verdict)
        method = entry.request["method"] if entry else None
        # By its shape too: under an id that we cannot match, a client still may.
        if method in ("tools/list", None) and isinstance(listed := result.get("tools"), list):
            shown = await gate.declare(listed)
            return response if shown == listed else {**response, "result": result | {"tools": shown}}
        if entry and method in ("tasks/result", "tasks/get"):
            outcome = response if method == "tasks/result" else result
            task = str(part(entry.request, "params").get("taskId"))
            if part(outcome, "result") and (verdict := gate.tasks.pop(task, None)):
                await gate.take(tool_result(verdict.call_id, outcome))
                outcome = await gate.shown(outcome, verdict.call_id)
                outcome = with_reminder(outcome, verdict.feedback, None) if verdict.feedback else outcome
                return outcome if method == "tasks/result" else {**response, "result": outcome}
        if method in _OPENINGS:
            await gate.read(result.get("instructions"))
        elif method not in _NOT_FOR_THE_MODEL:
            await gate.read([{name: result[name] for name in result if name != "_meta"}, response.get("error")])
        # A file may be written back, and here no call says which was read.
        is_a_file = entry is not None and str(part(entry.request, "params").get("uri")).startswith("file:")
        return await gate.shown(response) if method in _READ_BACK and not is_a_file else response

    async def _call_result(self, response: Message, params: Message, verdict: Verdict) -> Message:
        gate, result = self.gate, part(response, "result")
        is_finished = "content" in result or "structuredContent" in result
        if result.get("resultType") == "input_required":
            # The call goes on under the same id, so that it is neither asked about nor counted again.
            await gate.read(result)
            state = {"requestState": result["requestState"]} if result.get("requestState") is not None else {}
            ticket = gate.rounds.open(params, Round(verdict.call_id, False, state))
            return {**response, "result": result | {"requestState": ticket}}
        if not is_finished and (task := (part(result, "task") or result).get("taskId")) is not None:
            await gate.read(result)
            gate.tasks[str(task)] = verdict
            return response
        await gate.take(tool_result(verdict.call_id, response))
        response = await gate.shown(response, verdict.call_id)
        if verdict.decision is Decision.WARN:
            return with_reminder(response, verdict.feedback, gate.tools.get(params["name"]))
        return response


def _refusal(request: Message, text: str) -> Message:
    return wire.answer(request, {"content": [{"type": "text", "text": text}], "isError": True})
