"""Reading parts of a safetensors file. The library maps the whole file, and what is mapped counts as memory used."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


class Tensors:
    def __init__(self, path: str) -> None:
        self._path = path
        with open(path, "rb") as file:
            length = int.from_bytes(file.read(4), "little")
            file.seek(8)
            self._header, self._start = json.loads(file.read(length)), 8 + length

    def __contains__(self, name: str) -> bool:
        return name in self._header

    def __getitem__(self, name: str) -> Floats:
        kind, shape, start = self._place(name)
        return np.fromfile(self._path, kind, math.prod(shape), offset=start).astype(np.float32).reshape(shape)

    def rows(self, name: str, numbers: Sequence[int]) -> Floats:
        kind, (height, width), start = self._place(name)
        if max(numbers, default=0) >= height:
            raise IndexError(f"{name} has only {height} rows")
        size, rows = kind.itemsize * width, []
        with open(self._path, "rb", buffering=0) as file:
            for number in numbers:
                file.seek(start + number * size)
                rows.append(file.read(size))
        return np.frombuffer(b"".join(rows), kind).astype(np.float32).reshape(len(numbers), width)

    def _place(self, name: str) -> tuple[np.dtype[Any], list[int], int]:
        entry = self._header[name]
        if entry["dtype"] not in _TYPES:
            raise ValueError(f"weights of the type {entry['dtype']} cannot be read")
        return np.dtype(_TYPES[entry["dtype"]]), entry["shape"], self._start + entry["data_offsets"][0]
