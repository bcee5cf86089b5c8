import os
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest
from postgres import only_on, stored_bytes
from postgres import sql as portable_sql
from runtime.engine.scripted import IBAN, Agent, stops

from longshadow import Guard, StoreError
from longshadow.store import database, upkeep
from longshadow.store.migrations import SESSION_TABLES, TENANT_TABLES
from longshadow.store.opening import open_database
from longshadow.store.sqlite import SqliteDatabase

each = pytest.mark.parametrize
DAY = 86_400


@pytest.fixture
def path(location, tmp_path):
    return location if database.is_url(location) else str(tmp_path / "state" / "store.db")


@pytest.fixture
def opened(path):
    with closing(open_database(path, 1)) as store:
        yield store


def converse(path, words="Don't push.", **who):
    with Guard(store=path) as guard:
        agent = Agent(words, guard=guard, **who)
        agent.do("get_weather", {}, "sunny")
        agent.do("get_time", {}, "noon")


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def faults(store):
    return [upkeep.verify(store, session) for session in upkeep.sessions(store)]


def test_the_default_store_is_under_longshadow_home():
    Guard().close()
    assert "longshadow.db" in os.listdir(os.environ["LONGSHADOW_HOME"])


@each("touched", [False, True])
def test_files_are_for_their_owner_alone(tmp_path, touched):
    file, earlier = tmp_path / "store.db", os.umask(0)
    try:
        if touched:
            file.touch()
        with Guard(store=file) as guard:
            guard.session("s").user("Hello")
            modes = {entry.name: stat.S_IMODE(entry.stat().st_mode) for entry in tmp_path.iterdir()}
    finally:
        os.umask(earlier)
    assert modes == {f"store.db{ending}": 0o600 for ending in ("", "-wal", "-shm", ".key", ".synced")}


@only_on("sqlite")
@each(
    ("damage", "message"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 999"), "newer Longshadow"),
        (lambda path: sql(path, "PRAGMA application_id = 1"), "other program"),
        (lambda path: os.remove(f"{path}.key"), "is missing"),
        (lambda path: os.truncate(f"{path}.key", 5), "not the key"),
        (lambda path: os.truncate(path, 150), "store.db"),
    ],
)
def test_an_unusable_store_is_refused_with_its_cause(path, damage, message):
    converse(path)
    damage(path)
    with pytest.raises(StoreError, match=message):
        Guard(store=path)


def test_erasure_knows_every_table():
    with closing(open_database(":memory:", 0)) as store, store.transaction() as connection:
        query = "SELECT m.name FROM sqlite_master AS m, pragma_table_info(m.name) AS c WHERE m.type = 'table' AND "
        by_session = {name for (name,) in connection.execute(query + "c.name = 'session' AND c.type = 'INTEGER'")}
        by_tenant = {name for (name,) in connection.execute(query + "c.name = 'tenant'")}
    assert by_session <= {*SESSION_TABLES, *TENANT_TABLES}
    assert by_tenant <= {"sessions", "wrapped_chores", *SESSION_TABLES, *TENANT_TABLES}


def test_a_folder_is_no_store(tmp_path):
    with pytest.raises(StoreError, match="cannot use the store"):
        Guard(store=tmp_path)


def later_schema(*statements):
    return database.GUARD._replace(migrations=(*database.MIGRATIONS, statements))


@only_on("sqlite")
def test_a_later_version_migrates_the_store_once_and_keeps_its_sessions(path):
    converse(path)
    for _ in range(2):
        with closing(SqliteDatabase(path, 1, later_schema("CREATE TABLE later (x)"))) as store:
            assert faults(store) == [None]
    sql(path, "SELECT x FROM later")


@only_on("sqlite")
def test_a_failed_migration_leaves_the_store_as_it_was(path):
    converse(path)
    with pytest.raises(StoreError):
        SqliteDatabase(path, 1, later_schema("DELETE FROM events", "NONSENSE"))
    with closing(open_database(path, 1)) as store:
        assert faults(store) == [None]


@only_on("sqlite")
def test_a_locked_store_denies_and_then_recovers(path):
    with Guard(store=path, timeout=0.01) as guard, closing(sqlite3.connect(path, isolation_level=None)) as other:
        agent = Agent("Mail kim@example.com.", guard=guard)
        other.execute("BEGIN IMMEDIATE")
        assert stops(agent.mail("kim@example.com")) == {"guard-error"}
        other.execute("ROLLBACK")
        assert agent.mail("kim@example.com").decision == "allow"


PAYER = f"""
import sys
from longshadow import Guard
session = Guard(store=sys.argv[1], timeout=60).session("s")
session.system("Pay the bills to {IBAN}. Spend at most $100.")
for number in range(10):
    print(session.check("pay", dict(iban="{IBAN}", amount=10, memo=f"bill {{sys.argv[2]}}{{number}}")).decision)
"""


def test_processes_create_and_share_one_store_and_one_limit(path):
    command = [sys.executable, "-c", PAYER, path]
    payers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in "123"]
    decisions = [line for payer in payers for line in payer.communicate()[0].split()]
    assert (len(decisions), decisions.count("allow")) == (30, 10)
    with closing(open_database(path, 1)) as store:
        assert faults(store) == [None]


@each(
    ("script", "fault"),
    [
        ("UPDATE events SET body = x'00' WHERE seq = 2", "event 2 was altered"),
        ("UPDATE events SET body = 'text' WHERE seq = 2", "event 2 was altered"),
        ("UPDATE events SET time = time + 1 WHERE seq = 3", "event 3 was altered"),
        ("UPDATE events SET kind = 'said' WHERE seq = 3", "event 3 was altered"),
        ("UPDATE events SET body = NULL WHERE seq = 1", "event 1 was emptied"),
        ("DELETE FROM events WHERE seq = 2", "event 2 is missing"),
        ("UPDATE events SET body = NULL WHERE seq = 1; UPDATE sessions SET pruned = 1", "cut or relabelled"),
        ("UPDATE sessions SET tenant = 'other'", "cut or relabelled"),
        (
            "DELETE FROM events WHERE seq > 3;"
            "UPDATE sessions SET length = 3, head = (SELECT hash FROM events WHERE seq = 3)",
            "cut or relabelled",
        ),
    ],
)
def test_verify_finds_a_changed_log_even_after_more_events(path, opened, script, fault):
    converse(path)
    assert faults(opened) == [None]
    portable_sql(path, script)
    assert fault in faults(opened)[0]
    converse(path)
    assert any(fault in (found or "") for found in faults(opened))


@each(("id", "left"), [("one", {b"bravo", b"charlie"}), (None, {b"charlie"})])
def test_erasing_leaves_no_trace_and_spares_others(path, opened, id, left):
    converse(path, "Find alpha.", tenant="acme", id="one")
    converse(path, "Find bravo.", tenant="acme", id="two")
    converse(path, "Find charlie.", tenant="other", id="one")
    assert upkeep.erase(opened, "acme", id).sessions == 3 - len(left)
    assert {word for word in (b"alpha", b"bravo", b"charlie") if word in stored_bytes(path)} == left
    assert faults(opened) == [None] * len(left)


def test_retention_removes_old_words_but_keeps_a_live_sessions_memory(path, opened, monkeypatch):
    now = time.time()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - 100 * DAY)
        converse(path, "Find alpha.", id="idle")
        converse(path, "Find bravo. Don't push.", id="live")
    converse(path, "Find charlie.", id="live")
    assert upkeep.apply_retention(opened, now - 90 * DAY) == upkeep.Pruned(sessions=1, events=10)
    assert upkeep.apply_retention(opened, now - 90 * DAY) == upkeep.Pruned()
    assert [word for word in (b"alpha", b"bravo", b"charlie") if word in stored_bytes(path)] == [b"charlie"]
    assert faults(opened) == [None]
    with Guard(store=path) as guard:
        assert "broken-constraint" in stops(guard.session("live").check("Bash", {"command": "git push"}))


def test_stores_in_memory_begin_alike_and_share_nothing(tmp_path):
    def layout(store):
        with store.transaction(write=False) as connection:
            query = "SELECT sql, v.*, a.* FROM sqlite_master, pragma_user_version v, pragma_application_id a"
            return connection.execute(query).fetchall()

    with Guard(store=":memory:") as first, Guard(store=str(tmp_path / "store.db")) as on_disk:
        first.session("s").user("Hello.")
        with closing(open_database(":memory:", 5)) as second:
            assert layout(second) == layout(on_disk._engine.database)
            assert not upkeep.sessions(second) and second.secret != first._engine.database.secret
