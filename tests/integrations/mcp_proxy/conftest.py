import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import pytest

from longshadow import Guard
from longshadow.core.shadow.facts import Called
from longshadow.store import upkeep

HERE = Path(__file__).parent
PROXY = [sys.executable, "-m", "longshadow", "mcp"]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@pytest.fixture
def until():
    return wait_until


@pytest.fixture
def guard():
    """On the store that the proxies use."""
    with Guard() as guard:
        yield guard


def last_stop(store=None):
    """The rules that stopped the latest call in the log, each with the values that it traced to a source."""
    with Guard(store=store) as guard:
        database = guard._engine.database
        log = [entry for session in upkeep.sessions(database) for entry in upkeep.log_of(database, session)]
    latest = max((entry for entry in log if isinstance(entry.fact, Called)), key=lambda entry: (entry.time, entry.seq))
    stops = (finding for finding in latest.fact.record.verdict.findings if finding.decision.stops)
    return {finding.rule: {link.value for link in finding.evidence} - {""} for finding in stops}


@contextmanager
def _running(command):
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()


def token_of(client="default"):
    return Path(os.environ["LONGSHADOW_HOME"], f"mcp-{client}.key").read_text()


@asynccontextmanager
async def signed_in(url, client="default"):
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    async with (
        httpx2.AsyncClient(headers={"Longshadow-Token": token_of(client)}, timeout=120, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


class Rig:
    """The real package's client and server, with the proxy between them."""

    def __init__(self, folder, stack):
        self._ledger, self._stack = folder / "ledger", stack
        self._ledger.touch()

    @property
    def done(self):
        return self._ledger.read_text().splitlines()

    def serve(self, app=None, wrap=lambda app: app, **options):
        import uvicorn
        from integrations.mcp_proxy.office import office

        app = app or wrap(office(self._ledger).streamable_http_app(**options))
        listening = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"

    def listen(self, url, *options):
        process = self._stack.enter_context(_running([*PROXY, *options, "--url", url, "--listen", "0"]))
        return next(line for line in process.stderr if b"listening on" in line).split()[-1].decode()

    @asynccontextmanager
    async def connect(self, route, *options, url=None, **client):
        from mcp import Client, StdioServerParameters

        transport, family = route.split("-")
        if transport == "stdio":
            server = ["--", sys.executable, str(HERE / "office.py"), str(self._ledger)]
        else:
            server = ["--url", url or self.serve()]
        if transport == "listen":
            target = signed_in(self.listen(server[1], *options))
        else:
            target = StdioServerParameters(command=PROXY[0], args=[*PROXY[1:], *options, *server], env=dict(os.environ))
        mode = "legacy" if family == "old" else "auto"
        async with Client(target, mode=mode, read_timeout_seconds=60, **client) as connected:
            assert (connected.protocol_version < "2026") == (family == "old")
            yield connected


@pytest.fixture
def rig(tmp_path):
    pytest.importorskip("mcp", reason="needs the mcp package")
    with ExitStack() as stack:
        yield Rig(tmp_path, stack)


class Wire:
    """The proxy's own standard streams, for what no well-made client or server would send."""

    def __init__(self, process, received):
        self.process, self._received, self._lines = process, received, queue.Queue()
        self._id = 1000
        threading.Thread(target=lambda: [self._lines.put(line) for line in process.stdout], daemon=True).start()

    @property
    def received(self):
        return self._received.read_bytes().splitlines()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def line(self):
        return self._lines.get(timeout=60)

    def next(self):
        return json.loads(self.line())

    def request(self, method, params=None, **meta):
        """Returns the next message, which need not be the answer."""
        self._id += 1
        self.send({"jsonrpc": "2.0", "id": self._id, "method": method, "params": {**(params or {}), "_meta": meta}})
        return self.next()

    def call(self, name, arguments=None, **meta):
        return self.request("tools/call", {"name": name, "arguments": arguments or {}}, **meta)

    def calls_received(self):
        assert "result" in self.request("ping")  # by then the server has all that was sent before
        return [sent["params"] for sent in map(json.loads, self.received) if sent.get("method") == "tools/call"]


@pytest.fixture
def wire(tmp_path):
    with ExitStack() as stack:

        def start(*options):
            received = tmp_path / "received"
            received.touch()
            server = [] if "--url" in options else ["--", sys.executable, "-S", HERE / "scripted.py", received]
            return Wire(stack.enter_context(_running([*PROXY, *options, *server])), received)

        yield start
