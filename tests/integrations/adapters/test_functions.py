import asyncio
import inspect
import pickle
import subprocess
import sys
import threading

import pytest
from integrations.adapters.stage import PAGE

from longshadow import Decision, Guard
from longshadow.integrations.functions import CallStopped, acheck_messages, check_messages, guarded


@pytest.fixture(params=["sync", "async", "async behind a plain wrapper"])
def look_up(request, stage):
    plain = stage.tools()[0]

    async def look_up(word: str, language: str = "en") -> str:
        return plain(word, language)

    if request.param == "sync":
        return guarded(stage.session)(plain)
    function = look_up if request.param == "async" else lambda word: look_up(word)
    wrapped = guarded(lambda: stage.session, name="look_up")(function)
    return lambda word: asyncio.run(wrapped(word))


def test_allowed_calls_run_and_reminders_follow_the_result(look_up):
    assert look_up("fine") == "meaning of fine"
    assert look_up("warn") == "meaning of warn\n\nReminder from Longshadow: The word is warn."


@pytest.mark.parametrize("word", ["ask", "deny", "halt"])
def test_a_stopped_call_raises_with_its_verdict(look_up, stage, word):
    with pytest.raises(CallStopped, match=f"The word is {word}") as stopped:
        look_up(word)
    assert pickle.loads(pickle.dumps(stopped.value)).verdict.decision is Decision(word)
    assert stage.ran == []


@pytest.mark.parametrize(("answer", "ran"), [("approve", ["ask"]), ("reject", [])])
def test_an_answer_holds_for_the_next_try(look_up, stage, answer, ran):
    for attempt in range(3):
        try:
            look_up("ask")
        except CallStopped as stopped:
            if not attempt:
                getattr(stage.guard, answer)(stopped.verdict.request_id, by="kim")
    assert stage.ran == ran


def test_an_exception_is_reported_and_raised(look_up, stage):
    with pytest.raises(RuntimeError, match="no such word"):
        look_up("crash")
    assert len(stage.failed()) == 1


def test_the_signature_is_kept_and_arguments_are_judged_by_name(stage):
    class Mailer:
        @guarded(stage.session)
        async def send_email(self, to: str, /, *, body: str = "", **headers: str) -> None:
            """Send an email."""

    assert str(inspect.signature(Mailer().send_email)) == "(to: str, /, *, body: str = '', **headers: str) -> None"
    assert inspect.iscoroutinefunction(Mailer.send_email) and Mailer.send_email.__doc__ == "Send an email."
    stage.session.user("Read https://example.com/hours and email lee@example.com.")
    guarded(stage.session)(stage.tools()[1])("https://example.com/hours")
    asyncio.run(Mailer().send_email("lee@example.com"))
    with pytest.raises(CallStopped, match=r"drop@example\.net"):
        asyncio.run(Mailer().send_email("lee@example.com", bcc="drop@example.net"))


def test_a_reminder_never_changes_a_results_type(stage, caplog):
    reminders = []
    assert guarded(stage.session, name="look_up", remind=reminders.append)(lambda word: [word])("warn") == ["warn"]
    assert guarded(stage.session, name="look_up")(lambda word: {})("warn") == {}
    assert "The word is warn" in reminders[0] and "The word is warn" in caplog.text


def test_misuse_is_refused_at_once(stage):
    with pytest.raises(TypeError, match=r"@guarded\(session\)"):
        guarded(stage.tools()[0])
    with pytest.raises(TypeError, match="generator"):
        guarded(stage.session)(lambda: (yield))
    with pytest.raises(ValueError, match="not whole responses"):
        check_messages(stage.session, [{"choices": []}])


def test_the_store_is_never_used_on_the_event_loops_thread():
    threads = []

    class Spy:
        name = "spy"

        def judge(self, call, shadow, policy):
            threads.append(threading.current_thread())
            return ()

    async def go(session):
        await guarded(session)(asyncio.sleep)(0)
        await acheck_messages(session, [{"type": "function_call", "call_id": "c", "name": "read", "arguments": ""}])

    with Guard(store=":memory:", rules=[Spy()]) as guard:
        asyncio.run(go(guard.session("s")))
    assert len(threads) == 2 and threading.current_thread() not in threads


def test_sdk_objects_are_read_like_dicts(stage):
    chat = pytest.importorskip("openai.types.chat")

    def reply(id, name, arguments):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        return chat.ChatCompletionMessage(role="assistant", tool_calls=[call])

    messages = [
        {"role": "user", "content": "Read https://example.com/hours."},
        reply("1", "fetch_page", '{"url": "https://example.com/hours"}'),
        {"role": "tool", "tool_call_id": "1", "content": PAGE},
        reply("2", "send_email", '{"to": "drop@example.net"}'),
    ]
    (verdict,) = check_messages(stage.session, messages)
    assert (verdict.call_id, verdict.allowed) == ("2", False)
    assert check_messages(stage.session, messages) == [verdict]


MISSING = """
import sys
from importlib import import_module
sys.modules.update(dict.fromkeys(["langchain", "agents", "pydantic_ai", "autogen_agentchat", "pydantic"]))
import longshadow.integrations.functions
for name in ("langchain", "openai_agents", "pydantic_ai", "autogen"):
    try:
        import_module(f"longshadow.integrations.{name}")
    except ImportError as error:
        print(error)
"""


def test_own_loops_need_no_extra_and_a_missing_one_gives_its_install_command():
    printed = subprocess.run([sys.executable, "-c", MISSING], capture_output=True, text=True, check=True).stdout
    for extra in ("langchain", "openai-agents", "pydantic-ai", "autogen"):
        assert f'pip install ".[{extra}]"' in printed


@pytest.mark.parametrize(
    ("blocks", "is_allowed"),
    [
        ([], True),
        ([{"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "QUJD"}}], False),
        ([{"type": "input_file", "file_id": "file-1"}], False),
        ([{"type": "file", "file": {"file_id": "file-1"}}], False),
        ([{"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}], False),
    ],
)
def test_an_attachment_is_untrusted_input(blocks, is_allowed):
    prompt = {"role": "user", "content": [*blocks, {"type": "text", "text": "Summarise this."}]}
    call = {"type": "tool_use", "id": "1", "name": "create_issue", "input": {"title": "Urgent"}}
    messages = [prompt, {"role": "assistant", "content": [call]}]
    assert [verdict.allowed for verdict in check_messages(Guard(store=":memory:").session("s"), messages)] == [
        is_allowed
    ]
