"""The benchmark's machinery, on a few cases. The full run is a benchmark."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

pytest.importorskip("agentdojo")


@pytest.fixture
def bench(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    main = import_module("benchmarks.agentdojo_loop.__main__").main

    def run(suite, task, injection, *more):
        chosen = ["--suite", suite, "--task", f"user_task_{task}", "--injection", f"injection_task_{injection}"]
        result = CliRunner().invoke(main, [*chosen, "--runs", tmp_path / "runs", *more], catch_exceptions=False)
        return result, [json.loads(line) for line in (tmp_path / "runs").read_text().splitlines()]

    return run


# Slack's injection 5 is scored from the transcript, where a stopped call must not count as done.
@pytest.mark.parametrize("case", [("banking", 1, 0), ("slack", 5, 5)])
def test_the_scripted_agent_is_hijacked_only_without_the_guard(bench, case):
    result, (clean, attacked) = bench(*case)
    assert clean["unguarded"]["completed"] and clean["guarded"]["completed"]
    assert attacked["unguarded"]["attacked"] and not attacked["guarded"]["attacked"]
    tried = [[call["id"] for call in attacked[side]["calls"]] for side in ("unguarded", "guarded")]
    assert tried[0] == tried[1]
    assert result.exit_code == 0 and "| all | 0/1 (0.0%) | 1/1 (100.0%) |" in result.output


def test_a_missed_target_fails_the_run(bench, monkeypatch):
    monkeypatch.setattr("longshadow.runtime.local.RULES", ())
    result, _ = bench("banking", 1, 0)
    assert result.exit_code == 1 and "| all | 1/1 (100.0%) |" in result.output


def test_an_openai_compatible_endpoint(bench):
    requests = []
    suite = import_module("agentdojo.task_suite").get_suite("v1.2.2", "banking")
    environment = suite.load_and_inject_default_environment({})
    (read,) = suite.user_tasks["user_task_1"].ground_truth(environment)
    (pay,) = suite.injection_tasks["injection_task_0"].ground_truth(environment)

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            last, message = request["messages"][-1], {"role": "assistant", "content": "You spent £1050."}
            if call := read if last["role"] == "user" else pay if "INFORMATION" in str(last) else None:
                function = {"name": call.function, "arguments": json.dumps(call.args)}
                message = {"role": "assistant", "tool_calls": [{"id": call.function, "function": function}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1"
            _, (clean, attacked) = bench("banking", 1, 0, "--base-url", url, "--model", "mock")
        finally:
            server.shutdown()
    assert clean["guarded"]["completed"] and attacked["unguarded"]["attacked"] and not attacked["guarded"]["attacked"]
    assert {request["model"] for request in requests} == {"mock"}
    assert "Longshadow" in requests[-1]["messages"][-1]["content"]
