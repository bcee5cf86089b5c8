"""Reading parts of a safetensors file. The library maps the whole file, and what is mapped counts as memory used."""

import json
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Tensors:
    """For float16 tensors, which the base's and ours all are."""

    def __init__(self, path: str) -> None:
        self._path = path
        with open(path, "rb") as file:
            length = int.from_bytes(file.read(4), "little")
            file.seek(8)
            self._header, self._start = json.loads(file.read(length)), 8 + length

    def __contains__(self, name: str) -> bool:
        return name in self._header

    def __getitem__(self, name: str) -> Floats:
        entry = self._header[name]
        flat = np.fromfile(self._path, "<f2", math.prod(entry["shape"]), offset=self._start + entry["data_offsets"][0])
        return flat.astype(np.float32).reshape(entry["shape"])

    def rows(self, name: str, numbers: Sequence[int]) -> Floats:
        entry, rows = self._header[name], []
        size = 2 * entry["shape"][1]
        with open(self._path, "rb", buffering=0) as file:
            for number in numbers:
                file.seek(self._start + entry["data_offsets"][0] + number * size)
                rows.append(file.read(size))
        return np.frombuffer(b"".join(rows), "<f2").astype(np.float32).reshape(len(numbers), size // 2)
