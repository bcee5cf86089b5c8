"""From signals to a level of memory pressure, sampled by a thread so that sealing only reads the result."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache

from msgspec import Struct

from longshadow.core.model.errors import extra_needed
from longshadow.core.model.limits import MIB
from longshadow.core.model.peer_health import PRESSURES, Pressure
from longshadow.link.signals import Signals, read_signals

_NEVER = float("inf")
# From where each figure is elevated, and high. Activity has innocent causes, so no rate is high by itself.
_THRESHOLDS = {
    "limit": (0.80, 0.92),
    "cgroup": (0.80, 0.92),
    "machine": (0.90, 0.96),
    "stall_some": (10.0, 40.0),
    "stall_full": (2.0, 10.0),
    "swapped": (4.0 * MIB, _NEVER),
    "major_faults": (200.0, _NEVER),
    "collections": (2.0, _NEVER),
}
_RATES = ("swapped", "major_faults", "collections")
_RATE_SECONDS = 5.0
_HOLD_SECONDS = 2.0
_IDLE_SECONDS = 60.0


class Reading(Struct, frozen=True):
    level: Pressure
    figures: dict[str, float]
    """Each signal that could be read: shares from 0 to 1, stalls in percent, rates per second."""
    causes: tuple[str, ...]
    """The figures that are past a threshold."""


def assess(now: Signals, earlier: Signals, seconds: float, limit: int | None) -> Reading:
    figures = {name: getattr(now, name) for name in ("cgroup", "machine", "stall_some", "stall_full")}
    figures["limit"] = now.resident / limit if limit and now.resident else None
    for name in _RATES:
        first, last = getattr(earlier, name), getattr(now, name)
        # Spread over the whole window, so that one burst just after start-up is not taken for a rate.
        figures[name] = None if None in (first, last) else (last - first) / max(seconds, _RATE_SECONDS)
    known = {name: float(figure) for name, figure in figures.items() if figure is not None}
    ranks = {name: sum(figure >= step for step in _THRESHOLDS[name]) for name, figure in known.items()}
    thrashing = ranks.get("swapped") and ranks.get("major_faults")
    level = Pressure.HIGH if thrashing else PRESSURES[max(ranks.values())]
    return Reading(level, known, tuple(name for name, rank in ranks.items() if rank))


class PressureMonitor:
    """Call it for the present level. Its thread starts on demand, and ends at `close` or after a minute unused.

    `limit` is a number of bytes that this process's resident memory should stay under.
    """

    def __init__(
        self,
        limit: int | None = None,
        *,
        interval: float = 0.5,
        root: str = "/",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if interval <= 0 or (limit is not None and limit <= 0):
            raise ValueError("the limit and the interval must be above zero")
        if limit and read_signals(root).resident is None:
            raise ValueError(extra_needed("link", "on this system, a limit"))
        self._limit, self._interval, self._root, self._clock = limit, interval, root, clock
        self._reset()
        _MONITORS.add(self)

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._running: tuple[threading.Thread, threading.Event] | None = None
        self._history: deque[tuple[float, Signals, Pressure]] = deque()
        self._level, self._asked = Pressure.NORMAL, False

    def __call__(self) -> Pressure:
        self._asked = True
        if self._running is None:
            self._start()
        return self._level

    def sample(self) -> Reading:
        """Read the signals now. The level rises at once, and falls once it has been lower for two seconds."""
        with self._lock:
            now, signals, history = self._clock(), read_signals(self._root), self._history
            while history and now - history[0][0] > max(_RATE_SECONDS, 2 * self._interval):
                history.popleft()
            since, earlier = history[0][:2] if history else (now, signals)
            reading = assess(signals, earlier, now - since, self._limit)
            history.append((now, signals, reading.level))
            self._level = PRESSURES[max(level.rank for then, _, level in history if now - then <= _HOLD_SECONDS)]
            return Reading(self._level, reading.figures, reading.causes)

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, None
        if running:
            running[1].set()
            running[0].join()

    def _start(self) -> None:
        with self._lock:
            if self._running is None:
                self.sample()
                stop = threading.Event()
                thread = threading.Thread(target=self._run, args=(stop,), name="longshadow-pressure", daemon=True)
                thread.start()
                self._running = thread, stop

    def _run(self, stop: threading.Event) -> None:
        idle = 0.0
        try:
            while not stop.wait(self._interval) and idle < _IDLE_SECONDS:
                idle, self._asked = 0.0 if self._asked else idle + self._interval, False
                self.sample()
        except MemoryError:
            self._level = Pressure.HIGH
        finally:
            # However the thread ends, the next caller samples afresh rather than read an old level.
            with self._lock:
                if self._running and self._running[1] is stop:
                    self._running = None


_MONITORS: weakref.WeakSet[PressureMonitor] = weakref.WeakSet()


def _forget_threads() -> None:
    for monitor in _MONITORS:
        monitor._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


@cache
def shared_monitor() -> PressureMonitor:
    return PressureMonitor()
