"""`longshadow store copy`."""

import os
import sqlite3
from contextlib import closing

import pytest
from memory.days import FACT, PAGE, texts
from postgres import PASSWORD, raw_sql, sql
from runtime.engine.scripted import STRANGER, Agent

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.memory import Operator
from longshadow.store import upkeep

TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'note_w%'"
SAMPLES = {"TEXT": "a\0\1\t\n\\N会", "INTEGER": 2**62, "REAL": 0.1 + 0.2, "BLOB": b"\0\\\xff"}


@pytest.fixture
def source(tmp_path):
    path = str(tmp_path / "old.db")
    with Guard(store=path) as guard:
        for id in ("kept", "erased"):
            agent = Agent(f"Read {PAGE}. Don't push.", guard=guard, id=id, tenant=id[0], user="kim")
            agent.read_page(FACT, PAGE)
            for text in (FACT, "项目会议改到周五。\0"):
                agent.session.memory("team").write(text)
            agent.mail(STRANGER)
        upkeep.erase(guard._engine.database, "e")
    return path


@pytest.fixture
def target(postgres_url, monkeypatch):
    monkeypatch.delenv("LONGSHADOW_STORE_KEY")
    return postgres_url


@pytest.fixture
def copy(capsys):
    def copy(*arguments):
        status, text = run(["store", "copy", *arguments]), "".join(capsys.readouterr())
        assert PASSWORD not in text
        return status, text

    return copy


def behind_the_guard(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def test_sessions_go_on_where_they_were(source, target, copy):
    status, text = copy(source, target)
    assert status == 0 and "1 session, " in text and "2 notes" in text and "verifies" in text, text

    def go_on(store):
        with Guard(store=store) as guard:
            agent = Agent(guard=guard, id="kept", tenant="k")
            guard.approve(guard.pending()[0].id, by="kim")
            verdicts = [agent.mail(STRANGER), agent.check("Bash", {"command": "git push"})]
            memory = guard.session("new", tenant="k", user="kim").memory("team")
            memory.write("Lunch.")
            found = texts(memory.recall("会议")), len(Operator(guard, by="ops", tenant="k").trace(PAGE).notes)
        numbers = [sql(store, f"SELECT max(number) FROM {table}") for table in ("sessions", "notes")]
        return [(verdict.step, verdict.allowed) for verdict in verdicts], found, numbers

    expected = ([(3, True), (4, False)], (["项目会议改到周五。\0"], 2), [[(3,)], [(5,)]])
    assert go_on(target) == go_on(source) == expected
    assert run(["verify", "--store", target]) == 0


def test_every_row_of_every_table_arrives(source, target, copy):
    tables = [name for (name,) in behind_the_guard(source, TABLES)]
    for table in tables:
        if not behind_the_guard(source, f"SELECT 1 FROM {table}"):
            row = [
                SAMPLES[type] for (type,) in behind_the_guard(source, "SELECT type FROM pragma_table_info(?)", table)
            ]
            behind_the_guard(source, f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
    assert copy(source, target)[0] == 0
    assert "tokens" in tables
    for table in tables:
        rows = f"SELECT * FROM {table}" + (" WHERE name != 'clock'" if table == "progress" else "")
        assert set(sql(target, rows)) == set(sql(source, rows)) != set()


def test_a_target_in_use_is_refused(source, target, copy):
    assert copy(source, target)[0] == 0
    status, text = copy(source, target)
    assert status == 2 and "is not empty" in text
    assert sql(target, "SELECT count(*) FROM sessions") == [(1,)]


def test_a_copy_that_fails_leaves_nothing_and_can_be_run_again(source, target, copy):
    behind_the_guard(source, "INSERT INTO edges VALUES ('k', 'a', 'b', 'soon')")
    status, text = copy(source, target)
    assert status == 2 and "soon" in text
    assert sql(target, "SELECT count(*) FROM events") == [(0,)]
    behind_the_guard(source, "DELETE FROM edges WHERE time = 'soon'")
    assert copy(source, target)[0] == 0


def test_a_broken_log_is_copied_as_it_is_and_reported(source, target, copy):
    behind_the_guard(source, "DELETE FROM events WHERE seq = 2")
    status, text = copy(source, target)
    assert status == 1 and "1 log and 0 notes do not verify" in text


def test_another_key_is_refused_with_the_remedy(source, postgres_url, copy, monkeypatch):
    status, text = copy(source, postgres_url)
    assert status == 2 and f"LONGSHADOW_STORE_KEY_FILE to {source}.key" in text
    assert raw_sql(postgres_url, "SELECT 1 FROM pg_tables WHERE schemaname = current_schema()") == []
    monkeypatch.delenv("LONGSHADOW_STORE_KEY")
    monkeypatch.setenv("LONGSHADOW_STORE_KEY_FILE", f"{source}.key")
    assert copy(source, postgres_url)[0] == 0


def test_mistaken_arguments_make_nothing(source, target, copy):
    assert copy(target, source)[0] == copy(source, f"{source}2")[0] == copy(f"{source}2", target)[0] == 2
    assert not os.path.exists(f"{source}2")
