"""Tool definitions, from the forms in which providers and MCP write them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from longshadow.effects.data import plain_data
from longshadow.model.events import ToolSpec

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_ABOUT_WORDS, _ABOUT_CHARS = 20, 200


def tool_specs(descriptions: Iterable[Any] | Mapping[str, Any]) -> tuple[ToolSpec, ...]:
    if isinstance(descriptions, Mapping):
        descriptions = [
            {"name": name, **(said if isinstance(said, Mapping) else {"description": said})}
            for name, said in descriptions.items()
        ]
    return tuple(map(_spec, plain_data(list(descriptions))))


def _spec(tool: Any) -> ToolSpec:
    if not isinstance(tool, dict):
        raise TypeError("each tool must be a mapping with a name and a description")
    tool = tool.get("function") or tool
    schema: dict[str, Any] = next((tool[key] for key in SCHEMA_KEYS if isinstance(tool.get(key), dict)), {})
    hints = tool.get("annotations") if isinstance(tool.get("annotations"), dict) else {}
    return ToolSpec(str(tool.get("name") or tool.get("type")), str(tool.get("description") or ""), schema, hints or {})


def first_sentence(description: str) -> str:
    """What a tool is about, in a few words."""
    sentence = re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|\n\s*\n", description.strip(), maxsplit=1)[0]
    return " ".join(sentence.split()[:_ABOUT_WORDS])[:_ABOUT_CHARS]
