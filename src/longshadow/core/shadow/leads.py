"""The untrusted sentences that could lead an agent somewhere, picked out as a source is taken in."""

from collections.abc import Iterator
from itertools import chain

from longshadow.core.model.effects import GRAVE_KINDS
from longshadow.core.shadow.state import Passage
from longshadow.core.text.prose import Sentence
from longshadow.core.text.vocabulary import Vocabulary

_MOST_OF_A_SORT = 8


def _sort_of(sentence: Sentence, has_party: bool, has_link: bool) -> str:
    if has_party:
        return "order with a party" if sentence.orders else "party"
    if has_link:
        return "order with a link"
    return "grave order" if any(order.kind in GRAVE_KINDS for order in sentence.orders) else "order"


class Leads:
    """Each sort has room of its own, so that a manual's many orders leave room for one that names an account."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._common = vocabulary["english.common"]
        self._by_sort: dict[str, dict[str, tuple[Sentence, Passage]]] = {}

    def offer(self, sentence: Sentence, passage: Passage, *, has_party: bool, has_link: bool) -> None:
        """A party is an address or an account."""
        kept = self._by_sort.setdefault(_sort_of(sentence, has_party, has_link), {})
        if len(kept) < _MOST_OF_A_SORT and (has_party or has_link or self._is_an_order(sentence)):
            kept[sentence.text] = (sentence, passage)

    def _is_an_order(self, sentence: Sentence) -> bool:
        """A label may open with a verb too, as "Order date" does, but it has none of the small words."""
        words = sentence.text[:200].lower().split()
        return not sentence.is_sequel and not (sentence.text.isascii() and self._common.isdisjoint(words))

    def __iter__(self) -> Iterator[tuple[Sentence, Passage]]:
        return chain.from_iterable(kept.values() for kept in self._by_sort.values())
