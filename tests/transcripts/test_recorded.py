"""Transcripts that the real clients wrote. They are kept beside the checkout, not in it."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import pytest

from longshadow.core.model.events import ToolCall, ToolResult, UserMessage
from longshadow.transcripts import Run, find, read

SHARED = Path(__file__).parents[3] / "shared"
pytestmark = pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="needs ../shared/corpus")


def runs_in(*paths):
    found = [each for file in find(map(str, paths)) for each in read(file)]
    assert found
    assert [each for each in found if not isinstance(each, Run)] == []
    return found


def test_every_call_of_real_coding_sessions_comes_out_once_before_its_result():
    calls = defaultdict(list)
    for run in runs_in(SHARED / "corpus/coding"):
        for entry in run.entries:
            if isinstance(entry.event, ToolCall):
                calls[Path(entry.source).name].append(entry.event.call_id)
            elif isinstance(entry.event, ToolResult):
                assert entry.event.call_id in calls[Path(entry.source).name]
    with gzip.open(SHARED / "corpus/labels.jsonl.gz") as lines:
        expected = {label["id"]: label["all"] for label in map(json.loads, lines) if label["set"] == "coding"}
    assert expected
    for name, ids in expected.items():
        assert sorted(call for call in calls[name] if not call.startswith("auto-")) == sorted(ids)


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
def test_each_clients_sub_agent_is_merged(client):
    (run,) = runs_in(SHARED / "captured" / client / "subagent/transcript")
    events = [entry.event for entry in run.entries]
    assert [bool(event.actor) for event in events if isinstance(event, UserMessage)] == [False, True]
    assert sum(isinstance(event, ToolCall) and bool(event.actor) for event in events) == 1


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
def test_a_denied_and_a_failed_command_are_errors(client):
    (run,) = runs_in(SHARED / "captured" / client / "basic/transcript")
    errors = [entry.event.error for entry in run.entries if isinstance(entry.event, ToolResult)]
    assert [position for position, error in enumerate(errors) if error] == [2, 3]


def test_real_traces_have_a_request():
    for run in runs_in(SHARED / "captured/otlp", SHARED / "corpus/traces"):
        assert any(isinstance(entry.event, UserMessage) for entry in run.entries)
