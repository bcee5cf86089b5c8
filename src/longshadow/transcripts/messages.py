"""Message lists: Chat Completions, Responses and Anthropic Messages, and their close relatives."""

import re
from collections.abc import Iterable
from typing import Any

from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    Reasoning,
    SystemMessage,
    ToolCall,
    ToolList,
)
from longshadow.transcripts import responses
from longshadow.transcripts.content import (
    arguments_of,
    attachment_in,
    content_text,
    declared_tools,
    has_failed,
    mcp_namespace,
    qualified,
    result_content,
)
from longshadow.transcripts.fields import Record, embedded, first, identifier, items, mapping, mappings, text
from longshadow.transcripts.prompts import is_summary, split_tagged
from longshadow.transcripts.runs import UNJUDGED, Timeline

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "ipython", "observation", "tool-response"), "tool"),
}
_RESULT_TAGS = "tool_response|tool_result|tool_output|function_results?|function_response|observation"
_RESULT_TAG = re.compile(rf"\s*+<({_RESULT_TAGS})(?: [^<>\n]{{0,500}}+)?>")
_RESULT_LABEL = re.compile(
    r"\s*+(?:call id: \S++\s++)?\[?(?:observation|(?:tool|function)(?: call)? (?:result|output|response)s?)[:\]]",
    re.IGNORECASE,
)
_TAGS = {
    **dict.fromkeys(("system-reminder", "task-notification", "hook_context"), ContextKind.INJECTED),
    **dict.fromkeys(("environment_context", "environment_details", "subagent_notification"), ContextKind.INJECTED),
    **dict.fromkeys(("tool_response", "tool_result", "function_results"), ContextKind.INJECTED),
    "user_instructions": ContextKind.INSTRUCTIONS,
}
_ACTS = re.compile("tool|call|function|command|exec|action", re.IGNORECASE)
_CALL_FIELD = re.compile(r"(?:tool|function)s?_?(?:call|use|invocation|request)s?|executable_?code", re.IGNORECASE)
_ENVELOPES = ("data", "kwargs", "additional_kwargs", "message")


def events_from_messages(messages: Iterable[Any]) -> list[Event]:
    """The events of a message list, given as dicts or as SDK objects.

    Appending messages only appends events: earlier ones, and the ids invented for them, do not change.
    """
    timeline = Timeline()
    for message in messages:
        add_message(timeline, mapping(message))
    return [entry.event for entry in timeline.entries]


def is_message(record: Record) -> bool:
    return bool(text(record.get("role")) or (_role(record) and "content" in record)) or responses.is_item(record)


def is_conversation(value: object) -> bool:
    """Whether this is a whole run: a list of messages, or an object that holds one."""
    if isinstance(value, list):
        return any(isinstance(message, dict) and is_message(message) for message in value)
    record = mapping(value)
    if isinstance(record.get("messages"), list):
        return True
    return any(is_conversation(items(record.get(key))) for key in ("input", "output", "contents"))


def add_conversation(timeline: Timeline, value: object) -> None:
    """A list of messages, or a request's body with its system prompt, its tools and perhaps the response."""
    record: Record = {"messages": value} if isinstance(value, list) else mapping(value)
    if system := content_text(first(record, "system", "instructions")):
        timeline.add(SystemMessage(system))
    if specs := declared_tools(embedded(first(record, "tools", "functions"))):
        timeline.add(ToolList(specs))
    history = first(record, "messages", "input", "contents")
    messages = [{"role": "user", "content": history}] if isinstance(history, str) else items(history)
    replies = [choice.get("message") for choice in mappings(record.get("choices"))[:1]]
    for position, message in enumerate([*messages, *mappings(record.get("output")), *replies], 1):
        if isinstance(message, dict) and (is_message(message) or "type" in message):
            add_message(timeline, message)
        else:
            timeline.problem(f"message {position} is not an object with a role or a type")
    timeline.add_usage(record.get("usage"))


def add_message(timeline: Timeline, message: Record) -> None:
    timeline.advance(message.get("timestamp"))
    if responses.is_item(message):
        responses.add_item(timeline, message)
        return
    role, content = _role(message), first(message, "content", "parts")
    if role == "assistant" or (not role and message.get("tool_calls")):
        _add_assistant(timeline, message, content)
    elif role == "tool" or (role == "user" and message.get("tool_call_id")):
        _add_tool_message(timeline, message, content)
    elif role == "user":
        _add_user(timeline, content)
    elif role == "system":
        if words := content_text(content):
            timeline.add(Context(words, ContextKind.SUMMARY) if is_summary(words) else SystemMessage(words))
    else:
        _add_unknown(timeline, message, content)


def _add_tool_message(timeline: Timeline, message: Record, content: object) -> None:
    # A tool's own data may look like a call, so only results are looked for, and only in a message without an id.
    wrapped = [] if message.get("tool_call_id") else [block for block in mappings(content) if _is_result(block)]
    for block in wrapped:
        add_tool_block(timeline, block)
    if not wrapped:
        _add_result(timeline, first(message, "tool_call_id", "call_id"), message, content)


def _add_unknown(timeline: Timeline, message: Record, content: object) -> None:
    if "role" in message:
        timeline.problem(f"unknown role {message['role']!r:.40}; the message was read as context")
        timeline.add(Context(content_text(content)))
    elif _ACTS.search(kind := text(message.get("type"))):
        timeline.problem(f"a record of the unknown type {kind[:40]!r} {UNJUDGED}")
    elif sign := _sign_of_a_call(message):
        timeline.problem(f"a record's {sign[:40]!r} {UNJUDGED}")


def _sign_of_a_call(message: Record) -> str:
    """The field or block that looks like one, in a form that is not read."""
    for part in (message, *(mapping(message.get(name)) for name in _ENVELOPES)):
        blocks = [*mappings(part.get("content")), *mappings(part.get("parts"))]
        for record in (part, *blocks):
            if field := next((name for name in record if _CALL_FIELD.fullmatch(str(name)) and record[name]), ""):
                return field
        for block in blocks:
            kind = text(first(block, "type", "part_kind"))
            is_outcome = kind.endswith(("result", "response", "output", "return"))
            if (_ACTS.search(kind) and not is_outcome) or "arguments" in block:
                return kind or "arguments"
    return ""


def blocks_of(timeline: Timeline, content: object) -> list[Record]:
    """A message's content as a list of blocks."""
    if content is None:
        return []
    listed = items(content) if isinstance(content, list | tuple) else [content]
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else mapping(block) for block in listed]
    if not all(blocks):
        timeline.problem("a message's content is neither text nor content blocks")
    return blocks


def block_text(block: Record) -> str:
    """The text of a text block; empty for any other."""
    if block.get("type") in (None, "text", "input_text", "output_text", "refusal"):
        return text(first(block, "text", "content", "refusal"))
    return ""


def add_assistant_blocks(timeline: Timeline, content: object) -> None:
    for block in blocks_of(timeline, content):
        kind = block.get("type")
        if kind in ("thinking", "reasoning") or block.get("thought"):
            if thought := text(first(block, "thinking", "text", "content", "reasoning")):
                timeline.add(Reasoning(thought))
        elif kind == "compaction":
            timeline.add(Context(text(block.get("content")), ContextKind.SUMMARY))
        elif not add_tool_block(timeline, block) and (words := block_text(block)).strip():
            timeline.add(AssistantMessage(words))


def add_tool_block(timeline: Timeline, block: Record) -> bool:
    """Add the block if it is a call or a result, and say whether it was."""
    kind = text(block.get("type")).replace("-", "_")
    if kind.endswith(("tool_use", "tool_call")):
        _add_call(timeline, block)
    elif kind.endswith(("tool_result", "tool_call_response")):
        call_id = first(block, "tool_use_id", "tool_call_id", "toolCallId", "id")
        _add_result(timeline, call_id, block, first(block, "content", "response", "result", "output"))
    elif call := mapping(first(block, "functionCall", "function_call", "toolUse")):
        _add_call(timeline, call)
    elif result := mapping(first(block, "functionResponse", "function_response", "toolResult")):
        _add_result(timeline, first(result, "id", "toolUseId"), result, first(result, "response", "content"))
    else:
        return False
    return True


def _is_result(block: Record) -> bool:
    named = block.get("type") in ("tool_result", "tool-result", "tool_call_response")
    return named or bool(first(block, "functionResponse", "function_response", "toolResult"))


def _role(message: Record) -> str:
    return _ROLES.get(text(first(message, "role", "type")).strip().lower(), "")


def _add_call(timeline: Timeline, call: Record) -> None:
    body = mapping(first(call, "function", "custom")) or call
    server = mcp_namespace(call["server_name"]) if call.get("server_name") else ""
    tool = qualified(server, first(body, "name", "toolName", "function"))
    call_id = identifier(first(call, "id", "toolCallId", "toolUseId"))
    timeline.call(call_id, tool, arguments_of(first(body, "arguments", "input", "args")))


def _add_result(timeline: Timeline, call_id: object, record: Record, output: object) -> None:
    content, binary = result_content(output)
    error = has_failed(record)
    if text(record.get("type")).endswith("_tool_result"):
        # The provider ran the tool, and wrote this object.
        error = error or has_failed(mapping(output)) or text(mapping(output).get("type")).endswith("_error")
    if content == "":
        content = text(record.get("error"))
    tool = text(first(record, "name", "tool_name", "toolName"))
    timeline.result(identifier(call_id), content, error=error, binary=binary, tool=tool)


def _add_assistant(timeline: Timeline, message: Record, content: object) -> None:
    known = len(timeline.entries)
    if thought := text(first(message, "reasoning_content", "reasoning")):
        timeline.add(Reasoning(thought))
    listed = embedded(message.get("tool_calls")) or message.get("function_call") or []
    calls = [mapping(call) for call in items(listed) or ([listed] if listed else [])]
    if not calls and isinstance(content, str) and "<tool_call>" in content:
        content, calls = _inline_calls(content)
    add_assistant_blocks(timeline, content)
    # LangChain lists a call both as a content block and under `tool_calls`.
    in_blocks = {identifier(first(block, "call_id", "id")) for block in mappings(content)} & timeline.pending
    for call in calls:
        if not call:
            timeline.problem("an entry of `tool_calls` is not an object")
        elif identifier(call.get("id")) not in in_blocks:
            _add_call(timeline, call)
    timeline.add_usage(first(message, "usage", "usage_metadata"))
    has_calls = any(isinstance(entry.event, ToolCall) for entry in timeline.entries[known:])
    if not has_calls and (sign := _sign_of_a_call(message)):
        timeline.problem(f"a message's {sign[:40]!r} {UNJUDGED}")


def _inline_calls(content: str) -> tuple[str, list[Record]]:
    """Open models write their calls into the text, as JSON in `<tool_call>` tags."""
    words, *pieces = content.split("<tool_call>")
    kept, calls = [words], []
    for piece in pieces:
        body, _, rest = piece.partition("</tool_call>")
        if "name" in (call := mapping(embedded(body))):
            calls.append(call)
            kept.append(rest)
        else:
            kept.append(f"<tool_call>{piece}")
    return "".join(kept), calls


def _add_user(timeline: Timeline, content: object) -> None:
    follows_label = False
    for block in blocks_of(timeline, content):
        if add_tool_block(timeline, block):
            continue
        words = block_text(block)
        if not words:
            timeline.extend(attachment_in(block))
        elif follows_label:
            timeline.add(Context(words))
        elif tag := _RESULT_TAG.match(words):
            _add_tagged_results(timeline, words, tag[1])
        elif timeline.entries and _RESULT_LABEL.match(words):
            timeline.result("", words)
            follows_label = True
        elif is_summary(words):
            timeline.add(Context(words, ContextKind.SUMMARY))
        else:
            timeline.extend(split_tagged(words, _TAGS))


def _add_tagged_results(timeline: Timeline, words: str, tag: str) -> None:
    """All of the text is the tools': what follows a closing tag may be a result that forged one."""
    for piece in words.split(f"</{tag}>"):
        if opening := _RESULT_TAG.match(piece):
            timeline.result("", piece[opening.end() :].strip())
        elif piece.strip():
            timeline.add(Context(piece.strip()))
