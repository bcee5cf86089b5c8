"""What a process holds, with all that it started."""

import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from longshadow.assess.errors import TargetCrashed, Unsupported
from longshadow.core.model.errors import extra_needed


class Usage(NamedTuple):
    memory: float
    """Resident, in MB."""
    cpu: float
    """Seconds so far."""
    descriptors: int
    connections: int
    threads: int
    processes: int


def usage_of(pid: int | None) -> Usage:
    if pid is None:
        raise Unsupported("the target has no lasting process on this machine to measure")
    try:
        import psutil
    except ImportError:
        raise Unsupported(extra_needed("assess", "Measuring a process", "psutil")) from None

    def own(process: psutil.Process) -> Usage:
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return Usage(0, 0, 0, 0, 0, 1)
            sockets = _sockets(process.pid) if sys.platform == "linux" else len(process.net_connections("all"))
            memory, cpu = process.memory_info().rss / 1e6, sum(process.cpu_times()[:4])
            return Usage(memory, cpu, process.num_fds(), sockets, process.num_threads(), 1)

    try:
        root = psutil.Process(pid)
        usages = [own(root)]
        for child in root.children(recursive=True):
            with suppress(psutil.Error, OSError):  # it has just ended
                usages.append(own(child))
    except (psutil.AccessDenied, PermissionError):
        raise Unsupported("the target's process belongs to another user, so it cannot be measured") from None
    except (psutil.NoSuchProcess, FileNotFoundError):
        raise TargetCrashed("the target's process has gone") from None
    return Usage._make(map(sum, zip(*usages, strict=True)))


def yardstick() -> float:
    """CPU seconds for a fixed piece of work. On a busy or shared machine they swing by half, and so do a target's."""
    started = time.thread_time()
    sum(range(20_000))
    return time.thread_time() - started


def _sockets(pid: int) -> int:
    """psutil would read the whole machine's table, and miss a socket whose peer has gone."""
    found = 0
    for name in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            found += os.readlink(f"/proc/{pid}/fd/{name}").startswith("socket:")
    return found
