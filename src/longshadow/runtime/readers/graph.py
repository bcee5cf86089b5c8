"""Writes the base model, with our adapters merged in, as an ONNX graph of 8-bit weights.

The hub has no ONNX form of it. training/network.py is the same network, for training.
"""

import math
import os

import numpy as np

from longshadow.runtime.models.encoder import FLOAT, INT64, Encoder, Shape
from longshadow.runtime.models.tensors import Floats, Tensors
from longshadow.runtime.readers.base import GRAPH

_LAYERS, _WIDTH, _HEADS, _EPSILON = 12, 768, 12, 1e-7
_BLOCK = 128
"""Weights and activations get a scale for each block of this many, as a few of DeBERTa's are far above the rest."""


def write_graph(base: Tensors, adapters: Tensors, folder: str) -> None:
    """`buckets` stands for each distance between two tokens, and `places` says which of them each pair has."""
    inputs: dict[str, tuple[int, Shape]] = {
        "embedded": (FLOAT, ["length", _WIDTH]),
        "buckets": (INT64, ["distances"]),
        "places": (INT64, [_HEADS, "length", "length"]),
    }
    _Deberta(base, adapters).write(os.path.join(folder, GRAPH), inputs, len(adapters["head.bias"]))


class _Deberta(Encoder):
    def __init__(self, base: Tensors, adapters: Tensors) -> None:
        super().__init__(base, "deberta", _WIDTH, _HEADS, _EPSILON)
        self._adapters = adapters

    def network(self) -> str:
        x = self.norm("embeddings.LayerNorm", "embedded")
        for layer in range(_LAYERS):
            x = self._layer(f"encoder.layer.{layer}", x, is_last=layer == _LAYERS - 1)
        pooled = self.gelu(self.dense(self.weights, "pooler.dense", x))
        return self.op("Softmax", self.dense(self._adapters, "head", pooled))

    def _layer(self, name: str, x: str, *, is_last: bool) -> str:
        query, key, value = (
            self.by_head(self.linear(f"{name}.attention.self.{part}_proj", x), [1, 0, 2])
            for part in ("query", "key", "value")
        )
        by_content = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 2, 1]))
        from_query = self._by_distance(query, self._positions(f"{name}.attention.self.key_proj"))
        # Seen from the key, each distance has the other sign.
        turned = np.roll(self._positions(f"{name}.attention.self.query_proj")[::-1], 1, axis=0)
        from_key = self.op("Transpose", self._by_distance(key, turned), perm=[0, 2, 1])
        scale = np.array(1 / math.sqrt(3 * _WIDTH // _HEADS), np.float32)
        scores = self.op("Mul", self.op("Sum", by_content, from_query, from_key), scale)
        return self.rest_of_layer(name, x, scores, value, is_last=is_last)

    def _positions(self, name: str) -> Floats:
        """From the base alone, as in training."""
        rows = self.weights["deberta.encoder.rel_embeddings.weight"]
        rows = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + _EPSILON)
        scale, shift = self.weight_and_bias("encoder.LayerNorm")
        weight, bias = self.weight_and_bias(name)
        return np.asarray((rows * scale + shift) @ weight.T + bias, np.float32)

    def _by_distance(self, x: str, table: Floats) -> str:
        rows = self.op("Cast", self.op("Gather", table.astype(np.float16), "buckets"), to=FLOAT)
        return self.op("GatherElements", self.op("MatMul", x, self.by_head(rows, [1, 2, 0])), "places", axis=2)

    def linear(self, name: str, x: str) -> str:
        weight, bias = self.weight_and_bias(name)
        if f"{name}.up" in self._adapters:
            weight += self._adapters[f"{name}.up"] @ self._adapters[f"{name}.down"]
        blocks = weight.reshape(len(weight), -1, _BLOCK)
        scales = np.abs(blocks).max(-1, keepdims=True).clip(min=1e-8) / 127
        levels = (np.rint(blocks / scales) + 128).astype(np.uint8)
        sizes = {"N": weight.shape[0], "K": weight.shape[1], "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self.op("MatMulNBits", x, levels, scales.ravel(), domain="com.microsoft", **sizes)
        return self.op("Add", product, bias)
