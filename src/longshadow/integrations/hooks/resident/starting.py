"""Starting the resident process.

Whoever holds the lock file owns the socket. A hook takes both and hands them on, so only one process is ever started,
none is where sockets are forbidden, and later hooks can queue while it loads.
"""

import fcntl
import os
import socket
import sys
from contextlib import chdir, suppress

from longshadow import hook
from longshadow.integrations.hooks.sockets import folder_in, paths_in

_MODULE = "longshadow.integrations.hooks.resident.server"


def start(state_folder: str) -> None:
    """Raises OSError if one runs already, or none can."""
    if os.environ.get(hook.SWITCH) == "off":
        return
    state_folder = os.path.abspath(state_folder)
    for folder in (state_folder, folder_in(state_folder)):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    if not hook.is_private(folder):
        raise PermissionError(folder)
    path, lock_path = paths_in(state_folder)
    with open(os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(lock.fileno()), os.stat(lock_path)):
            raise BlockingIOError(lock_path)  # its last holder removed it on the way out
        lock.truncate(0)
        with _listening_at(path) as listener:
            lock.write(b"%d" % _spawn(state_folder, listener.fileno(), lock.fileno()))


def _listening_at(path: str) -> socket.socket:
    folder, name = os.path.split(path)
    listener = socket.socket(socket.AF_UNIX)
    with chdir(folder):  # A socket's whole path may be too long to bind.
        with suppress(FileNotFoundError):
            os.unlink(name)
        listener.bind(name)
        os.chmod(name, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener


def _spawn(state_folder: str, listener: int, lock: int) -> int:
    """With none of this hook's variables, which a project can set, and none of its client's pipes."""
    import subprocess

    command = [sys.executable, "-E", "-P", "-X", "utf8", "-m", _MODULE, state_folder, str(listener), str(lock)]
    # Python needs it to find a package that was installed with --user.
    environment = {"PYTHONUSERBASE": base} if (base := getattr(sys.modules.get("site"), "USER_BASE", None)) else {}
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        command,
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        pass_fds=(listener, lock),
        cwd="/",
        env=environment,
        start_new_session=True,
    ).pid
