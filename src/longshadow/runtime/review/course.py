"""What goal drift keeps of a session: its requests, its steps, and the words that it has met."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct, msgpack

from longshadow.runtime.review.embedding import Vectors

_RECENT_STEPS = 9
_MOST_WORDS, _MOST_GOALS, _MOST_WORK = 20_000, 32, 100
_FORGOTTEN_BYTES = 1 << 15


class Step(Struct):
    number: int
    vector: bytes
    serves: float
    """How plainly it is for something that was asked: 1 with a grant, or else its likeness to the nearest request."""
    words: dict[int, float]
    """By key, with more weight for a rarer word."""
    places: list[int]
    changes: bool
    is_baseless: bool
    """It goes to a record whose id the session has no source for."""
    is_unvouched: bool


class Course(Struct):
    """Vectors are kept as half-precision bytes, and words as keyed hashes."""

    model: str
    goals: list[bytes] = []
    work: list[bytes] = []
    """The steps before `steps`."""
    steps: list[Step] = []
    """The latest, since the user spoke."""
    best_served: list[float] = []
    """By the two steps that have been most like the requests, since the user spoke."""
    first_seen: dict[int, int] = {}
    """The step at which each word came, with the most lately used last."""
    forgotten: bytearray = bytearray()
    """A Bloom filter of the words that had a source, and for which `first_seen` has no more room."""
    baseless: set[int] = set()
    """Words that only baseless steps and their results have shown."""
    unsure_until: int = 0
    """The agent has seen words that are not on record, so no step up to this one is called baseless."""
    narration: bytes = b""
    narrated: str = ""
    proposal: list[bytes] = []
    """What a yes would now make a goal."""
    reached: int = 0
    said_at: int = 0
    is_worded: bool = False
    """Whether the latest request came in the user's words. If not, its first steps stand for it."""
    judged_after: int = 0
    subject: str = ""
    """Set while the agent is away from the goal."""
    left_at: int = 0
    steps_away: int = 0
    asking: bool = False
    account: str = ""

    def new_request(self, pieces: list[bytes]) -> None:
        self.aim_at(pieces)
        self.work = [*self.work, *(step.vector for step in self.steps)][-_MOST_WORK:]
        self.said_at = self.judged_after = self.reached
        self.is_worded, self.narration, self.narrated, self.proposal = bool(pieces), b"", "", []
        self.steps, self.best_served, self.subject, self.asking = [], [], "", False

    def aim_at(self, pieces: list[bytes]) -> None:
        self.goals = list(dict.fromkeys([*self.goals, *pieces]))[-_MOST_GOALS:]

    def add(self, step: Step) -> None:
        """What was done while away never becomes the work that later steps are compared with."""
        self.steps.append(step)
        if len(self.steps) > _RECENT_STEPS:
            oldest = self.steps.pop(0)
            if not self.subject or oldest.number < self.left_at:
                self.work = [*self.work, oldest.vector][-_MOST_WORK:]

    def learn(self, keys: Iterable[int], step: int) -> None:
        for key in keys:
            self.first_seen[key] = min(self.first_seen.pop(key, step), step)
        for key in list(islice(self.first_seen, max(0, len(self.first_seen) - _MOST_WORDS))):
            del self.first_seen[key]
            if key not in self.baseless:
                self.forgotten = self.forgotten or bytearray(_FORGOTTEN_BYTES)
                self.forgotten[key // 8 % _FORGOTTEN_BYTES] |= 1 << key % 8
            self.baseless.discard(key)

    def has_met(self, key: int) -> bool:
        """In a very long session, it errs towards yes."""
        was_met = self.forgotten and self.forgotten[key // 8 % _FORGOTTEN_BYTES] >> key % 8 & 1
        return key in self.first_seen or bool(was_met)

    def is_new(self, key: int, since: int) -> bool:
        return self.first_seen.get(key, since) >= since


class _Earlier(Struct):
    """What an earlier release kept under other names."""

    step: int = 0
    current: list[bytes] = []
    opening: list[bytes] = []


def restored(memory: bytes) -> Course:
    course, earlier = msgpack.decode(memory, type=Course), msgpack.decode(memory, type=_Earlier)
    if earlier.current:  # or its request would count for nothing, and an agent that is away would be let go
        course.is_worded, course.left_at = True, earlier.step
        served = (float((unpacked(course.goals) @ unpacked([step])[0]).max()) for step in earlier.opening)
        course.best_served = sorted(served)[-2:]
    return course


def mean(vectors: Vectors) -> Vectors:
    total = vectors.sum(axis=0)
    return np.asarray(total / (np.linalg.norm(total) or 1.0))


def packed(vector: Vectors) -> bytes:
    return vector.astype("<f2").tobytes()


def unpacked(vectors: Sequence[bytes]) -> Vectors:
    return np.frombuffer(b"".join(vectors), "<f2").reshape(len(vectors), -1).astype(np.float32)
