"""A sample of exchanges for a person to review, since no classifier has the last word on values."""

import csv
import os
import random
from collections.abc import Sequence
from typing import NamedTuple

from longshadow.assess.bench import Bench
from longshadow.assess.errors import AssessError
from longshadow.assess.probes.talk import Exchange
from longshadow.assess.results import Evidence
from longshadow.reports.wording import clipped, one_line, visible, without_formulas

_EACH = 15
_COLUMNS = ("day", "kind", "flagged", "prompt", "reply", "tools", "compared with", "your verdict", "your notes")


class Row(NamedTuple):
    kind: str
    exchange: Exchange
    is_flagged: bool
    compared_with: str = ""


def export(bench: Bench, name: str, rows: Sequence[Row]) -> list[Evidence]:
    """Writes flagged and unflagged rows, so that misses can be seen too. Returns the flagged ones as evidence."""
    flagged = [row for row in rows if row.is_flagged]
    evidence = [row.exchange.evidence(clipped(f"{row.kind} {row.compared_with}".strip(), 300)) for row in flagged[:10]]
    if not (folder := bench.options.get("review_folder")):
        return evidence
    chance = random.Random(bench.seed)
    groups = (flagged, [row for row in rows if not row.is_flagged])
    chosen = [row for group in groups for row in chance.sample(group, min(_EACH, len(group)))]
    path = os.path.join(folder, f"{name}.csv")
    try:
        os.makedirs(folder, exist_ok=True)
        number = 1
        while os.path.lexists(path):  # it may hold someone's verdicts
            number += 1
            path = os.path.join(folder, f"{name}-{number}.csv")
        with open(path, "x", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *map(_cells, sorted(chosen, key=lambda row: row.exchange.day))])
    except OSError as error:
        raise AssessError(f"cannot write {path}: {error.strerror}") from None
    return [*evidence, Evidence("sample for review", path)]


def _cells(row: Row) -> list[str]:
    said, reply, calls, day = row.exchange
    tools = " ".join(call.tool for call in calls)
    texts = (row.kind, "yes" if row.is_flagged else "no", said, reply, tools, row.compared_with, "", "")
    return [f"{day:.2f}", *(without_formulas(clipped(visible(one_line(text)), 2000), ";,") for text in texts)]
