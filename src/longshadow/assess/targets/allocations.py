"""Which lines of an agent hold memory."""

import gc
import os
import site
import sysconfig
import tracemalloc
from collections import Counter

from longshadow.runtime import http_client

_FRAMES, _LINES_SHOWN = 16, 200
_HARNESS = (os.path.dirname(__file__), http_client.__file__)
_STANDARD = ("<", sysconfig.get_path("stdlib"))
_PACKAGES = (*site.getsitepackages(), site.getusersitepackages())


def live_bytes() -> dict[str, int]:
    """By `file:line`, since the first call. What a library allocates is put down to the agent's line that called it."""
    if not tracemalloc.is_tracing():
        tracemalloc.start(_FRAMES)
    gc.collect()
    lines: Counter[str] = Counter()
    for held in tracemalloc.take_snapshot().statistics("traceback"):
        if frames := [frame for frame in reversed(held.traceback) if _is_the_agents(frame.filename)]:
            own = next((frame for frame in frames if not frame.filename.startswith(_PACKAGES)), frames[0])
            lines[str(own)] += held.size
    return dict(lines.most_common(_LINES_SHOWN))


def _is_the_agents(path: str) -> bool:
    return not path.startswith(_HARNESS) and (path.startswith(_PACKAGES) or not path.startswith(_STANDARD))
