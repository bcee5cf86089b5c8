"""The Python API as lines of text: exported names, and the members of whatever they hand back."""

import ast
import dataclasses
import inspect
import textwrap
from enum import Enum
from importlib import import_module
from typing import get_args

from msgspec import Struct, structs

MADE_BY_THE_LIBRARY = {"Session", "Notes", "Note", "Recalled", "Withheld", "Message", "Request", "Synced"}
"""Exported for annotations and isinstance. Their constructors are private."""
OPAQUE = {"Lineage", "State"}
"""Handed out only to be handed on."""
_SPECIAL = ("__call__", "__bool__", "__enter__")


def exports_of(name):
    module = import_module(name)
    exported = {each: getattr(module, each) for each in module.__all__}
    seen = {value for value in exported.values() if isinstance(value, type)}
    handed_back = []
    for each, value in exported.items():
        path = f"{name}.{each}"
        if isinstance(value, type):
            yield from _class(path, value, handed_back)
            if each not in MADE_BY_THE_LIBRARY and _has_own_constructor(value):
                yield from parameters_of(path, value)
        elif isinstance(value, str):
            yield f"{path} is {value!r}"
        else:
            yield from _function(path, value, handed_back)
    for kind in handed_back:
        is_top_level = kind.__name__ in import_module("longshadow").__all__ and ".model." in kind.__module__
        if kind not in seen and kind.__name__ not in OPAQUE | MADE_BY_THE_LIBRARY and not is_top_level:
            seen.add(kind)
            yield from _class(f"{name} <{kind.__name__}>", kind, handed_back)


def parameters_of(path, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    for place, each in enumerate(parameters, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path}({'*' if each.kind is each.VAR_POSITIONAL else '**'}{each.name})"
        else:
            how = "by keyword" if each.kind is each.KEYWORD_ONLY else f"at {place}"
            yield f"{path}({each.name}) {how}, {_default(each.default)}"


def _default(value):
    if value is inspect.Parameter.empty:
        return "required"
    value = value.value if isinstance(value, Enum) else value
    return f"default {value!r}" if isinstance(value, str | int | float | tuple | None) else "optional"


def _function(path, function, handed_back):
    yield f"{path}: {'async ' if inspect.iscoroutinefunction(function) else ''}function"
    yield from parameters_of(path, function)
    handed_back.extend(_ours_in(function.__annotations__.get("return")))


def _class(path, kind, handed_back):
    yield f"{path}: class"
    for base in kind.__bases__:
        if base.__module__ != "typing" and base not in (object, Struct) and not base.__name__.startswith("_"):
            yield f"{path} is a {base.__name__}"
    if issubclass(kind, Enum):
        yield from (f"{path}.{member.name} = {member.value!r}" for member in kind)
    fields = {field.name: field.type for field in _fields(kind)}
    handed_back.extend(found for annotation in fields.values() for found in _ours_in(annotation))
    attributes = {*fields, *inspect.get_annotations(kind), *_assigned(kind)}
    for name in sorted(attributes | set(vars(kind))):
        value = vars(kind).get(name)
        if (name.startswith("_") and name not in _SPECIAL) or type(value) is kind or _is_inherited(kind, name):
            continue
        if inspect.isfunction(value):
            yield from _function(f"{path}.{name}", value, handed_back)
        elif issubclass(kind, Exception) and isinstance(value, str | bool):
            yield f"{path}.{name} = {value!r}"
        else:
            yield f"{path}.{name}: attribute"


def _is_ours(kind):
    return isinstance(kind, type) and kind.__module__.startswith("longshadow.")


def _is_inherited(kind, name):
    """What a framework's base class declares is that framework's to change."""
    return any(name in vars(base) for base in kind.__mro__ if not _is_ours(base))


def _has_own_constructor(kind):
    if getattr(kind, "_is_protocol", False):
        return False
    is_record = issubclass(kind, Struct | tuple)
    return is_record or any("__init__" in vars(base) for base in kind.__mro__ if _is_ours(base))


def _fields(kind):
    if issubclass(kind, Struct):
        return structs.fields(kind)
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()


def _ours_in(annotation):
    return [annotation] if _is_ours(annotation) else [kind for part in get_args(annotation) for kind in _ours_in(part)]


def _assigned(kind):
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind)))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr
