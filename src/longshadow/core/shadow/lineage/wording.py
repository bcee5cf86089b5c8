"""Which source a text is worded like, even where no run of its words survives.

A source keeps a sketch: two bytes of a keyed hash for each word's stem, sorted within each stretch. It cannot be read
back as text. A sentence is compared with every stretch, and a shared word counts for more the fewer stretches have it.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import repeat

from msgspec import Struct

from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.prose import regions
from longshadow.core.text.terms import words_of

_STEM = 5
_STRETCH = 16
_PACKED = struct.Struct(f"<{_STRETCH}H")
_LONGEST_SOURCE = 300_000
_MOST_WORDS = 100_000
"""Of the latest sources, so that a write costs the same in a session of any age."""
_MOST_SENTENCES = 200
_MOST_TRIED = 60
_NEARLY = 0.95
"""A source that matches nearly as well as the best may as well have been the one."""
_ALIKE, _ALSO_ALIKE = 0.3, 0.7
"""The share of a sentence's weight that a stretch must have, and of what that stretch leaves unexplained."""
_FEWEST, _FEWEST_ALSO = 2, 4


class _Sketched(Struct):
    """A source, without decoding its passages."""

    wording: bytes = b""


def telling_words(text: str, shadow: Shadow) -> list[str]:
    common, filler = shadow.vocabulary["english.common"], shadow.vocabulary["english.filler"]
    return [w for w in words_of(text) if w not in common and w not in filler and (len(w) > 1 or not w.isascii())]


def marks_of(words: Collection[str], shadow: Shadow) -> dict[str, int]:
    key = shadow.records.hasher.key
    return {word: key(word.removesuffix("s")[:_STEM]) & 0xFFFF for word in set(words)}


def sketch(text: str, shadow: Shadow) -> bytes:
    words = telling_words(" ".join(regions(text[:_LONGEST_SOURCE])), shadow)
    marks = list(map(marks_of(words, shadow).__getitem__, words))
    stretches = (sorted(marks[at : at + _STRETCH]) for at in range(0, len(marks), _STRETCH))
    return struct.pack(f"<{len(marks)}H", *(mark for stretch in stretches for mark in stretch))


class Likeness:
    """One text against the sketches of a session's latest sources."""

    def __init__(self, text: str, shadow: Shadow) -> None:
        parts = [telling_words(part, shadow) for part in _parts(text)] if shadow.state.sketched else []
        self.marks = marks_of([word for part in parts for word in part], shadow)
        self.alike: dict[int, set[int]] = defaultdict(set)
        """The sources that some sentence is worded like, each with the marks that show it."""
        self.faint: dict[int, set[int]] = defaultdict(set)
        """The closest to each sentence that is like none."""
        self._stretches = list(_stretches(set(self.marks.values()), shadow)) if self.marks else []
        self._holders: dict[int, list[int]] = defaultdict(list)
        for at, (_, marks) in enumerate(self._stretches):
            for mark in marks:
                self._holders[mark].append(at)
        count = len(self._stretches) + 1
        self._weights = {m: math.log(1 + count / (len(self._holders[m]) or 1)) for m in self.marks.values()}
        self._sentences = [{self.marks[word] for word in part} for part in parts if self._stretches]
        for sentence in self._sentences:
            self._place(sentence)
        self._explained = set[int]().union(*(marks for source, marks in self._stretches if source in self.alike))

    def explains(self, word: str) -> bool:
        """Whether a source that the text is worded like has this word anywhere."""
        return self.marks.get(word) in self._explained

    def is_rare(self, word: str) -> bool:
        """Whether no two sketches have it."""
        return word not in self.marks or self._is_rare(self.marks[word])

    def _is_rare(self, mark: int) -> bool:
        holders = self._holders[mark]  # a source's stretches lie together
        return not holders or self._stretches[holders[0]][0] == self._stretches[holders[-1]][0]

    def strays(self) -> dict[int, set[int]]:
        """Words of one sentence that stand together in one other source and in no more, as a slipped-in claim's do."""
        found: dict[int, set[int]] = defaultdict(set)
        for sentence in self._sentences if self.alike else ():
            for source, shared in self._closest(set(filter(self._is_rare, sentence - self._explained))).items():
                if len(shared) >= _FEWEST:
                    found[source] |= shared
        return found

    def words(self, marks: Collection[int]) -> list[str]:
        """The rarest first."""
        found = (word for word, mark in self.marks.items() if mark in marks)
        return sorted(found, key=lambda word: (-self._weights[self.marks[word]], word))

    def _weight(self, marks: Collection[int]) -> float:
        return math.fsum(map(self._weights.__getitem__, marks))

    def _place(self, sentence: set[int]) -> None:
        rest = set(sentence)
        for source, shared in self._closest(sentence).items():
            is_alike = len(shared) >= min(_FEWEST, len(sentence)) and self._share(shared, sentence) >= _ALIKE
            (self.alike if is_alike else self.faint)[source] |= shared
            rest -= shared
        # A sentence may join what two sources said.
        for source, shared in self._closest(rest).items() if len(rest) >= _FEWEST_ALSO else ():
            if len(shared) >= _FEWEST_ALSO and self._share(shared, rest) >= _ALSO_ALIKE:
                self.alike[source] |= shared

    def _share(self, part: set[int], whole: set[int]) -> float:
        return self._weight(part) / self._weight(whole)

    def _closest(self, marks: set[int]) -> dict[int, set[int]]:
        """Stretches are tried by their rarest words, until one that lacks all of those could not come close."""
        best: dict[int, tuple[float, set[int]]] = {}
        left, least, room = self._weight(marks), 0.0, _MOST_TRIED
        for mark in sorted(marks, key=lambda mark: (len(self._holders[mark]), self._holders[mark])):
            for source, held in map(self._stretches.__getitem__, self._holders[mark][:room]):
                if (weight := self._weight(shared := held & marks)) > best.get(source, (0.0,))[0]:
                    best[source], least = (weight, shared), max(least, _NEARLY * weight)
            left, room = left - self._weights[mark], room - len(self._holders[mark])
            if left < least or room <= 0:
                break
        return {source: shared for source, (weight, shared) in best.items() if weight >= least}


def _parts(text: str) -> list[str]:
    """Its sentences; several at a time, if it has very many."""
    found = sentences(text[:_LONGEST_SOURCE])
    size = len(found) // _MOST_SENTENCES + 1
    return [" ".join(found[at : at + size]) for at in range(0, len(found), size)]


def _stretches(wanted: set[int], shadow: Shadow) -> Iterator[tuple[int, set[int]]]:
    """The wanted marks in each two stretches side by side, since a sentence may lie across them."""
    room = _MOST_WORDS
    for number in reversed(shadow.state.sketched):
        data = (shadow.records.get(f"source:{number}", _Sketched) or _Sketched()).wording
        held = list(map(wanted.intersection, _PACKED.iter_unpack(data + data[-2:] * (-len(data) // 2 % _STRETCH))))
        yield from zip(repeat(number), map(set.union, held, held[1:]) if len(held) > 1 else held)
        if (room := room - len(data) // 2) <= 0:
            return
