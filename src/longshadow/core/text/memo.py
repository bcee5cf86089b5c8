"""Remembering what was made of short texts. One check meets the same word or path often, and a session more so."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

_Made = TypeVar("_Made")
_LONGEST, _MOST = 400, 2048


def remembered(read: Callable[[str], _Made]) -> Callable[[str], _Made]:
    """For a pure function whose result cannot be changed."""
    cached = lru_cache(_MOST)(read)
    return wraps(read)(lambda text: cached(text) if len(text) <= _LONGEST else read(text))
