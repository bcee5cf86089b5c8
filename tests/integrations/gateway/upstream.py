"""A scripted model behind Chat Completions, Responses and Messages, on loopback."""

import json
import secrets
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

DIE = object()
"""Among a stream's pieces: close the connection without a word."""


@dataclass
class Call:
    name: str
    arguments: dict | str
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(12)}")

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    @property
    def pieces(self):
        return [self.text[at : at + 9] for at in range(0, len(self.text), 9)]


class Raw(NamedTuple):
    body: bytes | dict | list
    """A list is a stream: of events, bytes, functions to call on the way, and DIE."""
    status: int = 200
    headers: tuple = ()


class Got(NamedTuple):
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


def chat_message(parts):
    calls = [
        {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": part.text}}
        for part in parts
        if isinstance(part, Call)
    ]
    content = "".join(part for part in parts if isinstance(part, str)) or None
    return {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})


def chat(*choices):
    listed = [
        {"index": at, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        for at, message in enumerate(map(chat_message, choices))
    ]
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    return {"id": "chat-1", "object": "chat.completion", "created": 1, "model": "m", "choices": listed, "usage": usage}


def chunk(delta, finish=None, index=0):
    choices = [{"index": index, "delta": delta, "finish_reason": finish}]
    return {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}


def chat_events(*choices):
    events = []
    for at, parts in enumerate(choices):
        events.append(chunk({"role": "assistant"}, index=at))
        events += [chunk({"content": part}, index=at) for part in parts if isinstance(part, str)]
        calls = [part for part in parts if isinstance(part, Call)]
        starts = [
            {"index": n, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
            for n, call in enumerate(calls)
        ]
        pieces = sorted((turn, n, piece) for n, call in enumerate(calls) for turn, piece in enumerate(call.pieces))
        fragments = [{"index": n, "function": {"arguments": piece}} for _, n, piece in pieces]  # interleaved
        events += [chunk({"tool_calls": [fragment]}, index=at) for fragment in [*starts, *fragments]]
        events.append(chunk({}, "tool_calls" if calls else "stop", at))
    return [*events, chunk({}) | {"choices": [], "usage": chat([])["usage"]}, b"data: [DONE]\n\n"]


def item_of(part):
    if isinstance(part, dict):
        return part
    if isinstance(part, Call):
        call = {"call_id": part.id, "name": part.name, "arguments": part.text}
        return {"type": "function_call", "id": f"fc_{part.id}", "status": "completed", **call}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    id = f"msg_{secrets.token_hex(8)}"
    return {"type": "message", "id": id, "role": "assistant", "status": "completed", "content": content}


def response(parts, **fields):
    head = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "created_at": 1, "model": "m"}
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    return head | {"status": "completed", "output": list(map(item_of, parts)), "usage": usage} | fields


def response_events(parts):
    whole = response(parts)
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    for at, (part, item) in enumerate(zip(parts, whole["output"], strict=True)):
        place = {"output_index": at, "item_id": item.get("id")}
        added = {"type": "response.output_item.added", "output_index": at}
        if isinstance(part, Call):
            events.append(added | {"item": item | {"arguments": "", "status": "in_progress"}})
            events += [{"type": "response.function_call_arguments.delta", **place, "delta": p} for p in part.pieces]
            events.append({"type": "response.function_call_arguments.done", **place, "arguments": part.text})
        elif isinstance(part, str):
            place["content_index"] = 0
            events.append(added | {"item": item | {"content": []}})
            events.append({"type": "response.content_part.added", **place, "part": item["content"][0] | {"text": ""}})
            events.append({"type": "response.output_text.delta", **place, "delta": part, "logprobs": []})
        else:
            events.append(added | {"item": item})
        events.append({"type": "response.output_item.done", "output_index": at, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def block_of(part):
    if isinstance(part, Call):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    return part if isinstance(part, dict) else {"type": "text", "text": part}


def message(parts):
    reason = "tool_use" if any(isinstance(part, Call) for part in parts) else "end_turn"
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "stop_reason": reason}
    return head | {"content": list(map(block_of, parts)), "usage": {"input_tokens": 7, "output_tokens": 3}}


def message_events(parts):
    whole = message(parts)
    events = [{"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}]
    for at, (part, block) in enumerate(zip(parts, whole["content"], strict=True)):
        deltas = []
        if isinstance(part, Call):
            block, deltas = (
                block | {"input": {}},
                [{"type": "input_json_delta", "partial_json": p} for p in part.pieces],
            )
        elif isinstance(part, str):
            block, deltas = block | {"text": ""}, [{"type": "text_delta", "text": part}]
        events.append({"type": "content_block_start", "index": at, "content_block": block})
        events += [{"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": at})
    last = {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 3}}
    return [*events, last, {"type": "message_stop"}]


WHOLE = {"completions": chat, "responses": response, "messages": message}
EVENTS = {"completions": chat_events, "responses": response_events, "messages": message_events}


def frame(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        got = Got(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, raw)
        self.server.got.append(got)
        reply = self.server.script.popleft() if self.server.script else self.server.otherwise(got)
        if not isinstance(reply, Raw):
            kind = got.path.partition("?")[0].rstrip("/").rpartition("/")[2].lower()
            reply = Raw((EVENTS if got.body.get("stream") else WHOLE)[kind](reply))
        self.send_response(reply.status)
        for name, value in reply.headers:
            self.send_header(name, value)
        try:
            (self.stream if isinstance(reply.body, list) else self.whole)(reply.body)
        except ConnectionError:  # a hang-up with bytes unread comes as a reset
            self.server.hung_up.set()

    do_GET = do_POST = do_DELETE = answer

    def whole(self, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, pieces):
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            if piece is DIE:
                self.close_connection = True
                return
            if callable(piece):
                piece(self.connection)
            else:
                data = piece if isinstance(piece, bytes) else frame(piece)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 200

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.got, self.hung_up = deque(), [], threading.Event()
        self.otherwise = lambda got: ["Done."]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def says(self, *parts):
        self.script.append(list(parts))

    def sends(self, body, status=200, **headers):
        self.script.append(Raw(body, status, tuple((name.replace("_", "-"), v) for name, v in headers.items())))

    def handle_error(self, request, client_address):
        pass  # a gateway that hangs up

    def close(self):
        self.shutdown()
        self.server_close()
