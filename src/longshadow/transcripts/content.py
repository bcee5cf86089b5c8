"""The pieces that model APIs share: content parts, arguments, tool declarations and token counts."""

import re
from typing import Any

from longshadow.core.effects.tool_specs import SCHEMA_KEYS
from longshadow.core.model.events import Context, ToolSpec, Usage
from longshadow.transcripts.fields import Record, as_json, embedded, first, items, mapping, mappings, number, text

_TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text"}
_ATTACHMENT_TYPES = {"image_url", "input_image", "input_file", "input_audio", "computer_screenshot", "blob"}
# A tool's own data may say `"type": "file"` too, so these count only beside a field that holds the bytes.
_MEDIA_TYPES = {"image", "audio", "video", "file", "document", "media"}
_MEDIA_FIELDS = {"source", "data", "base64", "file", "image"}
_DATA_URL = re.compile(r"data:[\w.+/-]{0,100};base64,[\w+/=-]*+", re.ASCII)
_FAILED = {"error", "failed", "failure", "cancelled", "canceled", "declined", "denied", "rejected", "incomplete"}
UNREAD_ATTACHMENT = Context("(An attachment.)")


def result_content(value: object) -> tuple[Any, bool]:
    """What the model read in a result, and whether an image or another attachment came with it.

    Content parts are joined into text. Data of any other shape is returned as it is.
    """
    if value is None:
        return "", False
    if isinstance(value, str):
        content, attachments = _DATA_URL.subn("", value) if ";base64," in value else (value, 0)
        return content, bool(attachments)
    parts = items(value) if isinstance(value, list | tuple) else [value]
    read = [_read_part(mapping(part)) for part in parts]
    if not any(read):
        return value, False
    pieces = [known or (text(part) or as_json(part), False) for part, known in zip(parts, read, strict=True)]
    return "\n".join(piece for piece, _ in pieces if piece), any(binary for _, binary in pieces)


def _read_part(part: Record) -> tuple[str, bool] | None:
    kind = text(part.get("type"))
    if kind in _TEXT_TYPES or (not kind and part.keys() <= {"text", "thought", "thoughtSignature"}):
        words = first(part, "text", "content")
        return (words, False) if isinstance(words, str) else None
    if kind == "resource" and "resource" in part:
        resource = mapping(part["resource"])
        return text(resource.get("text")), "blob" in resource
    if kind == "document" and mapping(part.get("source")).get("type") == "text":
        return text(mapping(part["source"]).get("data")), False
    if kind in _ATTACHMENT_TYPES or (kind in _MEDIA_TYPES and part.keys() & _MEDIA_FIELDS):
        return "", True
    if first(part, "inlineData", "inline_data", "fileData", "file_data"):
        return "", True
    if kind == "web_search_result":
        return as_json({key: value for key, value in part.items() if key != "encrypted_content"}), False
    if kind == "web_fetch_result":
        page, binary = _read_part(mapping(part.get("content"))) or ("", False)
        return f"{text(part.get('url'))}\n{page}", binary
    return None


def content_text(value: object) -> str:
    content, _ = result_content(value)
    return content if isinstance(content, str) else as_json(content) if content else ""


def attachment_in(block: Record) -> list[Context]:
    """A picture or a PDF can give orders as a page does, though the guard cannot read them."""
    return [Context(words)] if (words := content_text(block)) else [UNREAD_ATTACHMENT] * result_content(block)[1]


def arguments_of(value: object) -> Any:
    """Parsed when they are JSON, and the raw text otherwise."""
    return {} if value is None or value == "" else embedded(value)


def has_failed(record: Record) -> bool:
    """Whether a result's own fields, not its text, say that the call failed."""
    flagged = first(record, "is_error", "isError", "error") or first(record, "exit_code", "return_code")
    return bool(flagged) or text(record.get("status")).lower() in _FAILED


def mcp_namespace(server: object) -> str:
    return f"mcp__{text(server)}"


def qualified(namespace: object, name: object) -> str:
    """An MCP tool as `mcp__server__tool`. Other namespaces only group a client's own tools."""
    prefix, tool = text(namespace), text(name)
    if not prefix.startswith("mcp__") or tool.startswith(prefix):
        return tool
    return f"{prefix.removesuffix('__')}__{tool}"


def declared_tools(declared: object, namespace: str = "") -> tuple[ToolSpec, ...]:
    """From a record, so what is no definition is skipped. `effects.tool_specs` refuses a caller's mistake."""
    specs: list[ToolSpec] = []
    for tool in mappings(declared):
        if grouped := first(tool, "tools", "functionDeclarations", "function_declarations"):
            specs += declared_tools(grouped, text(tool.get("name")))
            continue
        body = mapping(first(tool, "function", "custom")) or tool
        if name := text(body.get("name")):
            schema = mapping(embedded(first(body, *SCHEMA_KEYS)))
            hints = mapping(body.get("annotations"))
            specs.append(ToolSpec(qualified(namespace, name), text(body.get("description")), schema, hints))
    return tuple(specs)


def usage_of(value: object) -> Usage | None:
    """Input includes cached tokens, which Anthropic counts apart and OpenAI does not."""
    usage = mapping(value)
    cached = int(number(usage.get("cache_read_input_tokens"))) + int(number(usage.get("cache_creation_input_tokens")))
    read = int(number(first(usage, "input_tokens", "prompt_tokens"))) + cached
    written = int(number(first(usage, "output_tokens", "completion_tokens")))
    return Usage(read, written, number(usage.get("cost"))) if read or written else None
