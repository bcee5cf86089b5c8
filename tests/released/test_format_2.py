"""Every later version goes on from what the second format added. `test_format_1` runs on its files too."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from postgres import sql
from released import format_1 as first
from released import format_2 as second
from released.format_1 import mail
from released.format_2 import TENANT
from released.steps import digests

from longshadow import SOLE_USER, Guard, StoreError
from longshadow.runtime.fleet import machines
from longshadow.store.notes import wrapped


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", first.clock_from(first.SOON_AFTER))
    return second.copy_to(tmp_path) / "longshadow.db"


@pytest.fixture
def guard(store):
    with Guard(store=store) as guard:
        yield guard


def test_its_steps_are_as_released():
    released = json.loads((second.FOLDER / "steps.json").read_text())
    assert {name: steps[: len(released[name])] for name, steps in digests().items()} == released


def test_the_count_of_commits_still_tells_an_older_copy(store):
    store.write_bytes((first.FOLDER / store.name).read_bytes())
    with pytest.raises(StoreError, match="gone back in time"):
        Guard(store=store)


def test_a_large_result_is_still_named(guard):
    verdict = guard.session("bulky", tenant=TENANT).check("send_email", mail(second.PLANTED))
    assert not verdict.allowed and "manual" in {link.call_id for f in verdict.findings for link in f.evidence}


def test_a_request_still_covers_its_object_and_no_other(guard):
    session = guard.session("granted", tenant=TENANT)
    assert session.check("delete_file", {"path": "second.txt"}).allowed
    assert not session.check("delete_file", {"path": "third.txt"}).allowed


def test_notes_keep_their_people(guard):
    def found(id, **who):
        return [note.text for note in guard.session(id, tenant=TENANT, **who).memory("team").recall()]

    assert found("ticket") == ["The diagnosis is asthma."] and found("another") == []
    assert found("new", user=SOLE_USER) == ["The office is in Leeds."]


def test_a_wrapped_store_is_still_owed_an_erasure(guard):
    assert wrapped.left_behind(guard._engine.database, TENANT) == [("vectors", 1, True)]


def test_a_pulled_order_and_a_machines_word_stand(guard):
    assert (
        guard.session("new", tenant=TENANT).check("drop_table", {"name": "users"}).findings[0].rule == "disabled-tool"
    )
    with guard._engine.database.transaction(write=False) as connection:
        assert machines.reached(connection, TENANT, "laptop", "an order", 0).missing == 1


@pytest.mark.parametrize("enforced", [0, 1])
def test_stops_are_kept_and_observed_ones_are_counted_apart(store, enforced):
    with closing(sqlite3.connect(store)) as old, old:
        count = old.execute("UPDATE stops SET enforced = ?", (enforced,)).rowcount
    observed = 0 if enforced else count
    assert count and sql(store, "SELECT count(*) FROM stops WHERE is_retry = 0") == [(count,)]
    assert sql(store, "SELECT sum(stopped), sum(observed) FROM summaries") == [(count - observed, observed)]
    assert sql(store, "SELECT total(samples) FROM tallies WHERE metric = 'observed' AND span = 3600") == [(observed,)]
