"""The headers that the 2026-07-28 family copies from a request's body."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from longshadow.integrations.mcp import wire
from longshadow.integrations.mcp.wire import Message, part

SESSION = "mcp-session-id"
VERSION = "mcp-protocol-version"
_NAMED_BY = {wire.CALL: "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?! |=\?base64\?.*\?=\Z)[ -~]*(?<! )")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def copied_from(request: Message, tool: Message | None) -> dict[str, str]:
    """`tool` is the definition of the tool being called, which says what arguments to copy."""
    method, params = request["method"], part(request, "params")
    copies = {VERSION: wire.stated(request, "protocolVersion"), "mcp-method": method}
    name = params.get(_NAMED_BY.get(method, "taskId" if method.startswith("tasks/") else ""))
    if isinstance(name, str):
        copies["mcp-name"] = name
    copies.update(_parameters(part(tool, "inputSchema"), params.get("arguments")))
    return {header: field_value(value) for header, value in copies.items()}


def field_value(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def is_field_name(text: Any) -> bool:
    return isinstance(text, str) and _TOKEN.fullmatch(text) is not None


def _parameters(schema: dict[str, Any], arguments: Any) -> Iterator[tuple[str, str]]:
    for name, value in part(arguments).items():
        declared = part(schema, "properties", name)
        if is_field_name(header := declared.get("x-mcp-header")) and isinstance(value, str | int | float):
            yield f"mcp-param-{header}", value if isinstance(value, str) else json.dumps(value)
        elif declared:
            yield from _parameters(declared, value)
