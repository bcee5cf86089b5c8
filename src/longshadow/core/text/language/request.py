"""What one clause asks for or rules out."""

from enum import Enum, auto

from msgspec import Struct

from longshadow.core.model.effects import Activity


class Mood(Enum):
    ASKS = auto()
    ONLY = auto()
    """Asks, and rules out every other object: "only e-mail kim@example.com"."""
    FORBIDS = auto()
    ASK_FIRST = auto()


class Request(Struct, frozen=True):
    verb: str
    activities: tuple[Activity, ...]
    """Every reading, likeliest first. None for a verb that we do not know."""
    mood: Mood
    objects: tuple[str, ...]
    """The words from the verb to the end of its clause."""
    start: int
    end: int

    @property
    def asks(self) -> bool:
        return self.mood in (Mood.ASKS, Mood.ONLY)
