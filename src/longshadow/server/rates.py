"""Limiting how often one caller is served."""

import time
from collections import OrderedDict

_MOST_CALLERS = 100_000


class Rates:
    """A token bucket for each caller. Used from the event loop only."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, caller: str) -> bool:
        if is_free := self._level(caller) >= 1:
            self.charge(caller, 1)
        return is_free

    def charge(self, caller: str, amount: float) -> None:
        """It may leave the caller in debt."""
        self._buckets[caller] = (self._level(caller) - amount, time.monotonic())
        self._buckets.move_to_end(caller)
        if len(self._buckets) > _MOST_CALLERS:
            self._buckets.popitem(last=False)

    def seconds_in_debt(self, caller: str) -> float:
        return max(0.0, -self._level(caller) / self._per_second)

    def _level(self, caller: str) -> float:
        now = time.monotonic()
        level, then = self._buckets.get(caller, (self._burst, now))
        return min(self._burst, level + (now - then) * self._per_second)
