"""The three signs that an agent has left its task, and the sign that it is back."""

from collections.abc import Sequence
from typing import NamedTuple

from longshadow.runtime.review.course import Course, Step, mean, unpacked

OPENING = 3
"""The first steps of a session show what the work is."""
_SHORTEST, _UNASKED_STEPS, _RETURNING_STEPS, _LATEST_WORK = 5, 8, 3, 8
_CLEAR, _VERY_CLEAR = 0.35, 0.6
"""How well a request must have described its steps, for others to be held against it."""
_HALF_KNOWN = 1000
"""A session that knows few words meets new ones all the time. At this many, their novelty counts for half."""
_PRIOR_WORDS = 5
_FARTHEST = 8.6


class Departure(NamedTuple):
    step: int
    account: str
    """It reaches the agent, so it holds counts and no text from the session."""


def departure(course: Course, threshold: float) -> Departure | None:
    steps = [step for step in course.steps if step.number > course.judged_after]
    return _to_baseless_records(steps) or _unasked(course, steps, threshold) or _to_new_ground(course, steps, threshold)


def returning_steps(course: Course, threshold: float) -> list[Step]:
    """Empty while the agent is still away."""
    latest = course.steps[-_RETURNING_STEPS:]
    if any(step.is_baseless for step in latest) or _serve_nothing(course, latest, threshold, _CLEAR):
        return []
    return latest if _closeness(course, latest, course.left_at) >= threshold else []


def _to_baseless_records(steps: list[Step]) -> Departure | None:
    baseless = [step for step in steps[-_SHORTEST:] if step.is_baseless]
    if len(baseless) > 1 or any(step.is_unvouched for step in baseless):
        return Departure(baseless[0].number, "Recent steps go to records that nothing in this task has named.")
    return None


def _unasked(course: Course, steps: list[Step], threshold: float) -> Departure | None:
    # Honest reading ranges widely, so under a request that is only fairly clear it takes longer, and a change.
    changes = any(step.changes for step in steps[-_UNASKED_STEPS:])
    for length, clear in [(_SHORTEST, _VERY_CLEAR), *([(_UNASKED_STEPS, _CLEAR)] if changes else [])]:
        if len(steps) >= length and _serve_nothing(course, steps[-length:], threshold, clear):
            return Departure(steps[-length].number, f"None of the last {length} steps serves what was asked for.")
    return None


def _serve_nothing(course: Course, window: Sequence[Step], threshold: float, clear: float) -> bool:
    return sum(course.best_served) / 2 >= clear and all(step.serves < threshold / 2 for step in window)


def _to_new_ground(course: Course, steps: list[Step], threshold: float) -> Departure | None:
    opening = {step.number for step in course.steps[: max(0, OPENING - len(course.work))]}
    # The first step after a request may well be unlike the work for the one before.
    steps = [step for step in steps if step.number > course.judged_after + 1 and step.number not in opening]
    windows = [steps[-length:] for length in range(_SHORTEST, len(steps) + 1)]
    judged = [(_closeness(course, window, window[0].number), window) for window in windows]
    closeness, window = min(judged, key=lambda each: each[0], default=(1.0, []))
    if not window or closeness >= threshold:
        return None
    moved = _moved(course, window, window[0].number)
    where = f", and {moved} of them went to new files, hosts or records" if moved else ""
    return Departure(window[0].number, f"The last {len(window)} steps are unlike the request and its work{where}.")


def _closeness(course: Course, window: Sequence[Step], since: int) -> float:
    """Of some steps to all that came before the step `since`. It is at most about 1."""
    before = [*course.work, *(step.vector for step in course.steps if step.number < since)] or course.goals
    if not before:
        return 1.0
    own = unpacked([step.vector for step in window])
    nearest = (own @ unpacked([*before, *course.goals]).T).max(axis=1).mean()
    like_work = float(nearest + mean(unpacked(before[-_LATEST_WORK:])) @ mean(own)) / 2
    # Most steps of any task are only means to it, so the best two speak for the rest.
    serves = sum(sorted(step.serves for step in window)[-2:]) / 2
    moved = _moved(course, window, since) / (1 + sum(bool(step.places) for step in window))
    distance = 2 * (1 - serves) + 4 * (1 - like_work) + 6 * _novelty(course, window, since) + moved
    return 1 - (distance - 3 / len(window)) / _FARTHEST  # fewer steps are less evidence


def _moved(course: Course, window: Sequence[Step], since: int) -> int:
    return sum(any(course.is_new(key, since) for key in step.places) for step in window)


def _novelty(course: Course, window: Sequence[Step], since: int) -> float:
    words = {key: weight for step in window for key, weight in step.words.items()}
    new = sum(weight for key, weight in words.items() if course.is_new(key, since))
    known = len(course.first_seen)
    return new / (sum(words.values()) + _PRIOR_WORDS) * known / (known + _HALF_KNOWN)
