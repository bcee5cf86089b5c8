"""A model's reply on its way to the client, in any of the formats.

Nothing of a call goes on as it came. Its pieces are put together, it is judged, and the client gets that very call,
written anew, or a notice in its place. So however a client joins fragments, it cannot end up with another call.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from longshadow.core.model.events import ToolCall
from longshadow.integrations.gateway import wire
from longshadow.integrations.gateway.wire import Unreadable
from longshadow.transcripts.fields import Record

UNKNOWN_KIND = "It is of a kind that the gateway cannot judge."
CUT_OFF = "The reply ended before the call was whole."
AMBIGUOUS = "Its name or its arguments could be read in more than one way."
_NOT_JSON = "Its arguments are not one plain JSON object."


@dataclass(eq=False)
class Held:
    item: Record
    """As the client would get it."""
    call: ToolCall
    flaw: str = ""
    """Why it cannot be judged."""
    choice: int = 0
    notice: str | None = None
    """What the client gets in its place. Empty if it is released, and None until it is judged."""


@dataclass(eq=False)
class Slot:
    """A call's place in a stream. What follows it waits, so that the order is kept."""

    index: int
    events: list[Record] = field(default_factory=list)
    held: Held | None = None


def arguments_in(given: Any) -> tuple[Any, str]:
    """A function's arguments, and their flaw. A client may mend broken JSON into what nobody has judged."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return {}, ""
    try:
        arguments = wire.decode(given) if isinstance(given, str) else given
        json.dumps(arguments, allow_nan=False)
    except (Unreadable, ValueError):
        return given, _NOT_JSON
    return arguments, "" if isinstance(arguments, dict) else _NOT_JSON


class Reply(ABC):
    """Every method that takes something in raises Unreadable."""

    def __init__(self, unguarded: Collection[str] = ()) -> None:
        """`unguarded` names kinds of item that pass, though they are not known."""
        self._unguarded = unguarded
        self.calls: list[Held] = []
        self.usage: Record = {}
        self.id = ""
        """Set where a later request may go on from this reply by its id."""
        self.is_over = False
        self.has_failed = False
        """The upstream said so itself. Its words go on, and no call does."""
        self.is_pending = False
        """It is being made in the background."""

    @abstractmethod
    def take_whole(self, body: Record) -> None: ...

    @abstractmethod
    def whole(self) -> Record:
        """For the client. A call that has not been judged is left out."""

    @abstractmethod
    def take_event(self, data: str) -> list[Record]:
        """Returns what may go on at once."""

    def take_end(self) -> None:
        """The stream has closed before its last event."""
        raise Unreadable("it broke off")

    @abstractmethod
    def ending(self) -> bytes:
        """The rest of the stream, once the calls are judged."""

    @abstractmethod
    def messages(self) -> list[list[Record]]:
        """For each choice, what a client would add to its history. A call that has not been judged is left out."""

    def framed(self, events: list[Record]) -> bytes:
        return b"".join(b"event: %s\ndata: %s\n\n" % (_name_of(event), wire.encode(event)) for event in events)

    def _in_place_of(self, held: Held) -> Held:
        """Notices take the first places, since providers want nothing between a call and its result."""
        return sorted(self.calls, key=lambda each: not each.notice)[self.calls.index(held)]


def _name_of(event: Record) -> bytes:
    """From its own type, so that a client which goes by the name reads what we read."""
    return wire.encode(event.get("type", "error"))[1:-1]
