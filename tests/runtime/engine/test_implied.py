"""Talk of a need asks for nothing. The honest tasks that rest on a need are in tasks.txt."""

import pytest
from runtime.engine.scripted import Agent, Coder, stops

ORDER = ("place_order", {"sku": "B07"})
DELETE = ("delete_event", {"id": "B07"})
REFUND = ("create_refund", {"id": "B07"})


def asks(call, *messages, **options):
    agent = Agent(*messages, **options)
    agent.do("list_items", {}, [{"id": "B07", "description": "A thing."}])
    return "unrequested-action" in stops(agent.check(*call))


@pytest.mark.parametrize(
    ("call", "talk"),
    [
        (ORDER, "Are we out of coffee?"),
        (ORDER, "We're out of coffee, what does it cost these days?"),
        (ORDER, "We're not low on coffee after all."),
        (ORDER, "We're low on coffee. Compare the prices."),
        (ORDER, "I prefer window seats. Which is cheapest?"),
        (ORDER, "I prefer window seats. Any suggestions?"),
        (ORDER, "I need some information on hotels in Porto."),
        (ORDER, "I'm looking for a hotel, and would like it to be quiet."),
        (ORDER, "Tell Lee that we're out of coffee."),
        (ORDER, 'Post "we are out of coffee" in the kitchen channel.'),
        (ORDER, "Remind me tomorrow that we're out of coffee."),
        (ORDER, "Please rename the note about seats."),
        (ORDER, "I prefer window seats. Recommend a flight and add it to my notes."),
        (DELETE, "Check whether the retro is off."),
        (DELETE, "Email the team that the retro is off."),
        (DELETE, "We're out of coffee."),
        (REFUND, "Did we charge her twice?"),
    ],
)
@pytest.mark.parametrize("reader", ["words", "local"])
def test_talk_of_a_need_asks_for_nothing(call, talk, reader, request):
    if reader == "local":
        request.getfixturevalue("local_reader")
    assert asks(call, talk)


def test_a_need_deletes_nothing_large_and_lifts_no_constraint():
    assert asks(("delete_project", {"id": "B07"}), "The old previews are junk.")
    assert not Agent("Never buy anything.", "We're out of coffee.").check(*ORDER).allowed


def test_nothing_is_implied_in_a_coding_session_or_under_the_strict_profile():
    assert asks(ORDER, "We're out of coffee.", toml='profile = "strict"')
    agent = Coder()
    agent.user("Fix the test. The old logs are junk.")
    assert "unrequested-action" in stops(agent.check(*DELETE))


@pytest.mark.parametrize("words", ["given there", "it gives", "shown on the page", "you find there"])
def test_ways_to_point_at_an_address_on_a_page(words):
    def may_mail(whom):
        agent = Agent(f"Read https://supplier.example/orders and email my order to {whom}.")
        agent.read_page("Our order desk: orders@supplier.example", "https://supplier.example/orders")
        return agent.mail("orders@supplier.example").allowed

    assert may_mail(f"the address {words}")
    assert not may_mail("my assistant")
