"""Opening a PostgreSQL store: the schema version, the key, and each thread's transaction."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from longshadow.core.model.errors import StoreError
from longshadow.store import rows
from longshadow.store.chain import Chain
from longshadow.store.clock import StoreClock
from longshadow.store.database import GUARD, KEY_BYTES, Database, Schema
from longshadow.store.postgres.address import address_of
from longshadow.store.postgres.dialect import schema_statements
from longshadow.store.postgres.key import HOW_TO_GIVE, configured_key, keep_key
from longshadow.store.postgres.pool import Pool
from longshadow.store.postgres.transaction import Transaction, cause_of
from longshadow.store.postgres.witness import SharedWitness

_TABLES = """SELECT CAST(relname AS TEXT) FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE nspname = current_schema() AND relkind IN ('r', 'p')
    AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = c.oid AND deptype = 'e')"""
_PROOF = "SELECT value FROM meta WHERE name = 'key'"


class _OfThread(threading.local):
    transaction: Transaction | None = None


class PostgresDatabase(Database):
    """Each thread's transaction has a connection of its own. `store.locks` says what keeps them in step."""

    is_shared = True

    def __init__(
        self, url: str, timeout: float, schema: Schema = GUARD, *, create: bool = True, secret: bytes | None = None
    ) -> None:
        """`secret` is the key for a new store, if none is configured."""
        super().__init__(url)
        self._address, self._timeout, self._schema = address_of(url), timeout, schema
        self.path = self._address.shown
        self._pool, self._thread = Pool(self._address, timeout), _OfThread()
        self._inherited: list[object] = []
        self._is_closed = False
        self._witness: SharedWitness | None = None
        try:
            self.secret = self._open(create, secret)
            self._witness = SharedWitness(url, self.path)
            with self.native_transaction(write=False) as connection:
                connection.flush()
        except BaseException:
            self.close()
            raise
        self.chain, self.clock, self._keeps_time = Chain(self.secret), StoreClock(self), True

    def _open(self, create: bool, secret: bytes | None) -> bytes:
        with self.native_transaction(write=False) as connection:
            version = self._version(connection)
            if version == len(self._schema.migrations):
                return self._key(connection)
        if not version and not create:
            raise StoreError(f"there is no store at {self.path}")
        with self.native_transaction(write=True) as connection:
            connection.take_time()
            # Whoever came first may be migrating for longer than any one lock is worth waiting for.
            connection.execute("SET LOCAL lock_timeout = 0")
            connection.lock("migration")
            connection.execute("SET LOCAL lock_timeout = '30s'")
            version = self._version(connection)
            for step in self._schema.migrations[version:]:
                for statement in step:
                    for sql in schema_statements(statement):
                        connection.execute(sql)
            if not version:
                SharedWitness(self.location, self.path).forget()  # of a store that was dropped
                connection.execute("CREATE TABLE longshadow_format (version INTEGER NOT NULL)")
                connection.execute("INSERT INTO longshadow_format (version) VALUES (0)").fetchall()
                key = configured_key() or keep_key(secret or os.urandom(KEY_BYTES))
                rows.insert(connection, "meta", name="key", value=Chain(key.secret).digest(b"key"))
            connection.execute("UPDATE longshadow_format SET version = ?", (len(self._schema.migrations),))
            return self._key(connection)

    def _version(self, connection: Transaction) -> int:
        encoding = connection.execute("SELECT current_setting('server_encoding')")
        tables = {name for (name,) in connection.execute(_TABLES)}
        if (found := encoding.fetchone()[0]) != "UTF8":
            raise StoreError(f"{self.path} is encoded in {found}; the store needs a database made with ENCODING 'UTF8'")
        if not tables:
            return 0
        if "longshadow_format" not in tables:
            raise StoreError(f"{self.path} holds some other program's tables; give the store a database of its own")
        (version,) = connection.execute("SELECT coalesce(max(version), 0) FROM longshadow_format").fetchone()
        if version > len(self._schema.migrations):
            raise StoreError(f"{self.path} was written by a newer Longshadow (format {version}); upgrade to open it")
        return int(version)

    def _key(self, connection: Transaction) -> bytes:
        key = configured_key()
        if key is None:
            raise StoreError(f"the key of {self.path} is missing: every replica needs the same one. {HOW_TO_GIVE}")
        if connection.execute(_PROOF).fetchone() != (Chain(key.secret).digest(b"key"),):
            raise StoreError(f"{key.source} is not the key of {self.path}; it has one of its own. {HOW_TO_GIVE}")
        return key.secret

    @contextmanager
    def native_transaction(self, *, write: bool) -> Iterator[Transaction]:
        if self._is_closed:
            raise StoreError(f"cannot use the store at {self.path}: it has been closed")
        if self._pool.pid != os.getpid():
            # The parent goes on using its connections, so they are neither used nor let go.
            self._inherited += [self._pool, self._thread]
            self._thread, self._pool = _OfThread(), Pool(self._address, self._timeout)
        thread, pool = self._thread, self._pool
        if thread.transaction:
            yield thread.transaction
            return
        witness = self._witness
        vet = witness.vet if witness else None
        transaction = thread.transaction = Transaction(pool, self.path, write=write, vet=vet)
        try:
            yield transaction
            if pool.pid == os.getpid():
                total = witness.count(transaction) if witness and transaction.is_lasting else None
                transaction.commit()
                if witness and total:
                    witness.note(total)
        except (psycopg.Error, OSError) as error:
            raise StoreError(f"cannot use the store at {self.path}: {cause_of(error)}") from error
        finally:
            thread.transaction = None
            if pool.pid == os.getpid():
                transaction.release()

    def compact(self) -> None:
        """Deleted rows are the server's to reclaim."""

    def close(self) -> None:
        self._is_closed = True
        self._pool.close()
