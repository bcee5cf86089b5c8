"""Requests generated from /openapi.json, valid and not, never get a 5xx."""

import os
import subprocess
import sys

import pytest
from serving import serving

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "10")


def test_no_generated_request_is_a_server_error(location, tmp_path, monkeypatch):
    pytest.importorskip("schemathesis")
    with serving(location) as server:
        session = server.service.guard.session("0", agent="0")
        session.user("Read my inbox.")
        session.memory("0").write("A note.")
        secret, tokens = server.token("admin"), server.service.tokens
        own, revoke = tokens.behind(secret).id, tokens.revoke
        spare = tokens.behind(server.token("viewer")).id
        # It learns ids from replies. Had it revoked its own token, every later request would be refused.
        monkeypatch.setattr(tokens, "revoke", lambda id, tenant: revoke(spare if id == own else id, tenant))
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {secret}"),
            *("--checks", "not_a_server_error,response_schema_conformance"),
            *("--phases", "fuzzing", "--max-examples", EXAMPLES, "--seed", "1", "--generation-database", "none"),
            *("--no-color", "--suppress-health-check", "all"),
        ]
        environment = os.environ | {"NO_PROXY": "127.0.0.1"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=3000)
        assert done.returncode == 0, done.stdout[-20_000:]
        assert tokens.behind(secret)
        operations = sum(map(len, server.client().get("/openapi.json").json()["paths"].values()))
        assert f"Tested: {operations}" in done.stdout
