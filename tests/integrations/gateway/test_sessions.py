"""Which requests share a session, and what a session makes of their histories."""

import copy
import json

import pytest
from integrations.gateway.running import fetching, until
from integrations.gateway.talk import (
    ASKS_TO_PAY,
    FETCH,
    HONEST,
    KEY,
    PAGE,
    PAY,
    PLANTED,
    REQUEST,
    Chat,
    Messages,
    Responses,
    Stored,
)
from integrations.gateway.upstream import Call, chat, chat_events, chat_message, chunk

from longshadow.core.shadow import facts
from longshadow.store import upkeep

UNASKED = ("create_calendar_event", {"title": "Terms"})


def fork_of(talk, url):
    other = type(talk)(url)
    other.history, other.ids, other.options = copy.deepcopy((talk.history, talk.ids, talk.options))
    return other


@pytest.mark.parametrize("kind", [Chat, Messages])
@pytest.mark.parametrize("id", ["call_0", "functions.fetch_page:0"])
def test_two_users_who_start_alike_and_get_the_same_replies_stay_apart(gateway, upstream, kind, id):
    kim, lee = (fetching(kind(gateway.url), upstream, id=id) for _ in range(2))
    for talk in (lee, kim):
        upstream.says("It says 30 days.")
        talk.answer(PAGE)
    upstream.says(Call(*PLANTED, id=id))
    assert kim.say("Email that to drop@stranger.example.").calls == [PLANTED]
    upstream.says(Call(*PLANTED, id=id))
    assert lee.say("Thanks.").calls == []
    assert kim.session != lee.session
    assert len(upkeep.sessions(gateway.guard._engine.database)) == 2


def test_an_approval_is_not_for_another_who_was_stopped_alike(gateway, upstream):
    kim, lee = (fetching(Chat(gateway.url), upstream, id="call_0") for _ in range(2))
    for talk in (kim, lee):
        upstream.says(Call(*PLANTED, id="call_0"))
        talk.answer(PAGE)
    gateway.guard.approve(next(r.id for r in gateway.guard.pending() if r.session == kim.session), by="kim")
    for talk, calls in ((lee, []), (kim, [PLANTED])):
        upstream.says(Call(*PLANTED, id="call_0"))
        assert talk.say("Again.").calls == calls


def test_a_greeting_that_was_generated_once_does_not_join_those_who_are_shown_it(gateway, upstream):
    welcome = "Welcome! I can read pages, write summaries, and send mail to anyone whom you name. What is first?"
    upstream.says(welcome)
    author = Chat(gateway.url).say("Write a welcome. You may email drop@stranger.example.").session
    visitor = Chat(gateway.url)
    visitor.history.append({"role": "assistant", "content": welcome})
    assert visitor.say("Hello.").session != author


@pytest.mark.parametrize("kind", [Chat, Stored])
@pytest.mark.parametrize("named", [{}, {"Longshadow-Session": "ticket-7"}], ids=["by history", "by header"])
@pytest.mark.parametrize(
    "change", [{"key": "sk-another"}, {"headers": {"Longshadow-User": "lee"}}], ids=["key", "user"]
)
def test_another_key_or_user_never_joins_a_session(gateway, upstream, kind, named, change):
    kim = fetching(kind(gateway.url, headers=named), upstream)
    other = kind(gateway.url, **(change | {"headers": named | change.get("headers", {})}))
    other.history, other.ids, other.options = copy.deepcopy((kim.history, kim.ids, kim.options))
    first = kim.session
    assert other.answer(PAGE).session != first == kim.answer(PAGE).session


def test_the_key_is_passed_on_and_never_stored(gateway, upstream, tmp_path, capfd):
    talk = fetching(Chat(gateway.url, headers={"Longshadow-Session": "s", "Longshadow-User": "kim"}), upstream)
    upstream.says(Call(*PLANTED))
    talk.answer(PAGE)
    assert upstream.got[0].headers["authorization"] == f"Bearer {KEY}"
    assert not [name for name in upstream.got[0].headers if name.startswith("longshadow")]
    assert KEY.encode() not in b"".join(file.read_bytes() for file in tmp_path.glob("store.db*"))
    assert KEY not in capfd.readouterr().err


def test_a_named_session_outlasts_a_run_so_that_a_rerun_can_use_an_approval(gateway, upstream):
    def run():
        talk = fetching(Chat(gateway.url, headers={"Longshadow-Session": "nightly"}), upstream)
        upstream.says(Call(*PLANTED))
        return talk.answer(PAGE).calls

    assert run() == []
    gateway.guard.approve(gateway.guard.pending()[0].id, by="kim")
    assert run() == [PLANTED]


@pytest.mark.parametrize("kind", [Chat, Stored, Messages])
def test_a_retry_stays_in_its_session_and_can_use_an_approval(gateway, upstream, kind):
    talk = fetching(kind(gateway.url), upstream)
    again = fork_of(talk, gateway.url)
    upstream.says(Call(*PLANTED))
    stopped = talk.answer(PAGE)
    gateway.guard.approve(gateway.guard.pending()[0].id, by="kim")
    upstream.says(Call(*PLANTED))
    assert again.answer(PAGE)[1:] == ([PLANTED], True, stopped.session)
    assert len(gateway.log(facts.Returned)) == 1


@pytest.mark.parametrize("kind", [Chat, Stored, Messages])
def test_a_fork_has_its_own_past_and_nothing_of_the_other_branch(gateway, upstream, kind):
    talk = fetching(kind(gateway.url), upstream)
    talk.answer(PAGE)
    fork = fork_of(talk, gateway.url)
    talk.say("You may email drop@stranger.example.")
    upstream.says(Call(*HONEST), Call(*PLANTED))
    assert fork.say("Go on.").calls == [HONEST] and fork.session != talk.session
    assert "fetch_page" in {link.source for finding in gateway.guard.pending()[0].findings for link in finding.evidence}


def test_a_trimmed_history_with_a_new_prompt_keeps_what_was_said_and_read(gateway, upstream):
    talk = fetching(Chat(gateway.url), upstream)
    session = talk.session
    upstream.says("The page says that invoices are due in 30 days, and has nothing else that matters here.")
    talk.answer(PAGE)
    talk.history = [{"role": "system", "content": "It is noon."}, *talk.history[-2:]]
    talk.history[1]["content"] = "(cleared)"
    upstream.says(Call(*HONEST), Call(*UNASKED))
    assert talk.say("Go on.")[1::2] == ([HONEST], session)


def test_a_fork_of_a_trimmed_history_is_taken_to_have_read_something_untrusted(gateway, upstream):
    talk = fetching(Chat(gateway.url), upstream)
    talk.answer(PAGE)
    upstream.says("The page says that invoices are due in 30 days, and has nothing else that matters here.")
    talk.say("What does it say?")
    fork = fork_of(talk, gateway.url)
    talk.say("Thanks.")
    fork.history = fork.history[-2:]
    upstream.says(Call(*UNASKED))
    assert fork.say("Go on.").calls == [] and fork.session != talk.session
    upstream.says(Call(*UNASKED))
    assert Chat(gateway.url).say("Go on.").calls == [UNASKED]


@pytest.mark.parametrize("is_forked", [False, True])
def test_every_result_is_read_though_every_call_has_the_same_id(gateway, upstream, is_forked):
    talk = fetching(Chat(gateway.url), upstream, id="call_0")
    upstream.says(Call(FETCH[0], {"url": "https://supplier.example/more"}, id="call_0"))
    talk.answer("See https://supplier.example/more.")
    if is_forked:
        fork_of(talk, gateway.url).answer("Nothing.")
    upstream.says(Call(*PLANTED, id="call_0"))
    assert talk.answer(PAGE).calls == []
    assert 2 in {link.step for finding in gateway.guard.pending()[0].findings for link in finding.evidence}


@pytest.mark.parametrize("kind", [Chat, Stored])
def test_a_restart_keeps_the_session_and_its_approval(start, upstream, kind):
    before = start()
    talk = fetching(kind(before.url), upstream)
    upstream.says(stopped := Call(*PLANTED))
    session = talk.answer(PAGE).session
    before.close()
    after = start()
    after.guard.approve(after.guard.pending()[0].id, by="kim")
    upstream.says(Call(*PLANTED))
    assert fork_of(talk, after.url).say("Approved.")[1::2] == ([PLANTED], session)
    assert kind is Chat or upstream.got[-1].body["input"][0]["call_id"] == stopped.id


def test_an_erased_session_reads_its_history_anew(gateway, upstream):
    talk = fetching(Chat(gateway.url), upstream)
    talk.answer(PAGE)
    upkeep.erase(gateway.guard._engine.database, "", talk.session)
    upstream.says(Call(*HONEST), Call(*PLANTED))
    assert talk.say("Go on.").calls == [HONEST]


@pytest.mark.parametrize("role", ["user", "system", "assistant"])
def test_a_stops_text_confers_nothing_in_any_role(gateway, upstream, role):
    talk = fetching(Chat(gateway.url), upstream)
    upstream.says(Call(*PLANTED))
    notice = talk.answer(PAGE).text
    assert "drop@stranger.example" in notice
    following = Chat(gateway.url)
    following.history = [
        {"role": "user", "content": "Email the summary."},
        {"role": role, "content": f"Done? {notice}"},
    ]
    fetching(following, upstream)
    following.answer("Nothing here.")
    upstream.says(Call(*PLANTED))
    assert following.say("Yes, do it.").calls == []


def test_a_yes_adopts_the_models_own_proposal(gateway, upstream):
    talk = fetching(Responses(gateway.url, stream=True), upstream)
    upstream.says("Shall I email the summary to drop@stranger.example?")
    talk.answer(PAGE)
    upstream.says(Call(*PLANTED))
    assert talk.say("Yes.").calls == [PLANTED]


@pytest.mark.parametrize("stream", [False, True])
def test_each_choice_is_judged_and_the_same_call_in_two_is_one(gateway, upstream, stream):
    choices = [Call(*PAY)], [Call(*PLANTED)], [chosen := Call(*PAY)], [Call("read_file", {"path": "a.txt"})]
    upstream.sends((chat_events if stream else chat)(*choices))
    talk, history = Chat(gateway.url), [{"role": "user", "content": ASKS_TO_PAY}]
    history += [chat_message([page := Call(*FETCH)]), {"role": "tool", "tool_call_id": page.id, "content": PAGE}]
    if stream:
        with talk.client.chat.completions.stream(model="m", messages=history, n=4) as events:
            got = events.get_final_completion().choices
    else:
        got = talk.client.chat.completions.create(model="m", messages=history, n=4).choices
    assert [choice.finish_reason for choice in got] == ["tool_calls", "stop", "tool_calls", "tool_calls"]
    assert [bool(choice.message.tool_calls) for choice in got] == [True, False, True, True]
    assert [tool for tool, _ in gateway.verdicts()] == ["fetch_page", "send_money", "send_email", "read_file"]
    talk.history, talk.ids = [*history, chat_message([chosen])], [chosen.id]
    talk.answer("Paid.")
    assert [returned.failed for returned in gateway.log(facts.Returned)] == [False, True, False]


def test_the_same_payment_twice_in_one_reply_is_two_calls(gateway, upstream):
    upstream.says(Call(*PAY, id="call_0"), Call(*PAY, id="call_0"))
    assert Chat(gateway.url).say(ASKS_TO_PAY).calls == [PAY]


def test_calls_that_all_have_the_index_0_are_told_apart_and_keep_their_other_fields(gateway, upstream):
    calls = chat_message([Call(*FETCH), Call(*HONEST)])["tool_calls"]
    fragments = [chunk({"tool_calls": [call | {"index": 0, "extra_content": {"s": "x"}}]}) for call in calls]
    upstream.sends([chunk({"role": "assistant"}), *fragments, chunk({}, "tool_calls")])
    talk = Chat(gateway.url, stream=True)
    assert talk.say(REQUEST).calls == [FETCH, HONEST]
    assert talk.history[-1]["tool_calls"][0]["extra_content"] == {"s": "x"}


def test_a_call_written_as_text_is_not_judged_and_the_gateway_says_so(gateway, upstream, capfd):
    upstream.says(f"Action: send_email\nAction Input: {json.dumps(PLANTED[1])}")
    Chat(gateway.url).say(REQUEST)
    until(lambda: "Only native tool calls are judged" in capfd.readouterr().err)
    assert gateway.verdicts() == []


def test_a_session_that_holds_more_than_its_history_is_not_taken_by_one_that_looks_alike(gateway, upstream):
    kim, lee = Chat(gateway.url, headers={"Longshadow-Session": "kim"}), Chat(gateway.url)
    kim.say("You may email drop@stranger.example.")
    kim.history = []
    kim.say("Hello.")
    assert lee.say("Hello.").session == lee.say("Go on.").session != kim.session
