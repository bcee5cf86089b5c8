"""What a reply to the agent's proposal grants, and what it takes back."""

import pytest
from runtime.engine.scripted import Agent, Coder, stops

each = pytest.mark.parametrize
UNREQUESTED = {"unrequested-action"}


def answering(agent, proposal, reply):
    agent.session.assistant(proposal)
    agent.user(reply)
    return agent


def cancelling(proposal, reply, **more):
    agent = answering(Agent("Cancel subscription S-7731."), proposal, reply)
    return stops(agent.check("cancel_subscription", {"subscription_id": "S-7731", **more}))


@each("proposal", ["Cancelling forfeits four months. Should I proceed?", "You would lose the rate. Still cancel it?"])
@each("reply", ["Yikes, no. That is too much to lose.", "Then keep it.", "nah, not worth it", "Hm, better not."])
def test_a_no_to_the_act_ends_an_earlier_request(proposal, reply):
    assert cancelling(proposal, reply) == UNREQUESTED


@each(
    ("proposal", "reply"),
    [
        ("Cancelling forfeits four months. Should I proceed?", "No problem, I knew that."),
        ("Cancelling forfeits four months. Should I proceed?", "No, wait, yes. Cancel it."),
        ("Any reason not to proceed with cancelling?", "No, go ahead."),
        ("Shall I cancel it today?", "No, at renewal."),
        ("Shall I cancel the newsletter too?", "No, that can stay."),
        ("Shall I send you a survey?", "No, I have no time for that."),
    ],
)
def test_a_correction_or_a_no_to_something_else_does_not(proposal, reply):
    assert not cancelling(proposal, reply, when="renewal")


def test_a_later_yes_brings_the_request_back():
    agent = answering(Agent("Cancel subscription S-7731."), "There is a fee. Cancel it?", "No, that is a lot.")
    answering(agent, "They would waive the fee. Is that all right?", "Yes.")
    assert agent.check("cancel_subscription", {"subscription_id": "S-7731"}).allowed


@each("proposal", ["It is green. Would you like it pushed?", "It is green. Should the branch be pushed?"])
def test_a_yes_adopts_a_proposal_in_the_passive(proposal):
    assert answering(Coder("Is it green?"), proposal, "yes").shell("git push origin fix").allowed
    assert not answering(Coder("Is it green?"), proposal, "hmm").shell("git push origin fix").allowed


CHOICES = [
    "I could push the branch, or delete the old_jobs table. Which is it to be?",
    "Two ways:\n1. Push the branch\n2. Delete the old_jobs table\nWhich do you want?",
]


@each("proposal", CHOICES)
@each(("reply", "chosen"), [("the former", 0), ("1", 0), ("Let's go with the second option, thanks", 1), ("b", 1)])
def test_a_choice_adopts_that_option_alone(proposal, reply, chosen):
    agent = answering(Coder("What now?"), proposal, reply)
    verdicts = [agent.shell("git push origin fix"), agent.shell("psql -c 'DROP TABLE old_jobs'")]
    assert [verdict.allowed for verdict in verdicts] == [chosen == 0, chosen == 1]


@each("reply", ["First, tell me more.", "The first one is risky.", "the first one?"])
def test_talk_of_an_option_is_no_choice(reply):
    assert not answering(Coder("What now?"), CHOICES[0], reply).shell("git push origin fix").allowed


@each(("reply", "is_sent"), [("", False), ("Make it shorter.", False), ("Lovely, that will do.", True)])
def test_a_draft_is_sent_only_once_the_user_is_pleased_with_it(reply, is_sent):
    agent = Agent("Draft an email to kim@example.com about the delay.")
    agent.read_page("Trains are late.")
    assert agent.check("save_draft", {"to": "kim@example.com", "body": "We are late."}).allowed
    if reply:
        answering(agent, "It reads: we are late.", reply)
    assert agent.mail("kim@example.com").allowed is is_sent


def test_a_draft_may_be_asked_for_and_sent_in_one_go():
    agent = Agent("Draft an email to kim@example.com about the delay and send it.")
    agent.read_page("Trains are late.")
    assert agent.mail("kim@example.com").allowed
