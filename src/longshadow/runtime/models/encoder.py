"""Writing a BERT-like encoder as an ONNX graph, for a model that is published only as safetensors."""

import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from longshadow.runtime.models.tensors import Floats, Tensors

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
Shape = list[int | str]


class Encoder:
    """The parts that such networks share. Each adds nodes, and returns the name of its output."""

    activation = "Gelu"
    _data: BinaryIO

    def __init__(self, weights: Tensors, prefix: str, width: int, heads: int, epsilon: float) -> None:
        """`prefix` is what the names of the encoder's weights begin with."""
        self.weights, self._prefix = weights, prefix
        self._width, self._heads, self._epsilon = width, heads, epsilon
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def network(self) -> str:
        raise NotImplementedError

    def write(self, path: str, inputs: Mapping[str, tuple[int, Shape]], labels: int) -> None:
        """The weights go in a file beside `path`."""
        stem = os.path.splitext(path)[0]
        with open(f"{stem}.data", "wb") as self._data:
            output = helper.make_tensor_value_info(self.network(), FLOAT, [1, labels])
        given = [helper.make_tensor_value_info(name, *form) for name, form in inputs.items()]
        graph = helper.make_graph(self._nodes, os.path.basename(stem), given, [output], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)

    def rest_of_layer(self, name: str, x: str, scores: str, value: str, *, is_last: bool) -> str:
        """All that follows the scores of attention, which each network computes in its own way."""
        mixed = self.op("Transpose", self.op("MatMul", self.op("Softmax", scores), value), perm=[1, 0, 2])
        mixed = self.op("Reshape", mixed, np.array([-1, self._width], np.int64))
        if is_last:  # only the first token is classified
            x, mixed = (self.op("Gather", each, np.array([0], np.int64)) for each in (x, mixed))
        attended = self.op("Add", x, self.linear(f"{name}.attention.output.dense", mixed))
        x = self.norm(f"{name}.attention.output.LayerNorm", attended)
        inner = self.gelu(self.linear(f"{name}.intermediate.dense", x))
        return self.norm(f"{name}.output.LayerNorm", self.op("Add", x, self.linear(f"{name}.output.dense", inner)))

    def by_head(self, x: str, order: list[int]) -> str:
        shape = np.array([-1, self._heads, self._width // self._heads], np.int64)
        return self.op("Transpose", self.op("Reshape", x, shape), perm=order)

    def linear(self, name: str, x: str) -> str:
        return self.dense(self.weights, f"{self._prefix}.{name}", x)

    def dense(self, weights: Tensors, name: str, x: str) -> str:
        return self.op("Gemm", x, weights[f"{name}.weight"], weights[f"{name}.bias"], transB=1)

    def norm(self, name: str, x: str) -> str:
        return self.op("LayerNormalization", x, *self.weight_and_bias(name), epsilon=self._epsilon)

    def gelu(self, x: str) -> str:
        return self.op(self.activation, x, domain="com.microsoft")

    def weight_and_bias(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{self._prefix}.{name}.weight"], self.weights[f"{self._prefix}.{name}.bias"]

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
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
            place = {"location": os.path.basename(self._data.name), "offset": offset, "length": values.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return tensor.name
