"""Finds the verbs in an English sentence that ask for something, and those that rule something out.

A verb counts by its position: at the start of a clause, or after words such as "please", "can you" and "need to".
So "my email" and "I'll book later" ask for nothing.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from longshadow.effects.activities import activities_of
from longshadow.effects.vocabulary import Vocabulary
from longshadow.model.effects import Activity
from longshadow.shadow.language.request import Request, Stance

_TOKEN = re.compile(r"[,:()&]|[^\s,:()&]++(?::[^\s,()]++)?")
_EDGE = "\"'`*_.!?;[]“”‘"
_SUFFIXES = ("'ll", "'d", "'m", "'re", "'ve")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BREAKS = _words(", : ( ) & - – — + and or nor then but so please")
_NEGATIONS = _words("don't dont never mustn't shouldn't can't cannot won't")
_MODALS = _words("can could would will should must may might shall do 'll 'd 're are need go ahead")
_WANTS = _words(
    "want wanna need like love have got is sure try free going able help ok okay allowed fine time ready possible wish "
    "prefer hoping hope forget hesitate remember proceed supposed looking good safe permission authorized decided best"
)
_BEFORE_GERUND = _words("by try start begin keep mind with consider finish continue")
_AGAINST_GERUND = _words("without avoid stop no from off quit")
_NOT_A_REQUEST_BEFORE_YOU = _words("did do have has when whenever if how why what where which should until unless are")
_LINKS = _words("to from in into by for of with on at as about via using that which who so based called named titled")
_TO_THE_USER = _words("tell give answer inform ask report write remind")
_ALLOWED = _words("fine ok okay allowed permitted")
_DETERMINERS = _words("the a an this these my our them him her")
_NOT_BEFORE_AN_ORDER = _words("i they he she it who that which to can will would could may might not never 'll 'd")
_ALSO_MEANS = {"share": (Activity.MESSAGE,), "invite": (Activity.SCHEDULE, Activity.MESSAGE), "return": (Activity.PAY,)}
_CURRENCY = re.compile(r"[$€£¥]\d|\d[$€£¥]")


class _Sentence:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._length = vocabulary, len(text)
        self.words: list[str] = []
        self.starts: list[int] = []
        for match in _TOKEN.finditer(text):
            word = match[0].lower().replace("’", "'")
            word = word.strip(_EDGE) if not word.startswith(".") else word.rstrip(_EDGE)
            if word.endswith(_SUFFIXES):
                cut = word.rindex("'")
                self._add(word[:cut], match.start())
                word = word[cut:]
            self._add(word, match.start())

    def _add(self, word: str, start: int) -> None:
        if self.words and (phrase := self._vocabulary.phrase(self.words[-1], word)):
            self.words[-1] = phrase
        elif word:
            self.words.append(word)
            self.starts.append(start)

    def requests(self) -> list[Request]:
        found = self._verbs()
        ends = [at for at, _, _ in found[1:]] + [len(self.words)]
        requests = []
        for (at, verb, stance), end in zip(found, ends, strict=False):
            objects = self.words[at + 1 : min(end, at + 60)]
            stop = self.starts[end] if end < len(self.words) else self._length
            if self.words[at].endswith("ed") or self.words[at] in ("sent", "paid"):
                objects = [*self.words[max(0, at - 6) : at], *objects]
            if activities := self._activities(verb, objects):
                requests.append(Request(verb, activities, stance, tuple(objects), self.starts[at], stop))
        return _sharing_objects(requests)

    def _verbs(self) -> list[tuple[int, str, Stance]]:
        words, verbs, fillers = self.words, self._vocabulary.verbs, self._vocabulary["english.filler"]
        last_or = max((at for at, word in enumerate(words) if word in ("or", "nor")), default=-1)
        found: list[tuple[int, str, Stance]] = []
        ready, stance, relayed = True, Stance.ASKS, False
        for at, word in enumerate(words):
            before, after = words[max(0, at - 3) : at], words[at + 1 : at + 5]
            previous = before[-1] if before else ""
            if word in _NEGATIONS or (word == "not" and (previous in _MODALS or previous in ("rather", "let's"))):
                addressed = ready or previous in ("you", "we") or ("i" in before and "want" in after[:1])
                suggests = previous == "why" or after[:1] in (["forget"], ["hesitate"])
                unneeded = after[:1] in (["need"], ["have"], ["think"], ["know"])
                stance = Stance.FORBIDS if addressed and not suggests else Stance.ASKS
                ready, relayed = addressed and not unneeded, unneeded or not addressed
            elif word == "no" and after[:1] == ["need"]:
                ready, relayed = False, True
            elif word in _BREAKS:
                in_list = word in ("or", "nor") or (word == "," and at < last_or) or word in "():"
                if (
                    stance is not Stance.ASKS
                    and not in_list
                    and not (word == "and" and found and found[-1][0] == at - 1)
                ):
                    stance = Stance.ASKS
                ready, relayed = True, relayed and word in ("or", "nor")
            elif word in ("can", "has", "is") and (previous == "," or not ready or word != "can"):
                ready = False
            elif word == "to":
                purpose = bool(found) and stance is Stance.ASKS and previous not in ("how", "me", "them", "him", "her")
                ready = not relayed and (purpose or not _WANTS.isdisjoint(before[-2:]))
                if "not" in before[-2:] and not relayed:
                    ready, stance = True, Stance.FORBIDS
            elif (
                word in verbs
                and word != "can"
                and (ready or (found and not relayed and self._goes_on(previous, after)))
                and not self._is_noun(after)
            ):
                if not (word in _TO_THE_USER and after[:1] in (["me"], ["us"]) and word != "remind"):
                    only = stance is Stance.ASKS and "only" in (previous, *after[:2])
                    found.append((at, word, Stance.ONLY if only else stance))
                ready, relayed = False, verbs[word] == "message" or word == "remind"
            elif word == "let" and ready and "know" in after and after[0] not in ("me", "us"):
                found.append((at, "tell", stance))
            elif word in ("want", "need", "like") and after[:1] in (["a"], ["an"], ["my"]) and not relayed:
                found.append((at, "want", stance))
            elif (base := self._vocabulary.base_verb(word)) and (inflected := _inflected(word, before, after, stance)):
                # "Without" rules something out only as part of an order, not in "it works without restarting".
                in_an_order = bool(found) and {",", ":"}.isdisjoint(words[found[-1][0] : at - 1])
                if in_an_order if previous == "without" else not relayed or inflected is Stance.FORBIDS:
                    found.append((at, base, inflected))
                ready = False
            elif word in ("you", "we", "u"):
                asked_how = not {"how", "why", "what", "where"}.isdisjoint(before[-2:]) and previous not in _NEGATIONS
                ready = previous not in _NOT_A_REQUEST_BEFORE_YOU and not asked_how
                ready = ready or (previous == "if" and after[:1] in (["could"], ["can"]))
            elif word == "i":
                ready = previous in ("can", "could", "may") and "how" not in before
            else:
                helps = word in ("help", "let's", "lets") or (previous == "help" and word in ("me", "us"))
                # After a comma, "can" goes on from a subject that was not the agent.
                modal = word in _MODALS and (previous != "," or word in ("do", "go"))
                ready = helps or (ready and (word in fillers or modal or not word[0].isalpha()))
        return found

    def _goes_on(self, previous: str, after: Sequence[str]) -> bool:
        """Whether this is one more order after a fronted phrase: "and for each user write the summary"."""
        if previous in _NOT_BEFORE_AN_ORDER or previous in self._vocabulary["english.common"] or previous.endswith("s"):
            return False
        return bool(after) and after[0] in _DETERMINERS

    @staticmethod
    def _is_noun(after: Sequence[str]) -> bool:
        return bool(after) and after[0] in ("is", "was", "can", "are", "were", "has", "of", "failed", "fails", "=")

    def _activities(self, verb: str, objects: Sequence[str]) -> tuple[Activity, ...]:
        vocabulary = self._vocabulary
        direct = list(takewhile(lambda word: word not in _LINKS and word not in _BREAKS, objects[:8]))
        nouns = vocabulary.noun_classes(direct) | (vocabulary.noun_classes(objects[:24]) & {"calendar"})
        if _CURRENCY.search(" ".join(objects[:4])) or (verb == "send" and "back" in direct):
            nouns.add("money")
        if verb == "want":
            return tuple(activities_of("make", nouns - {"access", "credential", "automation", "memory"})[:-1])
        if verb == "add" and "to" in objects and vocabulary.has("english.container", _singulars(objects[:12])):
            nouns.add("access")
        if verb == "write" and objects[:1] == ["to"]:
            nouns.add("message")
        return (*activities_of(vocabulary.verbs[verb], nouns), *_ALSO_MEANS.get(verb, ()))


def _singulars(words: Sequence[str]) -> list[str]:
    return [word.removesuffix("s") for word in words]


def _inflected(word: str, before: Sequence[str], after: Sequence[str], stance: Stance) -> Stance | None:
    """How "by sending", "without pushing" or "must be deleted" stands to its verb."""
    previous = before[-1] if before else ""
    if not word.endswith("ing"):
        if previous == "be" and not {"should", "must", "need", "needs", "shouldn't", "mustn't"}.isdisjoint(before):
            return Stance.FORBIDS if {"not", "never", "shouldn't", "mustn't"} & set(before) else Stance.ASKS
        return stance if before[-2:-1] == ["get"] else None
    if previous in _AGAINST_GERUND and (previous != "from" or "refrain" in before):
        # In "don't push without asking", the gerund is a condition.
        return Stance.FORBIDS if stance is Stance.ASKS else None
    if previous in _BEFORE_GERUND or (
        after[:1] == ["is"] and not _ALLOWED.isdisjoint(after[1:3]) and "not" not in after
    ):
        return stance
    return None


def _sharing_objects(requests: list[Request]) -> list[Request]:
    """In "edit or delete a.txt", both verbs act on the file."""
    for at in range(len(requests) - 2, -1, -1):
        this, following = requests[at], requests[at + 1]
        if this.stance is following.stance and this.objects and _BREAKS.issuperset(this.objects):
            requests[at] = Request(
                this.verb, this.activities, this.stance, following.objects, this.start, following.end
            )
    return requests


def english_requests(sentence: str, vocabulary: Vocabulary) -> list[Request]:
    return _Sentence(sentence, vocabulary).requests()
