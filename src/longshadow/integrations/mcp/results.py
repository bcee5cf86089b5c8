"""Reading what a server returns, and adding a reminder to it."""

import json
from typing import Any

from longshadow.core.model.events import ToolResult
from longshadow.core.text.data import nested_json
from longshadow.integrations.mcp.wire import Message, part

REMINDER = "longshadow_reminder"
_PLAIN_KEYWORDS = frozenset("$schema $id $defs definitions title description type properties required".split())
_NOT_WORDS = frozenset("type mimeType role resultType cacheScope requestState nextCursor".split())


def tool_result(call_id: str, response: Message) -> ToolResult:
    """Some clients show the model `content` and others `structuredContent`, so both are taken in."""
    result = part(response, "result")
    if not result:
        failure = response.get("error")
        return ToolResult(call_id, words_in(failure or response.get("result")), error=failure is not None)
    blocks = result.get("content") or []
    blocks = blocks if isinstance(blocks, list) else [blocks]
    texts = [text for block in blocks if (text := words_in(block))]
    binary = any(part(b).get("type") in ("image", "audio") or "blob" in part(b, "resource") for b in blocks)
    data = result.get("structuredContent", result.get("toolResult"))
    return ToolResult(call_id, _content(data, texts), error=result.get("isError") is True, binary=binary)


def _content(data: Any, texts: list[str]) -> Any:
    parsed = [text if (inner := nested_json(text)) is None else inner for text in texts]
    if data is None:
        are_records = len(parsed) > 1 and all(isinstance(item, dict) for item in parsed)
        return parsed if are_records else "\n".join(texts)
    whole = data
    if isinstance(data, dict) and len(data) == 1 and data.keys() & {"result", "content"}:
        [data] = data.values()  # how the SDKs wrap what is not an object
    if data in (parsed, texts) or (isinstance(data, int | float) and texts == [json.dumps(data)]):
        return data
    more = "\n".join(
        text for text, item in zip(texts, parsed, strict=True) if item not in (whole, data) and text != data
    )
    return [data, {"text": more}] if more else data


def words_in(value: Any) -> str:
    """All the text in part of a message, less encoded attachments and the protocol's own labels."""
    found, left = [], [value]
    while left:
        item = left.pop()
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, list):
            left += reversed(item)
        elif isinstance(item, dict):
            encoded = "data" if item.get("type") in ("image", "audio") else "blob"
            left += (item[key] for key in reversed(item) if key != encoded and key not in _NOT_WORDS)
    return "\n".join(found)


def with_room_for_reminder(tool: Any) -> Any:
    """A tool whose output schema forbids other fields gains one optional field."""
    schema = part(tool, "outputSchema")
    if schema.get("additionalProperties") is not False or not _is_plain(schema):
        return tool
    properties = part(schema, "properties") | {REMINDER: {"type": "string"}}
    return {**tool, "outputSchema": schema | {"properties": properties}}


def with_reminder(response: Message, reminder: str, tool: Message | None) -> Message:
    """`tool` is its definition as the client has it, if that came this way."""
    if not (result := dict(part(response, "result"))):
        failure = part(response, "error")
        text = f"{failure.get('message', '')}\n\n{reminder}"
        return {**response, "error": failure | {"message": text}} if failure else response
    blocks = result.get("content")
    result["content"] = [*(blocks if isinstance(blocks, list) else ()), {"type": "text", "text": reminder}]
    if isinstance(data := result.get("structuredContent"), dict) and tool and _has_room(part(tool, "outputSchema")):
        result["structuredContent"] = data | {REMINDER: reminder}
    return {**response, "result": result}


def _is_plain(schema: dict[str, Any]) -> bool:
    return schema.keys() - {"additionalProperties"} <= _PLAIN_KEYWORDS


def _has_room(schema: dict[str, Any]) -> bool:
    is_open = schema.get("additionalProperties", True) in (True, {})
    return _is_plain(schema) and (is_open or part(schema, "properties", REMINDER) == {"type": "string"})
