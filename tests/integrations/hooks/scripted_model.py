"""A loopback server that plays the model for all the clients, and the web for curl."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

INPUT_TOKENS, OUTPUT_TOKENS = 100, 7


class ScriptedModel(ThreadingHTTPServer):
    """`script` is a generator. It yields a shell command or a (tool, arguments) pair, and is sent what the client
    then tells the model. Once it ends, the model says "Done."."""

    def __init__(self, script, pages, last_words="Done."):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.failure, self.finished = pages, None, False
        self.last_words, self.requests = last_words, []
        self._script, self._started, self.numbers = script, False, count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_step(self, request):
        if self.finished or not (request.get("tools") or "input" in request):  # a side request, such as for a title
            return None
        history = request.get("messages") or request.get("input") or request["contents"]
        spoke = [at for at, item in enumerate(history) if _is_the_models(item)]
        heard = json.dumps(history[spoke[-1] + 1 :]) if self._started and spoke else None
        self._started = True
        try:
            step = self._script.send(heard)
            if isinstance(step, str) and any(tool.get("name") == "bash" for tool in request.get("tools") or ()):
                return "bash", {"command": step, "description": "A step"}
            return step
        except StopIteration:
            pass
        except BaseException as failure:
            self.failure = failure
        self.finished = True
        return None


def _is_the_models(item):
    return item.get("role") in ("assistant", "model") or item.get("type") in ("function_call", "custom_tool_call")


def _anthropic(step, number):
    if step is None:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    else:
        tool, arguments = ("Bash", {"command": step}) if isinstance(step, str) else step
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if step else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _responses(step, number):
    if step is None:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    else:
        tool, arguments = ("exec_command", {"cmd": step}) if isinstance(step, str) else step
        namespace, _, tool = tool.rpartition(".")
        item = {"call_id": f"call_{number}", "name": tool} | ({"namespace": namespace} if namespace else {})
        if isinstance(arguments, str):
            item |= {"type": "custom_tool_call", "input": arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(arguments)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def _gemini(step, number):
    tool, arguments = ("run_shell_command", {"command": step}) if not isinstance(step, tuple) else step
    part = {"functionCall": {"name": tool, "args": arguments}} if step else {"text": "Done."}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path)  # curl uses this server as its proxy, so the path is a whole URL
        self._send(page or "", "text/plain", 200 if page else 404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        route = self.path.partition("?")[0]
        formats = {"/messages": _anthropic, "/responses": _responses, ":streamGenerateContent": _gemini}
        encode = next((encode for ending, encode in formats.items() if route.endswith(ending)), None)
        if encode is None:
            return self._send("{}", "application/json", 404)
        frames = []
        self.server.requests.append(request)
        for event in encode(self.server.next_step(request), next(self.server.numbers)):
            frames += [f"event: {event['type']}\n"] if "type" in event else []
            frames += [f"data: {json.dumps(event)}\n\n".replace('"Done."', json.dumps(self.server.last_words))]
        return self._send("".join(frames), "text/event-stream", 200)

    def _send(self, text, kind, status):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
