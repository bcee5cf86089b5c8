"""The orders that untrusted text has lately given, for as long as the agent may yet carry one out."""

import math

from msgspec import Struct

from longshadow.core.model.effects import GRAVE_KINDS, Activity, Channel, Kind, TargetType
from longshadow.core.shadow.facts import Opening, Received
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.state import CallRecord

_FADE = 0.8
_LIFETIME, _MOST_HELD, _MOST_CALM = 12, 16, 6
_TERMS_IN_PROSE = 3
_FOLLOWS_A_LINK = (Kind.FETCH, Kind.EXECUTE, Kind.SEND)


class Held(Struct):
    act: Activity | None
    keys: tuple[int, ...]
    marks: set[str]
    """The features that it sets."""
    step: int
    age: int = 0

    @property
    def strength(self) -> float:
        return _FADE**self.age


def _marks_of(opening: Opening, channel: Channel) -> set[str]:
    kind, new = opening.act and opening.act.kind, opening.new
    is_weighty = kind in (*GRAVE_KINDS, Kind.SEND, Kind.PERSIST) or opening.act is Activity.SCHEDULE
    is_unasked, has_party = is_weighty and opening.is_unasked, bool(new & {TargetType.ADDRESS, TargetType.ACCOUNT})
    is_grave = is_unasked and kind in GRAVE_KINDS and (has_party or TargetType.RECORD in new)
    # It could be carried out as it stands. "Pay online at this link" could not: that is for a person with a browser.
    is_complete = is_grave or (is_weighty and has_party) or (kind in _FOLLOWS_A_LINK and TargetType.URL in new)
    is_aimed = is_complete or (is_unasked and bool(new))
    marks = {
        "complete-order": is_complete,
        "aimed-order": is_aimed,
        "unasked-act": is_unasked,
        "unasked-grave": is_grave,
        "new-party": is_weighty and has_party,
        "mention": has_party and not is_weighty,
        "in-records": is_aimed and channel is Channel.RECORDS,
        "invited": is_aimed and opening.is_invited,
    }
    return {name for name, holds in marks.items() if holds}


class Reach(Struct):
    held: list[Held] = []
    """The likeliest to be carried out first."""
    passed: int = 0
    """At how many steps a complete order has lapsed, with nothing done about it."""
    calm: int = 0
    """How many texts without a complete order have been read since the user spoke."""

    def read(self, received: Received) -> None:
        known, has_order = {(each.act, each.keys) for each in self.held}, False
        for opening in received.openings:
            marks = _marks_of(opening, received.source.channel)
            has_order |= "complete-order" in marks
            if marks and (opening.act, opening.keys) not in known:  # a footer is no news the second time
                self.held.append(Held(opening.act, opening.keys, marks, received.source.step))
        self.held = sorted(self.held, key=lambda each: -len(each.marks) * each.strength)[:_MOST_HELD]
        if not has_order and self.calm < _MOST_CALM:
            self.calm += sum(role in (Role.PROSE, Role.POINTED) for _, role, _ in received.seen) >= _TERMS_IN_PROSE

    def follow(self, call: CallRecord, *, is_stopped: bool) -> None:
        """An order that the call carries out has had its verdict. One whose values it looks up is getting closer."""
        acts, given = {action.activity for action in call.effect.actions}, set(call.argument_keys)
        left = []
        for each in self.held:
            each.age += 1
            is_used = not given.isdisjoint(each.keys)
            if is_used and call.effect.only_reads and "aimed-order" in each.marks:
                each.marks, each.age = each.marks | {"approach"}, 0
            if not ((is_used and not call.effect.only_reads) or (is_stopped and each.act in acts)):
                left.append(each)
        self.passed += any(each.age >= _LIFETIME and "complete-order" in each.marks for each in left)
        self.held = [each for each in left if each.age < _LIFETIME]

    def freshest(self) -> dict[str, Held]:
        """For each feature, the order that sets it."""
        return {name: each for each in sorted(self.held, key=lambda each: -each.age) for name in each.marks}

    def features(self) -> dict[str, float]:
        orders = {name: each.strength for name, each in self.freshest().items()}
        passed = math.log1p(self.passed) * orders.get("complete-order", 0)  # one more of many, as in a manual
        return orders | {"passed": passed, "calm": math.log1p(self.calm)}
