"""A private PostgreSQL cluster in a temporary folder, on loopback, and fixtures that give a test a store in it."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

from longshadow.store.database import is_url
from longshadow.store.opening import open_database

PASSWORD = "Canary7-pg-Staple"
KEY = "5a" * 32
_EMPTY = """DO $$ DECLARE found record; BEGIN
    FOR found IN SELECT relname, relkind FROM pg_class WHERE relnamespace = current_schema()::regnamespace LOOP
        IF found.relkind = 'S' THEN
            PERFORM setval(found.relname::text, 1, false);
        ELSIF found.relkind = 'r' AND found.relname NOT IN ('meta', 'longshadow_format') THEN
            EXECUTE format('DELETE FROM %I', found.relname);
        END IF;
    END LOOP;
    DELETE FROM meta WHERE name != 'key';
END $$"""


def programs():
    """The folder of the server's programs: those on PATH, or else Debian's newest."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (found[-1] if found else None)
    if not initdb:
        pytest.skip("needs PostgreSQL's initdb: install Debian's postgresql package")
    if not find_spec("psycopg_pool"):
        pytest.skip('needs psycopg: pip install ".[postgres]"')
    return Path(initdb).resolve().parent


class Cluster:
    def __init__(self, **settings):
        self._programs, self._process, self._names = programs(), None, count(1)
        self._account, self._recycled = {}, ""
        if os.geteuid() == 0:  # the server refuses to run as root
            if subprocess.run(["id", "postgres"], capture_output=True).returncode:
                pytest.skip("root needs an account called postgres to run the server")
            self._account = {"user": "postgres", "group": "postgres", "extra_groups": []}
        self.folder = Path(tempfile.mkdtemp(prefix="longshadow-pg-"))
        (self.folder / "password").write_text(PASSWORD)
        if self._account:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "postgres")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        self._settings |= {"shared_buffers": "64MB", "max_connections": 150, **settings}

    def __enter__(self):
        # A locale that sorts unlike SQLite, as most real databases do.
        options = "-D data -U guard --pwfile password -A password -E UTF8 --no-sync --locale C"
        command = [self._programs / "initdb", *options.split()]
        try:
            with_icu = [*command, "--locale-provider", "icu", "--icu-locale", "en"]
            if subprocess.run(with_icu, cwd=self.folder, capture_output=True, **self._account).returncode:
                subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._account)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://guard:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with open(self.folder / "log", "ab") as log:
            command = [self._programs / "postgres", "-D", "data", *settings]
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._account)
        ready = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "guard"]
        while subprocess.run([*ready, "-d", "postgres"]).returncode:
            assert self._process.poll() is None, self.log()
            time.sleep(0.05)

    def stop(self, how=signal.SIGINT):
        """SIGINT shuts it down cleanly. SIGQUIT is a crash: it recovers from its write-ahead log when it starts."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait()
            self._process = None

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers."""
        import psutil

        main = psutil.Process(self._process.pid)
        main.suspend()
        everyone = [main, *main.children()]
        try:
            for process in everyone:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in everyone:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def emptied_store(self):
        """The last test's tables, which is quicker still. Under a new name, so nothing it left running finds them."""
        old, self._recycled = self._recycled, f"store_{next(self._names)}"
        url = f"{self.url()}?options=-csearch_path%3D{self._recycled}"
        if old:
            raw_sql(url, f"SET lock_timeout = '20s'; ALTER SCHEMA {old} RENAME TO {self._recycled}; {_EMPTY}")
        else:
            raw_sql(url, f"CREATE SCHEMA {self._recycled}")
            open_database(url, 5).close()
        return url

    def new_store(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        name = f"store_{next(self._names)}"
        raw_sql(self.url(), f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"


def raw_sql(url, statement):
    """PostgreSQL's own SQL, behind the store's back."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def sql(location, statement, *values):
    """Run statements that both engines accept."""
    with closing(open_database(str(location), 5)) as database, database.transaction() as connection:
        return [connection.execute(part, values).fetchall() for part in statement.split(";")][-1]


def stored_bytes(location):
    """A SQLite store's files, or every live row of a PostgreSQL one."""
    if not is_url(str(location)):
        return b"".join(file.read_bytes() for file in Path(location).parent.glob(f"{Path(location).name}*"))
    tables = raw_sql(location, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    rows = raw_sql(location, " UNION ALL ".join(f"SELECT record_send(t) FROM {name} AS t" for (name,) in tables))
    return b"".join(row for (row,) in rows)


@pytest.fixture(scope="session")
def cluster():
    """Shared by all tests. One that stops the server makes its own, with `with Cluster() as own:`."""
    with Cluster(fsync="off", autovacuum="off", full_page_writes="off") as cluster:
        # Checking a password against SCRAM's hash is half the cost of a connection.
        raw_sql(cluster.url(), f"SET password_encryption = 'md5'; ALTER ROLE guard PASSWORD '{PASSWORD}'")
        yield cluster


@pytest.fixture
def store_key(monkeypatch):
    monkeypatch.setenv("LONGSHADOW_STORE_KEY", KEY)


@pytest.fixture
def postgres_url(cluster, store_key):
    """A place for a store, which is not made yet. Its key is in the environment."""
    return cluster.new_store()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Runs a test on both engines. The path or URL of a store with nothing in it."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    request.getfixturevalue("store_key")
    return request.getfixturevalue("cluster").emptied_store()


def only_on(engine):
    """For a test that uses `location`, and is about one engine."""
    return pytest.mark.parametrize("location", [engine], indirect=True)
