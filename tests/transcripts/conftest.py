import json
import os
from contextlib import closing

import pytest
from msgspec.structs import replace

from longshadow.core.model.events import Context, SubagentStart, ToolCall, ToolResult
from longshadow.store.scratch import Scratch
from longshadow.transcripts import Problem, Run, read


@pytest.fixture
def write(tmp_path):
    """Write records as JSON Lines, or bytes as they are, and return the path."""

    def write(content, name="run.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = "".join(json.dumps(record) + "\n" for record in content).encode()
        path.write_bytes(content)
        return str(path)

    return write


def listed(found):
    return [replace(each, entries=list(each.entries)) if isinstance(each, Run) else each for each in found]


@pytest.fixture
def load(write):
    """The runs and the problems of a file, or of content to be written to one.

    A file must read the same when its entries move to a temporary file, as a long one's do.
    """

    def load(content):
        found = list(read(source := content if isinstance(content, str) else write(content)))
        if os.path.isfile(source):
            with closing(Scratch(room=300)) as scratch:
                assert repr(listed(read(source, scratch=scratch))) == repr(found)
        return [run for run in found if isinstance(run, Run)], [each for each in found if isinstance(each, Problem)]

    return load


@pytest.fixture
def events(load):
    """The events of a file that must hold one run and no problem."""

    def events(content):
        (run,), problems = load(content)
        assert problems == []
        return [entry.event for entry in run.entries]

    return events


@pytest.fixture
def outline():
    """Events as short lines such as "user: hello" or "[actor] call c1 Bash", without workspace, usage and tools."""
    speakers = {"UserMessage": "user", "AssistantMessage": "assistant", "SystemMessage": "system", "Reasoning": "think"}

    def line(event):
        match event:
            case Context():
                return f"{event.kind}: {event.text}"
            case ToolCall():
                return f"call {event.call_id} {event.tool}"
            case ToolResult():
                return f"{'error' if event.error else 'result'} {event.call_id}: {event.content}"
            case SubagentStart():
                return f"start under {event.parent or 'main'}"
        speaker = speakers.get(type(event).__name__)
        return speaker and f"{speaker}: {event.text}"

    return lambda events: [(f"[{e.actor}] " if e.actor else "") + line(e) for e in events if line(e)]
