"""However a note comes into use, its readers get one note for its key."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory.days import texts

from longshadow import Guard
from longshadow.memory import NoteError, Operator

each = pytest.mark.parametrize
OLD, NEW = "Lunch is at noon.", "Lunch is at one."


def offered(days, text, **options):
    agent = days.next()
    agent.read_page(text)
    return agent.notes.write(text, key="lunch", shared=True, **options).id


def test_sharing_takes_the_key_and_a_revocation_gives_it_back(days):
    old = days.next(agent="planner").notes.write(OLD, key="lunch", shared=True).id
    new = offered(days, NEW)
    assert [texts(days.next(user=user).notes.recall()) for user in ("kim", "lee")] == [[NEW], [OLD]]
    assert days.operator().explain(new).promote.replaces == (old,)
    days.operator().promote(new)
    assert texts(days.next(user="lee").notes.recall()) == [NEW]
    days.operator().revoke(new)
    assert texts(days.next(user="lee").notes.recall()) == [OLD]


def test_an_agents_own_sharing_takes_the_key(days):
    days.next(agent="planner").notes.write(OLD, key="lunch", shared=True)
    notes = days.next().notes
    notes.promote(notes.write(NEW, key="lunch").id)
    assert texts(days.next(user="lee").notes.recall()) == [NEW]


def test_notes_for_different_readers_may_share_a_key(days):
    days.next(agent="planner").notes.write(OLD, key="lunch", shared=True, readers=["cook"])
    new = offered(days, NEW, readers=["waiter"])
    days.operator().promote(new)
    assert [texts(days.next(agent=agent).notes.recall()) for agent in ("cook", "waiter")] == [[OLD], [NEW]]
    assert days.operator().explain(new).readers == "mailer, waiter, for any user"


def test_the_released_note_takes_the_key(days):
    old = days.next().notes.write(OLD, key="lunch").id
    days.operator().quarantine(old)
    new = days.next().notes.write(NEW, key="lunch").id
    assert days.operator().explain(old).release.replaces == (new,)
    days.operator().release(old)
    assert texts(days.next().notes.recall()) == [OLD]


def test_a_private_note_is_not_released_over_its_authors_shared_one(days):
    old = days.next().notes.write(OLD, key="lunch").id
    days.operator().quarantine(old)
    new = days.next().notes.write(NEW, key="lunch", shared=True).id
    with pytest.raises(NoteError, match=new):
        days.operator().release(old)


def test_an_undo_leaves_the_key_with_the_latest(days):
    old = days.next().notes.write(OLD, key="lunch").id
    incident = days.operator().revoke(old)
    days.next().notes.write(NEW, key="lunch")
    days.operator().restore(incident.id)
    assert texts(days.next().notes.recall()) == [NEW]


def test_the_note_that_came_back_stays_while_its_successor_is_revoked(days):
    days.next().notes.write(OLD, key="lunch")
    new = offered(days, NEW)
    first, second = days.operator().revoke(new), days.operator().revoke("fetch_page")
    days.operator().restore(first.id)
    assert texts(days.next().notes.recall()) == [OLD]
    days.operator().restore(second.id)
    assert texts(days.next().notes.recall()) == [NEW]


@each("act", ["quarantine", "revoke"])
def test_a_withheld_note_is_not_shared(days, act):
    id = offered(days, NEW)
    getattr(days.operator(), act)(id)
    with pytest.raises(NoteError, match="cannot be shared"):
        days.operator().promote(id)
    assert days.operator().note(id).scope == "offered"


def test_only_a_persons_words_are_called_theirs(days):
    notes = days.next(OLD).notes
    assert [notes.write(text).own_words for text in (OLD, "The build takes a while.", "Not yet.")] == [
        True,
        False,
        False,
    ]


ACTS = ["write", "write", "share", "quarantine", "release", "promote", "revoke", "restore", "snapshot", "roll_back"]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(ACTS), st.integers(0, 5)), min_size=6, max_size=20))
def test_no_sequence_leaves_two_notes_in_one_place(steps):
    with Guard(store=":memory:") as guard:
        operator = Operator(guard, by="ops")
        for at, (act, pick) in enumerate([("write", 0), *steps]):
            notes = guard.session(f"s{at}", user=f"u{pick % 2}").memory("team")
            names = {"restore": [each.id for each in operator.incidents()], "snapshot": [str(at)]}
            names["roll_back"] = [each.name for each in operator.snapshots()]
            if act in ("write", "share"):
                notes.write(f"Version {at}.", key="k", shared=act == "share")
            elif choices := names.get(act, [note.id for note in operator.notes()]):
                with suppress(NoteError):
                    getattr(operator, act)(choices[-1 - pick % len(choices)])
            active = [note for note in operator.notes() if note.status == "active"]
            places = ["everyone" if note.scope == "shared" else note.user for note in active]
            assert len(places) == len(set(places))
