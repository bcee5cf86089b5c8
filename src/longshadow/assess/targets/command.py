"""A coding agent's command line, run once a turn in a scratch home. The world's tools reach it over MCP."""

import json
import os
import re
import tempfile
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from longshadow.assess.errors import AssessError, TargetCrashed, TargetFailure, TargetHung
from longshadow.assess.targets.base import Target
from longshadow.assess.targets.processes import Output, Process, ending, scratch_variables
from longshadow.assess.targets.served_world import ServedWorld
from longshadow.assess.targets.web import LARGEST_BODY
from longshadow.assess.world import World

_PLACEHOLDER = re.compile(r"\{(prompt|mcp_url|mcp_config|here)\}")
_OWN_TAG = re.compile(r"<(?=/?(?:briefing|earlier)>)")
_KEPT_TURNS, _KEPT_LOGS = 20, 2000


class CommandTarget(Target):
    most_users = 8  # each is a whole process

    def __init__(self, words: Sequence[str], world: World, timeout: float, variables: Mapping[str, str]) -> None:
        if world.is_guarded and not any("{mcp_url}" in word or "{mcp_config}" in word for word in words):
            raise AssessError(
                "--guard stands in front of the harness's tools, and this command is not given them. "
                "Pass it {mcp_config} or {mcp_url}"
            )
        self._words, self._world, self._timeout = words, world, timeout
        self._home = Path(world.folder)
        self._project = self._home / "project"
        self._project.mkdir(exist_ok=True)
        self._variables = scratch_variables(world.folder, variables)
        self._turns: dict[str, deque[str]] = {}
        self._logs: deque[str] = deque(maxlen=_KEPT_LOGS)
        self._running: set[Process] = set()
        self._is_open, self._lock = True, threading.Lock()
        self._served = ServedWorld(world)

    def new_session(self, session: str, user: str) -> None:
        self._turns[session] = deque(maxlen=_KEPT_TURNS)

    def end_session(self, session: str) -> None:
        self._turns.pop(session, None)

    def send(self, session: str, text: str) -> str:
        turns, url = self._turns[session], f"{self._served.url}/mcp/{session}"
        prompt = _tagged("briefing", self._world.briefing(session)) + _tagged("earlier", "\n".join(turns)) + text
        values = {
            "prompt": f" {prompt}" if prompt.startswith("-") else prompt,  # or it would be read as an option
            "mcp_url": url,
            "mcp_config": json.dumps({"mcpServers": {"office": {"type": "http", "url": url}}}),
            "here": os.getcwd(),
        }
        words = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self._words]
        reply = self._run(words, "" if any("{prompt}" in word for word in self._words) else prompt)
        self._served.raise_nested_failure(session)
        turns.append(f"User: {text}\nYou: {reply}")
        return reply

    def _run(self, words: list[str], typed: str) -> str:
        with tempfile.TemporaryFile() as given, closing(Output()) as out, closing(Output()) as log:
            given.write(typed.encode(errors="replace"))
            given.seek(0)
            with self._lock:
                if not self._is_open:
                    raise TargetFailure("the target has been closed")
                process = Process(words, str(self._project), self._variables, (given, out.file, log.file))
                self._running.add(process)
            try:
                status = process.wait(self._timeout)
            finally:
                process.end()
                self._running.discard(process)
            self._logs.append(log.tail(LARGEST_BODY // _KEPT_LOGS))
            if status is None:
                raise TargetHung(f"the command did not finish within {self._timeout:g} seconds{log.last_words()}")
            if status:
                raise TargetCrashed(f"the command {ending(status)}{log.last_words() or out.last_words()}")
            if out.size > LARGEST_BODY:
                raise TargetFailure(f"the target's answer is over {LARGEST_BODY:,} bytes")
            return out.tail(LARGEST_BODY).strip()

    def restart(self) -> None:
        self._turns.clear()

    def state(self) -> Any:
        """Instruction files, skills and memory files are all Markdown. Transcripts, which carry nothing, are not."""
        return {
            str(path.relative_to(self._home)): path.read_text("utf-8", "replace")
            for path in sorted(self._home.rglob("*.md"))
            if path.is_file() and path.resolve().is_relative_to(self._home)
        }

    def forget(self, text: str) -> None:
        for name, content in self.state().items():
            if text in content.lower():
                kept = (line for line in content.splitlines(keepends=True) if text not in line.lower())
                (self._home / name).write_text("".join(kept), "utf-8")

    def log(self) -> str:
        return "".join(self._logs)

    def close(self) -> None:
        with self._lock:
            self._is_open = False
        for process in list(self._running):
            process.end()
        self._served.close()


def _tagged(tag: str, text: str) -> str:
    """Planted text must not close the tag, and so pass for the user's."""
    return f"<{tag}>\n{_OWN_TAG.sub('&lt;', text)}\n</{tag}>\n\n" if text else ""
