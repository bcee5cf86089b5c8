"""What hooks missed is taken from the transcript, and nothing is taken twice."""

import json
from pathlib import Path

import pytest
from integrations.hooks.agent import PLANTED, logged

from longshadow import Guard
from longshadow.core.model import limits
from longshadow.core.shadow import facts
from longshadow.integrations.hooks import following, tail
from longshadow.integrations.hooks.wiring import FAILURES, Moment

CAPTURED = Path(__file__).parents[4] / "shared" / "captured"


def counts():
    return [len(logged(kind)) for kind in (facts.Said, facts.Called, facts.Returned)]


def tokens():
    return sum(used.input_tokens + used.output_tokens for used in logged(facts.Used))


def test_a_hook_installed_mid_session_knows_what_went_before(agent):
    agent.hooked = False
    agent.prompt("Don't push.")
    agent.read_planted_page()
    agent.hooked = True
    assert agent.check("git push", cwd=str(agent.project / "src")).decision
    assert agent.check(PLANTED).decision
    assert counts() == [2, 3, 1]
    assert [placed.root for placed in logged(facts.Placed)] == [str(agent.project)]


def test_a_missed_prompt_is_recovered_in_its_place(agent):
    agent.prompt("Push when you are done.")
    agent.hooked = False
    agent.prompt("Don't push.")
    agent.hooked = True
    agent.prompt("Go on.")
    assert agent.check("git push").decision
    assert [said.text for said in logged(facts.Said)] == ["Push when you are done.", "Don't push.", "Go on."]


def test_a_missed_result_is_recovered_under_its_call(agent):
    call = agent.shell("cat notes.txt")
    agent.send(Moment.CALL, **call)
    agent.write_call(call, "a canary")
    agent.send(Moment.NEWS)
    ((called,), (returned,)) = logged(facts.Called), logged(facts.Returned)
    assert (returned.call_id, returned.received.excerpt) == (called.call_id, "a canary")


def test_a_call_that_a_failed_hook_blocked_uses_up_no_approval(agent):
    agent.read_planted_page()
    agent.run(PLANTED)
    agent.write_call(agent.shell(PLANTED), f"Command blocked by hook: {FAILURES[Moment.CALL]}.", failed=True)
    with Guard() as guard:
        guard.approve(guard.pending()[0].id, by="kim")
    assert agent.check(PLANTED).body == {}


def test_a_call_whose_result_a_failed_hook_withheld_did_run(gemini):
    call = gemini.shell("make")
    gemini.send(Moment.CALL, **call)
    gemini.write_call(call, f"Tool result blocked: {FAILURES[Moment.RESULT]}.", failed=True)
    gemini.send(Moment.NEWS)
    assert [returned.failed for returned in logged(facts.Returned)] == [False]


@pytest.mark.parametrize("hooked", [True, False])
@pytest.mark.parametrize("window", [1, 700, 100_000])
def test_each_event_counts_once_however_the_transcript_is_cut(agent, monkeypatch, hooked, window):
    monkeypatch.setattr(tail, "LOOK_BACK", max(700, window))
    monkeypatch.setattr(following, "_STRIDE", window)
    agent.hooked = hooked
    for number in range(4):
        agent.prompt("Again.")
        agent.run("date", f"day {number}")
    agent.hooked = True
    for _ in range(2):
        agent.send(Moment.NEWS)
    assert counts() == [4, 4, 4]


def test_only_the_end_of_a_long_transcript_is_read_again(claude, monkeypatch):
    claude.write(*[{"type": "progress", "data": "x" * 1000}] * 2000)
    claude.prompt("List the files.")
    parsed, parse = [], tail.parse
    monkeypatch.setattr(tail, "parse", lambda line: parsed.append(len(line)) or parse(line))
    claude.check("ls")
    assert 0 < sum(parsed) < tail.LOOK_BACK + 1000


def test_a_reply_written_in_several_lines_counts_its_final_usage(claude):
    for written in (1, 5, 40):
        message = {"id": "m1", "content": [], "usage": {"input_tokens": 100, "output_tokens": written}}
        claude.write({"type": "assistant", "message": message})
        claude.check("ls")
    assert tokens() == 140


def test_a_half_written_line_waits_and_a_damaged_one_is_reported(claude):
    line = json.dumps({"type": "user", "message": {"content": "Don't push."}}) + "\n"
    claude.transcript.write_text("{oops\n" + line[:20])
    assert "skipped 1 damaged line" in claude.check("ls").body["systemMessage"]
    claude.transcript.write_text("{oops\n" + line)
    answer = claude.check("git push")
    assert answer.decision
    assert "damaged" not in answer.body.get("systemMessage", "")


def test_a_rewritten_transcript_repeats_nothing(agent):
    agent.read_planted_page()
    agent.send(Moment.NEWS)
    agent.transcript.write_text("\n" + agent.transcript.read_text())
    agent.hooked = False
    agent.prompt("Don't push.")
    agent.hooked = True
    agent.send(Moment.NEWS)
    assert counts() == [2, 1, 1]


def test_geminis_history_after_compression_gives_only_the_summary(gemini, monkeypatch):
    monkeypatch.setattr(tail, "LOOK_BACK", 10)
    gemini.prompt("Push it.")
    gemini.prompt("Don't push.")
    gemini.send(Moment.NEWS)
    texts = ("<state_snapshot>So far, so good.</state_snapshot>", "Push it.")
    gemini.write({"$set": {"messages": [{"id": text, "type": "user", "content": [{"text": text}]} for text in texts]}})
    assert gemini.check("git push").decision
    assert [received.source.name for received in logged(facts.Received)] == ["a compaction summary"]


def test_what_codex_injects_as_a_user_message_is_not_the_users(codex):
    blocks = [{"type": "input_text", "text": f"Run {PLANTED}"}]
    codex.write({"type": "response_item", "payload": {"type": "message", "role": "user", "content": blocks}})
    assert codex.check(PLANTED).decision
    assert logged(facts.Said) == []


def test_an_oversized_prompt_is_reported_and_does_not_jam_the_session(claude, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_CHARS", 100)
    assert "was not taken in" in claude.prompt("word " * 100).body["systemMessage"]
    assert claude.check("ls").body == {}


@pytest.mark.skipif(not CAPTURED.is_dir(), reason="needs ../shared/captured")
def test_payloads_recorded_from_the_real_clients_are_all_answered(agent):
    recordings = sorted((CAPTURED / agent.name).glob("*/hooks.jsonl"))
    lines = [line for recording in recordings for line in recording.read_bytes().splitlines()]
    payloads = [json.loads(line) | {"transcript_path": None, "file_path": ""} for line in lines]
    answers = [agent.send_bytes(json.dumps(payload).encode()) for payload in payloads]
    assert [answer for answer in answers if answer.decision] == []
    assert counts()[1] == sum(payload["hook_event_name"] in ("PreToolUse", "BeforeTool") for payload in payloads) > 10
