"""Opening a SQLite store: owner-only files, the key, the schema version, and transactions."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec import DecodeError

from longshadow.core.model.errors import StoreError
from longshadow.store.chain import Chain
from longshadow.store.clock import StoreClock
from longshadow.store.database import GUARD, KEY_BYTES, MEMORY, Database, Schema
from longshadow.store.files import sync_folder_of
from longshadow.store.sqlite_build import name_missing_part, refuse_old_sqlite
from longshadow.store.witness import SUFFIX, Witness, sync

_CREATION_SECONDS = 2.0
_RESTORE = ". Restore the store from a backup, or move it away to start afresh"
_LOSS = "Its -wal file was damaged, or an older copy was put back"
_PERMIT = ". This account must be able to write to it, to its -wal and -shm files, and to their folder"
_COUNT_SYNC = "INSERT INTO progress (name, value) VALUES ('synced', 1) ON CONFLICT DO UPDATE SET value = value + 1"
_REMEDIES = {
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
    sqlite3.SQLITE_READONLY: _PERMIT,
    sqlite3.SQLITE_CANTOPEN: _PERMIT,
    sqlite3.SQLITE_IOERR: ". The disk may be full or failing",
}
_EMPTY_STORES: dict[Schema, bytes] = {}
"""An audit makes a store in memory for each session, and copying one is quicker than running every migration."""


class SqliteConnection(sqlite3.Connection):
    """Writers take turns and no statement has a time limit, so there is nothing to lock or to lift."""

    is_shared = False
    is_lasting = False

    def must_last(self) -> None:
        self.is_lasting = True

    def lock(self, name: str) -> None:
        pass

    def lock_part(self, whole: str, part: str) -> None:
        pass

    def take_time(self) -> None:
        pass


class _AsStoreErrors:
    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            return
        if isinstance(error, sqlite3.Error | OSError):
            name_missing_part(error)
            cause = getattr(error, "strerror", None) or error
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
            raise StoreError(f"cannot use the store at {self._path}: {cause}{remedy}") from error
        if isinstance(error, DecodeError | UnicodeDecodeError):
            raise StoreError(f"cannot use the store at {self._path}: a record is damaged{_RESTORE}") from error


class SqliteDatabase(Database):
    """One connection, shared by threads behind a lock. Other processes are kept in step by SQLite."""

    def __init__(self, path: str, timeout: float, schema: Schema = GUARD) -> None:
        refuse_old_sqlite()
        super().__init__(path)
        self._witness = Witness(path, path + SUFFIX, _LOSS) if schema.keyed and path != MEMORY else None
        self.path, self._timeout, self._schema = path, timeout, schema
        self._lock, self._errors = threading.RLock(), _AsStoreErrors(path)
        self._pid, self._is_grouping = os.getpid(), False
        with self._errors:
            self._connection = self._connect()
            try:
                self._migrate()
                self.secret = self._key() if schema.keyed else b""
                self._refuse_if_rolled_back()
            except BaseException:
                self._connection.close()
                raise
        self.chain, self.clock, self._keeps_time = Chain(self.secret), StoreClock(self), schema.keyed

    def _synced(self) -> int:
        row = self._connection.execute("SELECT value FROM progress WHERE name = 'synced'").fetchone()
        return int(row[0]) if row else 0

    def _refuse_if_rolled_back(self) -> None:
        if self._witness:
            count, when = self._witness.read()  # first, as another process may commit between the two
            if (missing := count - self._synced()) > 0:
                raise self._witness.loss(missing, when)

    def _refuse_if_emptied(self) -> None:
        """SQLite would start afresh in silence. But another process may have made the file a moment ago."""
        deadline = time.monotonic() + _CREATION_SECONDS
        while os.path.exists(f"{self.path}.key") and os.path.getsize(self.path) < 2:
            if time.monotonic() > deadline:
                raise StoreError(f"cannot use the store at {self.path}: it is empty, though it has a key{_RESTORE}")
            time.sleep(0.01)

    def _connect(self) -> SqliteConnection:
        if self.path != MEMORY and os.path.exists(self.path):
            self._refuse_if_emptied()
        elif self.path != MEMORY:
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            if self._witness:  # of a store that was moved away
                self._witness.forget()
            # SQLite gives the -wal and -shm files the mode of this one.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(
            self.path, timeout=self._timeout, isolation_level=None, check_same_thread=False, factory=SqliteConnection
        )
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA cache_size = -32000")
            connection.execute("SELECT 1 FROM json_each('[]')")  # or a build without it would first fail in a rule
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _use_wal(self) -> None:
        # Changing the journal mode does not wait for other processes as other statements do.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        owner, version, tables = self._connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != self._schema.application_id and tables:
            raise StoreError(f"{self.path} is some other program's database; choose another path for the store")
        if version > len(self._schema.migrations):
            raise StoreError(f"{self.path} was written by a newer Longshadow (format {version}); upgrade to open it")
        return int(version)

    def _migrate(self) -> None:
        if self._version() == len(self._schema.migrations):
            return
        if self.path != MEMORY:
            os.chmod(self.path, 0o600)  # it may be an empty file that someone else made
        elif image := _EMPTY_STORES.get(self._schema):
            with closing(sqlite3.connect(MEMORY)) as empty:  # deserialized in place, it could not grow past 1 GB
                empty.deserialize(image)
                empty.backup(self._connection)
            return
        self._connection.execute(f"PRAGMA page_size = {self._schema.page_bytes}")  # only an empty file heeds it
        self._use_wal()
        with self.transaction() as connection:
            for step in self._schema.migrations[self._version() :]:
                for statement in step:
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {self._schema.application_id}")
            connection.execute(f"PRAGMA user_version = {len(self._schema.migrations)}")
        if self.path == MEMORY and hasattr(self._connection, "serialize"):
            _EMPTY_STORES[self._schema] = self._connection.serialize()

    def _key(self) -> bytes:
        """The key lives beside the database, not in it: a copy of the database alone confirms no guess."""
        if self.path == MEMORY:
            return os.urandom(KEY_BYTES)
        file, query = f"{self.path}.key", "SELECT value FROM meta WHERE name = 'key'"
        if not self._connection.execute(query).fetchone():
            with self.transaction() as connection:
                if not connection.execute(query).fetchone():
                    proof = Chain(_first_key(file)).digest(b"key")
                    connection.execute("INSERT INTO meta (name, value) VALUES ('key', ?)", (proof,))
        if not os.path.exists(file):
            raise StoreError(
                f"the store's key, {file}, is missing. Restore it, or move {self.path} away to start afresh"
            )
        try:
            with open(file, "rb") as stream:
                secret = stream.read(KEY_BYTES)
        except OSError as error:
            raise StoreError(f"the store's key, {file}, cannot be read: {error.strerror}") from None
        if Chain(secret).digest(b"key") != self._connection.execute(query).fetchone()[0]:
            raise StoreError(f"{file} is not the key of {self.path}. Restore the one that was made with it")
        return secret

    @contextmanager
    def native_transaction(self, *, write: bool) -> Iterator[SqliteConnection]:
        if self._pid != os.getpid() and self.path != MEMORY:
            # SQLite's locks do not survive a fork. The old connection stays open: closing it would drop ours.
            with self._errors:
                self._inherited, self._connection = self._connection, self._connect()
            self._pid, self._lock = os.getpid(), threading.RLock()
        with self._lock, self._errors:
            connection = self._connection
            if self._is_grouping:
                yield from self._part_of_group(connection)
                return
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            connection.is_lasting, count = False, 0
            try:
                yield connection
                if connection.is_lasting and self._witness:
                    connection.execute(_COUNT_SYNC)
                    count = self._synced()
                    self._witness.make_room()
                connection.execute("COMMIT")
                is_lasting = connection.is_lasting
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
        if is_lasting and self.path != MEMORY:
            # `synchronous` cannot change once a transaction has begun. This way, no other writer waits for the disk.
            with self._errors:
                with suppress(FileNotFoundError):  # it was closed meanwhile, which syncs too
                    sync(f"{self.path}-wal")
                if self._witness:
                    self._witness.note(count)

    @contextmanager
    def one_commit(self) -> Iterator[None]:
        """The transactions in here share a commit, at the end. Until then, tell nobody what came of them.

        Each is still all or nothing, and one that fails leaves the others be. Raises StoreError if the commit fails.
        """
        with self.transaction():
            self._is_grouping = True  # which only the holder of the lock can see
            try:
                yield
            finally:
                self._is_grouping = False

    def _part_of_group(self, connection: SqliteConnection) -> Iterator[SqliteConnection]:
        if not connection.in_transaction:  # on a full disk, SQLite may undo the whole
            raise sqlite3.OperationalError("an earlier failure undid this transaction")
        afterwards = self._of_thread.afterwards
        assert afterwards is not None
        planned = len(afterwards)
        connection.execute("SAVEPOINT part")
        self._is_grouping = False
        try:
            yield connection
            connection.execute("RELEASE part")
        except BaseException:
            del afterwards[planned:]
            _undo_part(connection)
            raise
        finally:
            self._is_grouping = True

    @contextmanager
    def reserved(self, seconds: float) -> Iterator[bool]:
        """Keep other threads out. False if one holds the store for that long, or another process is writing now."""
        if not self._lock.acquire(timeout=seconds):
            yield False
            return
        try:
            yield self._can_write_now()
        finally:
            self._lock.release()

    def _can_write_now(self) -> bool:
        run = self._connection.execute
        try:
            run("PRAGMA busy_timeout = 0")
            try:
                run("BEGIN IMMEDIATE")
                run("ROLLBACK")
            finally:
                run(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")
        except sqlite3.Error:
            return False
        return True

    def compact(self) -> None:
        """Leave no copy of deleted rows in the write-ahead log."""
        with self._lock, self._errors:
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def _undo_part(connection: SqliteConnection) -> None:
    try:
        connection.execute("ROLLBACK TO part")
        connection.execute("RELEASE part")
    except sqlite3.Error:
        connection.rollback()  # half a part must never be committed


def _first_key(file: str) -> bytes:
    """One that is there already is kept: a store that was moved away, or its backup, still needs it."""
    with suppress(FileNotFoundError), open(file, "rb") as earlier:
        if len(secret := earlier.read()) == KEY_BYTES:
            os.chmod(file, 0o600)
            return secret
    secret = os.urandom(KEY_BYTES)
    with open(os.open(file, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "wb") as stream:
        stream.write(secret)
        stream.flush()
        os.fsync(stream.fileno())
    sync_folder_of(file)
    return secret
