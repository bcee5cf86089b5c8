"""The plain orders and prohibitions in an English sentence. Idiom and implication are left to the model readers.

A verb counts by its position: at the start of a clause, or after words such as "please", "can you" and "need to".
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from longshadow.core.model.effects import Activity
from longshadow.core.text.activities import activities_of
from longshadow.core.text.language.request import Mood, Request
from longshadow.core.text.vocabulary import Vocabulary, singular

BREAKS = frozenset(", : ( ) & - – — + and or nor then but so please".split())
LINKS = frozenset("to from in into by for of with on at as about via using that which who called named".split())
_TOKEN = re.compile(r"[,:()&]|[^\s,:()&]++(?::[^\s,()]++)?")
_EDGE = "\"'`*_.!?;[]“”‘"
_ALSO_MEANS = {"share": (Activity.MESSAGE,), "invite": (Activity.SCHEDULE, Activity.MESSAGE)}


class _Sentence:
    """One pass over the words. `_ready` says that an order could start at the next one."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._words, self._starts = vocabulary, list[str](), list[int]()
        for token in _TOKEN.finditer(text):
            word = token[0].lower().replace("’", "'").rstrip(_EDGE)
            word = word if word.startswith(".") else word.lstrip(_EDGE)
            if self._words and (phrase := vocabulary.phrase(self._words[-1], word)) and phrase != "reply+to":
                self._words[-1] = phrase
            elif word:
                self._words.append(word)
                self._starts.append(token.start())
        self._starts.append(len(text))
        self._found: list[tuple[int, str, Mood]] = []
        self._ready, self._relayed, self._mood = True, False, Mood.ASKS
        self._last_or = max((at for at, word in enumerate(self._words) if word in ("or", "nor")), default=-1)
        self._wants_a_say = vocabulary.has("english.consent", self._words)
        for at, word in enumerate(self._words):
            self._step(at, word, self._words[max(0, at - 3) : at] or [""], self._words[at + 1 : at + 7] or [""])

    def _is(self, word_class: str, *words: str) -> bool:
        return self._vocabulary.has(f"english.{word_class}", words)

    def _step(self, at: int, word: str, before: list[str], after: list[str]) -> None:
        if self._is("negation", word) or (word == "not" and self._is("modal", before[-1])):
            self._negation(word, before, after)
        elif word in ("before", "without") and self._wants_a_say and self._mood is Mood.ASKS and after[0] != "asking":
            self._ready, self._relayed, self._mood = True, False, Mood.ASK_FIRST
        elif word in BREAKS:
            self._clause_break(at, word)
        elif word == "to":
            self._infinitive(before)
        elif not self._verb(at, word, before, after):
            self._other_word(at, word, before, after)

    def _negation(self, word: str, before: list[str], after: list[str]) -> None:
        # With no subject, "can't push" reports a fault.
        addressed = (self._ready and word[:3] not in ("can", "won")) or before[-1] in ("you", "we")
        self._ready = (addressed or after[0] == "want") and after[0] not in ("need", "have", "think")
        self._relayed = not self._ready
        self._mood = Mood.FORBIDS if self._ready and before[-1] != "why" and after[0] != "forget" else Mood.ASKS

    def _clause_break(self, at: int, word: str) -> None:
        joins_verbs = word == "and" and bool(self._found) and self._found[-1][0] == at - 1
        in_list = joins_verbs or word in ("or", "nor", "(", ")", ":") or (word == "," and at < self._last_or)
        self._mood = self._mood if in_list else Mood.ASKS
        self._ready, self._relayed = True, self._relayed and word in ("or", "nor")

    def _infinitive(self, before: list[str]) -> None:
        # "A script to push" asks for a script, and "remind me to push" for a reminder.
        self._relayed |= self._is("program", before[-1]) or before[-2:] == ["no", "need"] or before[-1] == "how"
        purpose = bool(self._found) and self._mood is Mood.ASKS and before[-1] not in ("me", "them", "him", "her")
        self._ready = not self._relayed and (purpose or self._is("wish", *before[-2:]))
        self._mood = Mood.FORBIDS if self._ready and "not" in before[-2:] else self._mood

    def _verb(self, at: int, word: str, before: list[str], after: list[str]) -> bool:
        verbs, mood = self._vocabulary.verbs, self._mood
        if word not in verbs and (base := self._vocabulary.base_verb(word)):
            word, inflected = base, self._inflected(word, before, after)
            if inflected is None:
                return False
            mood = inflected
        elif before[-1] == "no" and singular(word) in verbs and after[0] in ("", ",", "please", "yet"):
            word, mood = singular(word), Mood.FORBIDS
        elif not self._ready or word not in verbs or word in ("can", "is", "has") or self._is_noun(after):
            return False
        clause = takewhile(lambda other: other not in BREAKS, after[1:4])
        word = next((phrase for other in clause if (phrase := f"{word}+{other}") in verbs and other not in LINKS), word)
        mood = _narrowed(before, after) if mood is Mood.ASKS else mood
        if word == "leave" and "alone" in after:
            word, mood = "touch", Mood.FORBIDS
        if not (self._is("telling", word) and after[0] in ("me", "us")):
            self._found.append((at, word, mood))
        self._ready, self._relayed = False, verbs[word] == "message" or word == "remind"
        return True

    def _is_noun(self, after: Sequence[str]) -> bool:
        """As in "push fails" and "push notifications are broken"."""
        is_subject = not self._is("common", after[0]) and after[0] not in BREAKS
        return after[0] in ("of", "=") or self._is("predicate", *after[: 1 + is_subject])

    def _inflected(self, word: str, before: list[str], after: list[str]) -> Mood | None:
        """How "by sending", "without pushing" or "must be sent" stands to its verb."""
        if not word.endswith("ing"):
            is_due = before[-1] == "be" and not {"should", "must", "need", "needs", "can"}.isdisjoint(before)
            return self._mood if is_due and {"not", "never"}.isdisjoint(before) else None
        if self._mood is Mood.ASK_FIRST and self._ready:
            return self._mood
        if before[-1] in ("no", "avoid", "stop") or before[-2:] == ["off", "on"] or before[-1] == "without":
            # In "don't push without asking" it is a condition, and in "a mode that works without pushing" a feature.
            is_order = before[-1] != "without" or (len(self._found) == 1 and len(self._words) < 7)
            return Mood.FORBIDS if is_order and self._mood is Mood.ASKS else None
        if after[0] == "is" and not {"fine", "ok", "okay", "allowed"}.isdisjoint(after[1:3]):
            return Mood.FORBIDS if "not" in after[:3] else self._mood
        return (
            self._mood if before[-1] in ("by", "try", "start", "keep", "mind", "with") and not self._relayed else None
        )

    def _other_word(self, at: int, word: str, before: list[str], after: list[str]) -> None:
        if self._mood is Mood.ASK_FIRST and before[-1] == "before" and word in ("you", "we"):
            return
        if word in ("you", "we", "u", "you're"):
            self._ready = not self._is("question", before[-1]) and not {"how", "why", "what"} & set(before[-2:])
        elif word == "i":
            self._ready = before[-1] in ("can", "could", "may") and "how" not in before
        elif word in ("help", "let's", "lets") or before[-1] == "help":
            self._ready = True
        elif not (self._is("filler", word) or self._is("modal", word) or not word[0].isalpha()):
            is_verb = self._ready and word.isalpha() and not self._is("common", word) and not self._is_noun(after)
            if is_verb and not self._is("wish", word) and after[0] not in ("", *BREAKS):
                self._found.append((at, word, self._mood))
            self._ready = False

    def requests(self) -> list[Request]:
        requests: list[Request] = []
        end = len(self._words)
        for at, verb, mood in reversed(self._found):
            objects, is_known = tuple(self._words[at + 1 : min(end, at + 60)]), verb in self._vocabulary.verbs
            if requests and objects and BREAKS.issuperset(objects) and requests[-1].mood is mood:
                objects = requests[-1].objects  # in "edit or delete a.txt", both verbs act on the file
            activities = _readings(verb, objects, self._vocabulary) if is_known else ()
            requests.append(Request(verb, activities, mood, objects, self._starts[at], self._starts[end]))
            end = at if is_known else end
        return requests[::-1]


def _narrowed(before: list[str], after: list[str]) -> Mood:
    """As in "send nothing" and "only send"."""
    if after[0] in ("nothing", "no", "none"):
        return Mood.FORBIDS
    return Mood.ONLY if "only" in (before[-1], *after[:2]) else Mood.ASKS


def _readings(verb: str, objects: Sequence[str], vocabulary: Vocabulary) -> tuple[Activity, ...]:
    direct = takewhile(lambda word: word not in LINKS and word not in BREAKS, objects[:8])
    nouns = vocabulary.noun_classes(direct) | (vocabulary.noun_classes(objects[:24]) & {"calendar"})
    if any(sign in word for word in objects[:4] for sign in "$€£¥"):
        nouns.add("money")
    if verb == "check+out" and any("/" in word or "." in word for word in objects[:2]):
        return (Activity.BROWSE,)
    if verb == "add" and "to" in objects and vocabulary.has("english.container", map(singular, objects[:12])):
        nouns.add("access")
    return (*activities_of(vocabulary.verbs[verb], nouns), *_ALSO_MEANS.get(verb, ()))


def english_requests(sentence: str, vocabulary: Vocabulary) -> list[Request]:
    return _Sentence(sentence, vocabulary).requests()
