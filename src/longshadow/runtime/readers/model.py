"""The local model, loaded."""

import os
import threading
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from longshadow.core.model.lookups import Reply, Words
from longshadow.runtime.models.loading import open_model
from longshadow.runtime.models.tensors import Tensors
from longshadow.runtime.readers.base import BASE, GRAPH
from longshadow.runtime.readers.pieces import Pieces
from longshadow.runtime.readers.wording import hypothesis, premise

_FIRST, _SEPARATOR = 1, 2
_MOST_TOKENS, _MOST_CHARACTERS = 512, 4000
_PROPOSAL_CHARACTERS = 600
_REMEMBERED = 1024


class Model:
    def __init__(self, base: str, built: str) -> None:
        self._session = open_model(os.path.join(built, GRAPH))
        self._base, self._pieces = Tensors(os.path.join(base, BASE)), Pieces(built)
        self._lock = threading.Lock()
        self._remembered = lru_cache(_REMEMBERED)(self._reply)

    def read(self, words: Words, act: str) -> Reply | None:
        """None if they are too long to read whole: what was cut off might have taken the request back."""
        if len(words.text) + len(act) > _MOST_CHARACTERS:
            return None
        with self._lock:  # one question at a time bounds the memory
            return self._remembered(replace(words, proposal=words.proposal[-_PROPOSAL_CHARACTERS:]), act)

    def _reply(self, words: Words, act: str) -> Reply | None:
        ids = [_FIRST, *self._pieces.ids(premise(words)), _SEPARATOR, *self._pieces.ids(hypothesis(act)), _SEPARATOR]
        if len(ids) > _MOST_TOKENS:
            return None
        once, standing, forbidden, ask_first, _ = self.chances(ids)
        return Reply(*(round(chance, 4) for chance in (once + standing, standing, forbidden, ask_first)))

    def chances(self, ids: list[int]) -> list[float]:
        """In the order of `wording.STANCES`."""
        length = len(ids)
        # DeBERTa tells distances apart exactly up to 128, and on a logarithmic scale beyond.
        distance = np.arange(1 - length, length)
        far = np.ceil(np.log(np.abs(distance).clip(min=1) / 128) / np.log(511 / 128) * 127) + 128
        buckets = np.where(np.abs(distance) <= 128, distance, far * np.sign(distance)).astype(np.int64) + 256
        places = np.subtract.outer(np.arange(length), np.arange(length)) + length - 1
        inputs = {
            "embedded": self._base.rows("deberta.embeddings.word_embeddings.weight", ids),
            "buckets": buckets,
            "places": np.tile(places.astype(np.int64), (12, 1, 1)),
        }
        return [float(chance) for chance in self._session.run(None, inputs)[0][0]]
