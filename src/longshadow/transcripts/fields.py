"""Forgiving access to JSON that others wrote: a field of the wrong type reads as empty."""

import gc
import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from longshadow.core.model import limits
from longshadow.core.model.errors import LimitError

Record = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def identifier(value: object) -> str:
    return str(value) if type(value) is int else text(value)


def mapping(value: object) -> Record:
    if isinstance(value, dict):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    dump = getattr(value, "model_dump", None)
    return mapping(dump()) if callable(dump) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else list(value) if isinstance(value, tuple) else []


def mappings(value: object) -> list[Record]:
    return [record for record in map(mapping, items(value)) if record]


def first(record: Record, *keys: str) -> Any:
    """The first of these fields that is set."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def number(value: Any) -> float:
    """A finite amount, not below zero. OTLP writes 64-bit integers as strings."""
    try:
        amount = float(value or 0)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return amount if math.isfinite(amount) and amount > 0 else 0.0


def seconds(value: object) -> float | None:
    """Seconds since the epoch, from ISO 8601 or from a count of seconds, milli-, micro- or nanoseconds."""
    if isinstance(value, str) and not value.isdigit():
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    amount = number(value)
    while amount > 1e11:
        amount /= 1000
    return amount or None


def mend_surrogates(document: str) -> str:
    """JavaScript writes half a surrogate pair when it cuts a string. Nothing downstream could encode it."""
    return _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], document)


def too_deep() -> LimitError:
    return LimitError(f"JSON is nested more than {limits.NESTING} levels deep")


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        # For parsed JSON this is every list's items and every dict's values, much faster than a loop.
        if not (level := gc.get_referents(*level)):
            return
    if any(isinstance(child, dict | list) for child in level):
        raise too_deep()


def parse(document: bytes | str) -> Any:
    """Parse JSON. Raises ValueError if it is not JSON, and LimitError if it is nested too deeply."""
    try:
        try:
            value = _decode(document)
        except (msgspec.DecodeError, UnicodeError):
            # The standard parser also takes NaN, which Python programs write, and says better what is wrong.
            value = json.loads(mend_surrogates(document if isinstance(document, str) else document.decode()))
    except RecursionError:
        raise too_deep() from None
    check_nesting(value)
    return value


def embedded(value: object) -> Any:
    """The object or list that a string holds as JSON; anything else as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse(value)
        except (ValueError, LimitError):
            return value
    return value


def as_json(value: object, *, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, sort_keys=sort_keys)
