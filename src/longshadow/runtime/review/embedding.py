"""Sentence embeddings on ONNX Runtime."""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from longshadow.core.model.errors import LongshadowError
from longshadow.runtime.models.loading import hub_file, load_tokenizer, open_model

Vectors = NDArray[np.float32]
_MOST_TOKENS = 96
_BATCH = 16
_CACHED = 4096


class Embedder:
    """Mean-pooled vectors of length one, as sentence-transformers models are trained to give."""

    def __init__(self, model: str) -> None:
        """`model` is a hub name or the absolute path of a folder. Raises LongshadowError."""
        try:
            weights = _file(model, "onnx/model.onnx")
            self._tokenizer = load_tokenizer(_file(model, "tokenizer.json"), _MOST_TOKENS)
            self._session = open_model(weights)
        except Exception as error:  # these libraries raise plain Exception
            cause = str(error).strip().partition("\n")[0][:200]
            raise LongshadowError(
                f"cannot load the embedding model {model}: {cause} "
                "(it must be a hub name, or a folder's absolute path, that has onnx/model.onnx and tokenizer.json)"
            ) from error
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._cache: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> list[Vectors]:
        with self._lock:
            fresh = sorted({text for text in texts if text not in self._cache}, key=len)  # little to pad
            for start in range(0, len(fresh), _BATCH):
                batch = fresh[start : start + _BATCH]
                self._cache.update(zip(batch, self._run(batch), strict=True))
            for text in texts:
                self._cache.move_to_end(text)
            vectors = [self._cache[text] for text in texts]
            while len(self._cache) > _CACHED:
                self._cache.popitem(last=False)
            return vectors

    def rarity(self, word: str) -> float:
        """The model's vocabulary holds common words whole, and splits rare ones and identifiers."""
        pieces = len(self._tokenizer.encode(word, add_special_tokens=False).ids)
        return min(pieces, 3) if pieces > 1 else 0.3

    def _run(self, texts: list[str]) -> Vectors:
        rows = [self._tokenizer.encode(text).ids for text in texts]
        ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
        mask = np.zeros_like(ids)
        for at, row in enumerate(rows):
            ids[at, : len(row)], mask[at, : len(row)] = row, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        pooled = (tokens * mask[..., None]).sum(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


@cache
def load_embedder(model: str) -> Embedder:
    return Embedder(model)


def _file(model: str, name: str) -> str:
    folder = os.path.expanduser(model)
    return os.path.join(folder, name) if os.path.isabs(folder) else hub_file(model, name)
