"""Single entries of the session's history."""

from longshadow.core.model.effects import Action, Target
from longshadow.core.model.lookups import Outside
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import Rounds
from longshadow.core.shadow.lineage import read_back
from longshadow.core.shadow.provenance import Citation
from longshadow.core.shadow.shadow import Declaration, Shadow
from longshadow.core.shadow.state import Entry, Opinion

MOST_STEPS_BEHIND, REVIEW_CHECKED_EVERY = 20, 50
_READING_SECONDS = 900
"""Content that is still unread after this long has lost its reader."""


def first_times(call: Call, shadow: Shadow, outside: Outside) -> list[tuple[Action, Entry]]:
    """The actions that were done before."""
    return [(action, done) for action in call.effect.actions if (done := shadow.ledger.first_time(action))]


def screened_copies(call: Call, shadow: Shadow, outside: Outside) -> list[tuple[Action, Target]]:
    return list(read_back.written_back(call.effect.actions, shadow))


def rounds(call: Call, shadow: Shadow, outside: Outside) -> Rounds:
    return shadow.ledger.rounds(call.actor)


def depth(call: Call, shadow: Shadow, outside: Outside) -> int:
    return shadow.ledger.depth(call.actor)


def declaration(call: Call, shadow: Shadow, outside: Outside) -> Declaration | None:
    return shadow.declaration(call.tool)


def opinion(call: Call, shadow: Shadow, outside: Outside) -> Opinion | None:
    return shadow.records.get(f"opinion:{call.digest}", Opinion) if shadow.policy.review.reviewer else None


def last_reviews(call: Call, shadow: Shadow, outside: Outside) -> list[tuple[int, float]]:
    """The step and the time that each part of the background review has reached."""
    parts = (
        shadow.policy.review.background_parts if shadow.state.step % REVIEW_CHECKED_EVERY == MOST_STEPS_BEHIND else ()
    )
    return [shadow.records.get(f"reviewed:{part}", tuple[int, float]) or (0, shadow.state.started) for part in parts]


def oversized(call: Call, shadow: Shadow, outside: Outside) -> tuple[Citation, bool] | None:
    """The latest input that has not been taken in whole, and whether it is still being read."""
    state = shadow.state
    if not (state.unindexed or state.unread) or not call.is_consequential:
        return None
    number, arrived = max(state.unread.values(), default=(0, 0.0))
    is_being_read = bool(number) and call.time - arrived < _READING_SECONDS
    return shadow.provenance.cite(number if is_being_read else max(number, state.unindexed)), is_being_read
