"""Telling a person at a terminal from an agent's shell. docs/coding-agents/approvals.md says what this cannot stop."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import click

from longshadow.core.model.errors import LongshadowError
from longshadow.reports.wording import visible
from longshadow.store import files

# What agents put in the environment of the commands they run. The last is our proxy's.
_MARKERS = (
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "GEMINI_CLI",
    "COPILOT_AGENT_SESSION_ID",
    "OPENCODE_AGENT_SESSION_ID",
    "CURSOR_AGENT",
    "LONGSHADOW_GUARDED",
)
_AGENTS = frozenset("claude claude-code codex gemini aider copilot cursor-agent goose opencode qwen".split())
_AGENT_PACKAGES = (
    "/@anthropic-ai/claude-code/",
    "/@openai/codex",
    "/@google/gemini-cli/",
    "/@github/copilot",
    "/opencode-ai/",
)
_GUARDS = ("/longshadow/hook.py", ".hooks.resident.server")
_INTERPRETERS = frozenset("node nodejs bun python sh bash dash zsh".split())
_LAUNCHERS = frozenset("uv uvx pipx poetry pdm hatch".split())


class Process(NamedTuple):
    pid: int
    parent: int
    words: tuple[str, ...]

    @property
    def command(self) -> tuple[str, ...]:
        """Its words from the program on, which for an interpreter is the script or module."""
        first, *rest = self.words or ("",)
        if _name(first).rstrip("0123456789.") in _INTERPRETERS and rest[:1] != ["-c"]:
            start = next((at for at, word in enumerate(rest) if not word.startswith("-")), None)
            if start is not None:
                return tuple(rest[start:])
        return (first, *rest)

    @property
    def name(self) -> str:
        return _name(self.command[0])

    def runs(self, subcommand: str) -> bool:
        return self.name == "longshadow" and self.command[1:2] == (subcommand,)


def require_person(store: str | None = None) -> None:
    """Raises LongshadowError unless this is a terminal outside any agent's process tree.

    `store` is the store that the command will act on, if not the default one.
    """
    if objection := next(_objections(store), None):
        raise LongshadowError(
            f"only a person may do this, and {objection}. Run it yourself, in a terminal that the agent did not start"
        )


def confirmed(question: str) -> bool:
    """Only "y" or "yes" confirms."""
    click.echo(f"{visible(question)} [y/N] ", nl=False)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _objections(store: str | None) -> Iterator[str]:
    if sys.stdin is None or not sys.stdin.isatty():
        yield "standard input is not a terminal"
    for marker in _MARKERS:
        if os.environ.get(marker):
            yield f"{marker} is set, as it is in an agent's commands"
    table = _processes()
    stores = {os.path.realpath(os.path.expanduser(path)) for path in (store, files.default_store()) if path}
    clients = _proxy_clients(table)
    for process in _ancestors(table, os.getpid()):
        under = f"this runs under {process.name} (process {process.pid})"
        if process.name in _AGENTS or any(package in process.command[0] for package in _AGENT_PACKAGES):
            yield f"{under}, which is a coding agent"
        elif process.runs("hook") or process.runs("mcp") or any(word.endswith(_GUARDS) for word in process.words[:7]):
            yield f"{under}, which is guarding an agent"
        elif process.pid in clients or not stores.isdisjoint(_open_files(process.pid)):
            yield f"{under}, which the guard is serving"


def _name(program: str) -> str:
    return os.path.basename(program).lower().removesuffix(".js").removesuffix(".exe")


def _ancestors(table: dict[int, Process], pid: int) -> Iterator[Process]:
    seen = {pid}
    while pid in table and (pid := table[pid].parent) in table and pid not in seen:
        seen.add(pid)
        yield table[pid]


def _proxy_clients(table: dict[int, Process]) -> set[int]:
    """The processes that talk to a proxy over its standard streams. One that listens was started by a person."""
    clients = set()
    for proxy in table.values():
        if proxy.runs("mcp") and not any(word.startswith("--listen") for word in proxy.words):
            starters = (p.pid for p in _ancestors(table, proxy.pid) if p.name not in _LAUNCHERS)
            clients.add(next(starters, 1))
    return clients - {1}  # which adopts orphans


def _processes() -> dict[int, Process]:
    """Empty on Windows."""
    listed = _from_proc() if sys.platform == "linux" else _from_ps() if os.name == "posix" else ()
    return {process.pid: process for process in listed}


def _from_proc() -> Iterator[Process]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:  # it may have just ended
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            with open(f"/proc/{pid}/cmdline", "rb") as line:
                yield Process(int(pid), parent, tuple(os.fsdecode(line.read(4096)).rstrip("\0").split("\0")))


def _from_ps() -> Iterator[Process]:
    import subprocess

    command = ["/bin/ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="]
    for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        pid, parent, *words = os.fsdecode(line).split()
        yield Process(int(pid), int(parent), tuple(words))


def _open_files(pid: int) -> Iterator[str]:
    """Linux only, and only of this user's processes."""
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                yield os.readlink(f"/proc/{pid}/fd/{descriptor}")
