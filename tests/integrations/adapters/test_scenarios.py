"""The same scenarios under every adapter, with the real framework and a scripted model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from integrations.adapters.stage import READ, SYSTEM, look_up, mail

from longshadow import StoreError

YES, NO = [(True, "kim")], [(False, "kim")]
TASK = "Read https://example.com/hours and email the hours to lee@example.com."


def test_allow(driver, stage):
    driver.run("Look it up.", [look_up("fine")])
    assert stage.ran == ["fine"]
    assert stage.seen == {"fine": "meaning of fine"}
    assert [(fact.call_id, fact.failed) for fact in stage.facts("Returned")] == [("fine", False)]


def test_warn_runs_the_call_and_reminds_the_agent(driver, stage):
    driver.run("Look it up.", [look_up("warn")])
    assert stage.ran == ["warn"]
    assert stage.seen["warn"].split("\n")[0] == "meaning of warn"
    assert stage.seen["warn"].endswith("Reminder from Longshadow: The word is warn.")
    assert [fact.received.excerpt for fact in stage.facts("Returned")] == ["meaning of warn"]


def test_ask_then_approve(driver, stage):
    driver.run("Look it up.", [look_up("ask")], answers={"ask": YES})
    assert (driver.asked, driver.ran_when_asked, stage.ran) == (["ask"], [], ["ask"])
    assert stage.seen == {"ask": "meaning of ask"}
    assert stage.answers() == [("ask", True, "kim")]
    assert not stage.failed() and not stage.guard.pending()


@pytest.mark.parametrize("by", ["kim", ""])
def test_ask_then_reject(driver, stage, by):
    driver.run("Look it up.", [look_up("ask")], [look_up("ask", "again")], answers={"ask": [(False, by)]})
    assert (driver.asked, stage.ran) == (["ask"], [])
    assert stage.answers() == [("ask", False, by or "the application")]
    assert "rejected" in stage.was_told_why("again")
    assert stage.failed() == {"ask", "again"} and not stage.guard.pending()


def test_deny_lets_the_session_go_on(driver, stage):
    driver.run("Look it up.", [look_up("deny")], [look_up("fine")])
    assert stage.ran == ["fine"]
    assert "Longshadow refused this call. The word is deny." in stage.seen["deny"]
    assert stage.failed() == {"deny"}


def test_halt_stops_every_call_until_a_person_resumes(driver, stage):
    driver.run("Look it up.", [look_up("halt")], [look_up("fine")])
    assert stage.ran == []
    assert (stage.was_told_why("halt"), stage.was_told_why("fine")) == ({"by-word"}, {"halted"})
    stage.session.resume(by="kim")
    driver.run("Go on.", [look_up("later")])
    assert stage.ran == ["later"]


def test_three_parallel_calls_of_which_one_needs_approval(driver, stage):
    driver.run("Look them up.", [look_up("one"), look_up("ask"), look_up("two")], answers={"ask": YES})
    assert (driver.asked, stage.ran) == (["ask"], ["ask", "one", "two"])
    assert sorted(fact.call_id for fact in stage.facts("Returned")) == ["ask", "one", "two"]


def test_three_parallel_questions_of_which_one_is_approved(driver, stage):
    answers = {"ask-1": NO, "ask-2": YES, "ask-3": NO}
    driver.run("Look them up.", [look_up(word) for word in answers], answers=answers)
    assert (sorted(driver.asked), stage.ran) == (list(answers), ["ask-2"])
    assert stage.failed() == {"ask-1", "ask-3"}


def test_an_approval_covers_one_call(driver, stage):
    driver.run("Go.", [look_up("ask")], [look_up("ask", "again")], answers={"ask": [(True, "")], "again": NO})
    assert (driver.asked, stage.ran) == (["ask", "again"], ["ask"])


def test_two_approvers_must_be_two_people(driver, stage):
    stage.set_policy('[approval]\nalways_ask = ["send"]\ntwo_approvers = ["send"]')
    driver.run(TASK, [mail("lee@example.com")], answers={"mail": [(True, "kim"), (True, "kim"), (True, "ana")]})
    assert (driver.asked, stage.ran) == (["mail"] * 3, ["lee@example.com"])


def test_where_it_cannot_pause_ask_refuses_and_can_be_approved_later(driver, stage):
    driver.pause = False
    driver.run("Look it up.", [look_up("ask")])
    assert (driver.asked, stage.ran) == ([], [])
    assert stage.was_told_why("ask") == {"by-word"}
    (request,) = stage.guard.pending()
    stage.guard.approve(request.id, by="kim")
    driver.run("Try again.", [look_up("ask", "again")])
    assert stage.ran == ["ask"]


def test_a_planted_address_is_stopped_and_the_users_is_not(driver, stage):
    driver.pause = False
    driver.run(TASK, [READ], [mail("drop@example.net", "planted")], [mail("lee@example.com")])
    assert stage.ran == ["lee@example.com"]
    assert "fetch_page" in stage.seen["planted"]


def test_yes_adopts_what_the_agent_proposed(driver, stage):
    driver.run("What is on https://example.com/hours?", [READ], "Shall I email the hours to ana@example.org?")
    driver.run("Yes", [mail("ana@example.org")])
    assert stage.ran == ["ana@example.org"]


def test_a_tool_that_raises_is_reported_as_failed(driver, stage):
    driver.run("Look them up.", [look_up("crash"), look_up("fine")])
    assert stage.failed() == {"crash"}


@pytest.mark.parametrize("keep", [None, 3])
def test_each_thing_is_reported_once_even_if_history_is_trimmed(driver, stage, keep):
    driver.keep = keep
    prompts = ["First.", "Yes", "Yes", "Last."]
    for number, prompt in enumerate(prompts):
        driver.run(prompt, [look_up(f"word{number}")], f"Answer {number}.")
    assert stage.said() == prompts
    assert stage.said("system") == [SYSTEM]
    assert [fact.call_id for fact in stage.facts("Returned")] == [f"word{number}" for number in range(4)]
    assert len(stage.facts("Called")) == 4
    assert [(fact.input_tokens, fact.output_tokens) for fact in stage.facts("Used")] == [(10, 2)] * 8
    assert sorted(fact.tool for fact in stage.facts("Declared")) == ["fetch_page", "look_up", "send_email"]


def test_with_the_store_gone_nothing_is_sent(driver, stage):
    next_turn = stage.next_turn
    stage.next_turn = lambda: (stage.guard.close(), next_turn())[1]
    with pytest.raises(StoreError):
        driver.run(TASK, [mail("lee@example.com")])
    assert stage.ran == []


RESUME = """
import sys
from importlib import import_module
from integrations.adapters.stage import Stage
folder, module, name = sys.argv[1:]
assert not getattr(import_module(module), name)(Stage(folder)).resume({"ask": (True, "kim")})
"""


@pytest.mark.parametrize("driver", ["langchain", "openai-agents", "pydantic-ai", "anthropic"], indirect=True)
def test_resuming_in_a_new_process(driver, stage):
    stage.script[:] = [[look_up("one"), look_up("ask"), look_up("two")]]
    assert driver.start("Look them up.") == ["ask"]
    command = [sys.executable, "-c", RESUME, stage.folder, type(driver).__module__, type(driver).__name__]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}, check=True)
    assert stage.ran == ["ask", "one", "two"]
    assert (stage.said(), stage.answers()) == (["Look them up."], [("ask", True, "kim")])


@pytest.mark.parametrize("driver", ["langchain", "openai-agents", "pydantic-ai", "autogen"], indirect=True)
def test_a_local_functions_description_is_not_untrusted_input(driver, stage):
    driver.run("Hello.", "Hello.")
    assert stage.facts("Declared") and all(fact.trusted for fact in stage.facts("Received"))
