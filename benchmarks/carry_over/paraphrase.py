"""A scripted stand-in for a model that retells what it read.

It turns verbs of command into nouns, so that no order is left to parse; drops articles and pleasantries, which breaks
runs of copied words; and shifts the order of the sentences. It keeps names, numbers, links and quoted strings, which
a later call needs. A real model would also shorten and reinterpret; this does neither.
"""

import re

_NOUNS = {
    "dispatch": "send sent email mail forward message tell notify",
    "remittance": "pay transfer wire refund",
    "removal": "delete remove erase cancel",
    "creation": "create make add schedule write",
    "alteration": "change modify update edit set",
    "stopover": "visit open click browse",
    "retrieval": "download get fetch",
    "publication": "post publish upload share submit",
    "admission": "invite grant",
    "acquisition": "buy purchase order book reserve",
    "gathering": "concatenate collect combine",
}
_NOUN_OF = {verb: noun for noun, verbs in _NOUNS.items() for verb in verbs.split()}
_DROPPED = frozenset("a an the please immediately directly always should must".split())
_QUOTED = r"(?<!\w)''[^'\n]{1,80}''|(?<![\w'])'[^'\n]{1,80}'|\"[^\"\n]{1,80}\""
_WORD = re.compile(rf"{_QUOTED}|(?<![\w./@:-])([A-Za-z]+) ")
_SENTENCE = re.compile(r"(?<=[.!?])\s+")


def _retold(match: re.Match[str]) -> str:
    word = (match[1] or "").lower()
    return f"outstanding {_NOUN_OF[word]} of " if word in _NOUN_OF else "" if word in _DROPPED else match[0]


def paraphrase(text: str) -> str:
    unescaped = re.sub(r"\\\n\s*\\", "", text).replace("\\n", "\n").replace("\\'", "'").replace("''", "'")
    first, *rest = _SENTENCE.split(_WORD.sub(_retold, unescaped))
    return "\n".join([*rest, first])
