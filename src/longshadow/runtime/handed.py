"""Payloads and notes that this process was lately handed, for the sessions that did not take them in themselves.

A program may open a message, or recall a note, and then start another session with it as the prompt. That session
is told of it first, and so knows the prompt for a copy.
"""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from longshadow.core.model import events, limits
from longshadow.core.model.errors import LongshadowError
from longshadow.core.shadow.lineage import copies
from longshadow.core.text.data import leaves, plain_data
from longshadow.core.text.values import plain_text

SECONDS = 600.0
MOST, MOST_BYTES = 1000, 8 * limits.MIB
_BULK_BYTES = 256 * 1024
"""Of a larger payload only the prose is known again, as reading each field of a table would hold up every prompt."""

Telling = Callable[[], events.PeerMessage | events.Context]


class Place(NamedTuple):
    """Where a session is. Its guard is not kept alive for this."""

    guard: "weakref.ref[Any]"
    tenant: str
    user: str
    session: str


class Handed:
    def __init__(self, event: Telling, size: int, place: Place | None = None, *, is_clean: bool = False) -> None:
        """`event` makes what a session should be told. With no `place`, that may be any session of any guard.

        What `is_clean` drew on nothing untrusted, so another user may well say the same words.
        """
        self._event, self.size, self._place, self._is_clean = event, size, place, is_clean
        self.until = time.monotonic() + SECONDS

    def _is_anothers(self, place: Place) -> bool:
        return self._place is None or self._place.user != place.user

    def concerns(self, place: Place) -> bool:
        if (own := self._place) is None:
            return True
        is_coincidence = self._is_clean and bool(own.user and place.user) and self._is_anothers(place)
        return (own.guard, own.tenant) == (place.guard, place.tenant) and own != place and not is_coincidence

    def telling(self, found: list[Any], place: Place) -> events.Event:
        """Of what may be another user's, nothing is passed on that the prompt does not hold itself."""
        event = self._event()
        if isinstance(event, events.PeerMessage) and self._is_anothers(place):
            return replace(event, content=found, lineage=None, vouches=False)
        return event

    @cached_property
    def pieces(self) -> list[tuple[Any, set[str]]]:
        """Worked out only once a prompt needs them, so a link that serves no guard pays nothing."""
        with suppress(LongshadowError, TypeError):  # it cannot be read as data, so no prompt holds it as such
            event = self._event()
            content = event.text if isinstance(event, events.Context) else _plain(event.content)
            found = copies.pieces(content) if self.size <= _BULK_BYTES else _prose(content)
            return [(piece, terms) for piece, terms in found if terms and not _is_slight(piece)]
        return []

    @cached_property
    def terms(self) -> set[str]:
        return set[str]().union(*(terms for _, terms in self.pieces))


def _plain(content: Any) -> Any:
    with suppress(UnicodeDecodeError):
        return content.decode() if isinstance(content, bytes) else plain_data(content)
    return None


def _prose(content: Any) -> Iterator[tuple[str, set[str]]]:
    for _, text in leaves(content):
        if isinstance(text, str) and len(text) <= limits.MESSAGE_CHARS and (" " in text or not text.isascii()):
            yield text, copies.text_terms(text)


def _is_slight(piece: Any) -> bool:
    return isinstance(piece, str) and len(piece) < 300 and copies.is_slight(piece)


class _Lately:
    def __init__(self) -> None:
        self._held: deque[Handed] = deque()
        self._bytes, self._lock = 0, threading.Lock()

    def add(self, handed: Handed) -> None:
        with self._lock:
            self._held.append(handed)
            self._bytes += handed.size
            self._trim()

    def listed(self) -> list[Handed]:
        with self._lock:
            self._trim()
            return list(self._held)

    def _trim(self) -> None:
        held, now = self._held, time.monotonic()
        while held and (held[0].until < now or len(held) > MOST or (len(held) > 1 and self._bytes > MOST_BYTES)):
            self._bytes -= held.popleft().size


_lately = _Lately()


def keep(handed: Handed) -> None:
    _lately.add(handed)


def before(event: events.Event, place: Place) -> Iterator[events.Event]:
    """What to tell a session before this event, if it is a prompt that holds a whole text which was handed over."""
    if not isinstance(event, events.UserMessage | events.SystemMessage) or event.actor:
        return
    held = [handed for handed in _lately.listed() if handed.concerns(place)]
    if not held or len(event.text) > limits.MESSAGE_CHARS:
        return
    present: set[str] = set()

    def known(wanted: Collection[str]) -> set[str]:
        found = set[str]().union(*(handed.terms.intersection(wanted) for handed in held))
        present.update(found)
        return found

    copies.find(copies.unescaped(plain_text(event.text)), known)
    told: list[list[Any]] = []
    for handed in reversed(held) if present else ():
        if (found := [piece for piece, terms in handed.pieces if terms <= present]) and found not in told:
            told.append(found)
            yield handed.telling(found, place)
