"""Walking JSON-like data, within the limits."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from longshadow.core.model import limits

Leaf = tuple[tuple[str, ...], str | int | float]


def builtin(value: Any) -> Any:
    """A scalar as its built-in type, and anything else as it is. Frameworks' subclasses would not encode."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return int(value) if isinstance(value, int) else float(value)
    return bytes(value) if isinstance(value, bytes) else value


def plain_data(value: Any, depth: int = 0) -> Any:
    """Any value as dicts with text keys, lists and scalars. Bytes stay bytes."""
    if isinstance(value, str):
        return str.__str__(value) if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, int | float | bytes):
        return builtin(value)
    if depth >= limits.NESTING:
        raise limits.nested_too_deeply()
    if hasattr(value, "items"):
        return {plain_data(str(builtin(key))): plain_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain_data(item, depth + 1) for item in value]
    if hasattr(value, "model_dump"):
        return plain_data(value.model_dump(), depth + 1)
    return plain_data(msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=str), depth + 1)


def with_text(data: Any) -> Any:
    """Plain data in which bytes that are UTF-8 have become text."""
    if isinstance(data, dict):
        return {key: with_text(item) for key, item in data.items()}
    if isinstance(data, bytes):
        with suppress(UnicodeDecodeError):
            return data.decode()
    return list(map(with_text, data)) if isinstance(data, list) else data


def nested_json(text: str) -> Any:
    """The object or array that a string holds, or None."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def leaves(value: Any, keys: tuple[str, ...] = (), depth: int = 0) -> Iterator[Leaf]:
    """Each string and number with the keys above it. JSON inside a string is opened too."""
    if depth > limits.NESTING:
        raise limits.nested_too_deeply()
    if isinstance(value, dict):
        for key, item in value.items():
            if "@" in key:  # as in {"kim@example.com": "editor"}
                yield keys, key
            yield from leaves(item, (*keys, key), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, keys, depth + 1)
    elif isinstance(value, str):
        inner = nested_json(value)
        yield from [(keys, value)] if inner is None else leaves(inner, keys, depth + 1)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield keys, value


def keys_in(value: Any) -> Iterator[str]:
    """Every key of plain data, at any depth, whatever it maps to."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from keys_in(item)
