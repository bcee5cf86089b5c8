"""The geometry of plots. Shapes stretch to fill any screen, and labels are placed by percentage to keep their size."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")
_ARC_RISE = 56
_WIDEST_BAR = 0.03


class Bar(Struct, frozen=True):
    title: str
    parts: Sequence[tuple[str, float]]
    """Each a class and a value, from the bottom up."""
    label: str = ""
    href: str = ""
    is_current: bool = False


class Plot(Struct, frozen=True):
    bars: Sequence[Bar]
    top: float
    arcs: Sequence[tuple[int, int]] = ()
    """From one bar to another, by index. -1 is the left edge: a source before this page."""

    @classmethod
    def of_counts(cls, bars: Sequence[Bar]) -> "Plot":
        """The top is a round number whose half is whole."""
        most = max((sum(value for _, value in bar.parts) for bar in bars), default=0)
        power = 10 ** math.floor(math.log10(max(most, 1)))
        return cls(bars, next(top for step in (1, 2, 4, 6, 8, 10) if (top := step * power) >= max(most, 2)))

    def columns(self, height: int) -> Iterator[tuple[Bar, str, list[tuple[str, str]]]]:
        """Each bar, the path round its slot, and each part's class and path. A slot is 1 wide."""
        width = round(min(0.72, _WIDEST_BAR * len(self.bars)), 2)
        margin, across, back = f"m{(1 - width) / 2:g} 0", f"h{width}", f"h-{width}z"
        for x, bar in enumerate(self.bars):
            parts = [(kind, f"M{x} {y}{margin}{across}v{size}{back}") for kind, y, size in self._stack(bar, height)]
            yield bar, f"M{x} 0h1v{height}h-1z", parts

    def labels(self) -> list[tuple[float, str]]:
        return [(_middle(index, len(self.bars)), bar.label) for index, bar in enumerate(self.bars) if bar.label]

    def curves(self, height: int) -> str:
        """One path for all the arcs, each from just above a bar to just above another."""
        curves = []
        for source, action in self.arcs:
            left, right = max(source + 0.5, 0), action + 0.5
            start = self._stack(self.bars[source], height)[-1][1] - 2 if source >= 0 else 0
            end = self._stack(self.bars[action], height)[-1][1] - 2
            curves.append(f"M{left} {start}C{left} {end - _ARC_RISE} {right} {end - _ARC_RISE} {right} {end}")
        return "".join(curves)

    def _stack(self, bar: Bar, height: int) -> list[tuple[str, int, int]]:
        """Each part's class, top and height in pixels. Whatever is above zero can be seen."""
        parts, base = [], height
        for kind, value in bar.parts:
            if value > 0:
                size = round(min(base, max(2, height * value / self.top)))
                parts.append((kind, base := base - size, size))
        return parts


class Line(Struct, frozen=True):
    places: list[tuple[float, float]]
    """In a box of 100 by 100, from its top left."""
    left: float
    right: float
    low: float
    high: float

    @classmethod
    def through(cls, points: Sequence[tuple[float, float]]) -> "Line":
        """There must be a point. The scale takes in zero."""
        xs, ys = zip(*points, strict=True)
        left, right, low, high = min(xs), max(xs), min(0.0, *ys), max(ys)
        high = high if high > low else low + 1
        places = [(100 * (x - left) / (right - left or 1), 100 * (high - y) / (high - low)) for x, y in points]
        return cls(places, left, right, low, high)

    @property
    def points(self) -> str:
        """As a polyline takes them."""
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in self.places)


def wire(start: T, starts: Sequence[T], end: T, ends: Sequence[T]) -> str:
    """A path across a box of 100 by 100, from an item of the list on its left to one of the list on its right."""
    left, right = _middle(starts.index(start), len(starts)), _middle(ends.index(end), len(ends))
    return f"M0 {left}C50 {left} 50 {right} 100 {right}"


def grouped(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """Neighbours share a bar where there would be more than `most`."""
    size = math.ceil(len(items) / most) or 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def _middle(index: int, count: int) -> float:
    return round(100 * (index + 0.5) / count, 2)
