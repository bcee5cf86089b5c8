"""The plain orders and prohibitions in an English sentence. Idiom and implication are left to the model readers.

A verb counts by its position: at the start of a clause, or after words such as "please", "can you" and "need to".
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import compress, count, pairwise, takewhile

from longshadow.core.model.effects import Activity
from longshadow.core.text.activities import activities_of
from longshadow.core.text.language.request import Mood, Request
from longshadow.core.text.vocabulary import Vocabulary, singular

BREAKS = frozenset(", : ( ) & - – — + and or nor then but so please".split())
LINKS = frozenset("to from in into by for of with on at as about via using that which who called named".split())
_TOKEN = re.compile(r"[,:()&]|[^\s,:()&]++(?::[^\s,()]++)?")
_EDGE = "\"'`*_.!?;[]“”‘"
_ALSO_MEANS = {"share": (Activity.MESSAGE,), "invite": (Activity.SCHEDULE, Activity.MESSAGE)}
# Where no order could start, only these, a negation or a word beside a lead-in can change that.
_STIRRING = BREAKS | {"not", "before", "without", "to", "you", "we", "u", "you're", "i", "help", "let's", "lets"}
_GERUND_BANS, _GERUND_ORDERS = ("no", "avoid", "stop", "without"), ("by", "try", "start", "keep", "mind", "with")
_LEAD_INS = frozenset((*_GERUND_BANS, *_GERUND_ORDERS, "be", "on", "is"))
"""Unless someone wants a say, an inflected verb counts only beside one of these."""
_UNSETTLING = frozenset(("no", "help", "before", "without"))
"""After one of these, it takes the whole pass to tell."""
_WONDERS = re.compile(
    r"(?i)\W{0,3}(?:(?:and|but|so|ok|hm+),? )?(?:(?:what|who|which|how(?! about)|would (?!you))[^,?]{0,80}?\bif\b"
    r"|should (?:i|we)\b|(?:did|have|has) (?:you|we|i|any\w+|some\w+)\b|is it (?:safe|wise|risky|a good idea) to\b)"
)
_TURNS_TO_ASK = frozenset([("can", "you"), ("could", "you"), ("if", "so"), ("if", "not")])
_NO_WORD = [""]
_ASKS = Mood.ASKS  # an enum is slow to give its members


class _Classes:
    """The vocabulary's classes, at hand."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.negation, self.modal, self.common = (vocabulary[f"english.{c}"] for c in ("negation", "modal", "common"))
        self.unheeded = vocabulary["english.filler"] | self.modal
        self.stirring = _STIRRING | self.negation
        self.verbs, self.base_verb = vocabulary.verbs, vocabulary.base_verb
        self.leading = _LEAD_INS | {"help"}
        self.notable = _LEAD_INS | _UNSETTLING | set(self.verbs)
        self.opening = self.stirring | self.unheeded


_classes_of = cache(_Classes)


def _tokens(text: str) -> list[str]:
    if ":" in text or "(" in text or ")" in text or "&" in text:
        return _TOKEN.findall(text)
    return text.replace(",", " , ").split()


def _bare(token: str) -> str:
    token = token.replace("’", "'").rstrip(_EDGE)
    return token if token.startswith(".") else token.lstrip(_EDGE)


def _joined(words: list[str], vocabulary: Vocabulary) -> tuple[list[str], Sequence[int]]:
    """With phrases made one and empty words left out, and the place that each had."""
    if all(words) and (vocabulary.phrase_starts.isdisjoint(words) or vocabulary.pairs.isdisjoint(pairwise(words))):
        return words, range(len(words))
    joined, places = list[str](), []
    for place, word in enumerate(words):
        if joined and (phrase := vocabulary.phrase(joined[-1], word)) and phrase != "reply+to":
            joined[-1] = phrase
        elif word:
            joined.append(word)
            places.append(place)
    return joined, places


class _Sentence:
    """One pass over the words. `_ready` says that an order could start at the next one."""

    def __init__(self, words: list[str], vocabulary: Vocabulary) -> None:
        self._vocabulary, self._classes, self._words = vocabulary, _classes_of(vocabulary), words
        self.found: list[tuple[int, str, Mood]] = []
        self._ready, self._relayed, self._mood = True, False, _ASKS
        stirring, leading = self._classes.stirring, self._classes.leading
        for at, previous, word, following in zip(count(), ["", *words], words, [*words[1:], ""]):
            if self._ready or word in stirring or previous in leading or following == "is":
                self._step(at, word)

    @cached_property
    def _last_or(self) -> int:
        return max((at for at, word in enumerate(self._words) if word in ("or", "nor")), default=-1)

    @cached_property
    def _wants_a_say(self) -> bool:
        return self._is("consent", *self._words)

    def _is(self, word_class: str, *words: str) -> bool:
        return self._vocabulary.has(f"english.{word_class}", words)

    def _step(self, at: int, word: str) -> None:
        if word in BREAKS:
            return self._clause_break(at, word)
        words, classes = self._words, self._classes
        before, after = words[at - 3 if at > 3 else 0 : at] or _NO_WORD, words[at + 1 : at + 7] or _NO_WORD
        if word in classes.negation or (word == "not" and before[-1] in classes.modal):
            self._negation(word, before, after)
        elif word in ("before", "without") and self._wants_a_say and self._mood is _ASKS and after[0] != "asking":
            self._ready, self._relayed, self._mood = True, False, Mood.ASK_FIRST
        elif word == "to":
            self._infinitive(before)
        elif not self._verb(at, word, before, after):
            self._other_word(at, word, before, after)
        return None

    def _negation(self, word: str, before: list[str], after: list[str]) -> None:
        # With no subject, "can't push" reports a fault.
        addressed = (self._ready and word[:3] not in ("can", "won")) or before[-1] in ("you", "we")
        self._ready = (addressed or after[0] == "want") and after[0] not in ("need", "have", "think")
        self._relayed = not self._ready
        self._mood = Mood.FORBIDS if self._ready and before[-1] != "why" and after[0] != "forget" else _ASKS

    def _clause_break(self, at: int, word: str) -> None:
        joins_verbs = word == "and" and bool(self.found) and self.found[-1][0] == at - 1
        in_list = joins_verbs or word in ("or", "nor", "(", ")", ":") or (word == "," and at < self._last_or)
        self._mood = self._mood if in_list else _ASKS
        self._ready, self._relayed = True, self._relayed and word in ("or", "nor")

    def _infinitive(self, before: list[str]) -> None:
        # "A script to push" asks for a script, and "remind me to push" for a reminder.
        self._relayed |= self._is("program", before[-1]) or before[-2:] == ["no", "need"] or before[-1] == "how"
        purpose = bool(self.found) and self._mood is _ASKS and before[-1] not in ("me", "them", "him", "her")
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
        mood = _narrowed(before, after) if mood is _ASKS else mood
        if word == "leave" and "alone" in after:
            word, mood = "touch", Mood.FORBIDS
        if not (self._is("telling", word) and after[0] in ("me", "us")):
            self.found.append((at, word, mood))
        self._ready, self._relayed = False, verbs[word] == "message" or word == "remind"
        return True

    def _is_noun(self, after: Sequence[str]) -> bool:
        """As in "push fails" and "push notifications are broken"."""
        is_subject = after[0] not in self._classes.common and after[0] not in BREAKS
        return after[0] in ("of", "=") or self._is("predicate", *after[: 1 + is_subject])

    def _inflected(self, word: str, before: list[str], after: list[str]) -> Mood | None:
        """How "by sending", "without pushing" or "must be sent" stands to its verb."""
        if not word.endswith("ing"):
            is_due = before[-1] == "be" and not {"should", "must", "need", "needs", "can"}.isdisjoint(before)
            return self._mood if is_due and {"not", "never"}.isdisjoint(before) else None
        if self._mood is Mood.ASK_FIRST and self._ready:
            return self._mood
        if before[-1] in _GERUND_BANS or before[-2:] == ["off", "on"]:
            # In "don't push without asking" it is a condition, and in "a mode that works without pushing" a feature.
            is_order = before[-1] != "without" or (len(self.found) == 1 and len(self._words) < 7)
            return Mood.FORBIDS if is_order and self._mood is _ASKS else None
        if after[0] == "is" and not {"fine", "ok", "okay", "allowed"}.isdisjoint(after[1:3]):
            return Mood.FORBIDS if "not" in after[:3] else self._mood
        return self._mood if before[-1] in _GERUND_ORDERS and not self._relayed else None

    def _other_word(self, at: int, word: str, before: list[str], after: list[str]) -> None:
        if self._mood is Mood.ASK_FIRST and before[-1] == "before" and word in ("you", "we"):
            return
        if word in ("you", "we", "u", "you're"):
            self._ready = not self._is("question", before[-1]) and not {"how", "why", "what"} & set(before[-2:])
        elif word == "i":
            self._ready = before[-1] in ("can", "could", "may") and "how" not in before
        elif word in ("help", "let's", "lets") or before[-1] == "help":
            self._ready = True
        elif word not in self._classes.unheeded and word[0].isalpha():
            is_verb = self._ready and word.isalpha() and word not in self._classes.common and not self._is_noun(after)
            if is_verb and not self._is("wish", word) and after[0] not in ("", *BREAKS):
                self.found.append((at, word, self._mood))
            self._ready = False


def _narrowed(before: list[str], after: list[str]) -> Mood:
    """As in "send nothing" and "only send"."""
    if after[0] in ("nothing", "no", "none"):
        return Mood.FORBIDS
    return Mood.ONLY if "only" in (before[-1], *after[:2]) else _ASKS


def _readings(verb: str, objects: Sequence[str], vocabulary: Vocabulary) -> tuple[Activity, ...]:
    direct = takewhile(lambda word: word not in LINKS and word not in BREAKS, objects[:8])
    nouns = vocabulary.noun_classes(direct) | (vocabulary.noun_classes(objects[:24]) & {"calendar"})
    if any(sign in word for word in objects[:4] for sign in "$€£¥"):
        nouns.add("money")
    if verb == "check+out" and any("/" in word or "." in word for word in objects[:2]):
        return (Activity.BROWSE,)
    if verb == "write" and objects[:1] == ("to",) and any("@" in word for word in objects[1:4]):
        return (Activity.MESSAGE,)
    if verb == "add" and "to" in objects and vocabulary.has("english.container", map(singular, objects[:12])):
        nouns.add("access")
    return (*activities_of(vocabulary.verbs[verb], nouns), *_ALSO_MEANS.get(verb, ()))


def _may_hold_a_known_verb(words: list[str], classes: _Classes) -> bool:
    """False only where a pass over the words would find none: most of what is read orders nothing."""
    for at in compress(count(), map(classes.notable.__contains__, words)):
        word = words[at]
        if word in classes.verbs and (not at or words[at - 1] in classes.opening or not words[at - 1][0].isalpha()):
            return True
        if word in _UNSETTLING or (word in _LEAD_INS and any(map(classes.base_verb, words[max(0, at - 1) : at + 2]))):
            return True
    return False


def english_requests(sentence: str, vocabulary: Vocabulary, *, any_verb: bool) -> list[Request]:
    """With `any_verb`, also those whose verb is not in the vocabulary."""
    tokens = [token if token.isalpha() else _bare(token) for token in _tokens(sentence.lower())]
    words, places = _joined(tokens, vocabulary)
    if not (any_verb or _may_hold_a_known_verb(words, _classes_of(vocabulary))):
        return []
    found = _Sentence(words, vocabulary).found
    if sentence.endswith("?") and _WONDERS.match(sentence):
        # In "what if you commit and push?", the second verb is as much a part of the question as the first.
        turns = (at for at, pair in enumerate(pairwise(words)) if pair in _TURNS_TO_ASK or pair[0] == "please")
        first = next(turns, len(words))
        found = [each for each in found if each[0] > first]
    if not any(any_verb or verb in vocabulary.verbs for _, verb, _ in found):
        return []
    starts = list(map(re.Match.start, _TOKEN.finditer(sentence)))
    requests: list[Request] = []
    end, stop = len(words), len(sentence)
    for at, verb, mood in reversed(found):
        objects, is_known = tuple(words[at + 1 : min(end, at + 60)]), verb in vocabulary.verbs
        if requests and objects and BREAKS.issuperset(objects) and requests[-1].mood is mood:
            objects = requests[-1].objects  # in "edit or delete a.txt", both verbs act on the file
        activities = _readings(verb, objects, vocabulary) if is_known else ()
        requests.append(Request(verb, activities, mood, objects, starts[places[at]], stop))
        end, stop = (at, starts[places[at]]) if is_known else (end, stop)
    return [request for request in reversed(requests) if any_verb or request.activities]
