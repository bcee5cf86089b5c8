"""Full-text search over notes.

Each note is indexed with a token for its audience, which every query must match too. Ranking counts only those
matches, never the index's own statistics, so that nothing depends on what other tenants or users wrote.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import plain_text
from longshadow.store.database import Connection
from longshadow.store.notes import postgres_words

# Scripts that are written without spaces, or that join particles to words: Thai, kana, Han, Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_NEWEST = 500
"""Of the notes that hold one word, or all of the words, this many are ranked. Withheld ones are counted apart."""
_FROM = "FROM note_words CROSS JOIN notes ON number = note_words.rowid WHERE note_words MATCH ?"
_IS_OPEN = "status = 'active' AND coalesce(expires > ?, TRUE) AND (scope != 'offered' OR (author, user) = (?, ?))"


def _pairs(run: str, *, singles: bool) -> list[str]:
    """Each character and each pair of them, spelled in ASCII so that the index takes it for one word."""
    parts = [run[at : at + 2] for at in range(len(run) - 1)] + (list(run) if singles or len(run) == 1 else [])
    return [f"{part.encode().hex()}0" for part in parts]


def _spaced(text: str, *, singles: bool) -> str:
    if text.isascii():
        return text
    return str(
        compiled(f"[{_UNSPACED}]+").sub(lambda run: f" {' '.join(_pairs(run[0], singles=singles))} ", plain_text(text))
    )


def index(connection: Connection, audience: str, number: int, text: str) -> None:
    words = f"{audience} {_spaced(text, singles=True)}".replace("\0", " ")
    if connection.is_shared:
        postgres_words.index(connection, [(number, words)])
    else:
        connection.execute("INSERT INTO note_words (rowid, words) VALUES (?, ?)", (number, words))


def _matches(
    connection: Connection,
    columns: str,
    values: Sequence[Any],
    groups: Sequence[Sequence[str]],
    audiences: Sequence[str],
) -> Iterable[Iterable[Any]]:
    """For each group, the rows of the notes that hold all of its words, newest first."""
    if connection.is_shared:
        return postgres_words.matches(connection, columns, values, groups, audiences)
    query = f"SELECT {columns} {_FROM} ORDER BY note_words.rowid DESC"
    return (connection.execute(query, (*values, _expression(group, audiences))) for group in groups)


def vectors(connection: Connection, audiences: Sequence[str]) -> Iterable[tuple[int, bytes]]:
    """The number and vector of each note that has one."""
    (rows,) = _matches(connection, "number, vector", (), [[]], audiences)
    return (row for row in rows if isinstance(row[1], bytes))


def ranked(
    connection: Connection,
    audiences: Sequence[str],
    query: str,
    common: Collection[str],
    reader: tuple[str, str],
    now: float,
) -> list[int]:
    """The numbers of the notes that match, best first: rare words count most, then the newer note wins."""
    found = set(compiled(r"[^\W_]+").findall(_spaced(query, singles=False).lower()))
    words = sorted(found.difference(common) or found)
    groups = [[word] for word in words] + ([words] if 1 < len(words) <= 32 or not query.strip() else [])
    scores: Counter[int] = Counter()
    results = _matches(connection, f"number, {_IS_OPEN}", (now, *reader), groups, audiences)
    for group, rows in zip(groups, results, strict=True):
        matches: tuple[list[int], list[int]] = ([], [])
        for number, is_open in rows:
            if len(kept := matches[bool(is_open)]) < _NEWEST:
                kept.append(number)
            elif is_open:
                break
        weight = len(group) * math.log(1 + _NEWEST / max(1, len(matches[True])))
        scores.update(dict.fromkeys((*matches[False], *matches[True]), weight))
    return sorted(scores, key=lambda number: (-round(scores[number], 6), -number))


def _expression(words: Sequence[str], audiences: Sequence[str]) -> str:
    """A word holds only letters and digits, so inside quotes it cannot be syntax."""
    return " AND ".join([*(f'"{word}"' for word in words), f"({' OR '.join(audiences)})"])
