"""Opening a PostgreSQL store, and what happens when it fails."""

import logging
import os
import signal
import socket
import stat
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from postgres import KEY, PASSWORD, Cluster, raw_sql, sql
from runtime.engine.scripted import Agent, stops

from longshadow import Guard, StoreError
from longshadow.cli.app import run
from longshadow.store import locks, upkeep
from longshadow.store.database import GUARD
from longshadow.store.opening import open_database

each = pytest.mark.parametrize
KIM = "kim@example.com"


@pytest.fixture(scope="module")
def own_cluster():
    """Set up to lose commits, unless the store says otherwise."""
    with Cluster(synchronous_commit="off", wal_writer_delay="10s") as cluster:
        yield cluster


def later(url, *statements):
    from longshadow.store.postgres.database import PostgresDatabase

    return PostgresDatabase(url, 5, GUARD._replace(migrations=(*GUARD.migrations, statements)))


def test_replicas_that_start_together_migrate_once(postgres_url, monkeypatch):
    def secret(opening):
        with closing(opening()) as database:
            return database.secret

    monkeypatch.delenv("LONGSHADOW_STORE_KEY")
    upgrade = ("CREATE TABLE later (n INTEGER)", "INSERT INTO later VALUES (1)")
    with ThreadPoolExecutor(4) as pool:
        secrets = set(pool.map(secret, [lambda: open_database(postgres_url, 0.01)] * 4))
        secrets |= set(pool.map(secret, [lambda: later(postgres_url, *upgrade)] * 4))
    assert len(secrets) == 1
    assert raw_sql(postgres_url, "SELECT * FROM later") == [(1,)]
    with pytest.raises(StoreError, match=rf"newer Longshadow \(format {len(GUARD.migrations) + 1}\)"):
        Guard(store=postgres_url)


def test_a_failed_migration_leaves_the_store_as_it_was(postgres_url):
    with Guard(store=postgres_url) as guard:
        guard.session("s").user("Hello")
    with pytest.raises(StoreError, match="NONSENSE"):
        later(postgres_url, "DELETE FROM events", "NONSENSE")
    assert sql(postgres_url, "SELECT count(*) FROM events") == [(1,)]


def test_a_database_that_will_not_do_is_left_alone(postgres_url, cluster, capsys):
    assert run(["verify", "--store", postgres_url]) == 2
    assert "there is no store at postgresql://guard@127.0.0.1" in capsys.readouterr().err
    raw_sql(postgres_url, "CREATE TABLE customers (name text)")
    with pytest.raises(StoreError, match="other program's tables"):
        Guard(store=postgres_url)
    assert raw_sql(postgres_url, "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()") == [(1,)]
    raw_sql(cluster.url(), "CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(StoreError, match="encoded in LATIN1"):
        Guard(store=cluster.url("latin"))


def test_with_no_key_given_the_first_guard_makes_one_that_the_agent_cannot_touch(postgres_url, monkeypatch, tmp_path):
    monkeypatch.delenv("LONGSHADOW_STORE_KEY")
    file = Path(os.environ["LONGSHADOW_HOME"], "postgres.key")
    with Guard(store=postgres_url) as guard:
        assert "tamper" in stops(Agent(guard=guard).check("Bash", {"command": f"rm {file}"}))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("LONGSHADOW_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(StoreError, match=r"is missing.*Set LONGSHADOW_STORE_KEY"):
        Guard(store=postgres_url)
    monkeypatch.setenv("LONGSHADOW_STORE_KEY", file.read_text())
    Guard(store=postgres_url).close()


def test_a_key_is_read_as_people_save_it_and_a_wrong_one_is_named(postgres_url, monkeypatch, tmp_path):
    Guard(store=postgres_url).close()
    for key, cause in (
        ("ab" * 32, "is not the key of"),
        ("ab" * 16, "64 hexadecimal"),
        ("canary" * 11, "64 hexadecimal"),
    ):
        monkeypatch.setenv("LONGSHADOW_STORE_KEY", key)
        with pytest.raises(StoreError, match=f"LONGSHADOW_STORE_KEY .*{cause}") as caught:
            Guard(store=postgres_url)
        assert key not in str(caught.value)
    monkeypatch.delenv("LONGSHADOW_STORE_KEY")
    monkeypatch.setenv("LONGSHADOW_STORE_KEY_FILE", str(file := tmp_path / "key"))
    with pytest.raises(StoreError, match=r"cannot read the store's key.*No such file"):
        Guard(store=postgres_url)
    for text in (KEY, f"{KEY}\n", f"\ufeff{KEY.upper()}\r\n"):
        file.write_bytes(text.encode())
        Guard(store=postgres_url).close()


@each(
    ("url", "cause"),
    [
        ("postgresql://guard:canary@{place}/postgres", "password authentication failed"),
        ("postgresql://guard@{place}/postgres?password=canary&sslpassword=canary", "password authentication failed"),
        ("postgres://guard:{password}@{place}/absent", '"absent" does not exist'),
        ("postgresql://guard:canary@{closed}/postgres", "refused"),
        ("postgresql://guard:a@canary@{place}/postgres", "cannot be read"),
        ("postgresql://guard:canary/canary@{place}/postgres", "cannot be read"),
        ("postgresql://guard:canary%zz@{place}/postgres", "cannot be read"),
        ("postgresql://guard:canary@{place}/postgres?nonsense=1", "cannot be read"),
        ("postgresql://guard:canary@{place}/postgres?pool_size=0", "pool_size"),
        ("postgresql:/guard:canary@{place}/postgres", "a postgresql:// URL"),
        ("postgresql+psycopg://guard:canary@{place}/postgres", "a postgresql:// URL"),
    ],
)
def test_a_bad_address_is_named_without_its_password(cluster, caplog, url, cause):
    caplog.set_level(logging.DEBUG, "psycopg")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        places = {"place": f"127.0.0.1:{cluster.port}", "closed": f"127.0.0.1:{unheard.getsockname()[1]}"}
        with pytest.raises(StoreError, match=cause) as caught:
            Guard(store=url.format(password=PASSWORD, **places))
    assert "canary" not in ("".join(traceback.format_exception(caught.value)) + caplog.text).lower()


def test_without_the_extra_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg_pool", None)
    with pytest.raises(StoreError, match=r'pip install ".\[postgres\]"'):
        Guard(store="postgresql://127.0.0.1/store")


def test_sqlite_loads_no_driver():
    script = "import sys, longshadow; longshadow.Guard().session('s').memory('m').recall('a'); print(*sys.modules)"
    assert "psycopg" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_a_locked_session_denies_and_then_recovers(postgres_url):
    with Guard(store=postgres_url, timeout=0.05) as guard, closing(open_database(postgres_url, 5)) as other:
        agent = Agent(f"Mail {KIM}.", guard=guard)
        with other.transaction() as connection:
            locks.tenant(connection, "")
            verdict = agent.mail(KIM)
        assert stops(verdict) == {"guard-error"} and "locked" in verdict.findings[0].message
        assert agent.mail(KIM).decision == "allow"


def test_a_replica_that_stalls_loses_its_locks_and_its_transaction(postgres_url, monkeypatch):
    with Guard(store=postgres_url, timeout=30) as guard:
        monkeypatch.setattr("longshadow.store.postgres.pool._STALLED_SECONDS", 1.0)
        with (
            Guard(store=postgres_url, timeout=0.1) as stalled,
            pytest.raises(StoreError),
            stalled._engine.database.transaction() as connection,
        ):
            connection.execute("INSERT INTO shared VALUES ('', 'name', x'')")
            locks.tenant(connection, "")
            verdict = Agent(f"Mail {KIM}.", guard=guard).mail(KIM)
    assert verdict.allowed and sql(postgres_url, "SELECT * FROM shared") == []


def test_a_connection_to_a_server_that_only_reads_is_not_kept(postgres_url):
    with Guard(store=postgres_url) as guard:
        agent = Agent(f"Mail {KIM}.", guard=guard)
        with guard._engine.database.transaction() as connection:
            connection.execute("SET default_transaction_read_only = on")
        assert stops(agent.mail(KIM)) == {"guard-error"}
        assert agent.mail(KIM).allowed


def test_the_links_store_is_no_url(capsys):
    pytest.importorskip("cryptography", reason="needs the link extra")
    assert run(["links", "--store", "postgresql://guard:canary@127.0.0.1/store"]) == 2
    assert "canary" not in (message := capsys.readouterr().err) and "cannot be a URL" in message


def test_an_error_that_the_caller_swallows_is_not_taken_for_a_commit(postgres_url):
    with (
        closing(open_database(postgres_url, 5)) as database,
        pytest.raises(StoreError, match="absent"),
        database.transaction() as connection,
    ):
        connection.execute("INSERT INTO shared VALUES ('', 'name', x'')")
        with pytest.raises(StoreError):
            connection.execute("SELECT * FROM absent").fetchall()


def test_an_id_too_long_to_index_is_named(postgres_url):
    with Guard(store=postgres_url) as guard, pytest.raises(StoreError, match="too long"):
        guard.session(os.urandom(3000).hex()).user("Hello")


def test_more_threads_than_connections_take_turns(postgres_url):
    with Guard(store=f"{postgres_url}&pool_size=2&application_name=two") as guard, ThreadPoolExecutor(12) as pool:
        verdicts = pool.map(lambda id: Agent(f"Mail {KIM}.", guard=guard, id=str(id)).mail(KIM), range(24))
        assert {verdict.decision for verdict in verdicts} == {"allow"}
        assert raw_sql(postgres_url, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'two'") == [(2,)]


FORKER = """
import os, sys, warnings
from longshadow import Guard
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Python's own, from 3.12: the pool has threads
guard = Guard(store=sys.argv[1])
guard.session("s").user("Hello")
children = []
for _ in range(3):
    if not (child := os.fork()):
        children = []
        break
    children.append(child)
for _ in range(10):
    guard.session("s").user("Hello")
assert not any(os.waitpid(child, 0)[1] for child in children)
guard.session("s").user("Hello")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forked_workers_use_connections_of_their_own_and_leave_quietly(postgres_url):
    done = subprocess.run([sys.executable, "-c", FORKER, postgres_url], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    with closing(open_database(postgres_url, 5)) as database:
        [session] = upkeep.sessions(database)
        assert (session.length, upkeep.verify(database, session)) == (45, None)


def test_a_crash_loses_nothing_acknowledged_and_the_guard_reconnects(own_cluster, store_key):
    url = own_cluster.new_store()
    with Guard(store=url) as guard:
        agent = Agent(f"Mail {KIM}.", guard=guard)
        for number in range(2):
            assert agent.mail(KIM, f"Before {number}").step == number + 1
        own_cluster.stop(signal.SIGQUIT)
        try:
            verdict = agent.mail(KIM)
            with pytest.raises(StoreError, match="refused"):
                agent.user("Hello?")
        finally:
            own_cluster.start()
        assert stops(verdict) == {"guard-error"} and PASSWORD not in repr(verdict)
        assert agent.mail(KIM, "After").step == 3
        own_cluster.stop()
        own_cluster.start()
        assert agent.mail(KIM, "With a pool of dead connections").step == 4


def test_a_frozen_server_denies_and_then_recovers(own_cluster, store_key):
    with Guard(store=own_cluster.new_store(), timeout=0.1) as guard, ThreadPoolExecutor(2) as pool:
        agent = Agent(f"Mail {KIM}.", guard=guard)
        with own_cluster.frozen():  # one has the open connection, and the other needs a new one
            verdicts = list(pool.map(agent.mail, [KIM] * 2, timeout=60))
        assert list(map(stops, verdicts)) == [{"guard-error"}] * 2
        assert sum("no answer" in verdict.findings[0].message for verdict in verdicts) == 1
        assert agent.mail(KIM).step == 1


def test_contact_lost_at_the_commit_is_not_called_a_rollback(postgres_url):
    with (
        closing(open_database(postgres_url, 5)) as database,
        pytest.raises(StoreError, match="may or may not have been kept"),
        database.transaction() as connection,
    ):
        (backend,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        raw_sql(postgres_url, f"SELECT pg_terminate_backend({backend}, 5000)")


def test_a_command_says_once_that_the_server_is_down(tmp_path):
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    command = [sys.executable, "-m", "longshadow", "pending", "--store", f"postgresql:///guard?host={tmp_path}"]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert line.startswith("longshadow: error: cannot use the store")
