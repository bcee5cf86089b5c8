"""Moving a SQLite store into PostgreSQL."""

from contextlib import closing
from itertools import islice

from longshadow.core.model.errors import StoreError
from longshadow.store.database import KEY_FILE_VARIABLE, KEY_VARIABLE, Connection, Database
from longshadow.store.notes import postgres_words
from longshadow.store.postgres.database import PostgresDatabase
from longshadow.store.postgres.key import configured_key
from longshadow.store.postgres.transaction import Transaction

_TABLES = r"""SELECT name FROM sqlite_master WHERE type = 'table'
    AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name NOT LIKE 'note\_words\_%' ESCAPE '\' ORDER BY rowid"""


def copy_store(source: Database, url: str, timeout: float) -> dict[str, int]:
    """Copy one moment of the source, all or nothing. Returns each table's rows. Raises StoreError."""
    if (key := configured_key()) and key.secret != source.secret:
        raise StoreError(
            f"the copy must keep the key of {source.path}, but {key.source} holds another. "
            f"Unset {KEY_VARIABLE}, and set {KEY_FILE_VARIABLE} to {source.path}.key"
        )
    with (
        closing(PostgresDatabase(url, timeout, secret=source.secret)) as target,
        target.native_transaction(write=True) as new,
        source.transaction(write=False) as old,
    ):
        tables = [name for (name,) in old.execute(_TABLES)]
        new.take_time()
        new.execute(f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE")
        for table in tables:
            if table != "progress" and new.execute(f"SELECT 1 FROM {_rows_of(table)} LIMIT 1").fetchone():
                raise StoreError(f"{target.path} is not empty (it has {table}); copy into a new database")
        new.execute("DELETE FROM progress")
        counts = {table: _copy_table(old, new, table) for table in tables}
        # Not the highest number in use: that of an erased session or note must never be given out again.
        for table, last in old.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0").fetchall():
            (column,) = old.execute("SELECT name FROM pragma_table_info(?) WHERE pk", (table,)).fetchone()
            new.execute("SELECT setval(pg_get_serial_sequence(?, ?), ?)", (table, column, last))
        # Statistics of an empty table would have later statements planned for a table that stays empty.
        for table in filter(counts.__getitem__, tables):
            new.execute(f"ANALYZE {table}")
    return counts


def _rows_of(table: str) -> str:
    return "meta WHERE name != 'key'" if table == "meta" else table


def _copy_table(old: Connection, new: Transaction, table: str) -> int:
    if table == "note_words":
        notes = iter(old.execute("SELECT rowid, words FROM note_words"))
        while batch := list(islice(notes, 500)):
            postgres_words.index(new, batch)
    else:
        columns = [name for (name,) in old.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        new.copy_in(table, columns, old.execute(f"SELECT {', '.join(columns)} FROM {_rows_of(table)}"))
    return int(new.execute(f"SELECT count(*) FROM {_rows_of(table)}").fetchone()[0])
