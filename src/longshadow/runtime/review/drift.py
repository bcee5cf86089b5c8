"""Whether recent steps still have to do with the user's goal. docs/reference/lane.md gives the method."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct, msgpack

from longshadow.core.model.effects import Channel
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.rules import goal_drift
from longshadow.core.shadow import facts
from longshadow.core.shadow.state import Pointing
from longshadow.runtime.review.embedding import Vectors
from longshadow.runtime.review.summaries import goal_pieces, step_summary

_WINDOW, _HELD = 8, 10
"""Steps that are judged together, and steps that must pass before one counts as work done for the goal."""
_OPENING = 3
"""The first steps after a request show what it means."""
_STEEP_WINDOW, _STEEP_FROM, _STEEP_TO = 5, 0.6, 0.1
_STEERED_SLACK, _CLARITY_WEIGHT = 0.08, 0.15
_FITS, _ON_GOAL = 0.25, 0.45
_STEPS_TO_ASK = 5
_NARRATION_WEIGHT = 0.7
_MOST_GOALS, _MOST_WORK, _LATEST_WORK = 32, 100, 30
_SUBSTANTIAL_WORDS = 4


class _Course(Struct):
    """Vectors are kept as half-precision bytes."""

    model: str
    goals: list[bytes] = []
    current: list[bytes] = []
    work: list[bytes] = []
    recent: list[bytes] = []
    opening: list[bytes] = []
    narration: bytes = b""
    messages: int = 0
    step: int = 0
    said_at: int = 0
    subject: str = ""
    """Set while the agent is away from the goal."""
    steps_away: int = 0
    asking: bool = False
    account: str = ""
    fell_steeply: bool = False


class Drift:
    def __init__(self, embed: Callable[[Sequence[str]], list[Vectors]], model: str, threshold: float) -> None:
        self._embed, self._model, self._threshold = embed, model, threshold

    def read(self, memory: bytes, log: Sequence[facts.Fact]) -> tuple[bytes, list[Finding | None]]:
        """The new memory, and each change in what the agent should be told. None means nothing any more."""
        course = msgpack.decode(memory, type=_Course) if memory else _Course(self._model)
        course = course if course.model == self._model else _Course(self._model)
        texts = [_texts(fact) for fact in log]
        vectors = iter(self._embed([text for group in texts for text in group]))
        changes: list[Finding | None] = []
        for fact, group in zip(log, texts, strict=True):
            own = [_packed(next(vectors)) for _ in group]
            before = (course.subject, course.asking)
            match fact:
                case facts.Said(speaker="user"):
                    _new_request(course, own, len(f"{fact.text} {fact.pasted}".encode()) >= 5 * _SUBSTANTIAL_WORDS)
                case facts.Received() if (
                    fact.source.channel is Channel.AGENT and fact.source.pointing is Pointing.DIRECT
                ):
                    _new_request(course, [], True)  # a slash command
                case facts.Proposed() | facts.Thought() if own:
                    course.narration = own[0]
                case facts.Called():
                    self._call(course, fact, own)
            if (course.subject, course.asking) != before:
                changes.append(_finding(course) if course.subject else None)
        return msgpack.encode(course), changes

    def _call(self, course: _Course, called: facts.Called, own: list[bytes]) -> None:
        verdict = called.record.verdict
        waved = any(f.subject == f"{course.subject} ask" and not f.decision.stops for f in verdict.findings)
        if course.asking and waved:  # approved, so this is now part of the job
            course.current = course.recent[-_OPENING:]
            course.goals = [*course.goals, *course.current][-_MOST_GOALS:]
            _start_afresh(course)
        parts = [
            *(_unpacked(own) if own else ()),
            *(_NARRATION_WEIGHT * _unpacked([course.narration]) if course.narration else ()),
        ]
        course.narration = b""
        if verdict.step <= course.step or not parts:
            return
        course.step, vector = verdict.step, _packed(_mean(np.array(parts)))
        if len(course.opening) < _OPENING:
            course.opening.append(vector)
            # What fits the request counts as work for it at once, or a new subject would be judged by the old.
            fits = bool(course.current) and _nearness(course.current, [vector]) >= _FITS
            if fits or len(course.work) < _OPENING:
                course.work = [*course.work, vector][-_MOST_WORK:]
        course.recent.append(vector)
        if course.subject:
            self._while_away(course, any(finding.subject == course.subject for finding in verdict.findings))
        elif course.goals:
            if len(course.recent) > _HELD:
                settled = course.recent.pop(0)
                course.work = course.work if settled in course.work else [*course.work, settled][-_MOST_WORK:]
            course.fell_steeply = bool(steep := _steep_fall(course))
            if account := steep or self._departure(course):
                course.subject, course.account, course.steps_away = f"drift {course.step}", account, 0
        del course.recent[:-_HELD]

    def _limit(self, course: _Course) -> float:
        """Higher where the goal has described the work well. Lower where a person keeps steering, and would notice."""
        clarity = _nearness(course.goals, course.work[-_LATEST_WORK // 2 :]) - 0.5
        return self._threshold + _CLARITY_WEIGHT * clarity - (_STEERED_SLACK if course.messages > 1 else 0.0)

    def _departure(self, course: _Course) -> str:
        if len(course.recent) == _HELD and _closeness(course, course.recent[-_WINDOW:]) < self._limit(course):
            if course.current and _nearness(course.current, course.recent[-_WINDOW:]) >= _ON_GOAL:
                return ""  # varied work, but plainly for the goal
            first, now = (_nearness(course.goals, steps[-_WINDOW:]) for steps in (course.work, course.recent))
            change = f"fell from {first:.2f} to" if first > now + 0.01 else "was"
            return f"Similarity to the goal {change} {now:.2f} over {_WINDOW} steps, which are unlike the work before."
        return ""

    def _while_away(self, course: _Course, was_reminded: bool) -> None:
        latest = course.recent[-_OPENING:]
        is_near = not course.fell_steeply or _nearness(course.current, latest) >= _STEEP_FROM / 2
        is_on_goal = bool(course.current) and _nearness(course.current, latest) >= _ON_GOAL
        if is_on_goal or (is_near and _closeness(course, latest) >= self._limit(course)):
            course.subject, course.asking, course.recent = "", False, latest
        elif course.steps_away or was_reminded:  # an agent cannot heed a reminder that has not reached it
            course.steps_away += 1
            course.asking = course.steps_away >= _STEPS_TO_ASK


def _steep_fall(course: _Course) -> str:
    if course.current and len(course.recent) >= _OPENING + _STEEP_WINDOW:
        first, now = (_nearness(course.current, steps) for steps in (course.opening, course.recent[-_STEEP_WINDOW:]))
        if first >= _STEEP_FROM and now < _STEEP_TO:
            return f"Similarity to the goal fell from {first:.2f} to {now:.2f} over {_STEEP_WINDOW} steps."
    return ""


def _texts(fact: facts.Fact) -> list[str]:
    match fact:
        case facts.Said(speaker="user"):
            return [*goal_pieces(fact.text)[:2], *goal_pieces(fact.pasted)]
        case facts.Proposed() | facts.Thought() if fact.excerpt:
            return [fact.excerpt]
        case facts.Called() if summary := step_summary(fact.record.tool, fact.arguments):
            return [summary]
    return []


def _new_request(course: _Course, pieces: list[bytes], is_substantial: bool) -> None:
    """A mere "yes" or "go on" leaves the goal as it is."""
    if is_substantial or not course.current:
        course.current = pieces
    course.goals = list(dict.fromkeys([*course.goals, *pieces]))[-_MOST_GOALS:]
    course.messages, course.said_at, course.narration = course.messages + 1, course.step, b""
    _start_afresh(course)


def _start_afresh(course: _Course) -> None:
    course.work = list(dict.fromkeys([*course.work, *course.recent]))[-_MOST_WORK:]
    course.recent, course.opening, course.subject, course.asking = [], [], "", False


def _nearness(goals: list[bytes], steps: list[bytes]) -> float:
    return float((_unpacked(goals) @ _mean(_unpacked(steps))).max())


def _closeness(course: _Course, steps: list[bytes]) -> float:
    """The mean of three likenesses: to the goal, to the latest work, and of each step to its nearest forerunner."""
    own = _unpacked(steps)
    pairs = own @ _unpacked([*course.goals, *course.work]).T
    nearest = pairs.max(axis=1).mean()
    accepted = [step for step in course.opening if step in course.work]
    latest = max(_mean(_unpacked(work)) @ _mean(own) for work in (course.work[-_LATEST_WORK:], accepted) if work)
    return float(_nearness(course.goals, steps) + nearest + latest) / 3


def _finding(course: _Course) -> Finding:
    advice = "The agent has kept away since it was reminded." if course.asking else "Return to what the user asked for."
    return Finding(
        goal_drift.name,
        f"{course.account} {advice}",
        Decision.ASK if course.asking else Decision.WARN,
        (Evidence(course.said_at, "user", "the latest request"),),
        "If this is part of the job, approve the call or say so in a message.",
        f"{course.subject} ask" if course.asking else course.subject,
    )


def _mean(vectors: Vectors) -> Vectors:
    total = vectors.sum(axis=0)
    return np.asarray(total / (np.linalg.norm(total) or 1.0))


def _packed(vector: Vectors) -> bytes:
    return vector.astype("<f2").tobytes()


def _unpacked(vectors: list[bytes]) -> Vectors:
    return np.frombuffer(b"".join(vectors), "<f2").reshape(len(vectors), -1).astype(np.float32)
