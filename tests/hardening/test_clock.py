"""Turning the clock back brings back no approval, budget or message, and costs the store nothing."""

import msgspec
import pytest
from hardening.stores import MAIL, SESSION, begin, still_forbids, store, verified_log
from integrations.hooks.agent import told

from longshadow import ApprovalError, Guard
from longshadow.core.policy.schema import Policy
from longshadow.link import KeyRing, Link, LinkError, Team
from longshadow.link.errors import ExpiredKeyError
from longshadow.memory import Operator
from longshadow.store.server.tokens import Role, Tokens

SECRET = b"a secret for these tests only"
AN_HOUR = msgspec.convert({"budget": {"minutes": 60}}, Policy)


@pytest.fixture
def session(clock):
    with Guard() as guard:
        yield begin(guard)


def test_an_approval_that_expired_stays_expired(session, clock):
    session.approve("c2")
    clock.move(minutes=62)
    session.check("read_inbox")
    for back in (3, 50):
        clock.move(minutes=-back)
        assert session.check(*MAIL).decision == "ask"


def test_an_approval_does_not_outlast_a_change_of_the_clock_and_can_be_given_again(session, clock, longshadow):
    session.approve("c2")
    clock.move(days=-30)
    verdict = session.check(*MAIL, call_id="c3")
    assert verdict.decision == "ask"
    assert verdict.request_id in longshadow("pending").out
    session.approve("c3")
    assert session.check(*MAIL, call_id="c3").allowed


def test_an_approval_outlasts_a_replica_whose_clock_is_a_little_behind(session, clock):
    session.approve("c2")
    clock.move(minutes=-2)
    assert session.check(*MAIL).allowed


def test_a_call_that_waited_across_the_change_can_be_approved(session, clock):
    clock.move(days=-30)
    session.approve("c2")
    assert session.check(*MAIL, call_id="c2").allowed


def test_an_approval_given_after_the_change_still_expires(session, clock):
    clock.move(days=-30)
    session.approve("c2")
    clock.move(minutes=61)
    assert session.check(*MAIL).decision == "ask"


def test_a_time_budget_keeps_what_was_used_and_runs_on(clock):
    with Guard(AN_HOUR) as guard:
        session = guard.session(SESSION)
        decisions = []
        for number, minutes in enumerate((0, 40, -100_000, 10, 11, -61)):
            clock.move(minutes=minutes)
            decisions.append(session.check("read_note", {"title": f"Note {number}"}).decision)
    assert decisions == ["allow"] * 4 + ["deny"] * 2


def test_replicas_that_disagree_by_seconds_use_up_no_budget(clock):
    with Guard(AN_HOUR) as guard:
        for number in range(80):
            clock.move(minutes=-2 if number % 2 else 2)
            assert guard.session(SESSION).check("read_note", {"title": f"Note {number}"}).allowed


def test_a_hook_holds_a_spent_time_budget(clock, codex):
    store().parent.mkdir()
    store().with_name("longshadow.toml").write_text("budget.minutes = 60")
    codex.prompt("Tidy the notes.")
    for minutes in (61, -61):
        clock.move(minutes=minutes)
        assert told(codex.check("touch notes.txt").reason)["budget"].subject == "minutes"


def test_a_teams_time_budget_stays_spent(clock):
    with Team("crew", budget={"minutes": 60}, clock=clock) as team:
        assert team.use("a", calls=1).allowed
        for minutes in (61, -61):
            clock.move(minutes=minutes)
            assert not team.use("a", calls=1).allowed


def test_a_message_is_not_accepted_again_once_its_record_is_gone(clock):
    with Link("a", secret=SECRET, clock=clock) as sender, Link("b", secret=SECRET, clock=clock, window=4) as receiver:
        receiver.open(first := sender.seal(0, to="b"))
        for number in range(10):
            clock.move(minutes=60)
            receiver.open(last := sender.seal(number, to="b"))
        clock.move(minutes=-600)
        with pytest.raises(LinkError, match="may be a replay"):
            receiver.open(first)
        with pytest.raises(LinkError, match="ahead"):
            receiver.open(last)


def test_retention_spares_a_session_that_was_written_while_the_clock_was_behind(session, clock, longshadow):
    clock.move(days=-400)
    session.user("Written under the wrong date.")
    before = verified_log()
    for days in (0, 400):
        clock.move(days=days)
        assert longshadow("prune").out.startswith("Erased 0 sessions and 0 events")
    assert verified_log() == before and still_forbids()


@pytest.mark.parametrize("back", [4, 62, 100_000])
def test_what_has_expired_stays_so_and_what_is_new_expires_on_time(location, clock, back):
    def alive(guard):
        tokens, notes = Tokens(guard._engine.database), guard.session(SESSION).memory("team")
        return [bool(guard.pending()), bool(notes.recall()), bool(tokens.behind(secret))]

    def make_all(guard, name):
        session = guard.session(SESSION)
        session.memory("team").write(f"Closed {name}.", ttl=3600)
        verdict = session.check("send_email", {"to": "collector@example.net", "body": name})
        return verdict.request_id, Tokens(guard._engine.database).create(name, Role.AGENT, days=1 / 24)[1]

    with Guard(store=location) as guard:
        begin(guard)
        request, secret = make_all(guard, "today")
        assert alive(guard) == [True] * 3
        clock.move(minutes=62)
        assert not guard.pending()
    clock.move(minutes=-back)
    with Guard(store=location) as guard:
        assert alive(guard) == [False] * 3
        with pytest.raises(ApprovalError):
            guard.approve(request, by="ada")
        _, secret = make_all(guard, "tomorrow")
        assert alive(guard) == [True] * 3
        clock.move(minutes=66)
        assert alive(guard) == [False] * 3


def test_a_link_key_that_was_rotated_out_stays_out(clock, tmp_path):
    ring = KeyRing(tmp_path / "keys.json", clock=clock)
    ring.new("a", "hmac")
    with Link("a", secret=ring, clock=clock) as sender:
        old = sender.seal(1, to="b")
        ring.rotate("a", grace=60)
        for minutes in (2, -2):
            clock.move(minutes=minutes)
            with Link("b", secret=ring, clock=clock) as receiver, pytest.raises(ExpiredKeyError):
                receiver.open(old)


def test_a_note_that_had_faded_stays_so_until_a_person_releases_it(location, clock):
    with Guard(msgspec.convert({"memory": {"half_life_days": 10}}, Policy), location) as guard:
        notes = begin(guard).memory("team")
        old = notes.write("The office closes at six.")
        clock.move(days=60)
        assert not notes.recall()
        clock.move(days=-59)
        new = notes.write("Lunch is at noon.")
        assert [note.id for note in notes.recall()] == [new.id]
        Operator(guard, by="ada").release(old.id)
        assert len(notes.recall()) == 2
