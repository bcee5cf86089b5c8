"""OpenTelemetry GenAI and OpenInference spans, put back together as runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from longshadow.core.model import limits
from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    SubagentStart,
    SystemMessage,
    ToolCall,
    ToolList,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from longshadow.transcripts.content import arguments_of, result_content
from longshadow.transcripts.fields import Record, as_json
from longshadow.transcripts.messages import events_from_messages
from longshadow.transcripts.runs import INVENTED, Entry, Problem, Run, Timeline
from longshadow.transcripts.spans import Span

_NO_CONTENT = (
    "was recorded without its messages or arguments; turn on content capture "
    "(for OpenTelemetry, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY)"
)


def runs_of(source: str, spans: Iterable[Span], *, is_whole: bool = True) -> Iterator[Run | Problem]:
    """One run for each conversation, or for each trace where no conversation is named.

    Unless the record `is_whole`, a span with a missing ancestor may be a sub-agent's, so its prompts grant nothing.
    """
    traces: defaultdict[str, dict[str, Span]] = defaultdict(dict)
    for position, span in enumerate(spans):
        span.id = span.id or f"span-{position}"
        traces[span.trace][span.id] = span  # An exporter that retries sends a span twice.
    conversations: defaultdict[str, list[tuple[Span, Span | None]]] = defaultdict(list)
    orphans: set[tuple[str, str]] = set()
    for trace_id, trace in traces.items():
        orphans.update((trace_id, span.id) for span in unplaced(trace))
        named = next(filter(None, (span.conversation for span in trace.values())), "") or trace_id or source
        # Two instrumentors may each record one request, one inside the other.
        wrappers = {span.parent for span in trace.values() if span.kind == "model" and span.outputs()}
        for span in trace.values():
            if span.kind in ("tool", "retriever") or (span.kind == "model" and span.id not in wrappers):
                tool = _enclosing_tool(span, trace)
                conversations[named if tool else span.conversation or named].append((span, tool))
    if not conversations:
        yield Problem(source, 0, "no model or tool span in the OpenTelemetry GenAI or OpenInference conventions")
    for name, members in conversations.items():
        timeline = _Conversation(source, orphans, is_whole).replay(members)
        yield from timeline.problems
        if timeline.entries:
            yield Run(name, source, "traces", list(timeline.entries))


def unplaced(trace: dict[str, Span]) -> list[Span]:
    """The model spans, of a trace by id, from which the way up leads to neither a tool nor the root."""
    tops = ((span, _top(span, trace)) for span in trace.values() if span.kind == "model")
    return [span for span, top in tops if top.kind != "tool" and top.parent]


def _top(span: Span, trace: dict[str, Span]) -> Span:
    """The nearest tool above a span, or else the highest span that is known."""
    for _ in range(limits.NESTING):
        if (parent := trace.get(span.parent)) is None:
            break
        if (span := parent).kind == "tool":
            break
    return span


def _enclosing_tool(span: Span, trace: dict[str, Span]) -> Span | None:
    top = _top(span, trace)
    return top if top is not span and top.kind == "tool" else None


def _signature(tool: str, arguments: object) -> tuple[str, str]:
    return tool, as_json(arguments, sort_keys=True)


def _recorded(call_id: str) -> str:
    return "" if call_id.startswith(INVENTED) else call_id


class _Conversation:
    """Each model span repeats the history, and a tool span repeats a call, so most of this is telling what is new."""

    def __init__(self, source: str, orphans: set[tuple[str, str]], is_whole: bool) -> None:
        self.timeline = Timeline(source)
        self._orphans, self._is_whole = orphans, is_whole
        self._requested: dict[str, str] = {}
        """The trace of each call that a model's reply made."""
        self._seen: Counter[tuple[str, ...]] = Counter()
        self._prompt_traces: dict[tuple[str, ...], str] = {}
        self._calls: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._unclaimed: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """By actor and tool, the calls that no tool span has been matched to."""
        self._call_entries: dict[str, Entry] = {}
        self._span_calls: dict[str, str] = {}
        self._span_results: dict[str, Entry] = {}
        self._actors: dict[str, str] = {}
        self._started = {""}
        self._tools: tuple[ToolSpec, ...] = ()
        self._documents: set[str] = set()
        self._lacks_content = False

    def replay(self, members: list[tuple[Span, Span | None]]) -> Timeline:
        timeline = self.timeline
        steps = [(span.start or 0.0, position, False, span, tool) for position, (span, tool) in enumerate(members)]
        steps += [(max(span.end or 0.0, at), n, True, span, tool) for at, n, _, span, tool in steps]
        for time, _, has_ended, span, tool in sorted(steps, key=lambda step: step[:3]):
            timeline.time, timeline.line = time or None, span.line
            # A model that runs inside a tool is a sub-agent: its prompt is not the user's.
            timeline.actor = self._actors[span.id] = f"{tool.tool}:{tool.id}" if tool else ""
            if tool and timeline.actor not in self._started:
                self._started.add(timeline.actor)
                timeline.add(SubagentStart(self._actors.get(tool.id, "")))
            match span.kind, has_ended:
                case "model", False:
                    self._model(span)
                case "tool", False:
                    self._tool_started(span)
                case "tool", True:
                    self._tool_ended(span)
                case "retriever", True:
                    self._documents.update(span.documents())
                    timeline.extend(map(Context, span.documents()))
        if not timeline.entries and not timeline.problems:
            timeline.problem(f"the trace {_NO_CONTENT}")
        return timeline

    def _missing(self, span: Span) -> None:
        if not self._lacks_content:
            self._lacks_content = True
            self.timeline.problem(f"span {span.name!r} {_NO_CONTENT}")

    def _model(self, span: Span) -> None:
        timeline = self.timeline
        inputs, outputs = span.inputs(), span.outputs()
        if not inputs and not outputs:
            if not span.failed:
                self._missing(span)
            return
        if any(message.get("role") == "cut" for message in inputs) or self._is_cut(span):
            timeline.problem(f"span {span.name!r} has messages that were cut short; raise the attribute length limit")
        if (tools := span.tools()) and tools != self._tools:
            self._tools = tools
            timeline.add(ToolList(tools))
        self._history(inputs, span)
        for event in events_from_messages(outputs):
            if isinstance(event, ToolCall):
                if event.call_id not in timeline.pending or not _recorded(event.call_id):
                    self._requested[self._call(_recorded(event.call_id), event.tool, event.arguments)] = span.trace
            elif isinstance(event, ToolResult):
                self._new(event)
            else:
                self._seen[self._key(event)] += 1
                timeline.add(event)
        if usage := span.usage():
            timeline.add(usage)

    @staticmethod
    def _is_cut(span: Span) -> bool:
        written = span.attributes.get("gen_ai.output.messages")
        return isinstance(written, str) and [message.get("content") for message in span.outputs()] == [written]

    def _key(self, event: Event) -> tuple[str, ...]:
        said = as_json(event.content) if isinstance(event, ToolResult) else getattr(event, "text", "")
        return self.timeline.actor, type(event).__name__, said.strip()

    def _history(self, messages: list[Record], span: Span) -> None:
        timeline, trace = self.timeline, span.trace
        events = events_from_messages(messages)
        met: Counter[tuple[str, ...]] = Counter()
        ids: dict[str, str] = {}
        for event in events:
            if isinstance(event, ToolCall):
                signature = _signature(event.tool, event.arguments)
                met[signature] += 1
                same = self._calls[signature]
                if _recorded(event.call_id) in timeline.calls:
                    ids[event.call_id] = event.call_id
                elif met[signature] <= len(same):
                    ids[event.call_id] = same[met[signature] - 1]
                else:
                    ids[event.call_id] = self._call(_recorded(event.call_id), event.tool, event.arguments)
            elif isinstance(event, ToolResult) and (event.call_id in ids or _recorded(event.call_id) in timeline.calls):
                self._result(ids.get(event.call_id, event.call_id), event)
            else:
                key = self._key(event)
                met[key] += 1
                is_prompt = event is events[-1] and isinstance(event, UserMessage)
                # With a short or server-side history, a second "yes" shows only by starting another trace.
                if met[key] > self._seen[key] or (is_prompt and self._prompt_traces.get(key, trace) != trace):
                    self._seen[key] = max(self._seen[key], met[key])
                    self._new(self._placed(event, span))
                if is_prompt:
                    self._prompt_traces[key] = trace

    def _placed(self, event: Event, span: Span) -> Event:
        """A prompt is a person's only where no tool can be above it."""
        if not isinstance(event, UserMessage | SystemMessage) or (span.trace, span.id) not in self._orphans:
            return event
        if any(self._requested.get(call_id) == span.trace for call_id in self.timeline.pending):
            return Context(event.text)  # it came while a call was running, whose own span is missing
        if self._is_whole:
            return event
        return Context(event.text, ContextKind.GENERATED if isinstance(event, UserMessage) else ContextKind.PROMPT)

    def _new(self, event: Event) -> None:
        timeline = self.timeline
        if isinstance(event, ToolResult):
            timeline.result(_recorded(event.call_id), event.content, error=event.error, binary=event.binary)
        elif isinstance(event, AssistantMessage) or not hasattr(event, "text"):
            timeline.add(event)
        else:
            # A prompt template pastes retrieved documents among the user's or the operator's words.
            words = event.text
            for document in sorted(self._documents, key=len, reverse=True):
                words = words.replace(document, "") if words.strip() != document.strip() else words
            timeline.add(replace(event, text=words))

    def _call(self, call_id: str, tool: str, arguments: object) -> str:
        call_id = self.timeline.call(call_id, tool, arguments)
        self._call_entries[call_id] = self.timeline.entries[-1]
        self._calls[_signature(tool, arguments)].append(call_id)
        self._unclaimed[self.timeline.actor, tool].append(call_id)
        return call_id

    def _result(self, call_id: str, result: ToolResult) -> None:
        if call_id in self.timeline.pending:
            self.timeline.result(call_id, result.content, error=result.error, binary=result.binary)
        elif entry := self._span_results.pop(call_id, None):
            # A tool span holds what the function returned; this is what the model was shown.
            entry.event = replace(entry.event, content=result.content, binary=result.binary)

    def _tool_started(self, span: Span) -> None:
        timeline, arguments = self.timeline, arguments_of(span.arguments)
        waiting = self._unclaimed[timeline.actor, span.tool]
        waiting[:] = [call_id for call_id in waiting if call_id in timeline.pending]
        fitting = [call_id for call_id in waiting if not (span.call_id and _recorded(call_id))]
        exact = [call_id for call_id in fitting if _same_arguments(timeline.calls[call_id].arguments, arguments)]
        known = timeline.calls.get(span.call_id)
        if known and (known.call_id in timeline.pending or _same_arguments(known.arguments, arguments)):
            call_id = known.call_id
        elif fitting:
            call_id = (exact or fitting)[0]
        elif span.arguments is None and span.result is None:
            self._missing(span)
            return
        else:
            call_id = self._call(span.call_id, span.tool, arguments)
        if call_id in waiting:
            waiting.remove(call_id)
        if arguments and not timeline.calls[call_id].arguments:
            # Some instrumentors record only the tool's name on the model's span.
            entry = self._call_entries[call_id]
            entry.event = replace(entry.event, arguments=arguments)
        self._span_calls[span.id] = call_id

    def _tool_ended(self, span: Span) -> None:
        call_id = self._span_calls.get(span.id, "")
        if call_id in self.timeline.pending and (span.result is not None or span.failed):
            content, binary = result_content(span.result)
            self.timeline.result(call_id, content, error=span.failed, binary=binary)
            self._span_results[call_id] = self.timeline.entries[-1]


def _same_arguments(called: object, recorded: object) -> bool:
    """OpenInference records a single argument as its bare value."""
    return called == recorded or (isinstance(called, dict) and list(called.values()) == [recorded])
