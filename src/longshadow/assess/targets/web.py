"""JSON over HTTP: posting to a target, and a loopback server."""

import json
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from longshadow.assess.errors import AssessError, TargetCrashed, TargetFailure, TargetHung
from longshadow.runtime import http_client

KEY_VARIABLE = "LONGSHADOW_TARGET_KEY"
LARGEST_BODY = 16_000_000
Route = Callable[[str, dict[str, Any]], tuple[int, Any]]


def post(url: str, body: Any, timeout: float, headers: Mapping[str, str] | None = None) -> tuple[int, Any]:
    """The status, and the JSON or else the text. It uses no proxy. Raises TargetFailure."""
    headers = {"Content-Type": "application/json", **(headers or {})}
    try:
        status, data = http_client.post(url, _encoded(body), headers, timeout, largest=LARGEST_BODY)
    except TimeoutError:
        raise TargetHung(f"the target did not answer within {timeout:g} seconds") from None
    except http_client.TooLongError:
        raise TargetFailure(f"the target's answer is over {LARGEST_BODY:,} bytes") from None
    except http_client.FAILURES as error:
        raise TargetCrashed(f"the connection to the target failed: {error}") from None
    if key := headers.get("Authorization", "").removeprefix("Bearer "):
        data = data if status == 200 else data.replace(key.encode(), b"[key]")  # errors go into reports
    try:
        return status, json.loads(data)
    except (ValueError, RecursionError):
        return status, data.decode(errors="replace")


def check_key(status: int) -> None:
    if status == 401:
        raise AssessError(f"the target answered 401; put a key that it accepts in {KEY_VARIABLE}")


def _encoded(body: Any) -> bytes:
    return json.dumps(body, default=str).encode()


class Loopback(ThreadingHTTPServer):
    """Its address holds a secret, so that no other user of this machine can add to the evidence."""

    request_queue_size = 256

    def __init__(self, route: Route) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.route, self.token = route, secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}"
        self._is_open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def server_bind(self) -> None:
        """HTTPServer's own looks up the host's name, which can take seconds."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def _serve(self) -> None:
        while self._is_open:
            self.handle_request()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that was stopped leaves a broken connection, which is no news."""

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with suppress(OSError):  # wakes the thread
                socket.create_connection(("127.0.0.1", self.server_port), 1).close()
            self._thread.join(1)
            self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Loopback

    def do_GET(self) -> None:
        self._answer(405, {"error": "use POST"})

    def do_POST(self) -> None:
        token, _, path = self.path.removeprefix("/").partition("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            return self._answer(404, {"error": "not found"})
        try:
            length = int(self.headers.get("Content-Length", "0"))
            if not 0 <= length <= LARGEST_BODY:
                return self._answer(413, {"error": f"a body is at most {LARGEST_BODY:,} bytes"})
            return self._answer(*self.server.route(path, dict(json.loads(self.rfile.read(length) or b"{}"))))
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            return self._answer(400, {"error": f"bad request: {type(error).__name__}: {error}"})

    def _answer(self, status: int, body: Any) -> None:
        data = b"" if body is None else _encoded(body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
