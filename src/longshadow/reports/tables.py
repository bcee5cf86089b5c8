"""Tables for a terminal."""

import sys
from collections.abc import Iterable, Iterator

from longshadow.reports.wording import visible


def table(rows: Iterable[Iterable[str]], *, figures: bool = False, widest: int = sys.maxsize) -> Iterator[str]:
    """With `figures`, all columns but the first are set right. A cell over `widest` pushes only its own line along."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [min(widest, max(map(len, column))) for column in zip(*cells, strict=True)]
    for name, *rest in cells:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust if figures else str.ljust, rest, widths[1:])]).rstrip()
