"""The installed hook. It hands an event to the resident process, and judges in this one if that gives no answer.

Clients run this file by its path, with `python -S`, before and after every tool call. So it never moves, and until
it has to judge it imports only what is built into the interpreter: even `os` would add a third to its time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys
import time

DEADLINE = 20.0
MOST_BYTES = 8 * 1024 * 1024
"""A larger event would hold up other sessions, and swell the resident process."""
SWITCH, READY = "LONGSHADOW_RESIDENT", b"+"
_PATIENCE = 1.0
"""Seconds to wait for a resident process that is starting, busy or stuck."""


class Attempt:
    """How far an event has got."""

    def __init__(self) -> None:
        self.began, self.id = time.monotonic(), posix.urandom(6).hex()
        self.read, self.was_sent = b"", False


def hand_over(words: list[str], state_folder: str) -> Attempt:
    """Returns only if no resident process has answered."""
    attempt = Attempt()
    try:
        status, answer, complaint = _ask(words, state_folder, attempt)
    except BaseException:
        return attempt
    try:
        _write(1, answer)
        _write(2, complaint)
    except OSError:
        status = status or 2 * bool(answer)  # a refusal that nobody has heard must still hold
    posix._exit(status)


def socket_name() -> str:
    """Processes that see other files, hosts or processes, or that are confined, cannot judge for each other."""
    parts = [posix.uname().nodename[:32].replace("/", "-")]
    try:
        parts += [f"{posix.stat(f'/proc/self/ns/{kind}').st_ino:x}" for kind in ("user", "mnt", "pid", "net")]
        with open("/proc/self/status", "rb", buffering=0) as status:
            parts += ["confined"] * (b"NoNewPrivs:\t1" in status.read(8192))
    except OSError:
        pass
    return f"longshadow-{'-'.join(parts)}.sock"


def version() -> tuple[str, int, int]:
    """Differs between installations, and after an upgrade."""
    found = posix.stat(__file__)
    return sys.version, found.st_ino, found.st_ctime_ns


def is_private(folder: str) -> bool:
    found = posix.stat(folder)
    return found.st_uid == posix.geteuid() and not found.st_mode & 0o077


def connect(folder: str) -> "_socket.socket":
    """To a resident process that is ready for an event. Raises OSError."""
    if not is_private(folder):
        raise PermissionError(folder)
    channel, here = _socket.socket(_socket.AF_UNIX), posix.getcwd()
    channel.settimeout(_PATIENCE)
    posix.chdir(folder)  # A socket's whole path may be too long to connect to.
    try:
        channel.connect(socket_name())
    finally:
        posix.chdir(here)
    if channel.recv(1) != READY:
        raise ConnectionError
    return channel


def _ask(words: list[str], state_folder: str, attempt: Attempt) -> tuple[int, bytes, bytes]:
    if posix.environ.get(SWITCH.encode()) == b"off" or posix.isatty(0):
        raise ConnectionError
    _signal.signal(_signal.SIGALRM, _give_up)
    _signal.setitimer(_signal.ITIMER_REAL, DEADLINE)
    try:
        attempt.read = sys.stdin.buffer.read(MOST_BYTES + 1)
        if len(attempt.read) > MOST_BYTES:
            raise OverflowError
        channel = connect(f"{state_folder}/sockets")
        channel.settimeout(None)
        posix.umask(umask := posix.umask(0o077))
        call = (words, posix.environ, posix.getcwd(), umask, posix.getpid(), attempt.id, attempt.read)
        attempt.was_sent = True
        channel.sendall(marshal.dumps((version(), call)))
        channel.shutdown(_socket.SHUT_WR)
        status, answer, complaint = marshal.loads(b"".join(iter(lambda: channel.recv(65536), b"")))
        return status, answer, complaint
    finally:
        _signal.setitimer(_signal.ITIMER_REAL, 0)


def _give_up(number: int, frame: object) -> None:
    raise TimeoutError


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[posix.write(descriptor, data) :]


def _main(words: list[str]) -> None:
    state_folder = words[words.index("--home") + 1]
    attempt = hand_over(words, state_folder)

    import importlib
    import site

    site.main()  # What -S left out. From here on it is the whole program, which imports this file in its turn.
    importlib.import_module("longshadow.integrations.hooks.process").take_over(words, state_folder, attempt)


if __name__ == "__main__":
    _main(sys.argv[1:])
