"""The dashboard's search. It reads the log itself, so it finds nothing that was pruned or erased.

Text is compared here and not in SQL: SQLite knows the case of ASCII only, and neither engine ignores accents.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Struct, msgpack

from longshadow.store.database import Connection
from longshadow.store.server import stops, summaries
from longshadow.store.server.stops import Stop
from longshadow.store.server.summaries import Summary

_ACCENTS = re.compile("[\u0300-\u036f]")
_MOST_WORDS = 20
_BATCH = 500
_LEAD = 30


def folded(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


class Words(tuple[str, ...]):
    """Those of a search. Each must be somewhere, whole or as part of a word."""

    def __new__(cls, query: str) -> "Words":
        return super().__new__(cls, folded(query).split(maxsplit=_MOST_WORDS))

    def missing_from(self, *texts: str) -> list[str]:
        whole = folded("\n".join(texts))
        return [word for word in self if word not in whole]


class _Said(Struct):
    """As much of a fact as is searched, since the rest is slow to decode."""

    speaker: str
    text: str


class _Called(Struct):
    arguments: Any = None


_SAID, _CALLED = msgpack.Decoder(_Said), msgpack.Decoder(_Called)


def sessions(
    connection: Connection, tenant: str, words: Words, show: summaries.Show, agent: str
) -> Iterator[tuple[Summary, str]]:
    """The most recently used first. Each comes with a passage that matched, unless its names did."""
    listed = summaries.search(connection, tenant, 2**62, 0, show, agent)
    for start in range(0, len(listed), _BATCH):
        batch = [(each, words.missing_from(each.id, each.agent, each.user)) for each in listed[start : start + _BATCH]]
        texts = _texts(connection, [each.session for each, missing in batch if missing])
        for summary, missing in batch:
            whole = folded("\n".join(texts[summary.session]))
            if all(word in whole for word in missing):
                yield summary, _passage(texts[summary.session], missing[0]) if missing else ""


def stopped(connection: Connection, wanted: stops.Filter, after: Stop | None = None) -> Iterator[Stop]:
    """The newest first."""
    words = Words(wanted.words)
    while batch := stops.find(connection, wanted, _BATCH, after=after):
        for stop in batch:
            if not words.missing_from(stop.session, stop.agent, stop.rule, _call_in_words(stop.tool, stop.body)):
                yield stop
        after = batch[-1]


def _texts(connection: Connection, numbers: list[int]) -> dict[int, list[str]]:
    """By session: what the user said, and what was in the calls that were stopped."""
    texts: dict[int, list[str]] = defaultdict(list)
    if not numbers:
        return texts
    among = f"IN ({', '.join('?' * len(numbers))}) AND body IS NOT NULL"
    query = f"SELECT session, body FROM events WHERE kind = 'said' AND session {among}"
    for session, body in connection.execute(query, numbers).fetchall():
        with suppress(DecodeError):
            if (said := _SAID.decode(body)).speaker == "user":
                texts[session].append(said.text)
    source = "stops JOIN events ON events.session = stops.session AND events.seq = stops.seq"
    query = f"SELECT stops.session, tool, body FROM {source} WHERE stops.session {among}"
    for session, tool, body in connection.execute(query, numbers).fetchall():
        texts[session].append(_call_in_words(tool, body))
    return texts


def _call_in_words(tool: str, body: bytes | None) -> str:
    with suppress(DecodeError):
        return " ".join([f"{tool}:", *_values(body and _CALLED.decode(body).arguments)])
    return tool


def _values(arguments: Any) -> Iterator[str]:
    left = [arguments]
    while left:
        if isinstance(value := left.pop(), dict | list):
            left += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None:
            yield str(value)


def _passage(texts: Iterable[str], word: str) -> str:
    """From a little before the word."""
    text = next(text for text in texts if word in folded(text))
    start = bisect_left(range(len(text)), folded(text).index(word), key=lambda end: len(folded(text[:end]))) - _LEAD
    return text if start <= 0 else f"…{text[start:]}"
