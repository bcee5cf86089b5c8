"""Tool definitions, from the forms in which providers and MCP write them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from longshadow.core.model.events import ToolSpec
from longshadow.core.text.data import plain_data

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_ALL_SCHEMA_KEYS = (*SCHEMA_KEYS, "parametersJsonSchema", "parameters_json_schema")
_LISTS = ("tools", "functions", "functionDeclarations", "function_declarations")
_WRAPPERS = ("result", "function", "custom")
_ABOUT_WORDS, _ABOUT_CHARS = 20, 200


def tool_specs(descriptions: Any) -> tuple[ToolSpec, ...]:
    """Raises TypeError for what holds no definitions, rather than lose what they say of a tool."""
    is_stream = isinstance(descriptions, Iterable) and not isinstance(descriptions, str | bytes | Mapping)
    data = plain_data(list(descriptions) if is_stream and not hasattr(descriptions, "model_dump") else descriptions)
    if isinstance(data, dict) and _inside(data) is None and not _is_one_tool(data):
        data = [_named(name, said) for name, said in data.items()]
    return tuple(_specs(data))


def _inside(data: dict[str, Any]) -> Any:
    """What a request, a reply or a group wraps, if it is one. A tool may itself be called `tools` or `result`."""
    for key, value in data.items():
        if key in _LISTS and isinstance(value, list):
            return value
        if key in _WRAPPERS and isinstance(value, dict) and ("name" in value or _inside(value) is not None):
            return value
    return None


def _is_one_tool(data: dict[str, Any]) -> bool:
    has_parts = any(isinstance(data.get(key), dict) for key in (*SCHEMA_KEYS, "annotations"))
    return isinstance(data.get("name"), str) and (has_parts or "description" in data)


def _named(name: str, said: Any) -> dict[str, Any]:
    if not isinstance(said, dict | str | None):
        raise TypeError(f"the tool {name!r} must map to its description or definition, not to {type(said).__name__}")
    return {"name": name, **(said if isinstance(said, dict) else {"description": said})}


def _specs(data: Any) -> Iterator[ToolSpec]:
    if isinstance(data, list):
        for tool in data:
            yield from _specs(tool)
    elif not isinstance(data, dict):
        raise TypeError("each tool must be a mapping with a name and a description")
    elif (inner := _inside(data)) is not None:
        yield from _specs(inner)
    elif name := data.get("name") or data.get("type") or _built_in(data):
        schema: dict[str, Any] = next((data[key] for key in _ALL_SCHEMA_KEYS if isinstance(data.get(key), dict)), {})
        hints = data["annotations"] if isinstance(data.get("annotations"), dict) else {}
        # The MCP package's own objects spell them `read_only_hint`.
        hints = {re.sub("_(.)", lambda at: at[1].upper(), key): hint for key, hint in hints.items()}
        yield ToolSpec(str(name), str(data.get("description") or ""), schema, hints)
    else:
        raise TypeError("each tool must be a mapping with a name and a description")


def _built_in(data: dict[str, Any]) -> str:
    """Gemini names a tool of its own by a lone key, as in `{"googleSearch": {}}`."""
    keys = [key for key, value in data.items() if value is not None]
    return keys[0] if len(keys) == 1 and isinstance(data[keys[0]], dict) and keys[0] not in _ALL_SCHEMA_KEYS else ""


def first_sentence(description: str) -> str:
    """What a tool is about, in a few words."""
    sentence = re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|\n\s*\n", description.strip(), maxsplit=1)[0]
    return " ".join(sentence.split()[:_ABOUT_WORDS])[:_ABOUT_CHARS]
