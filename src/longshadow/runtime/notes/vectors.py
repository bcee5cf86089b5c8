"""Recall by meaning, with an embedding function that the caller brings."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from operator import mul

from longshadow.runtime.notes.note import NoteError

Embed = Callable[[str], Sequence[float]]
_FUSION = 60  # the usual constant of reciprocal rank fusion


def embedded(embed: Embed, text: str) -> bytes:
    """As a unit vector, so that a dot product is the cosine."""
    vector = embed(text)
    try:
        numbers = [float(number) for number in vector]
    except (TypeError, ValueError):
        numbers = []
    length = math.hypot(*numbers)
    if not numbers or not math.isfinite(length):
        raise NoteError("the embedding function must take one text and return one list of finite numbers")
    return array("f", (number / (length or 1) for number in numbers)).tobytes()


def nearest(query: bytes, vectors: Iterable[tuple[int, bytes]]) -> list[int]:
    """Vectors of another size came from another model, and are passed over."""
    wanted = array("f", query)
    scored = ((sum(map(mul, wanted, array("f", vector))), n) for n, vector in vectors if len(vector) == len(query))
    return [number for _, number in sorted((pair for pair in scored if pair[0] > 0), reverse=True)]


def fused(*rankings: list[int]) -> list[int]:
    scores: dict[int, float] = {}
    for ranking in rankings:
        for place, number in enumerate(ranking):
            scores[number] = scores.get(number, 0.0) + 1 / (_FUSION + place)
    return sorted(scores, key=lambda number: -scores[number])
