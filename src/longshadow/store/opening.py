"""Opening a store, and a session in it. This is the one place that chooses between the engines."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from longshadow.core.model.errors import StoreError, extra_needed
from longshadow.store.database import MEMORY, Connection, Database, is_url
from longshadow.store.session_tables import SessionTables
from longshadow.store.unlogged import Unlogged, UnloggedTables


def open_database(location: str, timeout: float, *, create: bool = True) -> Database:
    """Open a path, ":memory:" or a "postgresql://" URL. Raises StoreError."""
    if is_url(location):
        require_postgres(location)
        from longshadow.store.postgres.database import PostgresDatabase

        return PostgresDatabase(location, timeout, create=create)
    from longshadow.store.sqlite import SqliteDatabase

    path = location if location == MEMORY else os.path.realpath(os.path.expanduser(location))
    if not create and (not os.path.isfile(path) or not os.path.getsize(path)):
        raise StoreError(f"there is no store at {path}")
    return SqliteDatabase(path, timeout)


def require_postgres(url: str) -> None:
    if not url.startswith(("postgresql://", "postgres://")):
        raise StoreError("the store must be the path of a SQLite file, ':memory:', or a postgresql:// URL")
    try:
        import psycopg_pool  # noqa: F401
    except ImportError as error:
        raise StoreError(extra_needed("postgres", "a PostgreSQL store", "psycopg")) from error


def _kind_for(database: Database) -> type[SessionTables]:
    if not database.is_shared:
        return SessionTables
    from longshadow.store.postgres.session_tables import PostgresSessionTables

    return PostgresSessionTables


@contextmanager
def session_tables(database: Database, tenant: str, id: str, now: float) -> Iterator[SessionTables]:
    if isinstance(database, Unlogged):
        yield (unlogged := UnloggedTables(database, tenant, id))
        unlogged.finish()
        return
    with database.transaction() as connection:
        tables = _kind_for(database)(database, connection, tenant, id, now)
        yield tables
        tables.finish()


class _WriteError(Exception):
    pass


class _Rows(list[Any]):
    def fetchone(self) -> Any:
        return self[0] if self else None

    def fetchall(self) -> list[Any]:
        return self


class _ReadOnly:
    """A connection that only reads, each statement in a transaction of its own, and so keeps nobody waiting."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> _Rows:
        if not sql.startswith("SELECT"):
            raise _WriteError
        with self._database.transaction(write=False) as connection:
            return _Rows(connection.execute(sql, parameters))

    def lock_part(self, whole: str, part: str) -> None:
        pass


def tables_to_read(database: Database, tenant: str, id: str, pinned: Mapping[str, bytes]) -> SessionTables | None:
    """For slow work outside any transaction. `pinned` entries stand in for the store's. None if the session is gone."""
    try:
        tables = _kind_for(database)(database, cast(Connection, _ReadOnly(database)), tenant, id, 0.0)
    except _WriteError:
        return None
    stored = tables.get
    tables.get = lambda name: pinned.get(name) or stored(name)  # type: ignore[method-assign]
    return tables
