"""`Operator` and `GuardedStore` through a server: what test_same_remotely.py does not show."""

import pytest

from longshadow import AccessError, Guard
from longshadow.memory import Operator
from longshadow.runtime.notes import keyed_steps as steps
from longshadow.runtime.remote import wire_operator

KEY, VALUE = '["notes","k"]', '{"text":"Lunch is at one."}'


@pytest.fixture
def connect(server):
    guards = []

    def connect(role, name, tenant="acme"):
        guards.append(Guard(server=server.url, token=server.token(role, name, tenant)))
        return guards[-1]

    yield connect
    for guard in guards:
        guard.close()


def keyed(guard, step):
    session = guard.session(f"of {guard._backend._me.name}", user="kim")
    return session._backend.notes(session._who, "", "langgraph").keyed("acme", step)


def test_the_token_settles_the_name_the_tenant_and_what_may_be_done(connect, monkeypatch):
    monkeypatch.setattr(wire_operator, "LARGEST_PAGE", 2)
    notes = connect("agent", "mailer").session("s", user="kim").memory("team")
    ids = [notes.write(f"Lunch is at {hour}.").id for hour in ("one", "two", "three")]
    viewer, approver, admin = (Operator(connect(role, role), by="kim") for role in ("viewer", "approver", "admin"))
    assert [note.id for note in viewer.notes()] == ids
    for refused in (viewer.quarantine, approver.delete, approver.adopt):
        with pytest.raises(AccessError):
            refused(ids[0])
    approver.quarantine(ids[0])
    assert (viewer.history(ids[0])[-1].by, viewer.damaged()) == ("approver", [])
    admin.delete(*ids)
    assert viewer.notes() == []
    with pytest.raises(AccessError, match="belongs to the tenant"):
        Operator(connect("admin", "admin"), by="kim", tenant="other")


def test_a_client_is_given_no_value_that_it_may_not_read(connect):
    owner, operator = connect("agent", "mailer"), Operator(connect("admin", "ops"), by="ops")
    keyed(owner, steps.Put(KEY, VALUE, None))
    (note,) = operator.notes()
    keyed(owner, steps.Survey())
    operator.quarantine(note.id)
    operator.release(note.id)
    (owing,) = keyed(owner, steps.Survey()).waiting
    for other in (connect("agent", "other"), connect("agent", "mailer", "elsewhere")):
        assert keyed(other, steps.Survey()).waiting == []
        assert keyed(other, steps.Compare(owing, None)).value is None
    assert "Lunch" in keyed(owner, steps.Compare(owing, None)).value


def test_an_undo_does_not_reach_what_a_person_has_done_since(connect):
    agent, operator = connect("agent", "mailer"), Operator(connect("admin", "ops"), by="ops")
    before = operator.snapshot("empty")
    written = keyed(agent, steps.Put(KEY, VALUE, None))
    keyed(agent, steps.Put(KEY, VALUE, written.value))
    operator.roll_back(before.name)
    keyed(agent, steps.Undo(KEY))
    assert [note.status for note in operator.notes()] == ["rolled-back"]
