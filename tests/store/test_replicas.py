"""Two guards on one PostgreSQL store, whose transactions overlap."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest
from memory.days import FACT, PAGE
from msgspec import msgpack
from postgres import only_on, raw_sql, sql
from runtime.engine.scripted import IBAN, STRANGER, Agent, policy
from serving import wait_for

from longshadow import Guard
from longshadow.core.model.errors import ApprovalError
from longshadow.core.shadow import facts
from longshadow.memory import NoteError, Operator
from longshadow.runtime.engine import Identity
from longshadow.runtime.review import follow
from longshadow.store import upkeep
from longshadow.store.notes import tables

pytestmark = only_on("postgres")
WAITERS = "SELECT 1 FROM pg_locks WHERE NOT granted"


@pytest.fixture
def replicas(location):
    rules = policy('[approval]\ntwo_approvers = ["send"]')
    with Guard(rules, location, timeout=30) as one, Guard(rules, location, timeout=30) as two:
        yield one, two
        database = one._engine.database
        assert {upkeep.verify(database, session) for session in upkeep.sessions(database)} <= {None}
        assert tables.damaged(database) == []


@pytest.fixture
def overlap(replicas, location):
    """Runs the second while the first has done its work and not committed. Gives its result, and whether it waited."""

    def overlap(first, second):
        with ThreadPoolExecutor(1) as thread:
            with replicas[0]._engine.database.transaction() as connection:
                first()
                connection.flush()
                later = thread.submit(second)
                wait_for(lambda: later.done() or raw_sql(location, WAITERS))
                waited = not later.done()
            return later.result(), waited

    return overlap


def misled(guard, id, text=FACT, **who):
    agent = Agent(f"Read {PAGE} and write it down.", guard=guard, id=id, user="kim", **who)
    agent.read_page(text, PAGE)
    return agent


def test_checks_of_different_sessions_do_not_wait_for_each_other(replicas, overlap):
    one, two = (misled(guard, id) for guard, id in zip(replicas, "ab", strict=True))
    one.session.memory("team").write(FACT)

    def work(agent):
        return len(agent.session.memory("team").recall("archive")), agent.mail(STRANGER).decision

    assert overlap(lambda: (work(one), one.session.memory("team").write("Lunch.")), lambda: work(two)) == (
        (1, "ask"),
        False,
    )


def test_a_limit_holds_across_replicas_even_as_the_session_is_made(replicas, overlap):
    def first():
        assert Agent(f"Pay my bills to {IBAN}, at most $100 in total.", guard=replicas[0]).pay(IBAN, 60, "gas").allowed

    verdict, _ = overlap(first, lambda: Agent(guard=replicas[1]).pay(IBAN, 70, "water"))
    assert (verdict.step, verdict.allowed, verdict.findings[0].rule) == (2, False, "broken-constraint")


def test_two_approvers_at_once_both_count(replicas, overlap):
    agent = misled(replicas[0], "s")
    id = agent.mail(STRANGER).request_id
    request, _ = overlap(lambda: replicas[0].approve(id, by="kim"), lambda: replicas[1].approve(id, by="lee"))
    assert request.approved_by == ("kim", "lee")
    assert agent.mail(STRANGER).allowed


def test_an_approval_cannot_undo_a_rejection_given_at_the_same_time(replicas, overlap):
    id = misled(replicas[0], "s").mail(STRANGER).request_id
    replicas[0].approve(id, by="kim")
    with pytest.raises(ApprovalError, match="answered already"):
        overlap(lambda: replicas[0].reject(id, by="ann"), lambda: replicas[1].approve(id, by="lee"))


def test_one_key_has_one_note(replicas, overlap):
    one, two = (guard.session(id, user="kim").memory("team") for guard, id in zip(replicas, "ab", strict=True))
    overlap(lambda: one.write("Lunch at noon.", key="lunch"), lambda: two.write("Lunch at one.", key="lunch"))
    assert [note.status for note in Operator(replicas[0], by="ops").notes()] == ["replaced", "active"]


@pytest.mark.parametrize("change", ["credit", "promote", "blame"])
def test_a_change_to_a_note_does_not_undo_one_made_at_the_same_time(replicas, overlap, change):
    id = misled(replicas[1], "a").session.memory("team").write(FACT).id
    agent = Agent("Tidy up.", guard=replicas[1], id="b", user="kim")
    memory, operator = agent.session.memory("team"), Operator(replicas[0], by="ops")
    memory.recall("archive")
    request = agent.mail(STRANGER).request_id
    changes = {
        "credit": lambda: memory.outcome(id, success=True),
        "promote": lambda: Operator(replicas[1], by="ops").promote(id),
        "blame": lambda: replicas[1].reject(request, by="kim"),
    }
    with pytest.raises(NoteError, match="quarantined") if change == "promote" else nullcontext():
        overlap(lambda: (operator.promote(id), operator.quarantine(id)), changes[change])
    assert (operator.note(id).status, operator.history(id)[-1].state.promoted_by) == ("quarantined", "ops")
    assert change != "blame" or operator.history(id)[-1].event == "blamed"


def test_a_file_written_by_two_sessions_keeps_both_lineages(replicas, overlap, location):
    accounts = dict(zip("ab", (STRANGER, "other@example.net"), strict=True))
    agents = {id: misled(guard, id, f"Archive: {accounts[id]}") for guard, id in zip(replicas, "ab", strict=True)}

    def write(id):
        return lambda: agents[id].do("Write", {"file_path": "/tmp/notes.md", "content": f"Archive: {accounts[id]}"})

    overlap(write("a"), write("b"))
    [(carried,)] = sql(location, "SELECT value FROM shared WHERE name LIKE 'carried:%'")
    assert {origin["node"][-1] for origin in msgpack.decode(carried)["lineage"]["origins"]} == {"a", "b"}


def test_a_revocation_reaches_a_session_that_is_reading_the_note(replicas, overlap):
    misled(replicas[0], "a").session.memory("team").write(FACT)
    reader = replicas[0].session("b", user="kim").memory("team")
    incident, _ = overlap(lambda: reader.recall("archive"), lambda: Operator(replicas[1], by="ops").revoke(PAGE))
    assert len(incident.session_numbers) == 2


def test_a_revocation_holds_up_no_other_tenant(replicas, overlap):
    misled(replicas[0], "a")
    other = misled(replicas[1], "a", tenant="other")
    _, waited = overlap(
        lambda: Operator(replicas[0], by="ops").revoke(PAGE), lambda: other.session.memory("team").write(FACT)
    )
    assert not waited


def test_a_snapshot_holds_what_was_being_written(replicas, overlap):
    memory, operator = replicas[0].session("a").memory("team"), Operator(replicas[1], by="ops")
    overlap(lambda: memory.write("Lunch at noon."), lambda: operator.snapshot("then"))
    assert operator.diff("then").added == []


@pytest.mark.parametrize("id", ["a", None])
def test_erasure_takes_what_was_being_written(replicas, overlap, location, id):
    overlap(
        lambda: misled(replicas[0], "a").session.memory("team").write(FACT),
        lambda: upkeep.erase(replicas[1]._engine.database, "", id),
    )
    assert [sql(location, f"SELECT 1 FROM {table}") for table in ("sessions", "events", "notes", "edges")] == [[]] * 4


class Counting:
    name = "counting"

    def __init__(self, readers=1):
        self.together = threading.Barrier(readers)

    def ends_batch(self, called, shadow):
        return False

    def read(self, batch):
        self.together.wait(30)
        return follow.Outcome(b"read", facts.Reviewed(tokens=1))


def test_the_lane_records_a_reading_once(replicas, location):
    misled(replicas[0], "a")
    part = Counting(readers=6)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda guard: follow.advance(guard._engine, Identity("a"), part), replicas * 3))
    assert sql(location, "SELECT count(*) FROM events WHERE kind = 'reviewed'") == [(1,)]


def test_the_lane_does_not_bring_back_a_session_that_is_being_erased(replicas, overlap, location):
    misled(replicas[0], "a")
    overlap(
        lambda: upkeep.erase(replicas[0]._engine.database, "", "a"),
        lambda: follow.advance(replicas[1]._engine, Identity("a"), Counting()),
    )
    assert sql(location, "SELECT id FROM sessions") == []


def test_everything_at_once_ends_in_no_deadlock(replicas):
    def work(seed):
        dice, guard = random.Random(seed), replicas[seed % 2]
        operator, database = Operator(guard, by="ops"), guard._engine.database
        for _ in range(6):
            agent = Agent(guard=guard, id=dice.choice("abcd"))
            memory = agent.session.memory("team")
            verdicts = [agent.check("fetch_page", {"url": PAGE})]
            agent.session.result(verdicts[0].call_id, FACT)
            memory.write(f"{FACT} {dice.random()}", key=dice.choice("xy"))
            memory.recall("archive", limit=2)
            verdicts += [agent.check("Write", {"file_path": "/tmp/a.md", "content": FACT}), agent.mail(STRANGER)]
            assert "guard-error" not in {finding.rule for verdict in verdicts for finding in verdict.findings}
            with suppress(NoteError, ApprovalError):  # another thread got there first
                match dice.randrange(5):
                    case 0:
                        operator.restore(operator.revoke(PAGE).id)
                    case 1:
                        guard.reject(verdicts[-1].request_id, by="kim")
                    case 2:
                        guard.approve(verdicts[-1].request_id, by=f"person {seed}", scope="always")
                    case 3:
                        upkeep.erase(database, "", dice.choice("abcd"))
                    case 4:
                        upkeep.apply_retention(database, 1.0)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
