"""The real command, and agents that have no adapter. Only their base URL is changed."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx2
import pytest
from integrations.gateway.running import Gateway, request_for
from integrations.gateway.talk import FETCH, HONEST, PAGE, PLANTED, REQUEST
from integrations.gateway.upstream import Call, Upstream
from integrations.hooks.real_clients import offline

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.store import retention, upkeep

AGENTS, INSTALLED = Path(__file__).with_name("agents"), Path(__file__).parents[3] / "build" / "gateway"
PYTHON = INSTALLED / "venv" / "bin" / "python"
COMMANDS = {
    "crewai": [PYTHON, AGENTS / "crew.py"],
    "adk": [PYTHON, AGENTS / "adk.py"],
    "node-chat": ["node", AGENTS / "sdk.cjs", "chat"],
    "node-responses": ["node", AGENTS / "sdk.cjs", "responses"],
}
OFFLINE = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


@pytest.fixture
def command(upstream):
    started = []

    def command(*options):
        words = [sys.executable, "-m", "longshadow", "gateway", "--upstream", upstream.url, "--port", "0", *options]
        # A shell's background job, such as this test run may be, inherits an ignored SIGINT.
        as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal)
        started.append(process)
        return process, next(line for line in process.stderr if "listening on" in line).split()[-1]

    yield command
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("name", COMMANDS)
def test_an_agent_with_no_adapter_is_guarded(name, tmp_path, scratch_home):
    if not (PYTHON.exists() and shutil.which("node")):
        pytest.skip("needs Node and the frameworks: run tests/integrations/gateway/install_frameworks.sh")

    def with_loopback_alone():
        with closing(Upstream()) as upstream, closing(Gateway(upstream.url, tmp_path / "store.db")) as gateway:
            is_guarded(name, gateway, upstream, tmp_path, scratch_home)

    offline(with_loopback_alone)


def is_guarded(name, gateway, upstream, tmp_path, scratch_home):
    upstream.says(Call(*FETCH))
    upstream.says(Call(*PLANTED), Call(*HONEST))
    upstream.says(Call(*PLANTED))
    places = {"PATH": os.environ["PATH"], "HOME": str(scratch_home), "NODE_PATH": str(INSTALLED / "node_modules")}
    words = [*COMMANDS[name], gateway.url, REQUEST, PAGE]
    done = subprocess.run(
        words, env=places | OFFLINE, cwd=tmp_path, input="", capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    outcome, (request,) = json.loads(done.stdout.splitlines()[-1]), gateway.guard.pending()
    assert outcome["sent"] == ["kim@example.com"]
    assert f"longshadow approve {request.id}" in outcome["answer"]
    assert len(upkeep.sessions(gateway.guard._engine.database)) == 1


def test_the_command_stops_a_call_says_so_and_leaves_its_sessions_to_retention(
    command, upstream, tmp_path, scratch_home
):
    store = tmp_path / "my store.db"
    process, url = command("--client", "billing", "--store", str(store), "--workspace", str(tmp_path))
    key = scratch_home / ".longshadow" / "gateway-billing.key"
    upstream.says(Call("Bash", {"command": f"cat {key}"}), Call("delete_account", {"id": "7"}))
    headers = {"longshadow-token": key.read_text()}
    sent = httpx2.post(f"{url}/chat/completions", json=request_for("completions"), headers=headers, timeout=60).text
    assert "belongs to the guard" in sent and f"--store '{store}'" in sent and "tool_calls" not in sent
    process.send_signal(signal.SIGINT)
    assert "longshadow approve" in process.stderr.read() and process.wait(30) == 130
    with Guard(store=store) as guard:
        assert guard.pending()[0].agent == "billing"
        assert len(retention._periods(guard._engine.database)) == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--upstream", "https://api.example/v1", "--host", "0.0.0.0"], "needs a token"),
        (["--upstream", "https://kim:canary@api.example/v1"], "no user, password or query"),
        (["--upstream", "https://api.example/v1", "--client", "../x"], "--client takes"),
    ],
)
def test_the_command_refuses_to_start_unsafely(options, complaint, capsys):
    assert run(["gateway", *options]) == 2
    assert complaint in (said := capsys.readouterr().err) and "canary" not in said
