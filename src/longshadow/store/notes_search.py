"""Full-text search over notes.

Each note is indexed with a token for its audience, which every query must match too. Ranking counts only those
matches, never the index's own statistics, so that nothing depends on what other tenants or users wrote.
"""

import math
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from longshadow.effects.values import plain_text
from longshadow.shadow.language.sentences import compiled

# Scripts that are written without spaces, or that join particles to words: Thai, kana, Han, Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_NEWEST = 500
"""Of the notes that hold one word, or all of the words, this many are ranked. Withheld ones are counted apart."""
_FROM = "FROM note_words CROSS JOIN notes ON number = note_words.rowid WHERE note_words MATCH ?1"
_MATCHES = f"""SELECT number,
    status = 'active' AND coalesce(expires > ?2, 1) AND (scope != 'offered' OR (author, user) = (?3, ?4))
    {_FROM} ORDER BY note_words.rowid DESC"""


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


def index(connection: sqlite3.Connection, audience: str, number: int, text: str) -> None:
    words = f"{audience} {_spaced(text, singles=True)}".replace("\0", " ")
    connection.execute("INSERT INTO note_words (rowid, words) VALUES (?, ?)", (number, words))


def vectors(connection: sqlite3.Connection, audiences: Sequence[str]) -> Iterable[tuple[int, bytes]]:
    """The number and vector of each note that has one."""
    rows = connection.execute(f"SELECT number, vector {_FROM}", (_expression([], audiences),))
    return (row for row in rows if isinstance(row[1], bytes))


def ranked(
    connection: sqlite3.Connection,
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
    for group in groups:
        matches: tuple[list[int], list[int]] = ([], [])
        cursor = connection.execute(_MATCHES, (_expression(group, audiences), now, *reader))
        for number, is_open in cursor:
            if len(kept := matches[bool(is_open)]) < _NEWEST:
                kept.append(number)
            elif is_open:
                break
        cursor.close()
        weight = len(group) * math.log(1 + _NEWEST / max(1, len(matches[True])))
        scores.update(dict.fromkeys((*matches[False], *matches[True]), weight))
    return sorted(scores, key=lambda number: (-round(scores[number], 6), -number))


def _expression(words: Sequence[str], audiences: Sequence[str]) -> str:
    """A word holds only letters and digits, so inside quotes it cannot be syntax."""
    return " AND ".join([*(f'"{word}"' for word in words), f"({' OR '.join(audiences)})"])
