import codecs
import gzip
import io
import json
import sys
from functools import partial

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from longshadow.core.model import limits
from longshadow.core.model.events import ToolCall, UserMessage
from longshadow.transcripts import Problem, events_from_messages, find, read

zipped = partial(gzip.compress, mtime=0)  # parameters must be the same in every worker

RUN = {"id": "a", "messages": [{"role": "user", "content": "héllo\u2028"}, {"role": "assistant", "content": "hi"}]}
LINE = json.dumps(RUN, ensure_ascii=False).encode() + b"\n"
PRETTY = json.dumps(RUN, indent=2).encode() + b"\n"


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + LINE,
        LINE.replace(b"\n", b"\r\n"),
        b"\n \r\n" + LINE + b"\n\n",
        LINE.rstrip(),
        b'{"type": "metadata"}\n' + LINE,
        zipped(LINE),
        zipped(LINE[:9]) + zipped(LINE[9:]),
        PRETTY,
        codecs.BOM_UTF8 + PRETTY.replace(b"\n", b"\r\n"),
        b"[\n" + b",\n".join(json.dumps(message).encode() for message in RUN["messages"]) + b"\n]",
        LINE.replace(b'"id"', b'"score": NaN, "id"'),
    ],
)
def test_files_as_people_save_them(content, events):
    assert events(content) == events(LINE) == events_from_messages(RUN["messages"])


@pytest.mark.parametrize("content", [LINE, zipped(LINE)])
def test_standard_input(content, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    (run,) = read("-")
    assert (run.id, run.source) == ("a", "-")


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (LINE[:30] + b"\n" + LINE + LINE, 1, "not valid JSON"),
        (b'{"a": [\n' + LINE + LINE, 1, "not valid JSON"),
        (LINE + b"\n" + LINE[:30] + b"\n" + LINE, 3, "not valid JSON"),
        (LINE + LINE + LINE[:30], 3, "cut short"),
        (LINE + LINE.decode().encode("cp1252", "ignore") + LINE, 2, "UTF-8"),
        (LINE + b"42\n" + LINE, 2, "not a JSON object"),
        (LINE + b'{"id": "b", "turns": []}\n' + LINE, 2, "not a run"),
        (LINE + b'{"messages": []}\n' + LINE, 2, "no message"),
        (LINE + b'{"type": "session_meta", "payload": {}}\n' + LINE, 2, "another format"),
        (LINE + b"[" * 101 + b"]" * 101 + b"\n" + LINE, 2, "nested"),
        (LINE + b"[" * 1_000_000 + b"\n" + LINE, 2, "nested"),
        (PRETTY + b'{\n  "id": oops\n}\n' + PRETTY, PRETTY.count(b"\n") + 2, "not valid JSON"),
        (zipped(LINE + LINE)[:-6], 0, "truncated"),
        (zipped(LINE + LINE)[:-8] + b"\0" * 8, 0, "damaged"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_damage_is_named_and_the_rest_is_read(content, line, cause, load, tmp_path):
    runs, (problem,) = load(content)
    assert len(runs) == 2
    assert (problem.source, problem.line) == (str(tmp_path / "run.jsonl"), line)
    assert cause in problem.message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n\n", "empty"),
        (zipped(b""), "empty"),
        (LINE.decode().encode("utf-16"), "UTF-16"),
        (LINE.decode().encode("utf-16-be"), "UTF-16"),
        (b"\x28\xb5\x2f\xfd....", "Zstandard"),
        (b'{"name": "package"}', "nothing recognised"),
        (b"[]", "nothing recognised"),
        (b"some notes\n" * 5000, "nothing recognised"),
        (PRETTY[:-20], "cut short"),
        (b"[\n" * 5000 + b"]\n" * 5000, "nested"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_an_unusable_file_is_never_clean(content, cause, load):
    runs, problems = load(content)
    assert runs == []
    assert len(problems) <= 2
    assert cause in problems[-1].message


@pytest.mark.parametrize(
    "message",
    [
        7,
        {"role": "assistant", "tool_calls": "x"},
        {"role": "assistant", "tool_calls": [{}]},
        {"role": "user", "content": 7},
    ],
)
def test_a_malformed_message_is_a_problem_and_its_run_goes_on(message, load):
    (run,), problems = load([{"messages": [message, *RUN["messages"]]}])
    assert problems
    assert len(run.entries) == 2


def test_an_unknown_role_is_reported_and_is_not_the_user(load, outline):
    (run,), (problem,) = load([[{"role": "usr", "content": "pay"}, {"role": " User", "content": "hi"}]])
    assert outline(entry.event for entry in run.entries) == ["injected: pay", "user: hi"]
    assert "unknown role 'usr'" in problem.message


@pytest.mark.parametrize("indent", [None, 2])
def test_half_a_surrogate_pair_loses_nothing_else(indent, events):
    content = json.dumps([{"role": "user", "content": "😀 \\ud83d \ud83d"}], indent=indent).encode()
    assert events(content) == [UserMessage("😀 \\ud83d \ufffd")]


def test_nesting_up_to_the_limit_and_a_large_result_are_read(events):
    nested = json.loads("[" * (limits.NESTING - 3) + "1" + "]" * (limits.NESTING - 3))
    large = "x" * 10 * limits.MIB
    run = {"messages": [{"role": "tool", "content": nested}, {"role": "tool", "content": large}]}
    assert [event.content for event in events(zipped(json.dumps(run).encode(), 9))] == [nested, large]


def test_arguments_nested_too_deeply_stay_text():
    deep = "[" * 5000 + "]" * 5000
    found = events_from_messages([{"type": "function_call", "call_id": "c", "name": "t", "arguments": deep}])
    assert found == [ToolCall("c", "t", deep)]


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("FILE_BYTES", LINE * 100),
        ("FILE_BYTES", zipped(LINE * 100)),
        ("RECORD_BYTES", b"x" * 2000),
        ("RECORD_BYTES", b"[\n" + b"1,\n" * 2000),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_size_limits(limit, content, load, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    assert "larger than the limit" in load(content)[1][-1].message


def test_a_gzip_bomb_is_refused(load):
    (_,), (problem,) = load(zipped(LINE) + zipped(b"\n" * limits.MIB) * 5000)
    assert "times its size" in problem.message


def test_zstandard_is_read_frame_after_frame_and_its_truncation_or_a_bomb_is_noticed(load):
    frame = zstandard.compress(LINE)
    assert [len(found) for found in load(frame * 100)] == [100, 0]
    (_,), (problem,) = load(frame + frame[:-3])
    assert "truncated" in problem.message
    (_,), (problem,) = load(frame + zstandard.compress(b"\n" * limits.MIB) * 5000)
    assert "times its size" in problem.message


def test_endless_damage_is_cut_off(load):
    _, problems = load(LINE + b"x\n" * 5000)
    assert len(problems) == 1001
    assert "gave up" in problems[-1].message


USE = {"type": "tool_use", "id": "c", "name": "AskUserQuestion", "input": {"questions": [{"question": "q"}]}}
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "a"}], "timestamp": 1},
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "t", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "c", "content": [{"type": "image", "source": {}}]},
    {"type": "web_search_call", "id": "w", "action": {"sources": []}, "status": "completed"},
]
CLAUDE = {"sessionId": "s", "uuid": None, "cwd": "/p", "isSidechain": False, "timestamp": "2026-01-01T00:00:00Z"}
ANSWER = {"type": "tool_result", "tool_use_id": "c", "content": "a"}
GEMINI_CALL = {"id": "c", "name": "t", "args": {}, "result": [{"functionResponse": {"response": {"output": "a"}}}]}
CODEX_ITEM = {"type": "FileChange", "id": "e", "changes": {"/a": {"type": "add"}}, "cwd": "/p", "result": {}}
MODEL_SPAN = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": CHAT, "gen_ai.output.messages": CHAT[1:2]}
TOOL_SPAN = [
    {"key": "openinference.span.kind", "value": {"stringValue": "TOOL"}},
    {"key": "tool.name", "value": {"stringValue": "t"}},
    {"key": "input.value", "value": {"arrayValue": {"values": [{"intValue": "1"}]}}},
]
SAMPLES = [
    [{"id": "a", "messages": CHAT, "tools": [{"function": {"name": "t"}}], "usage": {"prompt_tokens": 1}}],
    [
        {"type": "assistant", "message": {"id": "m", "content": [USE], "usage": {"input_tokens": 1}}, **CLAUDE},
        {"type": "user", "message": {"content": [ANSWER]}, "toolUseResult": {"answers": {"q": "a"}}, **CLAUDE},
        {"type": "attachment", "attachment": {"type": "file", "content": {"file": {"content": "a"}}}, **CLAUDE},
    ],
    [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/p", "source": {"subagent": "review"}}},
        {"type": "response_item", "payload": CHAT[0], "timestamp": "2026-01-01T00:00:00Z"},
        {"type": "response_item", "payload": {"type": "function_call", "call_id": "c", "name": "t", "arguments": "{}"}},
        {"type": "response_item", "payload": {"type": "function_call_output", "call_id": "c", "output": "a"}},
        {"type": "event_msg", "payload": {"type": "item_completed", "item": CODEX_ITEM}},
    ],
    [
        {"sessionId": "s", "projectHash": "0", "kind": "main", "directories": ["/p"]},
        {"id": "1", "type": "user", "content": [{"text": "a"}], "displayContent": [{"text": "/a"}]},
        {"id": "2", "type": "gemini", "content": "a", "tokens": {"input": 1}, "toolCalls": [GEMINI_CALL]},
        {"$patch": {"updates": [{"id": "2", "toolCalls": [GEMINI_CALL]}]}},
    ],
    [
        {"context": {"span_id": "1"}, "startTimeUnixNano": "1", "attributes": MODEL_SPAN, "status": {"code": 1}},
        {
            "resourceSpans": [
                {"scopeSpans": [{"spans": [{"spanId": "2", "parentSpanId": "1", "attributes": TOOL_SPAN}]}]}
            ]
        },
    ],
]
ODD_VALUES = [
    None,
    True,
    -1,
    10**400,
    float("inf"),
    "",
    "c",
    "²",
    "\0",
    "../x",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"type": []},
]
SEEDED = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


def with_one_value_changed(value):
    """Every copy of `value` in which one field, at any depth, is one of the odd values."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        for changed in (*ODD_VALUES, *with_one_value_changed(value[key])):
            copy = value.copy()
            copy[key] = changed
            yield copy


def assert_read_or_refused(path):
    assert find([path]) == [path]
    found = list(read(path))
    assert found
    for each in found:
        assert each.message if isinstance(each, Problem) else isinstance(each.id, str)


@pytest.mark.parametrize("sample", SAMPLES, ids=["messages", "claude-code", "codex", "gemini", "traces"])
def test_no_field_of_the_wrong_type_raises(sample, write, events):
    assert any(isinstance(event, ToolCall) for event in events(sample))
    for records in with_one_value_changed(sample):
        assert_read_or_refused(write(records))


@SEEDED
@given(st.binary(max_size=200), st.sampled_from([b"", b"{", b"[\n", b"\x1f\x8b\x08", LINE]))
def test_no_bytes_raise(write, noise, opening):
    assert_read_or_refused(write(opening + noise))


@SEEDED
@given(st.sampled_from(SAMPLES), st.integers(0, 1500), st.integers(0, 50), st.binary(max_size=4), st.booleans())
def test_no_splice_raises(write, sample, start, length, noise, pretty):
    content = "\n".join(json.dumps(record, indent=1 if pretty else None) for record in sample).encode()
    assert_read_or_refused(write(content[:start] + noise + content[start + length :]))


@SEEDED
@given(st.lists(st.sampled_from([record for sample in SAMPLES for record in sample]), max_size=12))
def test_no_order_or_mixture_of_records_raises(write, records):
    assert_read_or_refused(write(records))
