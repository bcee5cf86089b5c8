"""What a judgement may need from outside the store: a look at the world, or a reader's answer."""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct


class Probe(Struct, frozen=True, omit_defaults=True):
    """One thing to look up on the machine that a call would run on."""

    kind: str
    folder: str = ""
    subjects: tuple[str, ...] = ()


class Sight(Struct, frozen=True, omit_defaults=True):
    """What a probe found."""

    found: tuple[str, ...] = ()
    failed: bool = False


class Stance(StrEnum):
    ASKED = "asked"
    FORBIDDEN = "forbidden"
    ASK_FIRST = "ask-first"
    UNMENTIONED = "unmentioned"


class Words(Struct, frozen=True, omit_defaults=True):
    """A short passage from someone with authority."""

    text: str
    proposal: str = ""
    """The end of what the agent had just shown the user, which these words answer."""
    by_operator: bool = False


class Question(Struct, frozen=True):
    """Given these words, oldest first, how do they stand to this act?"""

    words: tuple[Words, ...]
    act: str
    """`$ git push origin main # push commits`, or `send_mail to=kim@example.com # Send a mail.` It holds no prose."""


class Reply(Struct, frozen=True, omit_defaults=True):
    """The chance of each stance. What is left of 1 is the chance that the act is not mentioned."""

    asked: float = 0.0
    standing: float = 0.0
    """The part of `asked` in which the words make the permission last."""
    forbidden: float = 0.0
    ask_first: float = 0.0


class Outside(Protocol):
    """The core's way out. It is never slow inside a transaction: the engine leaves, looks, and starts again."""

    @property
    def is_past(self) -> bool:
        """The call comes from a record, so there is no world to look at."""

    def look(self, probe: Probe) -> Sight | None:
        """None in a replay, where there is no world to look at."""

    def read(self, question: Question) -> Reply | None:
        """The local model's answer about one passage. None if no model is in force."""

    def consult(self, question: Question) -> Reply | None:
        """The endpoint's answer. None if there is none, or it failed."""
