"""Items of OpenAI's Responses API, other than messages."""

from longshadow.core.model.events import Context, ContextKind, Reasoning, ToolList
from longshadow.transcripts.content import (
    arguments_of,
    content_text,
    declared_tools,
    has_failed,
    mcp_namespace,
    qualified,
    result_content,
)
from longshadow.transcripts.fields import Record, first, identifier, mapping, mappings, text
from longshadow.transcripts.runs import Timeline

# Calls that the provider runs, and the field of the same item that holds their result.
_PROVIDER_RUN = {
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
    "image_generation_call": "",
    "mcp_call": "output",
}
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "result", "results", "output", "outputs", "error"}


def is_item(item: Record) -> bool:
    kind = text(item.get("type"))
    known = kind in ("reasoning", "compaction", "additional_tools", "mcp_list_tools", "tool_search_output")
    return known or kind.endswith(("_call", "_call_output"))


def call_id_of(item: Record) -> str:
    return identifier(item.get("call_id")) or identifier(item.get("id"))


def add_item(timeline: Timeline, item: Record) -> None:
    kind = text(item.get("type"))
    if kind.endswith("_call"):
        add_call(timeline, item)
    elif kind.endswith("_call_output"):
        output = item.get("output")
        content, binary = result_content(output)
        exits = any(has_failed(mapping(command.get("outcome"))) for command in mappings(output))
        call_id = identifier(item.get("call_id"))
        timeline.result(call_id, content, error=exits or has_failed(item), binary=binary, tool=text(item.get("name")))
    elif kind == "reasoning":
        if thought := content_text(item.get("content") or item.get("summary")):
            timeline.add(Reasoning(thought))
    elif kind == "compaction":
        timeline.add(Context("", ContextKind.SUMMARY))  # Its text is encrypted.
    else:
        server = mcp_namespace(item.get("server_label")) if kind == "mcp_list_tools" else ""
        if specs := declared_tools(item.get("tools"), server):
            timeline.add(ToolList(specs))
        if kind == "tool_search_output":
            timeline.result(identifier(item.get("call_id")), [spec.name for spec in specs], tool="tool_search")


def add_call(timeline: Timeline, item: Record) -> None:
    kind = text(item.get("type"))
    if kind in ("function_call", "custom_tool_call", "mcp_call"):
        namespace = mcp_namespace(item.get("server_label")) if kind == "mcp_call" else item.get("namespace")
        tool = qualified(namespace, item.get("name"))
    else:
        tool = text(item.get("name")) or kind.removesuffix("_call")
    given = first(item, "arguments", "input", "action", "operation")
    if given is None and kind in (*_PROVIDER_RUN, "computer_call"):
        given = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS and value is not None}
    arguments = arguments_of(given)
    sources = None
    if kind == "web_search_call" and isinstance(arguments, dict):
        # What the search found is filed with the query, but it is not the agent's choice.
        arguments = dict(arguments)
        sources = arguments.pop("sources", None)
    call_id = timeline.call(call_id_of(item), tool, arguments)
    if kind in _PROVIDER_RUN:
        found = item.get(_PROVIDER_RUN[kind]) or sources or item.get("error")
        content, binary = result_content(found)
        # The model saw more than the record keeps: the pages of a search, or a picture.
        unrecorded = kind in ("web_search_call", "image_generation_call")
        timeline.result(call_id, content, error=has_failed(item), binary=binary or unrecorded)
