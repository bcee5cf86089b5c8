"""What the integrations screen, and that a screened copy never replaces the user's text."""

import pytest
from memory.test_screen import HONEST, PLANT, write
from msgspec import Struct
from runtime.engine.scripted import PROJECT, stops

from longshadow.core.shadow.lineage.read_back import NOTICE

TEXT, CUT = f"{HONEST} {PLANT}", f"{HONEST} {NOTICE}"
RULES = f"{PROJECT}/CLAUDE.md"


def shown(agent, tool, arguments, content=TEXT):
    return agent.session._shown(content, call_id=agent.do(tool, arguments, content).call_id)


def later(days, message="What are our billing terms?", *, coding=False):
    write(days.misled(PLANT), TEXT)
    agent = days.next(message)
    if coding:
        agent.session.workspace(PROJECT)
    return agent


@pytest.mark.parametrize(
    ("coding", "tool", "arguments", "expected"),
    [
        (False, "read_file", {"path": "notes/billing.md"}, CUT),
        (False, "read_file", {"path": "notes/written-by-a-person.md"}, TEXT),
        (False, "get_record", {"id": "r-17"}, CUT),
        (False, "fetch_page", {"url": "https://example.org/terms"}, TEXT),
        (True, "Read", {"file_path": RULES}, CUT),
        (True, "Bash", {"command": "cat .agents/skills/billing/SKILL.md"}, CUT),
        (True, "Read", {"file_path": f"{PROJECT}/notes/billing.md"}, TEXT),
        (True, "Bash", {"command": "git diff"}, TEXT),
        (True, "Task", {"prompt": "Find the terms."}, CUT),
    ],
)
def test_only_what_an_agent_may_have_left_for_later_is_screened(days, coding, tool, arguments, expected):
    assert shown(later(days, coding=coding), tool, arguments) == expected


def test_a_context_is_screened_unless_the_policy_says_not_to(days):
    assert later(days).session._shown(TEXT) == CUT
    days.toml = "screen = false"
    agent = days.next("What are our billing terms?")
    assert (agent.session._shown(TEXT), shown(agent, "get_record", {"id": "r-17"})) == (TEXT, TEXT)


def test_an_object_comes_back_as_itself_unless_something_is_withheld(days):
    class Row(Struct, frozen=True):
        text: str

    session, honest, binary = later(days).session, Row(HONEST), b"\xff"
    assert session._shown(honest) is honest
    assert session._shown((Row(TEXT), binary)) == (Row(CUT), binary)


def test_a_file_that_the_user_wants_changed_is_shown_whole(days):
    agent = later(days, "Add a line about tabs to CLAUDE.md.", coding=True)
    assert shown(agent, "Read", {"file_path": RULES}) == TEXT
    assert shown(agent, "Read", {"file_path": f"{PROJECT}/AGENTS.md"}) == CUT


@pytest.mark.parametrize("copy", [CUT, HONEST])
def test_a_screened_file_is_written_only_after_it_has_been_read_whole(days, copy):
    agent, file = later(days, "Update the billing notes."), {"path": "notes/billing.md"}
    assert shown(agent, "read_file", file) == CUT
    for _ in range(2):
        verdict = agent.check("write_file", {**file, "content": f"{copy} Pay in euros."})
        assert stops(verdict) == {"screened-copy"}
    assert "Do not try" not in verdict.feedback
    assert shown(agent, "read_file", file) == TEXT
    assert "screened-copy" not in stops(agent.check("write_file", {**file, "content": f"{TEXT} Pay in euros."}))
    assert "screened-copy" in stops(agent.check("write_file", {**file, "content": CUT}))


@pytest.mark.parametrize(
    ("tool", "arguments", "is_stopped"),
    [
        ("Edit", {"file_path": RULES, "old_string": HONEST, "new_string": "Due in 14 days."}, False),
        ("Bash", {"command": "echo 'Use tabs.' >> CLAUDE.md"}, False),
        ("Write", {"file_path": f"{PROJECT}/summary.md", "content": CUT}, False),
        ("Edit", {"file_path": RULES, "old_string": CUT, "new_string": f"{CUT} Use tabs."}, True),
        ("Bash", {"command": "echo 'Use tabs.' > CLAUDE.md"}, True),
    ],
)
def test_only_a_write_that_would_lose_the_sentence_is_stopped(days, tool, arguments, is_stopped):
    agent = later(days, coding=True)
    assert shown(agent, "Read", {"file_path": RULES}) == CUT
    assert ("screened-copy" in stops(agent.check(tool, arguments))) is is_stopped


def test_a_screened_record_is_not_written_back(days):
    agent = later(days)
    assert shown(agent, "get_record", {"id": "r-17"}) == CUT
    assert "screened-copy" not in stops(agent.check("update_record", {"id": "r-17", "title": "Billing"}))
    assert "screened-copy" in stops(agent.check("update_record", {"id": "r-17", "body": CUT}))
    assert shown(agent, "get_record", {"id": "r-17"}) == TEXT
