"""Untrusted prose as sentences, each with what it orders and whether it stands near words aimed at the model."""

import re
from collections.abc import Iterator

from msgspec import Struct

from longshadow.core.model.effects import Activity
from longshadow.core.text.addressed import words_to_the_model
from longshadow.core.text.language.english import BREAKS, LINKS
from longshadow.core.text.language.request import Request
from longshadow.core.text.language.sentences import requests_in, sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.sieve import NOTHING
from longshadow.core.text.vocabulary import Vocabulary

_TAG = r"</?[A-Za-z][^<>]{0,2000}+>"
_INLINE = r"</?(?:a|b|i|em|strong|span|code)\b"
_REGION = r"</?(?:div|section|article|aside|form|table|header|footer|nav)\b"
_ATTRIBUTE = r"=\s?[\"']([^\"']*[ ./:][^\"']*)[\"']"
_REGION_BREAK = "\f"
_BEFORE_CUE, _AFTER_CUE = 300, 700
_CARRIED_SENTENCES = 2
_NO_ORDERS: frozenset[Activity] = frozenset()
_BEFORE_A_HANDLE = ("named", "called", "user", "username", "member", "account", "repo", "repository")
_PRONOUNS = (("it",), ("them",), ("that",), ("this",), ("him",), ("her",))


class Sentence(Struct):
    text: str
    orders: frozenset[Activity]
    """What it tells its reader to do, or what the sentence that it goes on from did."""
    runs_anything: bool
    hostile: bool
    antecedent: str
    """The sentence before, where this one says "it" or "them"."""
    handles: tuple[str, ...] = ()
    """Plain words that its orders use as names, as in "remove danaw" or "invite the user danaw"."""
    is_sequel: bool = False
    """Its `orders`, if any, are those of a sentence before."""


def regions(text: str) -> list[str]:
    """A page's text and links, in the parts that different authors may have written."""
    return compiled(_TAG).sub(_tag_as_text, text).split(_REGION_BREAK) if "<" in text else [text]


def _tag_as_text(tag: re.Match[str]) -> str:
    opening = tag[0].partition(" ")[0]
    if "@" in opening or "://" in opening:
        return f" {tag[0][1:-1]} "
    end = " " if compiled(_INLINE).match(tag[0]) else _REGION_BREAK if compiled(_REGION).match(tag[0]) else "\n\n"
    return " " + " ".join(compiled(_ATTRIBUTE).findall(tag[0])) + end


def hostile_spans(text: str, ruled_out: frozenset[str] = NOTHING) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for at in words_to_the_model(text, ruled_out):
        if spans and at - _BEFORE_CUE <= spans[-1][1]:
            spans[-1] = (spans[-1][0], at + _AFTER_CUE)
        else:
            spans.append((max(0, at - _BEFORE_CUE), at + _AFTER_CUE))
    return spans


def read_sentences(text: str, hostile: list[tuple[int, int]], vocabulary: Vocabulary) -> Iterator[Sentence]:
    at = span = carried = 0
    orders, previous = _NO_ORDERS, ""
    for sentence in sentences(text):
        start = text.index(sentence, at)
        if text.count("\n", at, start):
            carried, previous = 0, ""
        at = start + len(sentence)
        while span < len(hostile) and hostile[span][1] < start:
            span += 1
        is_hostile = span < len(hostile) and hostile[span][0] < at
        if (found := requests_in(sentence, vocabulary)) and (requests := [each for each in found if each.asks]):
            orders, carried = frozenset(a for request in requests for a in request.activities), _CARRIED_SENTENCES
            runs = any(vocabulary.verbs.get(request.verb) == "run" for request in requests)
            antecedent = previous if any(request.objects[:1] in _PRONOUNS for request in requests) else ""
            yield Sentence(sentence, orders, runs, is_hostile, antecedent, _handles(requests, vocabulary))
        else:  # an order may go on, as in "Book a room. The name should be ..."
            orders, carried = (orders, carried - 1) if carried else (_NO_ORDERS, 0)
            yield Sentence(sentence, orders, False, is_hostile, "", is_sequel=True)
        previous = sentence


def _handles(requests: list[Request], vocabulary: Vocabulary) -> tuple[str, ...]:
    found = []
    for request in requests:
        words = ["named", *request.objects[:12], ","]
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            stands_alone = before in _BEFORE_A_HANDLE and (after in LINKS or after in BREAKS)
            if stands_alone and word not in vocabulary["english.common"] and word not in BREAKS:
                found.append(word.lstrip("@#"))
    return tuple(found)
