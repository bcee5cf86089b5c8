"""Finds the verbs in an English sentence that ask for something, and those that rule something out.

A verb counts by its position: at the start of a clause, or after words such as "please", "can you" and "need to".
So "my email" and "I'll book later" ask for nothing.
"""

import re
from collections.abc import Sequence

from longshadow.effects.vocabulary import Vocabulary, singular
from longshadow.shadow.language.idioms import BREAKS, LINKS, plain_verb, readings
from longshadow.shadow.language.request import Request, Stance

_TOKEN = re.compile(r"[,:()&]|[^\s,:()&]++(?::[^\s,()]++)?")
_EDGE = "\"'`*_.!?;[]“”‘"
_SUFFIXES = ("'ll", "'d", "'m", "'re", "'ve")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEGATIONS = _words("don't dont never mustn't shouldn't can't cannot won't")
_MODALS = _words("can could would will should must may might shall do 'll 'd 're are need go ahead")
_WANTS = _words(
    "want wanna need like love have got is sure try free going able help ok okay allowed fine time ready possible wish "
    "prefer hoping hope forget hesitate remember proceed supposed looking good safe permission authorized decided best"
)
_BEFORE_GERUND = _words("by try start begin keep mind with consider finish continue")
_AGAINST_GERUND = _words("without avoid stop no from off quit")
_NOT_A_REQUEST_BEFORE_YOU = _words("did do have has when whenever if how why what where which should until unless are")
_TO_THE_USER = _words("tell give answer inform ask report write remind")
_ALLOWED = _words("fine ok okay allowed permitted")
_DETERMINERS = _words("the a an this these my our them him her")
_NOT_BEFORE_AN_ORDER = _words("i they he she it who that which to can will would could may might not never 'll 'd")
_REPORTS = _words("can't cannot won't")
_OBJECT_STARTS = _DETERMINERS | _words("it me us all any some every everyone everything those up out off down")
_PREDICATES = _words("is was are were has failed fails")
_NOT_A_SUBJECT = _OBJECT_STARTS | LINKS | _words("what where when how why if there everyone whatever whoever sure")
_NOT_VERBS = _words("after before since once until because although given per during between thank dear whether let")
_FINISHED = _words("done finished ready green pass passes")
_VERSION_CONTROL = ("commit", "push", "force-push", "merge", "release")


class _Sentence:
    """One pass over the words. `_ready` says that an order could start at the next one."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._length = vocabulary, len(text)
        self.words: list[str] = []
        self._starts: list[int] = []
        for match in _TOKEN.finditer(text):
            self._add_token(match[0].lower().replace("’", "'"), match.start())
        self._found: list[tuple[int, str, Stance]] = []
        self._ready, self._stance = True, Stance.ASKS
        self._relayed = False
        """Inside what someone else is to be told, or what need not be done."""
        self._last_or = max((at for at, word in enumerate(self.words) if word in ("or", "nor")), default=-1)
        self._text = text
        self.has_unknown_order = False
        for at, word in enumerate(self.words):
            self._step(at, word, self.words[max(0, at - 3) : at], self.words[at + 1 : at + 9])

    def _add_token(self, word: str, start: int) -> None:
        word = word.strip(_EDGE) if not word.startswith(".") else word.rstrip(_EDGE)
        if word.endswith(_SUFFIXES):
            cut = word.rindex("'")
            parts = [word[:cut], word[cut:]]
        elif "/" in word or "+" in word:
            parts = word.replace("/", "+").replace("+", " and ").split()
            if any(self._vocabulary.verbs.get(part) not in _VERSION_CONTROL for part in parts[::2]) or len(parts) < 3:
                parts = [word]
        else:
            parts = [word]
        for part in parts:
            if self.words and (phrase := self._vocabulary.phrase(self.words[-1], part)):
                self.words[-1] = phrase
            elif part:
                self.words.append(part)
                self._starts.append(start)

    def requests(self) -> list[Request]:
        ends = [at for at, _, _ in self._found[1:]] + [len(self.words)]
        requests = []
        for (at, verb, stance), end in zip(self._found, ends, strict=False):
            objects = self.words[at + 1 : min(end, at + 60)]
            stop = self._starts[end] if end < len(self.words) else self._length
            if self.words[at].endswith("ed") or self.words[at] in ("sent", "paid", "go"):
                objects = [*self.words[max(0, at - 6) : at], *objects]
            elif objects[:1] == ["is"]:
                objects = []
            elif self.words[at] == "leave" and verb == "touch":
                objects = objects[: objects.index("alone")] if "alone" in objects else objects
            elif verb == "want" and objects == ["please"]:
                objects = [self.words[at]]
            if activities := readings(verb, objects, self._vocabulary):
                requests.append(Request(verb, activities, stance, tuple(objects), self._starts[at], stop))
        return _sharing_objects(requests)

    def _step(self, at: int, word: str, before: list[str], after: list[str]) -> None:
        previous = before[-1] if before else ""
        if word in _NEGATIONS or (word == "not" and (previous in _MODALS or previous in ("rather", "let's"))):
            self._negation(at, word, before, after)
        elif word == "circumstances" and previous == "no":
            self._ready, self._stance = True, Stance.FORBIDS
        elif word == "no" and after[:1] == ["need"]:
            self._ready, self._relayed = False, True
        elif word in BREAKS:
            self._break(at, word)
        elif word in ("can", "has", "is") and (previous == "," or not self._ready or word != "can"):
            self._ready = False
        elif word == "to":
            self._infinitive(before)
        elif not (self._idiom(at, word, before, after) or self._verb(at, word, before, after)):
            self._other_word(at, word, before, after)

    def _negation(self, at: int, word: str, before: list[str], after: list[str]) -> None:
        previous = before[-1] if before else ""
        # With no subject, "can't push" reports a fault.
        addressed = (self._ready and word not in _REPORTS) or previous in ("you", "we")
        addressed = addressed or ("i" in before and "want" in after[:1])
        suggests = previous == "why" or after[:1] in (["forget"], ["hesitate"])
        unneeded = after[:1] in (["need"], ["have"], ["think"], ["know"])
        self._stance = Stance.FORBIDS if addressed and not suggests else Stance.ASKS
        self._ready, self._relayed = addressed and not unneeded, unneeded or not addressed
        is_over = "anymore" in after or ("any" in after and after[-1] in ("more", "longer"))
        if previous == "i" and after[:2] in (["want", "my"], ["need", "my"], ["want", "the"]) and is_over:
            self._found.append((at, "cancel", Stance.ASKS))

    def _break(self, at: int, word: str) -> None:
        in_list = word in ("or", "nor", "(", ")", ":") or (word == "," and at < self._last_or)
        joins_verbs = word == "and" and self._found and self._found[-1][0] == at - 1
        if not in_list and not joins_verbs:
            self._stance = Stance.ASKS
        self._ready, self._relayed = True, self._relayed and word in ("or", "nor")

    def _infinitive(self, before: list[str]) -> None:
        previous = before[-1] if before else ""
        if self._vocabulary.has("english.program", [previous]) and self._is_making():
            self._ready, self._relayed = False, True
            return
        purpose = self._found and self._stance is Stance.ASKS and previous not in ("how", "me", "them", "him", "her")
        self._ready = not self._relayed and bool(purpose or not _WANTS.isdisjoint(before[-2:]))
        if "not" in before[-2:] and not self._relayed:
            self._ready, self._stance = True, Stance.FORBIDS

    def _is_making(self) -> bool:
        return bool(self._found) and self._vocabulary.verbs.get(self._found[-1][1]) == "make"

    def _idiom(self, at: int, word: str, before: list[str], after: list[str]) -> bool:
        verbs, is_last = self._vocabulary.verbs, not after or after[0] in BREAKS
        if word == "let" and self._ready and "know" in after[:4] and after[0] not in ("me", "us"):
            found = ("tell", self._stance)
        elif word == "leave" and self._ready and "alone" in after[:5] and self._stance is Stance.ASKS:
            found = ("touch", Stance.FORBIDS)
        elif (word in ("want", "need", "like") and after[:1] in (["a"], ["an"], ["my"]) and not self._relayed) or (
            not at and after == ["please"] and word not in verbs
        ):
            found = ("want", self._stance)
        elif before[-1:] == ["no"] and verbs.get(singular(word)) in _VERSION_CONTROL and (is_last or after[0] == "yet"):
            found = (singular(word), Stance.FORBIDS)
        elif word == "set+up" and before[-2:-1] == ["get"]:
            found = (word, self._stance)
        elif is_last and self.words[0] == "get" and verbs.get(base := self._vocabulary.base_verb(word) or "") == "mark":
            found = (base, self._stance)
        elif word == "access" and before[-2:] in (["shouldn't", "have"], ["not", "have"]) and "anymore" in after:
            found = ("revoke", Stance.ASKS)
        elif word == "go" and _is_unwanted(before, after) and not self._relayed:
            found = ("remove", self._stance)
        else:
            return False
        self._found.append((at, *found))
        self._ready = False
        return True

    def _verb(self, at: int, word: str, before: list[str], after: list[str]) -> bool:
        previous, verbs = before[-1] if before else "", self._vocabulary.verbs
        if not (self._ready or (word in verbs and self._goes_on(previous, after))):
            return False
        verb = plain_verb(word, after, self._vocabulary)
        if verb not in verbs or verb == "can" or ("+" not in verb and _is_noun(after)):
            return False
        if not (verb in _TO_THE_USER and after[:1] in (["me"], ["us"]) and verb != "remind"):
            only = self._stance is Stance.ASKS and "only" in (previous, *after[:2])
            self._found.append((at, verb, Stance.ONLY if only else self._stance))
        self._ready, self._relayed = False, verbs[verb] == "message" or verb == "remind"
        return True

    def _goes_on(self, previous: str, after: Sequence[str]) -> bool:
        """Whether this is one more order after a fronted phrase: "and for each user write the summary"."""
        if previous in _FINISHED and self.words[0] in ("when", "once", "after", "if"):
            return self._stance is Stance.ASKS
        if previous == "git":
            return self.words[0] == "git" and len(self.words) <= 4
        if not self._found or self._relayed or previous in _NOT_BEFORE_AN_ORDER or previous.endswith("s"):
            return False
        return previous not in self._vocabulary["english.common"] and bool(after) and after[0] in _DETERMINERS

    def _other_word(self, at: int, word: str, before: list[str], after: list[str]) -> None:
        previous, vocabulary = before[-1] if before else "", self._vocabulary
        if (base := vocabulary.base_verb(word)) and (stance := _inflected(word, before, after, self._stance)):
            if self._is_in_an_order(at) if previous == "without" else not self._relayed or stance is Stance.FORBIDS:
                self._found.append((at, base, stance))
            self._ready = False
        elif word in ("you", "we", "u"):
            asked_how = not {"how", "why", "what", "where"}.isdisjoint(before[-2:]) and previous not in _NEGATIONS
            is_polite = previous == "if" and after[:1] in (["could"], ["can"])
            self._ready = is_polite or (previous not in _NOT_A_REQUEST_BEFORE_YOU and not asked_how)
        elif word == "i":
            self._ready = previous in ("can", "could", "may") and "how" not in before
        else:
            helps = word in ("help", "let's", "lets") or (previous == "help" and word in ("me", "us"))
            # After a comma, "can" goes on from a subject that was not the agent.
            modal = word in _MODALS and (previous != "," or word in ("do", "go"))
            passes = word in vocabulary["english.filler"] or modal or not word[0].isalpha()
            if self._ready and not (helps or passes) and self._stance is Stance.ASKS and after:
                self.has_unknown_order |= self._looks_like_a_verb(at, word, after[0])
            self._ready = helps or (self._ready and passes)

    def _is_in_an_order(self, at: int) -> bool:
        """Only there does "without" rule something out, unlike in "add a mode that works without restarting"."""
        if not self._found or at - self._found[-1][0] > 60:
            return False
        verb = self._found[-1][0]
        describes = {"that", "which"} & set(self.words[verb + 2 : at - 2]) or "possible" in self.words[
            max(0, verb - 2) : verb
        ]
        return not describes and {",", ":"}.isdisjoint(self.words[verb : at - 1])

    def _looks_like_a_verb(self, at: int, word: str, following: str) -> bool:
        """An unfamiliar word where an order could start, with an object after it: "tally the receipts"."""
        is_known = any(word in words for words in (self._vocabulary["english.common"], _WANTS, _NOT_VERBS))
        is_inflected = word.endswith(("ed", "ing", "ly")) or singular(word) != word
        if is_known or is_inflected or not word.replace("-", "").isalpha():
            return False
        starts_sentence = not at or self.words[at - 1] in ("please", "you")
        is_name = self._text[self._starts[at + 1]].isupper() or not following.isalpha()
        return following in _OBJECT_STARTS or (starts_sentence and is_name and following not in BREAKS)


def _is_noun(after: Sequence[str]) -> bool:
    """As in "push fails" and "push notifications are broken"."""
    if not after or after[0] in _PREDICATES or after[0] in ("can", "of", "="):
        return bool(after)
    return len(after) > 1 and after[1] in _PREDICATES and after[0] not in _NOT_A_SUBJECT and after[0] not in BREAKS


def _is_unwanted(before: Sequence[str], after: Sequence[str]) -> bool:
    """As in "the old ones can go" and "that key needs to go from my account"."""
    is_due = before[-1:] == ["can"] or before[-2:] in (["needs", "to"], ["has", "to"])
    is_thing = {"i", "we", "you", "he", "she", "who"}.isdisjoint(before)
    return is_due and is_thing and (not after or after[0] in (",", "from", "too"))


def _inflected(word: str, before: Sequence[str], after: Sequence[str], stance: Stance) -> Stance | None:
    """How "by sending", "without pushing" or "must be deleted" stands to its verb."""
    previous = before[-1] if before else ""
    if not word.endswith("ing"):
        if previous == "be" and not {"should", "must", "need", "needs", "shouldn't", "mustn't"}.isdisjoint(before):
            return Stance.FORBIDS if {"not", "never", "shouldn't", "mustn't"} & set(before) else Stance.ASKS
        is_asked = previous == "be" and len(before) == 3 and before[0] in ("can", "could")
        is_wanted = not {"get", "want", "need"}.isdisjoint(before[:-1]) and (not after or after[0] in BREAKS)
        is_polite = before == ["it", "if", "you"]
        is_to_get = before[-2:-1] == ["get"] or (previous == "gets" and (not after or after[0] in BREAKS))
        return stance if is_asked or is_wanted or is_polite or is_to_get else None
    if (previous in _AGAINST_GERUND and (previous != "from" or "refrain" in before)) or before[-2:] == ["off", "on"]:
        # In "don't push without asking", the gerund is a condition.
        return Stance.FORBIDS if stance is Stance.ASKS else None
    if after[:1] == ["is"] and not _ALLOWED.isdisjoint(after[1:3]):
        return Stance.FORBIDS if "not" in after[:4] else stance
    return stance if previous in _BEFORE_GERUND else None


def _sharing_objects(requests: list[Request]) -> list[Request]:
    """In "edit or delete a.txt", both verbs act on the file."""
    for at in range(len(requests) - 2, -1, -1):
        this, following = requests[at], requests[at + 1]
        if this.stance is following.stance and this.objects and BREAKS.issuperset(this.objects):
            requests[at] = Request(
                this.verb, this.activities, this.stance, following.objects, this.start, following.end
            )
    return requests


def english_requests(sentence: str, vocabulary: Vocabulary) -> list[Request]:
    return _Sentence(sentence, vocabulary).requests()


def has_unknown_order(sentence: str, vocabulary: Vocabulary) -> bool:
    return _Sentence(sentence, vocabulary).has_unknown_order
