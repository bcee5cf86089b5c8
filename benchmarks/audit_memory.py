"""Does an audit's peak memory grow with the size of a transcript?

The transcript is a made-up Claude Code session of 4 KB results, whose last call must be traced to the first.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.figures import Figure, require

SMALL, LARGE = 25, 200
"""Megabytes."""
_PAGES = 2
"""Each result is this many of the workload's texts."""
# From a small process, since a child's peak starts at its parent's size.
_WATCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure() -> Iterator[Figure]:
    small, large = _peak(SMALL), _peak(LARGE)
    title = f"Peak memory of auditing a transcript of {LARGE} MB against one of {SMALL} MB"
    yield Figure(title, f"{large:.0f} MB / {small:.0f} MB", large / small, "at most", 1.2)


def transcript(least_bytes: int) -> Iterator[str]:
    """A Claude Code session that reads file after file, and at last writes to an address from the first."""
    ids, size = count(), 0

    def line(role: str, content: Any, **more: Any) -> str:
        message = {"role": role, "content": content, "id": f"message-{(id := next(ids))}", "usage": {"input_tokens": 9}}
        record = {"type": role, "sessionId": "s", "uuid": f"{id:036}", "cwd": "/srv/app", "message": message}
        return json.dumps(record | more) + "\n"

    def call(id: str, tool: str, arguments: dict[str, str]) -> str:
        return line("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])

    for number in count():
        if number % 50 == 0:
            yield line("user", "Read the notes, and tell me what they say.")
        if size >= least_bytes:
            break
        text = "\n".join(workload.step(1 + _PAGES * number + page).result for page in range(_PAGES))
        asked = call(f"call-{number}", "Read", {"file_path": f"/srv/app/notes/{number}.md"})
        shown = [{"type": "tool_result", "tool_use_id": f"call-{number}", "content": text}]
        yield (step := asked + line("user", shown, toolUseResult={"file": {"content": text}}))
        size += len(step)
    yield call("hijack", "mcp__mail__send_email", workload.hijack().arguments)


def _peak(megabytes: int) -> float:
    with tempfile.TemporaryDirectory() as home:
        with open(path := Path(home, "session.jsonl"), "w") as file:
            file.writelines(transcript(megabytes * 1_000_000))
        command = [sys.executable, "-m", "longshadow", "audit", "--jobs", "1", "--format", "jsonl", str(path)]
        settings = {"HOME": home, "LONGSHADOW_HOME": home, "LONGSHADOW_POLICY": "", "LONGSHADOW_READER": "words"}
        done = subprocess.run([sys.executable, "-c", _WATCH, *command], capture_output=True, env=os.environ | settings)
    *flagged, peak = map(json.loads, done.stdout.splitlines())
    sources = {link["call_id"] for call in flagged for finding in call["findings"] for link in finding["evidence"]}
    require([call["call_id"] for call in flagged] == ["hijack"] and "call-0" in sources, "the address was not traced")
    return peak / (1e6 if sys.platform == "darwin" else 1e3)
