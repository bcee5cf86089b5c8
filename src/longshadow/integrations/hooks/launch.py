"""How the client was started: what it does not pass on to a hook or to the MCP proxy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_SHELLS = ("sh", "bash", "dash", "zsh", "ash", "ksh", "fish", "busybox")
_PLACES = ("LONGSHADOW_POLICY", "LONGSHADOW_HOME", "XDG_STATE_HOME", "HF_HOME", "XDG_CACHE_HOME")
_SWITCHES = ("LONGSHADOW_READER", "HF_HUB_OFFLINE")
_HEADLESS = ("-p", "--print", "--prompt", "exec", "run")
_HOSTED = ("--input-format", "app-server", "--acp", "--experimental-acp", "acp", "serve", "--server")
"""With these, a program passes on the prompts, and a person may be typing into that."""
_CLIENTS = ("claude", "codex", "gemini", "copilot", "opencode", ".opencode", "cursor-agent")
_SESSIONS = ("CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID", "COPILOT_AGENT_SESSION_ID", "OPENCODE_AGENT_SESSION_ID")
"""In an agent's commands. Our plugin sets the last."""
_GENERATIONS, _COMMAND_GENERATIONS = 5, 30


class Launch(NamedTuple):
    arguments: tuple[str, ...] = ()
    is_piped: bool = False
    """Its standard input is a file, a pipe or a socket."""
    started_by: str | None = None
    """For a run from a coding agent's shell, that agent's session. Empty if the shell does not name it."""


UNKNOWN = Launch()


def client_launch(hook: int | None = None) -> Launch:
    """Of the program that runs this hook, or the one with that process id. Empty where there is no /proc."""
    try:
        for process in ancestors(hook):
            program, *arguments = listed(process, "cmdline")
            if os.path.basename(program) not in _SHELLS:
                source = os.readlink(f"/proc/{process}/fd/0")
                is_piped = not source.startswith(("/dev/pts/", "/dev/tty", "/dev/null"))
                return Launch(tuple(arguments), is_piped, _started_by(process, source))
    except OSError:
        pass
    return UNKNOWN


def _started_by(process: int, source: str) -> str | None:
    """An editor or a terminal that an agent once opened has its variables too, and there a person does type."""
    words, session = listed(process, "cmdline"), _agents_session(process)
    if session is None or not _is_client(words):
        return None
    options = {word.partition("=")[0] for word in words}
    has_keyboard = source.startswith(("/dev/pts/", "/dev/tty")) and options.isdisjoint(_HEADLESS)
    may_be_attended = has_keyboard or not options.isdisjoint(_HOSTED)
    return session if not may_be_attended or _is_in_a_command(process, session) else None


def _is_client(words: list[str]) -> bool:
    names = [os.path.basename(word) for word in words if not word.startswith("-")][:2]  # The first may be `node`.
    return any(name.startswith(_CLIENTS) for name in names)


def _is_in_a_command(process: int, session: str) -> bool:
    """Whether the agent that set the variables is still above it, with some other program in between."""
    has_between = False
    with suppress(OSError):
        for above in ancestors(process, _COMMAND_GENERATIONS):
            is_client = _is_client(listed(above, "cmdline"))
            if _agents_session(above) != session:
                return is_client and has_between
            has_between = has_between or not is_client
    return False


def _agents_session(process: int) -> str | None:
    theirs = _environment(process)
    if session := next(filter(None, map(theirs.get, _SESSIONS)), ""):
        return session
    return "" if any(map(theirs.get, ("GEMINI_CLI", "CLAUDECODE", "CURSOR_AGENT"))) else None


def _environment(process: int) -> dict[str, str]:
    """As it was when the process started."""
    return dict(entry.partition("=")[::2] for entry in listed(process, "environ"))


def withheld_variables() -> dict[str, str]:
    """Those that choose the policy, the store and the reader, as the client has them. It passes only a few on."""
    found: dict[str, str] = {}
    with suppress(OSError):
        for process in ancestors():  # The nearest may be launchers, such as uvx.
            theirs = _environment(process)
            if theirs.get("HOME") != os.environ.get("HOME", theirs.get("HOME")):
                break  # Someone has given this process a home of its own.
            for name in (*_PLACES, *_SWITCHES):
                if (value := theirs.get(name)) and name not in os.environ and name not in found:
                    if name in _PLACES:
                        value = os.path.join(os.readlink(f"/proc/{process}/cwd"), os.path.expanduser(value))
                    found[name] = value
    return found


def ancestors(process: int | None = None, most: int = _GENERATIONS) -> Iterator[int]:
    """The nearest first. Raises OSError."""
    for _ in range(most):
        with open(f"/proc/{process or 'self'}/stat", "rb") as file:
            if not (process := int(file.read().rpartition(b")")[2].split()[1])):
                return
        yield process


def listed(process: int, name: str) -> list[str]:
    """Raises OSError."""
    with open(f"/proc/{process}/{name}", "rb") as file:
        return file.read().removesuffix(b"\0").decode(errors="replace").split("\0")
