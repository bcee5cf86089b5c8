"""The base model's tokenizer, without holding its 250,000 pieces.

Loaded whole it takes most of a second and hundreds of megabytes. A text can only be cut into pieces that occur in it,
so those are looked up in a sorted file, and a tokenizer of just them gives the same answer.
"""

import json
import os

import numpy as np
from tokenizers import Tokenizer, models

_LONGEST_PIECE = 16
_UNKNOWN, _SPECIAL = 3, 4
"""The id of an unknown piece, and how many ids at the start are marks that no text may spell."""


def write_pieces(tokenizer_file: str, folder: str) -> None:
    with open(tokenizer_file, encoding="utf-8") as file:
        settings = json.load(file)
    vocabulary = settings["model"]["vocab"]
    ids = sorted(range(_SPECIAL, len(vocabulary)), key=lambda id: vocabulary[id][0])
    np.save(os.path.join(folder, "pieces.npy"), np.array([vocabulary[id][0].encode() for id in ids]))
    np.save(os.path.join(folder, "ids.npy"), np.array(ids, np.int32))
    np.save(os.path.join(folder, "scores.npy"), np.array([vocabulary[id][1] for id in ids]))
    settings["model"]["vocab"], settings["added_tokens"] = vocabulary[:_SPECIAL], []
    with open(os.path.join(folder, "splitter.json"), "w", encoding="utf-8") as file:
        json.dump(settings, file)


class Pieces:
    def __init__(self, folder: str) -> None:
        self._pieces, self._ids, self._scores = (
            np.load(os.path.join(folder, f"{name}.npy"), mmap_mode="r") for name in ("pieces", "ids", "scores")
        )
        self._splitter = Tokenizer.from_file(os.path.join(folder, "splitter.json"))
        self._unknown = ("", float(self._scores.min()))

    def ids(self, text: str) -> list[int]:
        normal = self._splitter.normalizer.normalize_str(text.encode(errors="replace").decode())
        words = [word for word, _ in self._splitter.pre_tokenizer.pre_tokenize_str(normal)]
        parts = {
            word[start:end].encode()
            for word in set(words)
            for start in range(len(word))
            for end in range(start + 1, min(start + _LONGEST_PIECE, len(word)) + 1)
        }
        wanted = np.array([part for part in parts if len(part) <= self._pieces.itemsize], self._pieces.dtype)
        places = np.searchsorted(self._pieces, wanted).clip(max=len(self._pieces) - 1)
        found = np.unique(places[self._pieces[places] == wanted])
        pieces = (piece.decode() for piece in self._pieces[found])
        model = models.Unigram([self._unknown, *zip(pieces, self._scores[found].tolist(), strict=True)], 0, False)
        ids = [_UNKNOWN, *self._ids[found].tolist()]
        return [ids[token.id] for word in words for token in model.tokenize(word)]
