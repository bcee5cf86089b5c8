"""Which of the sources that a text shares something with it draws on, and what shows that."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from longshadow.core.model.lineage import Basis, TiedBy
from longshadow.core.shadow.lineage.wording import Likeness, telling_words
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.scan import Scan
from longshadow.core.text.terms import words_of

Place = tuple[int, int]
Bases = dict[tuple[str, Basis], Place | None]
"""The source and passage where each term was seen, on each basis."""
_SAID = ("user", "operator")
_ORDERS = ("order", "run")
_SUSPECT = ("prose", "order", "correspondent", "private")
_MOST_SHOWN = 12


class Shared(NamedTuple):
    by: TiedBy
    terms: list[str]
    """The most telling first."""


def ties_of(scan: Scan, bases: Bases, shadow: Shadow, *, is_said: bool) -> dict[int, Shared]:
    """By source. What a person said comes from no source, unless a carrier brought their words here."""
    likeness = Likeness("" if is_said else scan.text, shadow)
    terms = _telling_terms(scan, bases, likeness, shadow, is_said=is_said)
    values, names, guesses = terms["value"], terms["name"], terms["guess"]
    worded = {source: likeness.words(marks) for source, marks in likeness.alike.items()}
    ties = _joined({"value": values, "wording": worded, "name": names})
    is_suspect = any(basis in _SUSPECT and place and place[0] in ties for (_, basis), place in bases.items())
    is_adrift = shadow.state.untrusted and not (is_said or worded or is_suspect)
    for source, words in (_guesses(likeness, shadow) if is_adrift else {}).items():
        guesses[source] += words
    for source, marks in likeness.strays().items():
        guesses[source] += likeness.words(marks)
    return _joined({"value": values, "wording": worded, "name": names, "guess": guesses})


def _guesses(likeness: Likeness, shadow: Shadow) -> dict[int, list[str]]:
    """For a text that is reworded past recognition, or made up: the closest, or with next to nothing, the latest."""
    guesses = {source: likeness.words(marks) for source, marks in likeness.faint.items()}
    latest = shadow.state.untrusted
    is_ruled_out = latest in shadow.state.sketched and any(len(marks) > 1 for marks in likeness.faint.values())
    return guesses if is_ruled_out else {latest: [], **guesses}


def _joined(kinds: Mapping[TiedBy, Mapping[int, Iterable[str]]]) -> dict[int, Shared]:
    """Each source goes by the first kind that has it."""
    ties: dict[int, Shared] = {}
    for by, sources in kinds.items():
        for source, terms in sorted(sources.items()):
            known = ties.get(source, Shared(by, []))
            ties[source] = Shared(known.by, list(dict.fromkeys([*known.terms, *terms]))[:_MOST_SHOWN])
    return ties


def _telling_terms(
    scan: Scan, bases: Bases, likeness: Likeness, shadow: Shadow, *, is_said: bool
) -> dict[TiedBy | None, dict[int, list[str]]]:
    """The values, names and phrases, by the tie that each makes. Those that chance accounts for make none."""
    terms: dict[TiedBy | None, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    said_here = {term for (term, basis), place in bases.items() if basis in _SAID and not place}
    openers = cache(lambda: {word for part in sentences(scan.text) for word in words_of(part[:50])[:1]})
    for (term, basis), place in sorted(bases.items()):
        if place and term not in said_here and (basis in _SAID or not is_said):
            by = "value" if term in scan.values else _tie_by(term, basis, openers, likeness, shadow)
            terms[by][place[0]].append(term)
    return terms


def _tie_by(
    term: str, basis: Basis, openers: Callable[[], set[str]], likeness: Likeness, shadow: Shadow
) -> TiedBy | None:
    if term.startswith("day:"):
        return "name" if basis in _ORDERS else None
    words = telling_words(term.removeprefix("print:"), shadow)
    if all(map(likeness.explains, words)) or (len(term) < 3 and likeness.alike):
        return None
    if not (term.isalpha() and term in openers()):
        return "name"
    # Any word has a capital at the start of a sentence, so only its rarity speaks for its being a name.
    if term in shadow.vocabulary.verbs:
        return None
    return "name" if basis in _ORDERS else "guess" if all(map(likeness.is_rare, words)) else None
