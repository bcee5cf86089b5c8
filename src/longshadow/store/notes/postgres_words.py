"""The index of notes' words. SQLite's own tokenizer makes them, so a query finds the same notes on both engines."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from hashlib import blake2b
from typing import Any

from longshadow.store.database import Connection
from longshadow.store.migrations import NOTE_WORDS
from longshadow.store.sqlite_build import name_missing_part, refuse_old_sqlite

_PAGE = 1024
# `+ 0` keeps the planner from walking all tenants' notes in order, in the hope of an early match.
_MATCHES = """SELECT {columns} FROM (
    SELECT rowid FROM note_words WHERE ({any_audience}) AND rowid + 0 < ? ORDER BY rowid + 0 DESC LIMIT {page}
) AS found JOIN notes ON number = rowid ORDER BY number DESC"""


def _tokens(texts: Sequence[str]) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in texts]
    refuse_old_sqlite()
    with closing(sqlite3.connect(":memory:")) as scratch:
        try:
            scratch.execute(NOTE_WORDS)
        except sqlite3.OperationalError as error:
            name_missing_part(error)
            raise
        scratch.execute("CREATE VIRTUAL TABLE tokens USING fts5vocab (note_words, instance)")
        scratch.executemany("INSERT INTO note_words (rowid, words) VALUES (?, ?)", enumerate(texts))
        # Stemming may cut a character in two, so a token is not always text.
        for at, token in scratch.execute("SELECT DISTINCT doc, hex(term) FROM tokens"):
            found[at].append(token)
    return found


def _keys(audience: str, tokens: Iterable[str]) -> list[int]:
    """Each word has a key of its own for each audience, so a search never wades through other people's notes."""
    digests = (blake2b(f"{audience} {token}".encode(), digest_size=8).digest() for token in tokens)
    return [int.from_bytes(digest, signed=True) for digest in digests]


def index(connection: Connection, notes: Sequence[tuple[int, str]]) -> None:
    """Each note's number, and its audience and words with a space between."""
    parts = [words.partition(" ") for _, words in notes]
    tokens = _tokens([words for _, _, words in parts])
    rows = (
        (number, _keys(audience, ["", *found]))
        for (number, _), (audience, _, _), found in zip(notes, parts, tokens, strict=True)
    )
    connection.executemany("INSERT INTO note_words (rowid, words) VALUES (?, ?)", rows)


def matches(
    connection: Connection,
    columns: str,
    values: Sequence[Any],
    groups: Sequence[Sequence[str]],
    audiences: Sequence[str],
) -> list[Iterator[Any]]:
    """For each group, the rows of the notes that hold all of its words, newest first. `columns` begins with number."""
    words = sorted({word for group in groups for word in group})
    tokens = dict(zip(words, _tokens(words), strict=True))
    query = _MATCHES.format(columns=columns, any_audience=" OR ".join("words @> ?" for _ in audiences), page=_PAGE)

    def pages(first: Iterable[Any], parameters: list[Any]) -> Iterator[Any]:
        yield from (rows := list(first))
        while len(rows) == _PAGE:
            yield from (rows := connection.execute(query, (*parameters, rows[-1][0])).fetchall())

    found: list[Iterator[Any]] = []
    for group in groups:
        wanted = [token for word in group for token in tokens[word] or ["no token"]] or [""]
        parameters = [*values, *(_keys(audience, wanted) for audience in audiences)]
        found.append(pages(connection.execute(query, (*parameters, 2**63 - 1)), parameters))
    return found
