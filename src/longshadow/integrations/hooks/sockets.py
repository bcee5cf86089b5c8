"""Where the resident process is found."""

import os
import sys
from contextlib import suppress

from longshadow.store import files


def folder_in(state_folder: str) -> str:
    return os.path.join(state_folder, "sockets")


def paths_in(state_folder: str) -> tuple[str, str]:
    """Of the socket and the lock file, which holds the process id."""
    from longshadow.hook import socket_name  # which needs POSIX

    path = os.path.join(folder_in(state_folder), socket_name())
    return path, path.removesuffix(".sock") + ".pid"


def process_id(state_folder: str) -> int | None:
    with suppress(OSError, ValueError), open(paths_in(state_folder)[1], "rb") as file:
        return int(file.read(20))
    return None


def resident_paths() -> list[str]:
    """Its socket's folder and its place in /proc, for `tamper`."""
    state_folder = files.state_folder()
    pid = sys.platform != "win32" and process_id(state_folder)
    return [folder_in(state_folder), *([f"/proc/{pid}"] if pid else [])]
