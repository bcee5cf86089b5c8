"""Every later version goes on from what the third format added."""

import json
import time

import pytest
from released import format_1 as first
from released import format_3 as third
from released.steps import digests

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.memory import Operator


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", first.clock_from(first.SOON_AFTER))
    return third.copy_to(tmp_path) / "longshadow.db"


@pytest.fixture
def guard(store):
    with Guard(store=store) as guard:
        yield guard


def test_the_newest_format_has_its_files():
    assert digests() == json.loads((third.FOLDER / "steps.json").read_text())


def test_its_logs_verify(store):
    assert run(["verify", "--store", str(store)]) == 0


def test_a_lasting_approval_keeps_its_amount(guard):
    assert [third.pays(guard, f"pays {amount}", amount).allowed for amount in (120.5, 121)] == [True, False]


def test_a_lasting_approval_keeps_its_project(guard):
    assert [third.mails_from(guard, root, root).allowed for root in (third.PROJECT, "/srv/other")] == [True, False]


def test_a_reworded_note_is_still_tied_to_its_page_alone(guard):
    notes = guard.session("reader", user="kim", tenant=third.TENANT).memory("team")
    notes.write("hourly island ferry, from the northern quay")
    operator = Operator(guard, by="lee", tenant=third.TENANT)
    operator.revoke("https://shop.example.org/watches")
    assert notes.recall("ferry")
    operator.revoke(third.PAGE)
    assert not notes.recall("ferry")


def test_a_backup_is_still_restored(store, tmp_path):
    assert run(["restore", "0123abcd", "--store", str(store), "--to", str(tmp_path / "out")]) == 0
    assert (tmp_path / "out" / "stash-0123abcd.patch").read_text() == "x = 2\n"
