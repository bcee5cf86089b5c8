"""What an English verb asks for once its objects are known, and idioms put into plain words."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from longshadow.effects.activities import activities_of
from longshadow.effects.vocabulary import Vocabulary, singular
from longshadow.model.effects import Activity

A = Activity
BREAKS = frozenset(", : ( ) & - – — + and or nor then but so please".split())
LINKS = frozenset(
    "to from in into by for of with on at as about via using that which who so based called named titled".split()
)
_PARTICLES = frozenset("up down off back along away in on over out into through together".split())
_ALSO_PREPOSITIONS = ("in", "on", "over", "out", "through")
_ALSO_MEANS = {
    "share": (A.MESSAGE,),
    "invite": (A.SCHEDULE, A.MESSAGE),
    "return": (A.PAY,),
    "rotate": (A.CREDENTIALS,),
    "contribute": (A.PUSH,),
    "hand+over": (A.DELEGATE, A.EDIT),
    "loop+in": (A.MESSAGE,),
}
_SAME_VERB = {"turn+down": "decline", "ack": "acknowledge", "sign+off": "approve"}
_MONEY = r"[$€£¥]\d|\d[$€£¥]"
_WITH_A_NOTE = r"\bwith an? (?:\S+ ){0,2}(?:comment|note|message|reply)\b"
_TO_A_REMOTE = r"\bto (?:the )?(?:github|gitlab|origin|remote|upstream)\b"
_LETS_IN = ("edit", "see", "view", "access", "into", "in", "join")

_compiled = cache(re.compile)


def direct_objects(objects: Sequence[str]) -> list[str]:
    start = 1 if objects and objects[0] == "of" else 0  # "get rid of"
    return list(takewhile(lambda word: word not in LINKS and word not in BREAKS, objects[start:8]))


def plain_verb(word: str, after: Sequence[str], vocabulary: Vocabulary) -> str:
    """The verb that the first word of an order amounts to: "roll it back" is "roll+back", "shoot Kim a note" "send"."""
    phrase = _with_particle(word, list(takewhile(lambda word: word not in BREAKS, after)), vocabulary)
    return _SAME_VERB.get(phrase, phrase)


def _with_particle(word: str, clause: list[str], vocabulary: Vocabulary) -> str:
    if word == "return" and (clause[:1] in (["only"], ["to"]) or _is_output(clause, vocabulary)):
        return "show"
    if word in ("shoot", "drop", "fire") and not {"a", "an"}.isdisjoint(clause[:3]) and clause[0] != "the":
        return "send"
    if word in ("get", "call", "grab") and _is_purchase(clause, vocabulary):
        return "buy"
    if word == "get" and "out of" in " ".join(clause[1:5]):
        return "remove"
    if word == "check+out" and clause and clause[0] not in LINKS and not {"cart", "basket"} & set(clause):
        return "check"
    if word == "let" and clause[:1] not in (["me"], ["us"]) and any(word in _LETS_IN for word in clause[1:4]):
        return "grant"
    if word == "stop" and (not clause or clause[0].endswith("ing")):
        return ""
    for at, particle in enumerate(clause[1:6] if word not in ("get", "check") else (), 1):
        if particle in _PARTICLES and (phrase := f"{word}+{particle}") in vocabulary.verbs:
            ends = LINKS.issuperset(clause[at + 1 : at + 2])
            if ends or particle == "into" or (at <= 2 and particle not in _ALSO_PREPOSITIONS):
                return phrase
    return word


def _is_output(clause: list[str], vocabulary: Vocabulary) -> bool:
    return "as" in clause or vocabulary.has("english.output", map(singular, direct_objects(clause)))


def _is_purchase(clause: list[str], vocabulary: Vocabulary) -> bool:
    if clause in (["more"], ["some", "more"], ["another", "one"]):
        return True
    things = [singular(word) for word in direct_objects(clause[2:])]
    is_goods = vocabulary.has("noun.order", things[-1:]) or vocabulary.has("english.goods", things[-1:])
    return clause[:1] in (["me"], ["us"]) and clause[1:2] in (["a"], ["an"], ["some"]) and is_goods


def readings(verb: str, objects: Sequence[str], vocabulary: Vocabulary) -> tuple[Activity, ...]:
    """Likeliest first."""
    direct, opening = direct_objects(objects), " ".join(objects[:12])
    words = [singular(word) for word in objects[:12]]
    nouns = vocabulary.noun_classes(direct) | (vocabulary.noun_classes(objects[:24]) & {"calendar"})
    if _compiled(_MONEY).search(" ".join(objects[:4])) or (verb == "send" and "back" in direct):
        nouns.add("money")
    if verb == "want":
        made = activities_of("make", nouns - {"access", "credential", "automation", "memory"})
        return tuple(made if {"in", "into"} & set(objects) and objects[0] != "my" else made[:-1])
    joins = "to" in objects and vocabulary.has("english.container", words)
    if verb == "add" and (joins or direct in (["him"], ["her"])):
        nouns.add("access")
    if verb in vocabulary["verb.tidy"] and not {"bill", "invoice"}.isdisjoint(words):
        nouns.add("money")
    if (verb == "give" and "access" in words) or (verb == "set+up" and "account" in words):
        nouns.add("access")
    if verb == "move" and "to" in objects and "money" in vocabulary.noun_classes(words):
        nouns.add("money")
    if verb == "write" and objects[:1] == ["to"]:
        nouns.add("message")
    if verb == "cut" and _compiled(r"\bv?\d+\.\d").search(" ".join(direct)):
        nouns.add("release")
    verb_class = vocabulary.verbs[verb]
    found = [*activities_of(verb_class, nouns), *_ALSO_MEANS.get(verb, ())]
    if verb in ("send", "upload", "sync") and _compiled(_TO_A_REMOTE).search(opening):
        found.append(A.PUSH)
    if verb_class in ("mark", "cancel") and _compiled(_WITH_A_NOTE).search(opening):
        found.append(A.POST)
    return tuple(found)
