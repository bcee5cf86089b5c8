"""Arguments and calls that travel inside other arguments."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote_plus

from longshadow.core.text.data import Leaf, leaves, nested_json

_QUOTED_PAIR = r"""["'](\w{1,40})["']\s*+:[\s\[]*+(?:"([^"]*+)"|'([^']*+)')"""
_FORM = r"(?:[\w.\[\]-]{1,60}+=[^&\s]*+&?)++"
_RECIPIENT_HEADER = r"(?im)^(to|cc|bcc|reply-to):(.*+(?:\n[ \t].*+)*+)"
_GATEWAY_WORDS = frozenset("tool function batch parallel".split())
_TOOL_KEYS = ("tool", "tool_name", "toolName", "tool_slug", "recipient_name", "name")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "tool_input")


def with_inner_fields(values: Iterable[Leaf]) -> Iterator[Leaf]:
    """Each value, then the fields that a lenient parser or a mail server would find in it."""
    for keys, value in values:
        yield keys, value
        if isinstance(value, str) and len(value) > 8:
            yield from _fields(keys, value)


def _fields(keys: tuple[str, ...], text: str) -> Iterator[Leaf]:
    name = keys[-1].lower() if keys else ""
    if text.startswith('"') and (unquoted := nested_json(f"[{text}]")):
        yield from (leaf for leaf in leaves(unquoted, keys) if leaf[0] != keys)
    elif text.lstrip().startswith(("{", "[")):
        yield from (((*keys, key), double or single) for key, double, single in re.findall(_QUOTED_PAIR, text))
    elif name == "raw":
        head, _, body = _mime(text).replace("\r\n", "\n").partition("\n\n")
        yield from _headers(keys, head)
        yield (*keys, "body"), body
    elif name == "subject" and ("\n" in text or "\r" in text):
        yield from _headers(keys, text.replace("\r", "\n"))
    elif "%40" in text and re.fullmatch(_FORM, text):
        pairs = (pair.partition("=") for pair in text.split("&"))
        yield from (((*keys, key), unquote_plus(value)) for key, _, value in pairs)


def _headers(keys: tuple[str, ...], text: str) -> Iterator[Leaf]:
    return (((*keys, name), value) for name, value in re.findall(_RECIPIENT_HEADER, text))


def _mime(text: str) -> str:
    """A whole message, which mail APIs take in base64."""
    try:
        return text if ":" in text else urlsafe_b64decode(text + "==").decode(errors="replace")
    except ValueError:
        return text


def inner_calls(tool_words: Iterable[str], arguments: Any) -> list[tuple[str, Any]]:
    """The calls that a gateway such as `call_tool` or `batch` passes on; none unless all that it holds is a call."""
    if _GATEWAY_WORDS.isdisjoint(tool_words) or not isinstance(arguments, dict):
        return []
    lists = [value for value in arguments.values() if isinstance(value, list)]
    calls = [_as_call(item) for item in ([item for items in lists for item in items] or [arguments])]
    return [call for call in calls if call] if all(calls) else []


def _as_call(item: Any) -> tuple[str, Any] | None:
    if not isinstance(item, dict):
        return None
    tools = [item[key] for key in _TOOL_KEYS if key in item]
    given = [item[key] for key in _ARGUMENT_KEYS if key in item]
    if len(tools) != 1 or len(given) != 1 or not isinstance(tools[0], str):
        return None
    arguments = nested_json(given[0]) if isinstance(given[0], str) else given[0]
    return (tools[0].removeprefix("functions."), arguments) if isinstance(arguments, dict) else None
