"""What a program hands to the API, as the types that are stored. A slip is refused here, and not at the next read."""

import math
import sys
from typing import Any


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, not {type(value).__name__}")
    return str.__str__(value)


def name(value: Any, what: str) -> str:
    """Text, or an id as databases give them. None is no name."""
    if value is None or isinstance(value, str):
        return "" if value is None else text(value)
    uuid = sys.modules.get("uuid")  # slow to import, and whoever holds one has done so
    if (isinstance(value, int) and not isinstance(value, bool)) or (uuid and isinstance(value, uuid.UUID)):
        return str(int(value) if isinstance(value, int) else value)
    raise TypeError(f"`{what}` must be text, a whole number or a UUID, not {type(value).__name__}")


def path(value: Any, what: str) -> str:
    """None is no path."""
    value = value.__fspath__() if hasattr(value, "__fspath__") else value
    if isinstance(value, bytes):
        return value.decode(sys.getfilesystemencoding(), "surrogateescape")
    if value is None or isinstance(value, str):
        return name(value, what)
    raise TypeError(f"`{what}` must be a path, not {type(value).__name__}")


def flag(value: Any, what: str) -> bool:
    """Any text but the empty one would count as true, "no" among them."""
    if isinstance(value, str | bytes):
        raise TypeError(f"`{what}` must be True or False, not text")
    return bool(value)


def quantity(value: Any, what: str) -> float:
    """With a negative number or a NaN in its sum, a budget would never run out."""
    number = float(min(value, sys.float_info.max) if isinstance(value, int | float) else value)
    if not 0 <= number < math.inf:
        raise ValueError(f"`{what}` must be a number from 0 up, not {number}")
    return number
