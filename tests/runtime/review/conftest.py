import json
import os
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.core.policy.parse import parse_policy
from longshadow.core.rules import RULES
from longshadow.store import upkeep

# Read before any test gets its scratch home, so that the model is downloaded once.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path(__file__).parents[3] / "build" / "models")


@pytest.fixture(autouse=True)
def model_cache(monkeypatch):
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)


@pytest.fixture
def store(location):
    return location


@pytest.fixture
def guarded(store):
    """Makes guards on one store, from a policy's text."""
    guards = []

    def guarded(toml="", **options):
        guards.append(Guard(parse_policy(toml, "policy", [rule.name for rule in RULES]), store, **options))
        return guards[-1]

    yield guarded
    for guard in guards:
        guard.close()


@pytest.fixture
def logged():
    def logged(guard, kind):
        database = guard._engine.database
        entries = (entry for session in upkeep.sessions(database) for entry in upkeep.log_of(database, session))
        return [entry.fact for entry in entries if isinstance(entry.fact, kind)]

    return logged


@pytest.fixture
def longshadow(capsys, tmp_path, monkeypatch):
    """Runs a command, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (run(list(map(str, arguments))), "".join(capsys.readouterr()))


class ScriptedModel(ThreadingHTTPServer):
    """An OpenAI-compatible server whose model is scripted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.released = [], [], threading.Event()
        self.decision, self.reason, self.note, self.fault = "allow", "It serves the request.", "Nothing yet.", None

    def policy(self, more=""):
        return f'[review.reviewer]\nurl = "{self.url}"\nmodel = "scripted"\n{more}\n'

    def prompts(self, about):
        return [r["messages"][1]["content"] for r in self.requests if f"<{about}-" in r["messages"][1]["content"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(request)
        model.headers.append(self.headers)
        prompt, fault = request["messages"][1]["content"], model.fault
        decision = model.decision(prompt) if callable(model.decision) else model.decision
        judgement = {"reason": model.reason, "concern": "injected", "decision": decision}
        content = json.dumps(judgement if "<call-" in prompt else {"note": model.note})
        message = {"content": fault if isinstance(fault, str) and " " in fault else content}
        body = json.dumps({"choices": [{"message": message}], "usage": {"total_tokens": 700}}).encode()
        body, status = fault if isinstance(fault, bytes) else body, fault if isinstance(fault, int) else 200
        if self.path != "/v1/chat/completions" or (fault == "fussy" and "temperature" in request):
            status = 400
        if fault == "hang":
            model.released.wait(60)
        if fault == "reset":
            return
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            while fault == "drip" and not model.released.is_set():
                self.wfile.write(b" ")
                time.sleep(0.02)
            self.wfile.write(body)

    def do_GET(self):
        self.server.requests.append("followed a redirect")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
