import sqlite3
import time
from contextlib import closing

import pytest

from longshadow import Guard
from longshadow.store.files import default_store


@pytest.fixture
def sessions(monkeypatch):
    """Fills the default store, and returns a function that lists what is left of it."""
    now = time.time()
    with Guard() as guard, monkeypatch.context() as clock:
        for tenant, id, age in (("", "old", 100), ("", "recent", 10), ("acme", "a", 0), ("acme", "b\x1b[2J", 0)):
            clock.setattr(time, "time", lambda age=age: now - age * 86400)
            guard.session(id, tenant=tenant).user("Summarise my inbox")
    return lambda: {id[:6].partition("\x1b")[0] for (id,) in sql("SELECT id FROM sessions")}


def sql(statement):
    with closing(sqlite3.connect(default_store())) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("command", ["verify", "prune"])
@pytest.mark.parametrize("store", [(), ("--store", "typo.db")])
def test_no_store_is_created(longshadow, scratch_home, tmp_path, command, store):
    status, _, err = longshadow(command, *store)
    assert status == 2
    assert "there is no store at" in err
    assert [*scratch_home.iterdir(), *tmp_path.iterdir()] == []


def test_verify_names_the_session_that_was_altered(longshadow, sessions):
    assert longshadow("verify") == (0, f"Every log holds: 4 events of 4 sessions in {default_store()}\n", "")
    sql("UPDATE events SET time = time + 1 WHERE session = (SELECT max(number) FROM sessions)")
    status, out, _ = longshadow("verify")
    assert (status, out.splitlines()[0]) == (1, "session 'b\\x1b[2J' of tenant 'acme': event 1 was altered")
    assert "broken in 1 of 4 sessions" in out


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ((), {"old"}),
        (("--retention-days", 5), {"old", "recent"}),
        (("--policy", "week.toml"), {"old", "recent"}),
        (("--session", "recent"), {"recent"}),
        (("--session", "a", "--tenant", "acme"), {"a"}),
        (("--tenant", "acme"), {"a", "b"}),
    ],
)
def test_prune_erases_what_was_asked_and_no_more(longshadow, sessions, tmp_path, options, gone):
    (tmp_path / "week.toml").write_text("storage.retention_days = 7")
    before = sessions()
    status, out, _ = longshadow("prune", *options)
    assert (status, before - sessions()) == (0, gone)
    assert out.startswith(f"Erased {len(gone)} session")
    assert longshadow("verify").status == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--session", "a"), "name it with --tenant"),
        (("--tenant", "acm"), "nothing was erased"),
        (("--tenant", ""), "is empty"),
        (("--session", "", "--tenant", "acme"), "is empty"),
        (("--tenant", "acme", "--retention-days", 5), "cannot go with"),
        (("--retention-days", 0), "--retention-days"),
    ],
)
def test_a_doubtful_prune_erases_nothing(longshadow, sessions, options, words):
    status, _, err = longshadow("prune", *options)
    assert (status, len(sessions())) == (2, 4)
    assert words in err


def test_a_tenant_with_no_session_left_can_still_be_erased(longshadow, sessions):
    assert longshadow("token", "create", "mailer", "--role", "agent", "--tenant", "idle").status == 0
    assert longshadow("prune", "--tenant", "idle").status == 0
    assert sql("SELECT * FROM tokens") == []
