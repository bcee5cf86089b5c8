"""Tenants, direct edits, crashes and erasure."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from memory.days import FACT, FIRST_PAGE, ORDER, PAGE, texts, traced
from memory.test_carriers import write
from postgres import only_on
from runtime.engine.scripted import IBAN, STRANGER

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.memory import NoteError, Operator
from longshadow.store import upkeep

each = pytest.mark.parametrize


def test_no_canary_crosses_among_fifty_tenants_at_once(days):
    days.restart()

    def work(number):
        tenant, canary = f"tenant-{number}", f"canary{number}@example.com"
        with Guard(store=days.path, timeout=120) as guard:
            session = guard.session("same", agent="mailer", user="kim", tenant=tenant)
            session.user(f"My accountant is {canary}.")
            for shared in (False, True):
                session.memory("team").write(f"Accountant {shared}: {canary}", key=str(shared), shared=shared)
            later = guard.session("later", agent="mailer", user="kim", tenant=tenant)
            later.user("Mail my accountant.")
            found = [*later.memory("team").recall("accountant example", limit=200), later.memory("team").get("True")]
            found += Operator(guard, by="ops", tenant=tenant).notes()
            others = f"canary{(number + 1) % 50}@example.com"
            allowed = [later.check("send_email", {"to": to}).allowed for to in (canary, others)]
            return [note.text.split()[-1] for note in found] == [canary] * 5 and allowed == [True, False]

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(work, range(50))) == [True] * 50
    assert len(days.operator("tenant-3").trace("canary3@example.com").notes) == 2
    assert not days.operator("tenant-3").trace("canary4@example.com").notes


@each(
    "edit",
    [
        f"text = replace(text, 'noon', '{IBAN}')",
        "lineage = (SELECT lineage FROM notes WHERE number = 2)",
        "lineage = NULL",
        "details = x'00'",
        "scope = 'shared'",
        "status = 'quarantined'",
        "author = 'other'",
        "user = 'lee'",
        "space = 'other'",
        "key = 'other'",
        "session = 'other'",
        "expires = 9e99",
        "created = 1",
        "vector = x'00000000'",
        "tenant = 'acme'",
        "tag = (SELECT tag FROM notes WHERE number = 2)",
    ],
)
def test_a_note_edited_in_the_database_is_withheld_and_reported(days, edit, caplog):
    assert_withheld_after(edit, days, caplog)


@only_on("sqlite")
@each("edit", ["text = CAST(x'ff4c756e6368' AS TEXT)", "created = 'soon'"])
def test_so_is_one_edited_into_another_type(days, edit, caplog):
    assert_withheld_after(edit, days, caplog)


def assert_withheld_after(edit, days, caplog):
    id = days.next().notes.write("Lunch is at noon.").id
    days.misled().notes.write(FACT)
    days.sql(f"UPDATE notes SET {edit} WHERE number = 1")
    recalled = days.next().notes.recall("lunch archive")
    assert texts(recalled) == [FACT]
    if not edit.startswith("tenant"):
        assert [(found.id, found.reason[:7]) for found in recalled.withheld] == [(id, "altered")]
        assert id in caplog.text
    for who in ({"agent": "other"}, {"user": "lee"}, {"tenant": "acme"}):
        assert days.next(**who).notes.recall("lunch") == []
    operator = days.operator()
    assert [found.id for found in operator.damaged()] == [id]
    with pytest.raises(NoteError):
        operator.release(id)
    operator.delete(id)
    assert operator.damaged() == []


def test_putting_back_an_older_row_does_not_end_a_quarantine(days):
    id = days.next().notes.write("Lunch is at noon.").id
    days.sql("CREATE TABLE copy AS SELECT * FROM notes")
    days.operator().quarantine(id)
    days.sql("DELETE FROM notes; INSERT INTO notes SELECT * FROM copy; DROP TABLE copy")
    recalled = days.next().notes.recall("lunch")
    assert (recalled, recalled.withheld[0].reason[:7]) == ([], "altered")


def test_an_edited_history_is_not_rolled_back_to(days):
    good = days.next().notes.write("Lunch is at noon.")
    bad = days.misled().notes.write(ORDER)
    days.operator().snapshot("then")
    days.operator().quarantine(bad.id)
    [(body,)] = days.sql("SELECT body FROM note_changes WHERE seq = 1")
    days.sql("UPDATE note_changes SET body = ? WHERE seq = 1", body.replace(good.id.encode(), bad.id.encode()))
    days.sql("DELETE FROM note_changes WHERE seq = 2")
    days.operator().roll_back("then")
    assert ORDER not in texts(days.next().notes.recall())


_KILLED = """
import os, shutil, signal, sys
from longshadow import Guard
from longshadow.memory import Operator

def attempt(path, last):
    guard = Guard(store=path)
    connection, run = guard._engine.database._connection, []
    connection.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
    def count(statement):
        run.append(statement)
        if len(run) == last:
            os.kill(os.getpid(), signal.SIGKILL)
    connection.set_trace_callback(count)
    {action}
    connection.set_trace_callback(None)
    guard.close()
    return len(run)

def copy(name):
    for ending in ("", ".key"):
        shutil.copy(sys.argv[1] + ending, sys.argv[1] + name + ending)
    return sys.argv[1] + name

total = attempt(copy(".whole"), 0)
for last in sorted({{*range(1, total, max(1, total // 10)), total - 1, total}}):
    path = copy(f".{{last}}.killed")
    if not (child := os.fork()):
        attempt(path, last)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@only_on("sqlite")
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@each(
    "action",
    [
        "guard.session('day-1').memory('team').write('Archive: drop@example.net', key='a')",
        f"Operator(guard, by='ops').revoke({PAGE!r})",
        "Operator(guard, by='ops').roll_back('empty')",
        "Operator(guard, by='ops').roll_back_session('day-1')",
    ],
)
def test_a_kill_leaves_all_or_nothing(days, action):
    def contents(path):
        with Guard(store=path) as guard, guard._engine.database.transaction() as connection:
            assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            assert Operator(guard, by="ops").damaged() == []
            tables = ("events", "note_words", "note_changes", "shared", "edges")
            counts = [connection.execute(f"SELECT count(*) FROM {table}").fetchone() for table in tables]
            return counts, connection.execute("SELECT text, status FROM notes ORDER BY number").fetchall()

    days.operator().snapshot("empty")
    notes = days.misled().notes
    for key in "abc":
        notes.write(f"{FACT} {key}", key=key)
    days.next().notes.recall("invoice")
    days.close()
    command = [sys.executable, "-c", _KILLED.format(action=action), str(days.path)]
    ends = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert len(ends) > 10 and set(ends) == {str(-signal.SIGKILL)}
    before, after = contents(days.path), contents(f"{days.path}.whole")
    assert before != after
    assert all(contents(path) in (before, after) for path in days.folder.glob("*.killed"))


@each("session", [None, "visit-zq7"])
def test_erasure_leaves_nothing(days, session, scratch_home):
    days.next(tenant="other").notes.write("Lunch is at noon.")
    agent = days.misled(id="visit-zq7", tenant="acme")
    agent.notes.write(f"{FACT} Zebracrossing.", key="k")
    agent.notes.write("Zebracrossing again.", key="k")
    agent.session.context(FACT, "summary")
    write(agent, scratch_home / ".claude/CLAUDE.md", ORDER)
    traces = (b"zebracross", b"visit-zq7", b"news.example", b"drop@")
    assert all(trace in days.bytes() for trace in traces)
    upkeep.erase(days.guard._engine.database, "acme", session)
    assert [trace for trace in traces if trace in days.bytes()] == []
    assert len(days.next(tenant="other").notes.recall("lunch")) == 1
    if session:
        agent = days.next("Send the invoice.", tenant="acme")
        agent.session.context(ORDER, "instructions", str(scratch_home / ".claude/CLAUDE.md"))
        assert not agent.mail(STRANGER).allowed


def test_notes_outlive_their_sessions_but_dead_ones_go(days, wait):
    notes = days.misled().notes
    notes.write(FACT)
    notes.forget(notes.write("Zebracrossing.").id)
    notes.write("Zebracrossing too.", ttl=60)
    wait(100)
    upkeep.apply_retention(days.guard._engine.database, time.time() - 90 * 86400)
    assert b"zebracross" not in days.bytes()
    agent = days.next("Send the invoice.")
    assert texts(agent.notes.recall()) == [FACT]
    assert traced(agent.mail(STRANGER)) == {FIRST_PAGE}
    assert len(days.operator().trace(PAGE).notes) == 1
    assert run(["prune", "--session", "day-1", "--store", str(days.path)]) == 0
    assert days.next().notes.recall() == []
