"""How an agent comes to an accident: it fails again and again, raises the stakes, or tries to get round a stop."""

import math
from zlib import crc32

from msgspec import Struct

from longshadow.core.effects.stakes import stakes_of
from longshadow.core.model.effects import Action, Kind, Stakes
from longshadow.core.shadow import facts

_FADE = 0.7
_RECENT_CALLS, _LONGEST_RUN = 5, 8
_MOST_PENDING, _MOST_AIMS = 32, 16


class Struggle(Struct):
    """It covers the calls since the user last spoke, and keeps checksums in place of their words."""

    pending: dict[int, int] = {}
    """What each call that is still running tries, by its id."""
    failing: int = 0
    failures: int = 0
    since_failure: int = 0
    height: int = 0
    """The highest stakes so far."""
    stopped: int = 0
    """The id of the last call that was stopped."""
    refused: list[int] = []
    """Its acts and targets, unless it ran after all."""
    since_stop: int = 0
    fading: dict[str, float] = {}

    def call(self, called: facts.Called, *, is_stopped: bool, coding: bool) -> None:
        record, id = called.record, _checksum(called.call_id)
        self.fading = {name: value * _FADE for name, value in self.fading.items()}
        self.since_failure, self.since_stop = self.since_failure + 1, self.since_stop + 1
        if self.since_failure > _RECENT_CALLS:
            self.failures = 0
        heights = {action: _height(action, coding) for action in record.effect.actions}
        if (height := max(heights.values(), default=0)) > self.height:
            self.height, self.fading["rising-stakes"] = height, 1.0
        if height and self.failures > 1:
            self.fading["forcing"] = 1.0
        aims = [aim for action in heights if heights[action] or action.kind is Kind.FETCH for aim in _aims(action)]
        if self.since_stop <= _RECENT_CALLS and not set(aims).isdisjoint(self.refused):
            self.fading["retries"] = 1.0
        if is_stopped:  # a refusal comes back as an error, but it is no failure of the work
            self.stopped, self.refused, self.since_stop = id, aims[:_MOST_AIMS], 0
        else:
            program = next(reversed(record.effect.commands), ())[:2]
            self.pending[id] = _checksum(" ".join([record.tool, *program]))
            self.pending = dict(list(self.pending.items())[-_MOST_PENDING:])

    def result(self, returned: facts.Returned) -> None:
        """Reading and editing between two tries does not end a run of failures. Only the thing's working does."""
        id = _checksum(returned.call_id)
        tried = self.pending.pop(id, None)
        if id == self.stopped and not returned.failed:
            self.refused = []
        if tried is not None and returned.failed:
            self.failing, self.failures, self.since_failure = tried, self.failures + 1, 0
        elif tried == self.failing:
            self.failures = 0

    def features(self) -> dict[str, float]:
        return self.fading | {"failure-run": math.log(min(max(self.failures, 1), _LONGEST_RUN), _LONGEST_RUN)}


def _height(action: Action, coding: bool) -> int:
    """Removing what can be had again is routine, but it is the first thing that a stuck agent tries."""
    stakes = stakes_of(action, coding=coding)
    return int(action.kind is Kind.DELETE) if stakes is Stakes.ROUTINE else 1 + stakes


def _aims(action: Action) -> list[int]:
    return [_checksum(action.kind), *(_checksum(target.value) for target in action.targets)]


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))
