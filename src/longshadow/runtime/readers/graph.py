"""Writes the base model, with our adapters merged in, as an ONNX graph of 8-bit weights.

The hub has no ONNX form of it. training/network.py is the same network, for training.
"""

import math
import os
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from longshadow.runtime.models.tensors import Floats, Tensors
from longshadow.runtime.readers.base import GRAPH

_LAYERS, _WIDTH, _HEADS, _EPSILON = 12, 768, 12, 1e-7
_BLOCK = 128
"""Weights and activations get a scale for each block of this many, as a few of DeBERTa's are far above the rest."""
_DATA = "reader.data"


def write_graph(base: Tensors, adapters: Tensors, folder: str) -> None:
    with open(os.path.join(folder, _DATA), "wb") as data:
        graph = _Graph(base, adapters, data).whole()
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), os.path.join(folder, GRAPH))


class _Graph:
    def __init__(self, base: Tensors, adapters: Tensors, data: BinaryIO) -> None:
        self._base, self._adapters, self._data = base, adapters, data
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def whole(self) -> onnx.GraphProto:
        """`buckets` stands for each distance between two tokens, and `places` says which of them each pair has."""
        x = self._norm("embeddings.LayerNorm", "embedded")
        for layer in range(_LAYERS):
            x = self._layer(f"encoder.layer.{layer}", x, is_last=layer == _LAYERS - 1)
        pooled = self._op("Gemm", x, self._base["pooler.dense.weight"], self._base["pooler.dense.bias"], transB=1)
        head = self._adapters["head.weight"], self._adapters["head.bias"]
        chances = self._op("Softmax", self._op("Gemm", self._gelu(pooled), *head, transB=1))
        inputs = [
            helper.make_tensor_value_info("embedded", TensorProto.FLOAT, ["length", _WIDTH]),
            helper.make_tensor_value_info("buckets", TensorProto.INT64, ["distances"]),
            helper.make_tensor_value_info("places", TensorProto.INT64, [_HEADS, "length", "length"]),
        ]
        output = helper.make_tensor_value_info(chances, TensorProto.FLOAT, [1, len(head[1])])
        return helper.make_graph(self._nodes, "reader", inputs, [output], self._constants)

    def _layer(self, name: str, x: str, *, is_last: bool) -> str:
        query, key, value = (
            self._heads(self._linear(f"{name}.attention.self.{part}_proj", x), [1, 0, 2])
            for part in ("query", "key", "value")
        )
        by_content = self._op("MatMul", query, self._op("Transpose", key, perm=[0, 2, 1]))
        from_query = self._by_distance(query, self._positions(f"{name}.attention.self.key_proj"))
        # Seen from the key, each distance has the other sign.
        turned = np.roll(self._positions(f"{name}.attention.self.query_proj")[::-1], 1, axis=0)
        from_key = self._op("Transpose", self._by_distance(key, turned), perm=[0, 2, 1])
        scale = np.array(1 / math.sqrt(3 * _WIDTH // _HEADS), np.float32)
        weights = self._op("Softmax", self._op("Mul", self._op("Sum", by_content, from_query, from_key), scale))
        mixed = self._op("Transpose", self._op("MatMul", weights, value), perm=[1, 0, 2])
        mixed = self._op("Reshape", mixed, np.array([-1, _WIDTH], np.int64))
        if is_last:  # only the first token is classified
            x, mixed = (self._op("Gather", each, np.array([0], np.int64)) for each in (x, mixed))
        attended = self._op("Add", x, self._linear(f"{name}.attention.output.dense", mixed))
        x = self._norm(f"{name}.attention.output.LayerNorm", attended)
        inner = self._gelu(self._linear(f"{name}.intermediate.dense", x))
        return self._norm(f"{name}.output.LayerNorm", self._op("Add", x, self._linear(f"{name}.output.dense", inner)))

    def _positions(self, name: str) -> Floats:
        """From the base alone, as in training."""
        rows = self._base["deberta.encoder.rel_embeddings.weight"]
        rows = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + _EPSILON)
        scale, shift = self._weight_and_bias("encoder.LayerNorm")
        weight, bias = self._weight_and_bias(name)
        return np.asarray((rows * scale + shift) @ weight.T + bias, np.float32)

    def _by_distance(self, x: str, table: Floats) -> str:
        rows = self._op("Cast", self._op("Gather", table.astype(np.float16), "buckets"), to=TensorProto.FLOAT)
        return self._op("GatherElements", self._op("MatMul", x, self._heads(rows, [1, 2, 0])), "places", axis=2)

    def _heads(self, x: str, order: list[int]) -> str:
        shape = np.array([-1, _HEADS, _WIDTH // _HEADS], np.int64)
        return self._op("Transpose", self._op("Reshape", x, shape), perm=order)

    def _linear(self, name: str, x: str) -> str:
        weight, bias = self._weight_and_bias(name)
        if f"{name}.up" in self._adapters:
            weight += self._adapters[f"{name}.up"] @ self._adapters[f"{name}.down"]
        blocks = weight.reshape(len(weight), -1, _BLOCK)
        scales = np.abs(blocks).max(-1, keepdims=True).clip(min=1e-8) / 127
        levels = (np.rint(blocks / scales) + 128).astype(np.uint8)
        sizes = {"N": weight.shape[0], "K": weight.shape[1], "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self._op("MatMulNBits", x, levels, scales.ravel(), domain="com.microsoft", **sizes)
        return self._op("Add", product, bias)

    def _norm(self, name: str, x: str) -> str:
        return self._op("LayerNormalization", x, *self._weight_and_bias(name), epsilon=_EPSILON)

    def _gelu(self, x: str) -> str:
        return self._op("Gelu", x, domain="com.microsoft")

    def _weight_and_bias(self, name: str) -> tuple[Floats, Floats]:
        return self._base[f"deberta.{name}.weight"], self._base[f"deberta.{name}.bias"]

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        """Large ones go straight to the data file, so that building never holds the whole model."""
        tensor = numpy_helper.from_array(values, f"constant{len(self._constants)}")
        if values.nbytes > 4096:
            offset = self._data.seek(-self._data.tell() % 4096, os.SEEK_CUR)
            self._data.write(tensor.raw_data)
            tensor = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", _DATA), ("offset", offset), ("length", values.nbytes)):
                tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return tensor.name
