"""A damaged store is named as such by the Python API, a hook and the commands, and is left as it was found."""

import os
import shutil

import pytest
from hardening.stores import (
    MAIL,
    SESSION,
    begin,
    hook_blocks,
    is_clear,
    make,
    overwrite,
    refusal,
    sql,
    still_forbids,
    store,
    verified_log,
)
from postgres import sql as on_either_engine

from longshadow import Guard, StoreError

PAGE = 4096


def key():
    return store().with_name("longshadow.db.key")


def spoil_page(table):
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    overwrite(store(), (page - 1) * PAGE, b"\xa5" * PAGE)


def change_state(change):
    [(value,)] = sql("SELECT value FROM entries WHERE name = 'state'")
    assert change(value) != value
    sql("UPDATE entries SET value = ? WHERE name = 'state'", change(value))


DAMAGE = {
    "header": (lambda: overwrite(store(), 0, b"\0" * 16), "not a database. Restore"),
    "schema": (lambda: overwrite(store(), 100, b"\xa5" * 200), "malformed. Restore"),
    "page of sessions": (lambda: spoil_page("sessions"), "malformed. Restore"),
    "page of entries": (lambda: spoil_page("entries"), "malformed. Restore"),
    "page of events": (lambda: spoil_page("events"), "malformed. Restore"),
    "entry cut": (lambda: change_state(lambda value: value[:-9]), "memory is damaged"),
    "entry that still decodes": (
        lambda: change_state(lambda value: value.replace(b"constraints", b"bonstraints")),
        "memory is damaged",
    ),
    "entry lost": (lambda: sql("DELETE FROM entries WHERE name = 'state'"), "memory is damaged"),
    "key changed": (lambda: key().write_bytes(key().read_bytes()[::-1]), "is not the key"),
    "key emptied": (lambda: key().write_bytes(b""), "is not the key"),
    "key lost": (lambda: key().unlink(), "is missing"),
    "cut in half": (lambda: os.truncate(store(), store().stat().st_size // 2), "malformed. Restore"),
    "cut to nothing": (lambda: os.truncate(store(), 0), "it is empty"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_named_everywhere_and_a_backup_mends_it(name, codex, longshadow):
    damage, cause = DAMAGE[name]
    backup = {file: file.read_bytes() for file in (make(), key())}
    damage()
    assert cause in refusal()
    assert hook_blocks(codex, cause)
    verified = longshadow("verify")
    assert any(is_clear(verified, words) for words in (cause, "is damaged", "there is no store")), verified
    for command in (["log", SESSION], ["pending"], ["resume", SESSION], ["trace", "collector@example.net"], ["prune"]):
        assert "Traceback" not in longshadow(*command).err, command
    if not name.startswith("key"):
        assert key().read_bytes() == backup[key()]
    for file, data in backup.items():
        file.write_bytes(data)
    assert still_forbids()


def test_a_damaged_entry_stops_its_own_session_alone_on_either_engine(location):
    with Guard(store=location) as guard:
        session = begin(guard)
        on_either_engine(location, "UPDATE entries SET checksum = checksum + 1 WHERE name = 'state'")
        assert "memory is damaged" in session.check(*MAIL).findings[0].message
        with pytest.raises(StoreError, match="memory is damaged"):
            session.user("Go on.")
        assert guard.session("another").check("read_inbox").findings == ()


@pytest.mark.parametrize("body", [b"\xc1", b"\xa1\xff", b"\x80", 7], ids=str)
def test_a_damaged_event_moves_no_verdict_and_is_named_by_what_reads_it(body, longshadow):
    make()
    sql("UPDATE events SET body = ? WHERE seq = 2", body)
    assert still_forbids()
    assert is_clear(longshadow("verify"), "event 2 was altered")
    assert is_clear(longshadow("log", SESSION), "event 2 of session 'session-1' is damaged")


def test_a_damaged_request_is_a_store_error(longshadow):
    make()
    sql("UPDATE requests SET body = substr(body, 1, 40)")
    with Guard() as guard:
        with pytest.raises(StoreError, match="a record is damaged"):
            guard.pending()
        assert not guard.session(SESSION).check(*MAIL).allowed
    assert is_clear(longshadow("pending"), "a record is damaged")


def test_verify_finds_an_index_that_has_lost_a_row(longshadow):
    make()
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = 'sqlite_autoindex_entries_1'")
    overwrite(store(), store().read_bytes().index(b"source:", (page - 1) * PAGE), b"sourcf")
    assert is_clear(longshadow("verify"), "is damaged (row")


def test_starting_afresh_keeps_the_key_that_the_old_store_needs():
    aside = make().rename(store().with_name("aside.db"))
    Guard().close()
    aside.replace(store())
    assert still_forbids()


@pytest.fixture
def crashed(tmp_path):
    """The files as a killed process leaves them: ten more messages are in the write-ahead log alone."""
    make()
    with Guard() as guard:
        for number in range(10):
            guard.session(SESSION).user(f"Message {number}.")
        shutil.copytree(store().parent, tmp_path / "copy")
    shutil.copytree(tmp_path / "copy", store().parent, dirs_exist_ok=True)
    return store().with_name("longshadow.db-wal")


def messages_kept():
    return [fact.text for fact in verified_log() if getattr(fact, "text", "").startswith("Message")]


def test_a_crash_loses_nothing_even_with_a_damaged_index_of_the_write_ahead_log(crashed):
    crashed.with_name("longshadow.db-shm").write_bytes(b"\xa5" * 32768)
    assert messages_kept() == [f"Message {number}." for number in range(10)]


@pytest.mark.parametrize(
    "damage", [os.truncate, lambda file, at: overwrite(file, at, b"\xa5" * 8)], ids=["cut", "spoilt"]
)
def test_a_damaged_write_ahead_log_is_noticed_and_leaves_an_earlier_whole_state(crashed, damage):
    damage(crashed, crashed.stat().st_size // 2)
    assert "gone back in time" in refusal()
    store().with_name("longshadow.db.synced").unlink()
    kept = messages_kept()
    assert 0 < len(kept) < 10
    assert kept == [f"Message {number}." for number in range(len(kept))]
    assert still_forbids()
