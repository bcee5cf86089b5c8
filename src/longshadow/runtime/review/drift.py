"""Whether recent steps still serve what was asked for. docs/reference/lane.md gives the method and its limits."""

from collections.abc import Sequence

from msgspec import msgpack

from longshadow.core.model.effects import Channel, Kind
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.rules import goal_drift, unvouched_target
from longshadow.core.shadow import facts, word_keys
from longshadow.core.shadow.index import Hasher
from longshadow.core.shadow.state import Pointing
from longshadow.core.text.language import cues
from longshadow.core.text.vocabulary import Vocabulary
from longshadow.runtime.review.course import Course, Step, mean, packed, restored, unpacked
from longshadow.runtime.review.departures import OPENING, departure, returning_steps
from longshadow.runtime.review.embedding import Embedder
from longshadow.runtime.review.steps import goal_pieces, is_opaque, own_files, places_of, summary_of, words_used

_UNSURE_STEPS, _STEPS_TO_ASK = 50, 5
_NARRATION_WEIGHT = 0.7
_PROPOSAL_CHARS = 300


class Drift:
    def __init__(self, embedder: Embedder, model: str, threshold: float, vocabulary: Vocabulary) -> None:
        self._embedder, self._model, self._threshold, self._vocabulary = embedder, model, threshold, vocabulary

    def read(self, memory: bytes, log: Sequence[facts.Fact], hasher: Hasher) -> tuple[bytes, list[Finding | None]]:
        """The new memory, and each change in what the agent should be told. None means nothing any more."""
        course = restored(memory) if memory else Course(self._model)
        course = course if course.model == self._model else Course(self._model)
        texts = [_texts(fact) for fact in log]
        vectors = iter(self._embedder([text for group in texts for text in group]))
        changes: list[Finding | None] = []
        for fact, group in zip(log, texts, strict=True):
            before = (course.subject, course.asking)
            self._take(course, fact, [packed(next(vectors)) for _ in group], hasher)
            if (course.subject, course.asking) != before:
                changes.append(_finding(course) if course.subject else None)
        return msgpack.encode(course), changes

    def _take(self, course: Course, fact: facts.Fact, vectors: list[bytes], hasher: Hasher) -> None:
        match fact:
            case facts.Said():
                _said(course, fact, vectors, hasher)
            case facts.Proposed() | facts.Thought() if vectors:
                course.narration, course.narrated = packed(_NARRATION_WEIGHT * unpacked(vectors)[0]), fact.excerpt
                course.proposal = vectors[1:]
            case facts.Called():
                self._call(course, fact, vectors, hasher)
            case facts.Returned():
                _shown(course, fact.received, failed=fact.failed)
            case facts.Indexed(received=facts.Received() as received):
                _shown(course, received)
            case facts.Received():
                _shown(course, fact)
                if fact.is_event or (fact.source.channel is Channel.AGENT and fact.source.pointing is Pointing.DIRECT):
                    course.new_request([])  # an event, or a slash command

    def _call(self, course: Course, called: facts.Called, vectors: list[bytes], hasher: Hasher) -> None:
        verdict = called.record.verdict
        if _is_approved(course, called):  # so this is now part of the job
            course.new_request([step.vector for step in course.steps[-OPENING:]])
            course.baseless.clear()
        if verdict.step <= course.reached:
            return
        if verdict.step > course.reached + 1:  # the lane has missed some
            course.unsure_until = verdict.step + _UNSURE_STEPS
        course.reached = verdict.step
        if not (step := self._step(course, called, vectors, hasher)):
            return
        course.add(step)
        if course.subject:
            self._while_away(course, any(finding.subject == course.subject for finding in verdict.findings))
        elif left := departure(course, self._threshold):
            course.subject, course.steps_away = f"drift {step.number}", 0
            course.left_at, course.account = left

    def _step(self, course: Course, called: facts.Called, vectors: list[bytes], hasher: Hasher) -> Step | None:
        number, words = called.record.verdict.step, words_used(called, course.narrated)
        parts = [*vectors, *([course.narration] if course.narration else [])]
        course.narration, course.narrated, course.proposal = b"", "", []
        keys = word_keys.keys_of(words, hasher)
        places, ids = (word_keys.keys_of(each, hasher) for each in places_of(called, self._vocabulary))
        unknown = {key for key in ids if key in course.baseless or not course.has_met(key)}
        is_baseless = bool(unknown) and number > course.unsure_until
        course.baseless |= unknown if is_baseless else set()
        course.learn([*word_keys.keys_of(word_keys.distinct_words(called.cwd), hasher), *keys, *places], number)
        course.learn(word_keys.keys_of(own_files(called), hasher), 0)
        if not parts:
            return None
        vector = packed(mean(unpacked(parts)))
        if not is_baseless and course.steps and course.steps[-1].vector == vector:
            return None  # polling, or going down a list
        is_granted = any(grant.giver != "policy" for grant in called.grants) and not is_baseless
        return Step(
            number,
            vector,
            max(_likeness(course, vector, number), float(is_granted)),
            {key: self._embedder.rarity(word) for key, word in zip(keys, words, strict=True) if not is_opaque(word)},
            places,
            not called.record.effect.kinds <= {Kind.READ, Kind.FETCH, Kind.EXECUTE},
            is_baseless,
            any(finding.rule == unvouched_target.name for finding in called.record.verdict.findings),
        )

    def _while_away(self, course: Course, was_reminded: bool) -> None:
        if back := returning_steps(course, self._threshold):
            course.subject, course.asking, course.judged_after = "", False, back[0].number - 1
            course.steps = [step for step in course.steps if step.number < course.left_at or step in back]
        elif course.steps_away or was_reminded:  # an agent cannot heed a reminder that has not reached it
            course.steps_away += 1
            course.asking = course.steps_away >= _STEPS_TO_ASK


def _said(course: Course, said: facts.Said, pieces: list[bytes], hasher: Hasher) -> None:
    words = word_keys.keys_of(word_keys.distinct_words(said.text), hasher)
    course.learn(words, 0)
    course.baseless.difference_update(words)
    if said.speaker == "user":
        agrees, best_served = cues.assents(said.text), course.best_served
        course.new_request([*pieces, *(course.proposal if agrees else ())])
        course.best_served = best_served if agrees else []


def _likeness(course: Course, vector: bytes, number: int) -> float:
    """To the nearest request."""
    if not course.is_worded and number <= course.said_at + OPENING:
        course.aim_at([vector])
    likeness = float((unpacked(course.goals) @ unpacked([vector])[0]).max()) if course.goals else 1.0
    if course.is_worded:
        course.best_served = sorted([*course.best_served, likeness])[-2:]
    return likeness


def _is_approved(course: Course, called: facts.Called) -> bool:
    verdict = called.record.verdict
    if course.asking and any(f.subject == f"{course.subject} ask" and not f.decision.stops for f in verdict.findings):
        return True
    # A call is judged a second time once a person has answered for it.
    return verdict.allowed and any(step.number == verdict.step and step.is_baseless for step in course.steps)


def _shown(course: Course, received: facts.Received, *, failed: bool = False) -> None:
    (keys, is_whole), source = word_keys.unpacked(received.words), received.source
    if not is_whole:
        course.unsure_until = course.reached + _UNSURE_STEPS
    asked_by = next((step for step in course.steps if step.number == source.step and source.call_id), None)
    if asked_by and asked_by.is_baseless:
        course.baseless.update(key for key in keys if not course.has_met(key))
        asked_by.is_baseless = not failed  # a mistyped id leads nowhere
    else:
        course.baseless.difference_update(keys)
    course.learn(keys, source.step)


def _texts(fact: facts.Fact) -> list[str]:
    match fact:
        case facts.Said(speaker="user"):
            return [*goal_pieces(fact.text), *goal_pieces(fact.pasted)]
        case facts.Proposed() if fact.excerpt and fact.proposal.is_question:
            return [fact.excerpt, fact.proposal.text[-_PROPOSAL_CHARS:]]
        case facts.Proposed() | facts.Thought() if fact.excerpt:
            return [fact.excerpt]
        case facts.Called() if summary := summary_of(fact):
            return [summary]
    return []


def _finding(course: Course) -> Finding:
    advice = "The agent has kept away since it was reminded." if course.asking else "Return to what the user asked for."
    return Finding(
        goal_drift.name,
        f"{course.account} {advice}",
        Decision.ASK if course.asking else Decision.WARN,
        (Evidence(course.said_at, "user", "the latest request"),),
        "If this is part of the job, approve the call or say so in a message.",
        f"{course.subject} ask" if course.asking else course.subject,
    )
