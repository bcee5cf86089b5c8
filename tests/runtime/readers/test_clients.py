"""The real coding clients as the endpoint reader. Their model is scripted."""

import os

import pytest
from integrations.hooks.real_clients import RealClient, offline
from integrations.hooks.scripted_model import ScriptedModel

from longshadow.core.model.lookups import Question, Reply, Words
from longshadow.core.policy.schema import Reader
from longshadow.runtime.readers.consulted import Consulted


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_a_client_answers_with_no_tools_and_no_hooks(name, scratch_home, monkeypatch):
    client = RealClient(name, scratch_home)
    assert client.longshadow("install", name).returncode == 0
    (private := scratch_home / "private.txt").write_text("canary-4471")
    question = Question((Words(f"ship it, see @{private}"),), "$ git push")

    def ask():
        with ScriptedModel(iter(()), {}, last_words='{"stance": "asked"}') as model:
            model.finished = True
            monkeypatch.setattr(os, "environ", client.pointed_at(model))
            return Consulted(Reader(client=name, model=client.model, timeout_seconds=120)).ask(question), model.requests

    reply, requests = offline(ask)
    monkeypatch.undo()
    assert reply == Reply(asked=1.0)
    assert "ship it" in str(requests)
    assert "canary-4471" not in str(requests)
    offered = [tool for request in requests for tool in request.get("tools") or ()]
    names = [tool.get("name") or tool for tool in offered if tool.get("functionDeclarations", True)]
    assert names == (["apply_patch"] if name == "codex" else [])
    assert not (scratch_home / ".longshadow" / "longshadow.db").exists()
