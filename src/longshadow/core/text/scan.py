"""One reading of a text that is being stored. Each slow pattern sees only the stretches where it could match."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from longshadow.core.text import terms
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.language.sentences import quoted_strings, sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import find_values, normal_name

# Too long to be the "of" or "de" inside a name, and no part of any value or id.
_PLAIN_WORDS = r" [a-z ]{4,} "
_FIELD_BREAK = r"[\n{}\[\]:,'\"](?:(?<=[\n{}\[\]])|(?<=[:,]) |(?<=['\"])[:,])"
_NEAR_DIGITS = 32
_SHORT_TEXT = 600


class Scan:
    def __init__(self, text: str) -> None:
        """`text` is in plain form."""
        self.text, self.values = text, set[str]()
        marked, rest, at = _without_plain_words(text), [], 0
        for type, value, start, end in find_values(marked):
            self.values.add(terms.value_term(type, value))
            rest.append(marked[at:start])
            at = end
        self._rest = " | ".join([*rest, marked[at:]])

    @cached_property
    def prints(self) -> set[str]:
        return terms.all_fingerprints(self.text) if len(self.text) < _SHORT_TEXT else terms.fingerprints(self.text)

    @cached_property
    def terms(self) -> set[str]:
        """Every term that a later call might take from the text, and its fingerprints."""
        return self.names | self.prints | date_terms(" | ".join(_near_digits(self.text)))

    @cached_property
    def names(self) -> set[str]:
        text, found = self.text, self.values | terms.prose_terms(self._rest)
        if any(mark in text for mark in "'\"“‘「"):
            found.update(map(normal_name, quoted_strings(text)))
        fields = (field.strip(" -'\"\t") for field in compiled(_FIELD_BREAK).split(text) if len(field) <= 120)
        found.update(normal_name(field) for field in fields if field)
        return found

    @cached_property
    def sentences_with_values(self) -> list[str]:
        places = (match.start() for match in compiled(r"[@:.\d](?=\S)").finditer(self.text)) if self.values else ()
        return [sentence for sentence in self.sentences_at(places) if terms.value_terms(_without_plain_words(sentence))]

    def sentences_at(self, places: Iterable[int]) -> Iterator[str]:
        """The sentences that hold these positions, which ascend, and perhaps some beside them."""
        text, end = self.text, 0
        for place in places:
            if place >= end:
                start = max(end, text.rfind(". ", end, place) + 1)
                end = text.find(". ", place) + 1 or len(text)
                yield from sentences(text[start:end])


def _without_plain_words(text: str) -> str:
    return " | ".join(compiled(_PLAIN_WORDS).split(text))


def _near_digits(text: str) -> Iterator[str]:
    start = end = 0
    for match in compiled(r"\d\d*").finditer(text):
        if match.start() - _NEAR_DIGITS > end:
            yield text[start:end]
            start = match.start() - _NEAR_DIGITS
        end = match.end() + _NEAR_DIGITS
    yield text[start:end]
