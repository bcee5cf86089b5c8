"""How the client was started: what it does not pass on to a hook or to the MCP proxy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_SHELLS = ("sh", "bash", "dash", "zsh", "ash", "ksh", "fish", "busybox")
_PLACES = ("LONGSHADOW_POLICY", "LONGSHADOW_HOME", "XDG_STATE_HOME")
_GENERATIONS = 5


class Launch(NamedTuple):
    arguments: tuple[str, ...] = ()
    is_piped: bool = False
    """Its standard input is a file, a pipe or a socket."""


UNKNOWN = Launch()


def client_launch() -> Launch:
    """Of the program that runs this hook. Empty where there is no /proc."""
    try:
        for process in ancestors():
            program, *arguments = listed(process, "cmdline")
            if os.path.basename(program) not in _SHELLS:
                source = os.readlink(f"/proc/{process}/fd/0")
                return Launch(tuple(arguments), not source.startswith(("/dev/pts/", "/dev/tty", "/dev/null")))
    except OSError:
        pass
    return UNKNOWN


def withheld_variables() -> dict[str, str]:
    """Those that choose the policy and the store, as the client has them. It passes only a few of its own on."""
    found: dict[str, str] = {}
    with suppress(OSError):
        for process in ancestors():  # The nearest may be launchers, such as uvx.
            theirs = dict(entry.partition("=")[::2] for entry in listed(process, "environ"))
            if theirs.get("HOME") != os.environ.get("HOME", theirs.get("HOME")):
                break  # Someone has given this process a home of its own.
            for name in _PLACES:
                if theirs.get(name) and name not in os.environ and name not in found:
                    found[name] = os.path.join(os.readlink(f"/proc/{process}/cwd"), os.path.expanduser(theirs[name]))
    return found


def ancestors() -> Iterator[int]:
    """The nearest first. Raises OSError."""
    process = os.getppid()
    for _ in range(_GENERATIONS):
        yield process
        with open(f"/proc/{process}/stat", "rb") as file:
            process = int(file.read().rpartition(b")")[2].split()[1])


def listed(process: int, name: str) -> list[str]:
    """Raises OSError."""
    with open(f"/proc/{process}/{name}", "rb") as file:
        return file.read().removesuffix(b"\0").decode(errors="replace").split("\0")
