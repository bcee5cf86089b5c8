"""Changing the text inside a framework's objects, which keep their types."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import msgspec

from longshadow.core.model import limits


def rewritten(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """A copy as deep as the changes go, or `value` itself if there are none. Raises LimitError.

    It looks into dicts, lists, tuples, dataclasses, and the models of Pydantic and msgspec.
    """
    if isinstance(value, str):
        return value if (text := change(value)) == value else text
    if depth > limits.NESTING:
        raise limits.nested_too_deeply()
    before = _parts(value)
    after = [rewritten(part, change, depth + 1) for part in before]
    return value if all(new is old for new, old in zip(after, before, strict=True)) else _rebuilt(value, after)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return list(value) if isinstance(value, list | tuple) else [getattr(value, name, None) for name in _fields(value)]


def _rebuilt(value: Any, parts: list[Any]) -> Any:
    if isinstance(value, dict):
        return dict(zip(parts[: len(value)], parts[len(value) :], strict=True))
    if isinstance(value, list | tuple):
        return getattr(value, "_make", list if isinstance(value, list) else tuple)(parts)
    changed, assign = copy.copy(value), msgspec.structs.force_setattr if _is_struct(value) else object.__setattr__
    for name, part in zip(_fields(value), parts, strict=True):
        if part is not getattr(value, name, None):
            assign(changed, name, part)  # it may be frozen
    return changed


def _is_struct(value: Any) -> bool:
    return isinstance(value, msgspec.Struct)


def _fields(value: Any) -> list[str]:
    kind: Any = type(value)
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.__struct_fields__ if _is_struct(value) else getattr(kind, "model_fields", ()))
