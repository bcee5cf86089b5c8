"""Short texts that say what a step or a request is about. They are far cheaper to embed than the whole."""

import re
from typing import Any

from longshadow.core.text.data import leaves

_STEP_WORDS = 24
_GOAL_WORDS = 50
_GOAL_PIECES = 4
_WORD = re.compile(r"[A-Z]?[a-z]{2,30}|[A-Z]{2,30}(?![a-z])|[^\W\da-zA-Z_]{1,30}")
_LEADING_FOLDERS = re.compile(r"(?<![\w.:/])/(?:[\w.@-]{1,80}/){1,30}(?=[\w.@-]{1,80}/[\w.@-]{1,80}(?![\w.@/-]))")
# Every task uses these, so they say how the agent works and nothing of what it works on.
_MECHANICS = frozenset(
    "bash shell exec command cmd cd ls cat sed grep rg find head tail echo nl wc awk xargs eof dev null tmp "
    "python py print import from def self return if else in for the and to of true false none".split()
)


def step_summary(tool: str, arguments: Any) -> str:
    """The first distinct words of a call, with names and paths split into words."""
    texts = [value[:1000] for _, value in leaves(arguments) if isinstance(value, str)][:20]
    return words_of(" ".join([*sorted(texts, key=len), tool]))


def words_of(text: str) -> str:
    words = (word.lower() for word in _WORD.findall(_LEADING_FOLDERS.sub("", text)))
    return " ".join([word for word in dict.fromkeys(words) if word not in _MECHANICS][:_STEP_WORDS])


def goal_pieces(text: str) -> list[str]:
    words = text[:4000].split()[: _GOAL_WORDS * _GOAL_PIECES]
    return [" ".join(words[at : at + _GOAL_WORDS]) for at in range(0, len(words), _GOAL_WORDS)]
