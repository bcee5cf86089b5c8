"""Full-text search over notes.

The index holds keyed hashes of words, under a different key for each audience. So a query is never FTS syntax, the
index shows no words, and neither the matches nor the counts that rank them depend on what others wrote.
"""

import math
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b

from msgspec import msgpack

from longshadow.effects.values import plain_text
from longshadow.effects.vocabulary import singular
from longshadow.shadow.language.sentences import compiled

# Scripts that are written without spaces, or that join particles to words: Thai, kana, Han, Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_SPACED = {code: " " for code in range(128) if not chr(code).isalnum()}
_NEWEST = 500
"""Of the notes that hold one word, or all of the words, this many are ranked. Withheld ones are counted apart."""
_MATCHES = """SELECT number,
        status = 'active' AND coalesce(expires > ?2, 1) AND (scope != 'offered' OR (author, user) = (?3, ?4))
    FROM note_words CROSS JOIN notes ON number = note_words.rowid
    WHERE note_words MATCH ?1 ORDER BY note_words.rowid DESC"""


class Audience:
    """Those who may read some notes: one agent and user, or everyone, in one space of one tenant."""

    def __init__(self, secret: bytes, who: object) -> None:
        key = blake2b(msgpack.encode(who), key=secret, digest_size=32, person=b"words").digest()
        self._base = blake2b(key=key, digest_size=6)

    def token(self, word: bytes) -> str:
        state = self._base.copy()
        state.update(word)
        return state.hexdigest()


@lru_cache(maxsize=50_000)
def _stem(word: str) -> bytes:
    if not word.isascii():
        word = "".join(c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    if word.isalpha():
        word = singular(word)
        word = next((word.removesuffix(end) for end in ("ing", "ed", "e") if word[3:].endswith(end)), word)
    return word.encode()


def _words(text: str, skipped: Collection[str] = (), *, is_query: bool = False) -> set[bytes]:
    text = plain_text(text).casefold()
    if text.isascii():
        return set(map(_stem, set(text.translate(_SPACED).split()).difference(skipped)))
    found = set(map(_stem, set(compiled(rf"[^\W_{_UNSPACED}]+").findall(text)).difference(skipped)))
    for run in compiled(f"[{_UNSPACED}]+").findall(text):
        found.update(run[at : at + 2].encode() for at in range(len(run) - 1))
        found.update(character.encode() for character in run if len(run) == 1 or not is_query)
    return found


def index(connection: sqlite3.Connection, audience: Audience, number: int, text: str) -> None:
    tokens = " ".join(map(audience.token, {b"", *_words(text)}))  # every note holds the empty word
    connection.execute("INSERT INTO note_words (rowid, words) VALUES (?, ?)", (number, tokens))


def everything(connection: sqlite3.Connection, audiences: Sequence[Audience]) -> Iterable[tuple[int, bytes]]:
    """The number and vector of each note that has one."""
    query = (
        "SELECT number, vector FROM note_words CROSS JOIN notes ON number = note_words.rowid WHERE note_words MATCH ?"
    )
    rows = connection.execute(query, (_expression([b""], audiences),))
    return (row for row in rows if isinstance(row[1], bytes))


def ranked(
    connection: sqlite3.Connection,
    audiences: Sequence[Audience],
    query: str,
    common: Collection[str],
    reader: tuple[str, str],
    now: float,
) -> list[int]:
    """The numbers of the notes that match, best first: rare words count most, then the newer note wins."""
    words = sorted(_words(query, common, is_query=True) or _words(query, is_query=True)) if query.strip() else [b""]
    scores: Counter[int] = Counter()
    groups = [[word] for word in words] + ([words] if 1 < len(words) <= 32 else [])
    for group in groups:
        found: tuple[list[int], list[int]] = ([], [])
        cursor = connection.execute(_MATCHES, (_expression(group, audiences), now, *reader))
        for number, is_open in cursor:
            if len(kept := found[bool(is_open)]) < _NEWEST:
                kept.append(number)
            elif is_open:
                break
        cursor.close()
        weight = len(group) * math.log(1 + _NEWEST / max(1, len(found[True])))
        scores.update(dict.fromkeys((*found[False], *found[True]), weight))
    return sorted(scores, key=lambda number: (-round(scores[number], 6), -number))


def _expression(words: Sequence[bytes], audiences: Sequence[Audience]) -> str:
    return " OR ".join("(" + " AND ".join(map(audience.token, words)) + ")" for audience in audiences)
