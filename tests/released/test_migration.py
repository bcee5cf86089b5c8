"""What format 1 kept loosely: sessions with no user, wrapped stores, synced machines and a call with no folder."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from released import format_1 as first
from released.format_1 import mail

from longshadow import SOLE_USER, Guard
from longshadow.cli.app import run
from longshadow.memory import Item
from longshadow.runtime.fleet import machines
from longshadow.store import upkeep
from longshadow.store.database import GUARD
from longshadow.store.migrations import MIGRATIONS

DIAGNOSIS = "The diagnosis is asthma."
WRAPPED = json.loads((first.FOLDER / "unnamed-wrapped.json").read_text())


def as_format_1_on_postgres(file, url):
    """The same rows, under the first migration alone."""
    from longshadow.store.postgres.copy import _TABLES, _copy_table
    from longshadow.store.postgres.database import PostgresDatabase

    with (
        closing(sqlite3.connect(file)) as old,
        closing(PostgresDatabase(url, 10, GUARD._replace(migrations=MIGRATIONS[:1]))) as database,
        database.native_transaction(write=True) as new,
    ):
        for (table,) in old.execute(_TABLES).fetchall():
            _copy_table(old, new, table)
        for table, column in (("sessions", "number"), ("notes", "number"), ("note_changes", "seq")):
            new.execute(f"SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", first.clock_from(first.SOON_AFTER))
    file = first.copy_to(tmp_path) / "unnamed.db"
    if request.param == "sqlite":
        return str(file)
    monkeypatch.setenv("LONGSHADOW_STORE_KEY", file.with_suffix(".db.key").read_bytes().hex())
    as_format_1_on_postgres(file, url := request.getfixturevalue("cluster").new_store())
    return url


@pytest.fixture
def guard(store):
    with Guard(store=store) as guard:
        yield guard
    assert run(["verify", "--store", store]) == 0


def exposed(guard, id, **who):
    session = guard.session(id, **who)
    session.user("Mail the invoice.")
    session.context(f"We print at {first.APPROVED}.")
    return session


def test_a_private_note_is_its_own_sessions_and_the_sole_users(guard):
    def found(id, **who):
        return [note.text for note in guard.session(id, **who).memory("team").recall("diagnosis")]

    assert found("ticket-1") == found("new", user=SOLE_USER) == [DIAGNOSIS]
    assert found("ticket-2") == found("ticket-3") == found("named", user="kim") == []


def test_so_is_a_standing_approval(guard):
    sessions = (guard.session("ticket-2"), exposed(guard, "new", user=SOLE_USER), exposed(guard, "ticket-3"))
    assert [session.check("send_email", mail(first.APPROVED)).allowed for session in sessions] == [True, True, False]


def test_a_call_with_no_folder_is_read_and_can_be_answered(guard):
    (request,) = guard.pending()
    (stored,) = upkeep.sessions(guard._engine.database, "", "ticket-2")
    assert request.cwd == list(upkeep.log_of(guard._engine.database, stored))[-1].fact.cwd == ""
    assert guard.approve(request.id, by="ada", scope="always").scope == "session"


def test_a_machine_that_synced_is_waited_for(guard):
    with guard._engine.database.transaction(write=False) as connection:
        assert machines.reached(connection, "", "mailer", "an order", first.WRITTEN).missing == 1


class Vectors(dict):
    def put(self, tenant, item):
        self[item.id] = item.text

    def search(self, tenant, query, limit):
        return [Item(*item) for item in self.items()]

    def delete(self, tenant, id):
        self.pop(id, None)


def after_tidying(guard):
    inner = pytest.importorskip("langgraph.store.memory").InMemoryStore()
    from longshadow.integrations.langgraph_store import GuardedStore

    for key, value in WRAPPED["langgraph"].items():
        inner.put(("notes",), key, value)
    GuardedStore(inner, guard.session("new")).tidy()
    guard.session("new").memory("vectors", store=(vectors := Vectors(WRAPPED["vectors"]))).tidy()
    return [item.value["text"] for item in inner.search(())], list(vectors.values())


def test_what_was_quarantined_leaves_the_wrapped_stores(guard):
    assert after_tidying(guard) == ([DIAGNOSIS], [DIAGNOSIS])


def test_so_does_what_is_erased_before_they_are_next_used(guard, store, capsys):
    assert [run(["prune", "--session", id, "--store", store]) for id in ("ticket-1", "ticket-2")] == [1, 1]
    said = capsys.readouterr().out
    assert (
        "The wrapped store of the space 'langgraph'" in said and "If you wrap a store for the space 'vectors'" in said
    )
    assert after_tidying(guard) == ([], [])
