"""Reading what the system says about memory. Whatever cannot be read is None."""

import gc
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

_PAGE = os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 4096
_V1_UNLIMITED = 2**62


class Signals(Struct):
    cgroup: float | None = None
    """The used share of the tightest limit on this process's cgroup or one above it, less reclaimable cache."""
    machine: float | None = None
    """The share of the machine's memory that is not available."""
    resident: int | None = None
    stall_some: float | None = None
    stall_full: float | None = None
    """Percent of the last ten seconds in which some, or all, tasks waited for memory."""
    swapped: int | None = None
    """Bytes moved to and from swap so far. This and those below only rise; their rates are what counts."""
    major_faults: int | None = None
    collections: int = 0
    """Full garbage collections."""


def read_signals(root: str = "/") -> Signals:
    """`root` is the folder that holds `proc` and `sys`."""
    signals = Signals(collections=gc.get_stats()[-1]["collections"])
    if os.path.exists(os.path.join(root, "proc/meminfo")):
        _from_linux(signals, root)
    else:
        _from_psutil(signals)
    return signals


def _text(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _number(*path: str) -> int | None:
    text = _text(*path).strip()
    return int(text) if text.isdecimal() else None


def _table(*path: str) -> dict[str, int]:
    rows = (line.split() for line in _text(*path).splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdecimal()}


def _from_linux(signals: Signals, root: str) -> None:
    memory, paging = _table(root, "proc/meminfo"), _table(root, "proc/vmstat")
    if memory.get("MemTotal") and "MemAvailable" in memory:
        signals.machine = 1 - memory["MemAvailable"] / memory["MemTotal"]
    if "pswpin" in paging:
        signals.swapped = (paging["pswpin"] + paging.get("pswpout", 0)) * _PAGE
    if resident := _table(root, "proc/self/status").get("VmRSS"):
        signals.resident = resident * 1024
    with suppress(IndexError, ValueError):
        # The program's name, in brackets, may itself hold spaces and brackets.
        signals.major_faults = int(_text(root, "proc/self/stat").rpartition(")")[2].split()[9])
    folders = list(_cgroup_folders(root))
    signals.cgroup = max((share for folder in folders if (share := _used_share(folder)) is not None), default=None)
    own_stalls = next(filter(None, (_text(folder, "memory.pressure") for folder in folders)), "")
    for line in (own_stalls or _text(root, "proc/pressure/memory")).splitlines():
        with suppress(IndexError, ValueError):
            percent = float(line.split()[1].removeprefix("avg10="))
            if line.startswith("some"):
                signals.stall_some = percent
            elif line.startswith("full"):
                signals.stall_full = percent


def _cgroup_folders(root: str) -> Iterator[str]:
    """This process's memory cgroup, then each one above it that is visible."""
    rows = [row for line in _text(root, "proc/self/cgroup").splitlines() if len(row := line.split(":", 2)) == 3]
    in_v1 = [path for _, controllers, path in rows if "memory" in controllers.split(",")]
    own = in_v1 or [path for _, controllers, path in rows if not controllers]
    for line in _text(root, "proc/self/mountinfo").splitlines() if own else ():
        mount, _, system = (part.split() for part in line.partition(" - "))
        if len(mount) < 5 or len(system) < 3:
            continue
        if (system[0] == "cgroup" and "memory" in system[2].split(",")) if in_v1 else system[0] == "cgroup2":
            # In a container the mount shows only a branch of the tree, often just the container's own cgroup.
            parts = posixpath.relpath(own[0], mount[3]).split("/")
            parts = [] if parts[0] in (".", "..") else parts
            for depth in range(len(parts), -1, -1):
                yield os.path.join(root, mount[4].lstrip("/"), *parts[:depth])
            return


def _used_share(folder: str) -> float | None:
    limits = [_number(folder, name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
    limit = min((limit for limit in limits if limit and limit < _V1_UNLIMITED), default=None)
    if limit is None:
        return None
    used = _number(folder, "memory.current") or _number(folder, "memory.usage_in_bytes")
    if used is None:
        return None
    # File cache fills any limit in time, and is given back on demand.
    stat = _table(folder, "memory.stat")
    cache = sum(stat.get(f"total_{name}", stat.get(name, 0)) for name in ("active_file", "inactive_file"))
    return max(0, used - cache) / limit


def _from_psutil(signals: Signals) -> None:
    try:
        import psutil
    except ImportError:
        return
    with suppress(psutil.Error, OSError, RuntimeError):
        memory, own = psutil.virtual_memory(), psutil.Process().memory_info()
        signals.machine, signals.resident = 1 - memory.available / memory.total, own.rss
        signals.major_faults = getattr(own, "pageins", None)
        swap = psutil.swap_memory()
        signals.swapped = swap.sin + swap.sout
