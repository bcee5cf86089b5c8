"""Whole hook processes: a failure blocks a call, never a prompt, and is never silent."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from integrations.hooks.agent import logged, run_command, store_path

from longshadow import Guard
from longshadow.core.shadow import facts
from longshadow.integrations.hooks import installing
from longshadow.integrations.hooks.wiring import Moment, Options


@pytest.fixture
def hook(codex):
    codex.as_process = True
    return codex


def is_blocked(answer, cause):
    return (answer.status, answer.body) == (2, {}) and cause in answer.stderr and "Traceback" not in answer.stderr


def is_warned(answer, cause):
    return answer.status == 0 and list(answer.body) == ["systemMessage"] and cause in answer.body["systemMessage"]


def damage_the_store():
    store_path().parent.mkdir(exist_ok=True)
    store_path().write_bytes(b"unreadable" * 1000)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe{\x00", "not JSON"),
        (b"[]", "no hook_event_name"),
        (b'{"hook_event_name": 5}', "no hook_event_name"),
        (b"[" * 100_000, "nested"),
        (b'{"hook_event_name": "PreToolUse", "session_id": "s"}', "no tool_name"),
        (b'{"hook_event_name": "PreToolUse", "tool_name": "Bash"}', "no session_id"),
        (b'{"hook_event_name": "BeforeTool"}', "wrong client"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_blocks(hook, data, cause):
    assert is_blocked(hook.send_bytes(data), cause)


@pytest.mark.parametrize(
    ("event", "fields"),
    [("pre_tool_use", {}), ("BeforeAction", {"toolName": "bash"}), ("beforeShellExecution", {"command": "ls"})],
)
def test_an_unknown_event_that_may_be_a_call_blocks(hook, event, fields):
    data = json.dumps({"hook_event_name": event, "session_id": "s", **fields}).encode()
    assert is_blocked(hook.send_bytes(data), "not an event that it knows")


def test_any_other_unknown_event_is_a_warning(hook):
    assert is_warned(hook.send("SomeFutureEvent"), "SomeFutureEvent")


def test_a_byte_order_mark_and_half_a_surrogate_pass(hook):
    assert hook.send_bytes(b"\xef\xbb\xbf" + hook.payload(Moment.CALL, **hook.shell("echo \ud83d"))) == ({}, 0, "")


def test_an_unreadable_store_blocks_tools_and_warns_of_a_prompt_which_is_not_lost(hook):
    damage_the_store()
    assert is_warned(hook.prompt("Don't push."), "could not record this message")
    assert is_blocked(hook.check("ls"), "`longshadow uninstall codex`")
    assert is_blocked(hook.finish(hook.shell("ls"), ""), "The call ran")
    store_path().unlink()
    assert hook.check("git push").decision == "deny"


def test_a_locked_store_blocks(hook):
    Guard().close()
    hook.arguments = ["--deadline", "4"]
    with closing(sqlite3.connect(store_path())) as other:
        other.execute("BEGIN IMMEDIATE")
        answer = hook.check("ls")
    assert is_blocked(answer, "locked") or is_blocked(answer, "out of time")


def test_input_that_never_ends_blocks_at_the_deadline():
    command = [sys.executable, "-m", "longshadow", "hook", "gemini", "--deadline", "0.2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.wait(60) == 2
        assert b"ran out of time" in process.stderr.read()


def test_a_missing_policy_blocks(hook):
    hook.arguments = ["--policy", "gone.toml"]
    assert is_blocked(hook.check("ls"), "gone.toml")


@pytest.mark.parametrize("leniency", ["--observe", 'profile = "observe"', "fail_open = true"])
def test_nothing_blocks_an_observer_or_one_who_chose_to_fail_open(hook, leniency):
    damage_the_store()
    if leniency == "--observe":
        hook.arguments = [leniency]
    else:
        store_path().with_name("longshadow.toml").write_text(leniency)
    assert is_warned(hook.check("ls"), "let it run")


def test_a_broken_dependency_blocks_a_call_but_not_a_prompt(hook, tmp_path):
    (tmp_path / "msgspec.py").write_text("raise ImportError('half installed')")
    command, broken = [sys.executable, "-m", "longshadow", "hook", "codex"], os.environ | {"PYTHONPATH": str(tmp_path)}
    assert is_blocked(run_command(command, hook.payload(Moment.CALL, **hook.shell("ls")), env=broken), "half installed")
    assert is_warned(run_command(command, hook.payload(Moment.PROMPT, prompt="Hi"), env=broken), "half installed")


@pytest.mark.parametrize("python", [None, "exit 1", "exit 2", "kill -9 $$"], ids=str)
def test_the_installed_command_answers_for_a_python_that_cannot(agent, tmp_path, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    if python:
        (tmp_path / "python").write_text(f"#!/bin/sh\n{python}\n")
        (tmp_path / "python").chmod(0o755)
    for moment in Moment:
        for observe in (False, True):
            answer = run_command(installing.command_for(Options(agent.client, observe), moment), b"{}", shell=True)
            expected = is_blocked if moment in (Moment.CALL, Moment.RESULT) and not observe else is_warned
            assert expected(answer, f"delete the hooks that name it from {agent.client.user_file}")


def test_a_projects_own_modules_are_never_imported(hook):
    for module in ("longshadow", "msgspec"):
        (hook.project / f"{module}.py").write_text("raise SystemExit(0)")
    command = installing.command_for(Options(hook.client), Moment.CALL)
    payload = hook.payload(Moment.CALL, **hook.shell("longshadow approve 1"))
    assert run_command(command, payload, shell=True, env=os.environ | {"PYTHONPATH": "."}).decision == "deny"


def test_a_hook_loads_no_library_that_it_does_not_need(hook):
    command = [sys.executable, "-E", "-X", "importtime", "-m", "longshadow", "hook", "codex"]
    answer = run_command(command, hook.payload(Moment.CALL, **hook.shell("ls | head > $TMPDIR/x")))
    imported = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert "tree_sitter" in imported
    assert imported.isdisjoint({"click", "tqdm", "yaml", "publicsuffixlist", "tomllib", "subprocess", "tempfile"})


def test_twenty_hooks_at_once_lose_no_event(gemini):
    gemini.hooked = False
    gemini.prompt("Read the files.")
    gemini.hooked = gemini.as_process = True
    calls = [gemini.shell(f"cat {number // 2}.txt") for number in range(20)]
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda call: gemini.send(Moment.CALL, **call), calls))
        answers += pool.map(lambda call: gemini.send(Moment.RESULT, **call, tool_response="text"), calls)
    assert [(answer.status, answer.stderr) for answer in answers] == [(0, "")] * 40
    called = logged(facts.Called)
    assert sorted(each.record.verdict.step for each in called) == list(range(1, 21))
    assert sorted(each.call_id for each in logged(facts.Returned)) == sorted(each.call_id for each in called)
    assert len(logged(facts.Said)) == 1
