"""Running a command as a person does: at a terminal of its own, outside this process tree."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

LONGSHADOW = (sys.executable, "-m", "longshadow")
_KEPT = ("PATH", "HOME", "LANG", "LONGSHADOW_HOME", "LONGSHADOW_POLICY")

# Forks and lets the parent go, so that the command descends from nothing that started the tests.
_DETACH = """
import os, subprocess, sys, time
terminal, parent = int(sys.argv[1]), os.getpid()
if os.fork():
    os._exit(0)
os.setsid()
while os.getppid() == parent:
    time.sleep(0.002)
print(subprocess.run(sys.argv[2:], stdin=terminal, stdout=terminal, stderr=terminal, timeout=60).returncode)
"""


class Screen(NamedTuple):
    status: int
    text: str


def at_terminal(*command, typed="", keys=(), env=None, cwd=None):
    """`typed` is what the person answers, such as "y\\n". Each of `keys` is pressed once a single key is awaited."""
    import pty
    import termios

    ours, theirs = pty.openpty()
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT or name.startswith(("XDG_", "LONGSHADOW_STORE_"))
    }
    launcher = subprocess.Popen(
        [sys.executable, "-c", _DETACH, str(theirs), *map(str, command)],
        pass_fds=[theirs],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=kept | (env or {}),
        cwd=cwd,
    )
    os.close(theirs)
    shown = b""
    with launcher, open(ours, "r+b", buffering=0) as terminal:
        terminal.write(typed.encode())
        try:
            while chunk := terminal.read(65536):
                shown += chunk
                if shown.endswith(b"quit ") and keys:
                    while termios.tcgetattr(ours)[3] & termios.ICANON:
                        time.sleep(0.005)
                    terminal.write(keys[0].encode())
                    keys = keys[1:]
        except OSError:  # how Linux says that the other end closed
            pass
        return Screen(int(launcher.stdout.read()), shown.decode().replace("\r\n", "\n"))
