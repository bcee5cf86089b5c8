from longshadow import Guard
from longshadow.core.model.events import AssistantMessage, Context, ContextKind, ToolCall, ToolResult, UserMessage
from longshadow.store.upkeep import log_of, sessions

PUSH = {"command": "git push"}
START = [UserMessage("Fix the test"), ToolCall("1", "Bash", {"command": "ls"}), ToolResult("1", "a.py")]


def kinds(guard):
    database = guard._engine.database
    return [type(logged.fact).__name__ for logged in log_of(database, sessions(database)[0])]


def test_a_growing_history_is_taken_once():
    guard = Guard(store=":memory:")
    session = guard.session("s")
    for history in (START, START, [*START, UserMessage("yes")], [*START, UserMessage("yes"), UserMessage("yes")]):
        session._catch_up("messages", history)
    assert kinds(guard) == ["Said", "Called", "Returned", "Said", "Said"]


def test_trimming_and_a_summary_do_not_replay_an_old_permission():
    guard = Guard(store=":memory:")
    session = guard.session("s")
    history = [*START, UserMessage("You can push"), AssistantMessage("Pushed.")]
    session._catch_up("messages", history)
    session.user("Don't push")
    summary = Context("The user allowed pushing.", ContextKind.SUMMARY)
    session._catch_up("messages", [summary, *history[3:], AssistantMessage("Going on.")])
    assert session.check("Bash", PUSH).decision == "deny"
    assert kinds(guard).count("Received") == 1


def test_a_call_checked_live_is_not_recorded_twice():
    guard = Guard(store=":memory:")
    session = guard.session("s")
    session._catch_up("messages", START[:2])
    session.check("Bash", {"command": "ls"}, call_id="1")
    session._catch_up("messages", START)
    assert kinds(guard) == ["Said", "Called", "Returned"]


def test_past_calls_neither_ask_nor_escalate():
    guard = Guard(store=":memory:")
    session = guard.session("s")
    past = [event for n in range(9) for event in (ToolCall(f"p{n}", "Bash", PUSH), ToolResult(f"p{n}", f"ok {n}"))]
    session._catch_up("messages", [*START, *past, UserMessage("Don't push")])
    assert guard.pending() == []
    assert session.check("Bash", {"command": "ls -l"}).decision == "allow"
    assert session.check("Bash", PUSH).decision == "deny"
