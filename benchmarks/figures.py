"""What a benchmark reports."""

import operator
from typing import Literal, NamedTuple

_BOUNDS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


class UnavailableError(Exception):
    """Something that the benchmark needs is not on this machine."""


class Figure(NamedTuple):
    what: str
    detail: str
    value: float
    bound: Literal["at most", "under", "at least"]
    target: float | None
    unit: str = "×"

    @property
    def holds(self) -> bool:
        return self.target is None or _BOUNDS[self.bound](self.value, self.target)

    @property
    def row(self) -> str:
        value = f"{self.value:,.{2 if self.value < 10 else 1 if self.value < 100 else 0}f}{self.unit}"
        if self.target is None:
            return f"| {self.what} | {self.detail} | {value} | none | |"
        target = f"{self.bound} {self.target:,g}{self.unit}"
        return f"| {self.what} | {self.detail} | {value} | {target} | {'yes' if self.holds else '**no**'} |"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.2f} ms"


def require(holds: bool, what: str) -> None:
    """A fast wrong answer is no result."""
    if not holds:
        raise RuntimeError(f"the benchmark is void: {what}")
