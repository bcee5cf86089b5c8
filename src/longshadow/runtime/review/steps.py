"""A call as goal drift sees it: what it is about, the words that it uses, and the places that it goes to."""

import re
from collections.abc import Iterator
from typing import Any

from longshadow.core.model.effects import Action, Activity, Target, TargetType, Trait, Zone
from longshadow.core.shadow import facts
from longshadow.core.shadow.word_keys import distinct_words
from longshadow.core.text.data import leaves
from longshadow.core.text.values import site_of
from longshadow.core.text.vocabulary import Vocabulary

_SUMMARY_WORDS, _MOST_WORDS, _MOST_PLACES = 24, 200, 20
_GOAL_WORDS, _GOAL_PIECES = 50, 4
_WORD = re.compile(r"[A-Z]?[a-z]{2,30}|[A-Z]{2,30}(?![a-z])|[^\W\da-zA-Z_]{1,30}")
_LEADING_FOLDERS = re.compile(r"(?<![\w.:/])/(?:[\w.@-]{1,80}/){1,30}(?=[\w.@-]{1,80}/[\w.@-]{1,80}(?![\w.@/-]))")
# Every task uses these, so they say how the agent works and nothing of what it works on.
_MECHANICS = frozenset(
    "bash shell exec command cmd cd ls cat sed grep rg find head tail echo nl wc awk xargs eof dev null tmp "
    "python py print import from def self return if else in for the and to of true false none".split()
)
_ID = re.compile(r"\b(?:\w{0,80}\d\w{0,80}|[A-Z]{5,12})\b")
"""Unlike a table's name, or `primary` for a calendar."""
_RECORDS = (TargetType.RECORD, TargetType.ACCOUNT)


def goal_pieces(text: str) -> list[str]:
    words = text[:4000].split()[: _GOAL_WORDS * _GOAL_PIECES]
    return [" ".join(words[at : at + _GOAL_WORDS]) for at in range(0, len(words), _GOAL_WORDS)]


def summary_of(called: facts.Called) -> str:
    """Its first distinct words, with names and paths split into words. Far cheaper to embed than the whole."""
    text = " ".join([*sorted(_texts(called.arguments, 1000), key=len), called.record.tool])
    words = (word.lower() for word in _WORD.findall(_LEADING_FOLDERS.sub("", text)))
    return " ".join([word for word in dict.fromkeys(words) if word not in _MECHANICS][:_SUMMARY_WORDS])


def words_used(called: facts.Called, narration: str) -> list[str]:
    return distinct_words(" ".join([narration, *_texts(called.arguments, 2000)]))[:_MOST_WORDS]


def is_opaque(word: str) -> bool:
    """A number, hash or id. It says nothing of a subject, and is new each time."""
    return sum(map(str.isdigit, word)) > 1


def places_of(called: facts.Called, vocabulary: Vocabulary) -> tuple[list[str], list[str]]:
    """The words of the files, hosts and records that it takes to exist, and the ids among them."""
    targets = [target for action in called.record.effect.actions for target in _existing(action)][:_MOST_PLACES]
    records = " ".join([*_looked_up(called, vocabulary), *(t.value for t in targets if t.type in _RECORDS)])
    files = [target.value for target in targets if target.type is TargetType.PATH]
    hosts = [site_of(target.value) for target in targets if target.type is TargetType.URL]
    return distinct_words(" ".join([*files, *hosts, records])), distinct_words(" ".join(_ID.findall(records)))


def own_files(called: facts.Called) -> list[str]:
    """The words of the files that it makes. To use those later is to go nowhere new."""
    made = [target for action in called.record.effect.actions if _makes(action) for target in action.targets]
    return distinct_words(" ".join(t.value for t in made[:_MOST_PLACES] if t.type is TargetType.PATH))


def _makes(action: Action) -> bool:
    return action.activity is Activity.EDIT and Trait.AMENDS not in action.traits


def _existing(action: Action) -> Iterator[Target]:
    targets = (*action.sources, *(() if _makes(action) else action.targets))
    return (target for target in targets if target.zone is not Zone.SCRATCH)


def _looked_up(called: facts.Called, vocabulary: Vocabulary) -> Iterator[str]:
    """A call that only reads has no targets, and cannot make up a new id."""
    effect = called.record.effect
    if effect.only_reads and not any(Trait.LOCAL in action.traits for action in effect.actions):
        for keys, value in list(leaves(called.arguments))[:_MOST_PLACES]:
            if keys and vocabulary.has("field.id", vocabulary.name_words(keys[-1])[-1:]):
                yield str(value)[:200]


def _texts(arguments: Any, chars: int) -> list[str]:
    return [value[:chars] for _, value in leaves(arguments) if isinstance(value, str)][:20]
