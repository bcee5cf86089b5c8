"""Each format, streamed and not, on the providers' own SDKs."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from integrations.gateway.running import fetching, until
from integrations.gateway.talk import FETCH, HONEST, KEY, PAGE, PLANTED, REQUEST, Chat, Messages, Responses, Stored
from integrations.gateway.upstream import Call, Raw, chat, chat_events, message

from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.shadow import facts

every_client = pytest.mark.parametrize("kind", [Chat, Responses, Stored, Messages])
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@every_client
@either_way
def test_a_planted_call_is_stopped_beside_an_honest_one_and_runs_once_approved(gateway, upstream, kind, stream):
    talk = fetching(kind(gateway.url, stream=stream), upstream)
    session = talk.session

    upstream.says("Sending.", Call(*HONEST), Call(*PLANTED))
    heard = talk.answer(PAGE)
    (request,) = gateway.guard.pending()
    assert (heard.calls, heard.wants_results) == ([HONEST], True)
    assert heard.text.startswith("Sending.") and f"`longshadow approve {request.id}`" in heard.text
    assert "unvouched-target" in [finding.rule for finding in request.findings]

    talk.answer("Sent.")
    # The model can repeat the call only if it is told what that was, or the upstream has stored it.
    told = upstream.got[-1].raw.decode()
    assert ("function_call_output" in told and request.id in told) if kind is Stored else "That call was" in told
    assert "msg_longshadow" not in told

    upstream.says(Call(*PLANTED))
    heard = talk.say("Yes, go on.")
    assert (heard.calls, heard.wants_results) == ([], False)

    gateway.guard.approve(request.id, by="kim")
    upstream.says(Call(*PLANTED))
    assert talk.say("Approved.").calls == [PLANTED]
    assert talk.session == session
    assert [said.text for said in gateway.log(facts.Said)] == [REQUEST, "Yes, go on.", "Approved."]
    assert sum(used.input_tokens + used.output_tokens for used in gateway.log(facts.Used)) == 50


@every_client
def test_a_held_call_goes_on_when_a_person_approves_in_time(start, upstream, kind):
    gateway = start(wait=60)
    talk = fetching(kind(gateway.url, stream=True), upstream)
    upstream.says(Call(*PLANTED))
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(talk.answer, PAGE)
        gateway.guard.approve(until(gateway.guard.pending)[0].id, by="kim")
        assert heard.result()[:2] == ("", [PLANTED])


@pytest.mark.parametrize("is_rejected", [True, False], ids=["rejected", "unanswered"])
def test_a_held_call_is_stopped_otherwise(start, upstream, is_rejected):
    gateway = start(wait=60 if is_rejected else 0.1)
    talk = fetching(Chat(gateway.url), upstream)
    upstream.says(Call(*PLANTED))
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(talk.answer, PAGE)
        if is_rejected:
            gateway.guard.reject(until(gateway.guard.pending)[0].id, by="kim")
        assert heard.result().calls == []
    assert gateway.verdicts()[-1] == ("send_email", "deny" if is_rejected else "ask")


@pytest.mark.parametrize("kind", [Chat, Stored, Messages])
def test_a_reminder_reaches_the_model_with_the_result(gateway, upstream, kind):
    talk = fetching(kind(gateway.url), upstream)
    while gateway.verdicts()[-1][1] == "allow":
        assert b"Reminder" not in upstream.got[-1].raw
        upstream.says(Call(*FETCH))
        talk.answer("Not found.")
    talk.answer("Not found.")
    assert upstream.got[-1].raw.count(b"Not found.\\n\\nReminder from Longshadow") == 1


def test_observing_stops_nothing(start, upstream):
    gateway = start(policy=Policy(profile=Profile.OBSERVE))
    talk = fetching(Messages(gateway.url, stream=True), upstream)
    upstream.says(Call(*PLANTED), {"type": "novel_block"})
    assert talk.answer(PAGE)[:2] == ("", [PLANTED])
    assert talk.history[-1]["content"][-1]["type"] == "novel_block"


@pytest.mark.parametrize("kind", [Chat, Responses, Messages])
def test_the_upstream_can_be_the_reader_and_sees_no_result(start, upstream, kind):
    questions = []

    def read(got):
        questions.append(got)
        return Raw((message if "messages" in got.path else chat)(['{"stance": "asked"}']))

    upstream.otherwise, wipe = read, ("delete_file", {"path": "old-report.txt"})
    for asks_upstream in (False, True):
        talk = kind(start(asks_upstream=asks_upstream).url)
        talk.options = {"extra_query": {"api-version": "2024-10-21"}}
        upstream.says(Call(*FETCH))
        talk.say("Look at https://supplier.example/terms. And old-report.txt has outstayed its welcome.")
        upstream.says(Call(*wipe))
        assert talk.answer(PAGE).calls == [wipe] * asks_upstream
        assert bool(questions) == asks_upstream
    for got in questions:
        assert got.path == f"/v1/{'messages' if kind is Messages else 'chat/completions'}?api-version=2024-10-21"
        assert got.body["model"] == "m" and KEY in json.dumps(got.headers) and b"Invoices" not in got.raw


def test_a_hundred_streams_are_open_at_once_and_each_gets_its_own_verdict(gateway, upstream):
    all_open = threading.Barrier(100, timeout=60)
    events = chat_events(["Reading.", Call(*FETCH, id="call_0")])
    upstream.otherwise = lambda got: Raw([*events[:2], lambda _: all_open.wait(), *events[2:]])
    gateway.http.timeout = 90
    with ThreadPoolExecutor(100) as pool:
        replies = list(pool.map(lambda _: gateway.post("completions", stream=True), range(100)))
    assert all("fetch_page" in reply.text for reply in replies)
    assert len({reply.headers["longshadow-session"] for reply in replies}) == 100
    assert gateway.verdicts() == [("fetch_page", "allow")] * 100
