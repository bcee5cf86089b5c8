"""Checks that arrive together share a commit, and are otherwise as if each had come alone."""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing

import pytest
from serving import serving, wait_for

from longshadow import Guard, StoreError
from longshadow.runtime.lookups import leave_event_loop, with_lookups
from longshadow.server.api.workers import Workers
from longshadow.store import sqlite, upkeep
from longshadow.store.opening import open_database
from longshadow.store.session_tables import put_shared


@pytest.fixture
def database(tmp_path):
    with closing(open_database(str(tmp_path / "store.db"), 5)) as database:
        yield database


def committed(database):
    """As another process sees them."""
    with closing(sqlite3.connect(database.path)) as other:
        return {name for (name,) in other.execute("SELECT name FROM shared")}


def keeping(database, name, then=lambda connection: None):
    def work():
        with database.transaction() as connection:
            put_shared(connection, "", name, b"")
            then(connection)
        return name

    return work


def together(database, *works, on_answer=lambda answer: answer):
    async def ask(workers, work):
        return on_answer(await workers.run(work, is_quick=True))

    async def ask_all(workers):
        return await asyncio.gather(*(ask(workers, work) for work in works), return_exceptions=True)

    with closing(Workers(database)) as workers:
        return asyncio.run(ask_all(workers))


def test_none_is_answered_before_it_is_committed(database):
    names, during = [str(number) for number in range(40)], []
    works = [keeping(database, name, lambda _: during.append(len(committed(database)))) for name in names]
    assert together(database, *works, on_answer=lambda name: name in committed(database) and name) == names
    assert sorted(set(during)) == [0, 16, 32]


def test_one_that_must_last_is_synced_before_it_is_answered(database, monkeypatch):
    synced = []
    monkeypatch.setattr(sqlite, "sync", lambda path: synced.append(committed(database)))
    works = keeping(database, "a", lambda connection: connection.must_last()), keeping(database, "b")
    assert together(database, *works, on_answer=lambda _: list(synced)) == [[{"a", "b"}]] * 2


def test_one_that_fails_keeps_nothing_and_leaves_the_others_be(database):
    sequels = []

    def fail(connection):
        database.after_commit(lambda: sequels.append("b"))
        keeping(database, "within b")()
        raise ValueError

    first = keeping(database, "a", lambda _: database.after_commit(lambda: sequels.append(committed(database))))
    b, a, c = together(database, keeping(database, "b", fail), first, keeping(database, "c"))
    assert (a, type(b), c) == ("a", ValueError, "c")
    assert sequels == [committed(database)] == [{"a", "c"}]


def test_one_that_has_to_wait_begins_again_after_the_others(database):
    seen = []
    slow = keeping(database, "b", lambda _: (seen.append(committed(database)), leave_event_loop()))
    works = keeping(database, "a"), lambda: with_lookups(slow), keeping(database, "c")
    assert together(database, *works) == ["a", "b", "c"]
    assert seen == [set(), {"a", "c"}]


def test_if_sqlite_undoes_the_whole_then_all_fail(database):
    def overflow(connection):
        connection.execute("PRAGMA max_page_count = 1")  # no fewer than it has, so the store is now full
        connection.execute("INSERT OR ROLLBACK INTO shared VALUES ('', 'large', zeroblob(1000000))")

    answers = together(database, keeping(database, "a"), keeping(database, "b", overflow), keeping(database, "c"))
    assert [type(answer) for answer in answers] == [StoreError] * 3 and not committed(database)
    assert together(database, keeping(database, "d"), keeping(database, "e")) == ["d", "e"]


def checked_together(server, *requests):
    """Each is a body and an idempotency key. Straight into the app, so that all arrive in one turn of the loop."""
    import httpx2

    async def send_all():
        headers = {"Authorization": f"Bearer {server.token('agent')}"}
        transport = httpx2.ASGITransport(server.app)
        async with httpx2.AsyncClient(transport=transport, base_url=server.url, headers=headers) as client:
            await client.get("/v1/me")
            posts = (client.post("/v1/checks", json=body, headers={"Idempotency-Key": key}) for body, key in requests)
            return await asyncio.gather(*posts)

    return asyncio.run(send_all())


def test_a_limit_a_key_and_a_refusal_hold_among_checks_that_arrive_together(tmp_path):
    def call(id, **more):
        return {"session": "s", "call_id": id, "tool": "get_weather", "arguments": {"day": id}, **more}

    (policy := tmp_path / "longshadow.toml").write_text("budget.calls = 2")
    unresolved = call("x", tool="Read", arguments={"file_path": "/srv/a"}, machine={"links": {}}, session="other")
    requests = [
        (call("1"), "k"),
        (call("1"), "k"),
        (call("2"), "k"),
        (unresolved, "x"),
        (call("3"), ""),
        (call("4"), ""),
    ]
    with serving(tmp_path / "server.db", policy=str(policy)) as server:
        first, repeat, misused, refused, second, third = checked_together(server, *requests)
        assert first.json() == repeat.json() and (misused.status_code, refused.status_code) == (422, 409)
        assert [each.json()["decision"] for each in (first, second, third)] == ["allow", "allow", "deny"]
        assert [session.id for session in upkeep.sessions(server.service.database)] == ["s"]


def test_a_person_is_told_once_of_each_request(tmp_path):
    notices = tmp_path / "notices"
    command = [sys.executable, "-Sc", "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())", str(notices)]
    (policy := tmp_path / "longshadow.toml").write_text(f"approval.notify = {json.dumps(command)}")
    calls = [({"session": id, "call_id": "1", "tool": "delete_account", "arguments": {}}, id) for id in "ab"]
    with serving(tmp_path / "server.db", policy=str(policy)) as server:
        asked = sorted(reply.json()["request_id"] for reply in checked_together(server, *calls))
        wait_for(lambda: notices.exists() and notices.read_text().count("\n") >= 2)
    assert sorted(json.loads(line)["id"] for line in notices.read_text().splitlines()) == asked


def test_the_server_copies_none_of_its_own_files_for_a_caller(server, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "notes.txt").write_text("canary")
    with Guard(server=server.url, token=server.token("agent")) as guard:
        session = guard.session("s")
        session.workspace(project)
        session.user("Delete notes.txt.")
        assert session.check("Bash", {"command": "rm notes.txt"}).allowed
    assert not list(tmp_path.rglob("*.zip"))
