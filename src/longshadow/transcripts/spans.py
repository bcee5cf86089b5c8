"""Spans in one shape, whichever exporter wrote them and whichever convention names their attributes."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from longshadow.core.model import limits
from longshadow.core.model.events import ToolSpec, Usage
from longshadow.transcripts.content import content_text, declared_tools
from longshadow.transcripts.fields import (
    Record,
    embedded,
    first,
    identifier,
    items,
    mapping,
    mappings,
    number,
    seconds,
    text,
)

_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "call_llm")
_REMOTE_PARENT = 0x200  # SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_SERVER = (2, "SPAN_KIND_SERVER")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


class Span(Struct):
    trace: str
    id: str
    parent: str
    name: str
    start: float | None
    end: float | None
    failed: bool
    attributes: Record
    events: list[tuple[str, Record]]
    line: int
    has_remote_parent: bool = False

    @property
    def conversation(self) -> str:
        return identifier(first(self.attributes, "gen_ai.conversation.id", "session.id"))

    @property
    def kind(self) -> str:
        """One of model, tool, retriever and other; empty for a span that is not about an agent."""
        operation = text(self.attributes.get("gen_ai.operation.name"))
        labelled = text(first(self.attributes, "openinference.span.kind", "traceloop.span.kind")).upper()
        if operation == "execute_tool" or labelled == "TOOL":
            return "tool"
        if operation in _MODEL_OPERATIONS or labelled == "LLM":
            return "model"
        if operation or labelled:
            return "retriever" if labelled == "RETRIEVER" else "other"
        return "model" if first(self.attributes, "gen_ai.system", "gen_ai.provider.name") else ""

    def inputs(self) -> list[Record]:
        listed = self._messages("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "user")
        listed = listed or [
            {"role": _MESSAGE_EVENTS[name], "tool_call_id": body.get("id"), **body}
            for name, body in self.events
            if name in _MESSAGE_EVENTS
        ]
        system = content_text(embedded(self.attributes.get("gen_ai.system_instructions")))
        return [{"role": "system", "content": system}, *listed] if system else listed

    def outputs(self) -> list[Record]:
        listed = self._messages("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "assistant")
        choices = [embedded(body.get("message")) for name, body in self.events if name == "gen_ai.choice"]
        listed = listed or [mapping(choice) or {"content": choice} for choice in choices]
        if not listed and (output := self.attributes.get("gen_ai.output")):
            # any-agent's form: the reply's text, or a list of calls.
            named = [call for call in mappings(embedded(output)) if "tool.name" in call]
            calls = [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in named]
            listed = [{"tool_calls": calls} if calls else {"content": content_text(output)}]
        return [{**message, "role": "assistant"} for message in listed]

    def tools(self) -> tuple[ToolSpec, ...]:
        declared = embedded(self.attributes.get("gen_ai.tool.definitions")) or [
            embedded(mapping(tool.get("tool")).get("json_schema")) for tool in self._numbered("llm.tools")
        ]
        return declared_tools(declared or self._numbered("llm.request.functions"))

    def usage(self) -> Usage | None:
        given = self.attributes
        read = first(given, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
        written = first(
            given, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"
        )
        cost = number(first(given, "llm.cost.total", "gen_ai.usage.cost", "operation.cost"))
        cost = cost or number(given.get("gen_ai.usage.input_cost")) + number(given.get("gen_ai.usage.output_cost"))
        return Usage(int(number(read)), int(number(written)), cost) if read or written else None

    def documents(self) -> list[str]:
        found = (mapping(entry.get("document")).get("content") for entry in self._numbered("retrieval.documents"))
        return [document for document in map(text, found) if document]

    @property
    def tool(self) -> str:
        named = text(first(self.attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name"))
        return named or self.name.removeprefix("execute_tool ")

    @property
    def call_id(self) -> str:
        return identifier(first(self.attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id"))

    @property
    def arguments(self) -> Any:
        names = ("gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments", "traceloop.entity.input")
        return first(self.attributes, *names, "input.value")

    @property
    def result(self) -> Any:
        names = ("gen_ai.tool.call.result", "gen_ai.output", "tool_response", "traceloop.entity.output")
        return first(self.attributes, *names, "output.value")

    def _messages(self, current: str, openinference: str, older: str, role: str) -> list[Record]:
        whole = embedded(first(self.attributes, current, older))
        if isinstance(whole, str) and whole:
            # Exporters cut long attributes. JSON that no longer parses holds results too, so it is not the user's.
            return [{"role": "cut" if whole.startswith(("[{", "{")) else role, "content": whole}]
        return (
            mappings(mapping(whole).get("messages", whole))
            or [_openinference(mapping(entry.get("message"))) for entry in self._numbered(openinference)]
            or [{"role": role, **m, "tool_calls": _in_order(m.get("tool_calls"))} for m in self._numbered(older)]
        )

    def _numbered(self, prefix: str) -> list[Record]:
        """The list that was flattened into `prefix.0.key`, `prefix.1.key`..."""
        tree: Record = {}
        start = f"{prefix}."
        for key, value in self.attributes.items():
            if key.startswith(start):
                *branches, leaf = key.removeprefix(start).split(".", limits.NESTING)
                node = tree
                for branch in branches:
                    if not isinstance(node.get(branch), dict):
                        node[branch] = {}
                    node = node[branch]
                node[leaf] = value
        return _in_order(tree or self.attributes.get(prefix))


def _in_order(value: object) -> list[Record]:
    if not isinstance(value, dict):
        return mappings(embedded(value))
    return mappings([value[key] for key in sorted(value, key=lambda key: (len(key), key))])


def _openinference(message: Record) -> Record:
    parts = [mapping(part.get("message_content")) for part in _in_order(message.get("contents"))]
    calls = [mapping(call.get("tool_call")) for call in _in_order(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    return {**message, "content": message.get("content") or list(filter(None, parts)) or None, "tool_calls": calls}


def recognises(record: Record) -> bool:
    if first(record, "resourceSpans", "resource_spans", "resourceLogs") is not None:
        return True
    return isinstance(record.get("spans"), list) or (
        "attributes" in record and first(record, "context", "traceId", "trace_id") is not None
    )


def spans_in(value: object, line: int) -> Iterator[Span]:
    """The spans of an OTLP export, of an SDK's own JSON, or of a list of either."""
    for record in mappings(value) or mappings([value]):
        nested = first(record, "resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "spans")
        if nested is not None:
            yield from spans_in(nested, line)
        elif "attributes" in record or "spanId" in record:
            yield _span(record, line)


def _span(record: Record, line: int) -> Span:
    ids = mapping(record.get("context")) or record
    parent = first(record, "parentSpanId", "parent_span_id", "parent_id") or mapping(record.get("parent")).get(
        "span_id"
    )
    status = first(mapping(record.get("status")), "code", "status_code") or record.get("status_code")
    events = [
        (text(event.get("name")), _attributes(event.get("attributes"))) for event in mappings(record.get("events"))
    ]
    attributes = _attributes(record.get("attributes"))
    for name, body in events:
        if name.startswith(("gen_ai.content.", "gen_ai.client.")):
            attributes = {**body, **attributes}
    return Span(
        trace=_hex(first(ids, "traceId", "trace_id"), 32),
        id=_hex(first(ids, "spanId", "span_id"), 16),
        parent=_hex(parent, 16),
        name=text(record.get("name")),
        start=seconds(first(record, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=seconds(first(record, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        failed=status == 2 or text(status).upper().endswith("ERROR") or "error.type" in attributes,
        attributes=attributes,
        events=events,
        line=line,
        has_remote_parent=bool(int(number(record.get("flags"))) & _REMOTE_PARENT) or record.get("kind") in _SERVER,
    )


def _hex(value: object, digits: int) -> str:
    return f"{value:0{digits}x}" if isinstance(value, int) else text(value).removeprefix("0x")


def _attributes(value: object) -> Record:
    if isinstance(value, dict):
        return value
    return {text(pair.get("key")): _any_value(pair.get("value")) for pair in mappings(value)}


def _any_value(value: object) -> Any:
    for kind, held in mapping(value).items():
        if kind in ("arrayValue", "array_value"):
            return [_any_value(item) for item in items(mapping(held).get("values"))]
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(mapping(held).get("values"))
        return held
    return None
