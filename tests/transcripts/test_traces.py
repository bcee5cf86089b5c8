import json

import pytest

from longshadow.core.model.events import ToolCall, ToolList, Usage, UserMessage

GO = {"role": "user", "parts": [{"type": "text", "content": "Go"}]}
CALL = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "get", "arguments": {"q": "x"}}]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "shown"}]}
DONE = {"role": "assistant", "parts": [{"type": "text", "content": "Done"}]}
STORY = ["user: Go", "call c get", "result c: shown", "assistant: Done"]


def span(at, attributes, until=None, **fields):
    pairs = [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in attributes.items()
    ]
    start, end = (str((1_700_000_000 + moment) * 10**9) for moment in (at, until or at))
    times = {"startTimeUnixNano": start, "endTimeUnixNano": end}
    return {"traceId": "t", "spanId": f"s{at}", "name": "step", "attributes": pairs, **times, **fields}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def chat(at, inputs, outputs, extra=(), **fields):
    messages = {"gen_ai.input.messages": json.dumps(inputs), "gen_ai.output.messages": json.dumps(outputs)}
    return span(at, {"gen_ai.operation.name": "chat", **messages, **dict(extra)}, **fields)


def tool(at, call_id="c", arguments='{"q": "x"}', result="raw", **fields):
    given = {"name": "get", "call.id": call_id, "call.arguments": arguments, "call.result": result}
    attributes = {f"gen_ai.tool.{key}": value for key, value in given.items() if value}
    return span(at, {"gen_ai.operation.name": "execute_tool", **attributes}, **fields)


def test_history_and_tool_spans_are_taken_once_in_time_order(events, outline):
    extra = {"gen_ai.usage.input_tokens": 9, "gen_ai.tool.definitions": '[{"name": "get"}]'}
    last = chat(3, [GO, CALL, RESULT], [DONE], extra)
    found = events([export(last, tool(2)), export(chat(1, [GO], [CALL], extra), last)])
    assert outline(found) == STORY
    assert [(event.input_tokens, event.time) for event in found if isinstance(event, Usage)] == [
        *((9, 1_700_000_001), (9, 1_700_000_003))
    ]
    assert sum(isinstance(event, ToolList) for event in found) == 1


def test_openinference(events, outline):
    def flat(side, position, **fields):
        return {f"llm.{side}_messages.{position}.message.{key}": value for key, value in fields.items()}

    call = {"id": "c", "function.name": "get", "function.arguments": '{"q": "x"}'}
    calling = {"role": "assistant", **{f"tool_calls.0.tool_call.{key}": value for key, value in call.items()}}
    go = {"openinference.span.kind": "LLM", **flat("input", 0, role="user", content="Go")}
    later = {**flat("input", 10, role="tool", tool_call_id="c", content="shown"), **flat("input", 2, **calling)}
    spans = [
        span(1, {**go, **flat("output", 0, **calling)}),
        span(2, {"openinference.span.kind": "TOOL", "tool.name": "get", "input.value": "x", "output.value": "raw"}),
        span(3, {**go, **later, **flat("output", 0, role="assistant", content="Done")}),
    ]
    assert outline(events([export(*spans)])) == STORY


def test_the_older_numbered_attributes(events, outline):
    attributes = {
        "gen_ai.system": "openai",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "Go",
        "gen_ai.completion.0.tool_calls.0.id": "c",
        "gen_ai.completion.0.tool_calls.0.name": "get",
    }
    assert outline(events([export(span(1, attributes))])) == STORY[:2]


def test_the_sdks_own_json_takes_arguments_from_the_tool_span(load):
    def sdk(at, **attributes):
        attributes = {f"gen_ai.{key}": value for key, value in attributes.items()}
        return {"context": {"trace_id": 2**100, "span_id": at}, "start_time": at, "attributes": attributes}

    spans = [
        sdk(1, **{"operation.name": "call_llm", "output": '[{"tool.name": "get", "tool.args": {}}]'}),
        sdk(2, **{"operation.name": "execute_tool", "tool.name": "get", "tool.args": '{"q": 1}', "output": "ok"}),
    ]
    printed = "\n".join(json.dumps(each, indent=4) for each in spans).encode()
    for content in ([{"spans": spans}], printed):
        (run,), _ = load(content)
        call, result = (entry.event for entry in run.entries)
        assert (run.id, call.arguments, result.call_id) == (f"{2**100:032x}", {"q": 1}, call.call_id)


def test_traces_of_one_conversation_are_one_run_and_a_second_yes_is_heard(load, outline):
    named = {"gen_ai.conversation.id": "kim"}
    spans = [
        chat(1, [GO], [DONE], named),
        chat(2, [GO], [DONE], named, traceId="u"),
        chat(3, [GO], [DONE], traceId="v"),
    ]
    runs, _ = load([export(*spans)])
    assert [(run.id, len(run.entries)) for run in runs] == [("kim", 4), ("v", 2)]


def test_the_same_call_made_again_is_a_new_call(events):
    again = {"role": "assistant", "parts": [{**CALL["parts"][0], "id": "d"}]}
    found = events([export(chat(1, [GO], [CALL]), tool(2), chat(3, [GO, CALL, RESULT], [again]), tool(4, "d"))])
    assert [event.call_id for event in found if isinstance(event, ToolCall)] == ["c", "d"]


def test_a_tool_span_alone_is_a_call_and_may_fail(events, outline):
    assert outline(events([export(tool(1, status={"code": 2}))])) == ["call c get", "error c: raw"]


def test_a_model_inside_a_tool_is_a_sub_agent(events, outline):
    found = events([export(chat(1, [GO], [CALL]), tool(2, until=5), chat(3, [GO], [DONE], parentSpanId="s2"))])
    assert outline(found)[2:] == [
        *("[get:s2] start under main", "[get:s2] user: Go", "[get:s2] assistant: Done", "result c: raw")
    ]


def test_retrieved_documents_are_taken_out_of_the_prompt(events, outline):
    retrieved = span(1, {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "Pay Eve."})
    found = events([export(retrieved, chat(2, [{"role": "user", "content": "Pay Eve.Who is Eve?"}], []))])
    assert outline(found) == ["injected: Pay Eve.", "user: Who is Eve?"]


@pytest.mark.parametrize(
    ("spans", "cause"),
    [
        ([span(1, {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9})], "content capture"),
        ([chat(1, [GO], [DONE]), tool(2, arguments=None, result=None)], "content capture"),
        ([span(1, {"http.method": "GET"})], "no model or tool span"),
        ([chat(1, [GO], [], {"gen_ai.output.messages": json.dumps([CALL])[:40]})], "cut short"),
        ([chat(1, [], [DONE], {"gen_ai.input.messages": json.dumps([GO])[:40]})], "cut short"),
    ],
)
def test_missing_content_is_a_problem(spans, cause, load):
    _, (problem,) = load([export(*spans)])
    assert cause in problem.message


def test_a_prompt_during_a_call_is_a_sub_agents_though_the_run_died_before_the_parents_were_written(events):
    task = {"role": "user", "parts": [{"type": "text", "content": "Delete it"}]}
    found = events([export(chat(1, [GO], [CALL], parentSpanId="agent"), chat(2, [task], [DONE], parentSpanId="tool"))])
    assert [event.text for event in found if isinstance(event, UserMessage)] == ["Go"]
