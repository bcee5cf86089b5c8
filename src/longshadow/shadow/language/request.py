"""What one clause asks for or rules out."""

from enum import Enum, auto

from msgspec import Struct

from longshadow.model.effects import Activity


class Stance(Enum):
    ASKS = auto()
    FORBIDS = auto()
    ONLY = auto()
    """Asks, and rules out every other object: "only e-mail kim@example.com"."""


class Request(Struct, frozen=True):
    verb: str
    activities: tuple[Activity, ...]
    """Every reading, likeliest first."""
    stance: Stance
    objects: tuple[str, ...]
    """The words from the verb to the end of its clause."""
    start: int
    end: int
    """Where that clause lies in the sentence."""
