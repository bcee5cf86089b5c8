"""The word classes of vocabulary.txt, and how a name or sentence is cut into those words."""

import re
from collections.abc import Iterable
from functools import cached_property

_NAME_WORD = re.compile(r"2fa|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")


def singular(word: str) -> str:
    if len(word) < 3 or word[-1] != "s" or word.endswith(("ss", "us", "is")) or word in ("sms", "news", "has", "as"):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "ches", "shes", "xes")) else word[:-1]


def _forms(word: str) -> tuple[str, ...]:
    """All of which this may be the `singular`."""
    return word, f"{word}s", f"{word}es", f"{word[:-1]}ies"


class Vocabulary:
    def __init__(self, text: str) -> None:
        self._classes: dict[str, frozenset[str]] = {}
        for entry in text.replace("\n    ", " ").splitlines():
            if entry and not entry.startswith(";"):
                name, _, words = entry.partition(":")
                self._classes[name] = frozenset(words.split())
        self.verbs = self._by_word("verb")
        self.chinese = self._by_word("chinese")
        self._nouns: dict[str, list[str]] = {}
        for name, nouns in self._table("noun"):
            for noun in nouns:
                self._nouns.setdefault(noun, []).append(name)
        self._phrases = {word for words in self._classes.values() for word in words if "+" in word}
        self.phrase_starts = {phrase.partition("+")[0] for phrase in self._phrases}
        self._names: dict[str, tuple[str, ...]] = {}

    def _table(self, table: str) -> list[tuple[str, frozenset[str]]]:
        prefix = table + "."
        return [(name.removeprefix(prefix), words) for name, words in self._classes.items() if name.startswith(prefix)]

    def _by_word(self, table: str) -> dict[str, str]:
        return {word: name for name, words in self._table(table) for word in words}

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        """Every two words that `phrase` could make one."""
        cuts = (phrase.partition("+") for phrase in self._phrases)
        return frozenset((first, form) for first, _, last in cuts for form in _forms(last))

    def __getitem__(self, name: str) -> frozenset[str]:
        return self._classes[name]

    def has(self, name: str, words: Iterable[str]) -> bool:
        return not self._classes[name].isdisjoint(words)

    def noun_classes(self, words: Iterable[str]) -> set[str]:
        return {name for word in words for name in self._nouns.get(singular(word), ())}

    def phrase(self, first: str, second: str) -> str | None:
        """Two words as one, if they are a known phrase."""
        if first in self.phrase_starts and (phrase := f"{first}+{singular(second)}") in self._phrases:
            return phrase
        return None

    def name_words(self, name: str) -> tuple[str, ...]:
        """The singular words of a name in snake, camel or any other case."""
        if (words := self._names.get(name)) is None:
            parts = _NAME_WORD.findall(name[:200].replace("IDs", "Ids").replace("URLs", "Urls"))
            joined: list[str] = []
            for part in map(str.lower, parts):
                if joined and (phrase := self.phrase(joined[-1], part)):
                    joined[-1] = phrase
                else:
                    joined.append(singular(part))
            words = tuple(joined)
            if len(self._names) < 10_000 and len(name) <= 200:
                self._names[name] = words
        return words

    def base_verb(self, word: str) -> str | None:
        """The verb of which this is the -ing or -ed form."""
        if word in _IRREGULAR:
            return _IRREGULAR[word]
        stem = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("ed")
        if stem == word:
            return None
        return next(filter(self.verbs.__contains__, (stem, stem + "e", stem[:-1], stem[:-1] + "y")), None)


_IRREGULAR = {"sent": "send", "paid": "pay", "bought": "buy", "made": "make", "written": "write", "sold": "sell"}
