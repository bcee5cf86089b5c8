"""The file that links and teams keep their state in. A released step is never edited: add another."""

import os

import msgspec

from longshadow.core.model.errors import StoreError
from longshadow.store.database import MEMORY, Schema, is_url
from longshadow.store.files import state_folder
from longshadow.store.sqlite import SqliteDatabase

FilePath = str | os.PathLike[str]
_LOCK_WAIT_SECONDS = 10.0

_MIGRATIONS = (
    (
        # `horizon` and `floor` are times in microseconds, up to which the record of messages has been dropped.
        "CREATE TABLE links (name TEXT PRIMARY KEY, horizon INTEGER NOT NULL) WITHOUT ROWID",
        """CREATE TABLE peers (
            number INTEGER PRIMARY KEY,
            link TEXT NOT NULL,
            name TEXT NOT NULL,
            floor INTEGER NOT NULL,
            newest INTEGER NOT NULL DEFAULT 0,
            held INTEGER NOT NULL DEFAULT 0,
            arrived INTEGER NOT NULL DEFAULT 0,
            failed INTEGER NOT NULL DEFAULT 0,
            health BLOB NOT NULL,
            UNIQUE (link, name)
        )""",
        """CREATE TABLE messages (
            peer INTEGER NOT NULL,
            time INTEGER NOT NULL,
            id BLOB NOT NULL,
            received REAL NOT NULL,
            channel TEXT NOT NULL,
            pressure TEXT NOT NULL,
            outcome TEXT NOT NULL,
            PRIMARY KEY (peer, time, id)
        ) WITHOUT ROWID""",
        """CREATE TABLE events (
            link TEXT NOT NULL,
            shelf TEXT NOT NULL,
            slot INTEGER NOT NULL,
            time REAL NOT NULL,
            body BLOB NOT NULL,
            PRIMARY KEY (link, shelf, slot)
        )""",
        """CREATE TABLE counts (
            link TEXT NOT NULL,
            shelf TEXT NOT NULL,
            kind TEXT NOT NULL,
            count INTEGER NOT NULL,
            PRIMARY KEY (link, shelf, kind)
        ) WITHOUT ROWID""",
        """CREATE TABLE team_totals (
            team TEXT NOT NULL,
            name TEXT NOT NULL,
            value REAL NOT NULL,
            PRIMARY KEY (team, name)
        ) WITHOUT ROWID""",
        """CREATE TABLE team_facts (
            team TEXT NOT NULL,
            kind TEXT NOT NULL,
            subject TEXT NOT NULL,
            agent TEXT NOT NULL,
            time REAL NOT NULL,
            expires REAL NOT NULL,
            detail TEXT NOT NULL,
            PRIMARY KEY (team, kind, subject, agent)
        ) WITHOUT ROWID""",
        "CREATE INDEX team_facts_by_expiry ON team_facts (expires)",
    ),
    ("CREATE TABLE clocks (link TEXT PRIMARY KEY, latest REAL NOT NULL) WITHOUT ROWID",),
)
_SCHEMA = Schema(0x4C534C4B, _MIGRATIONS, keyed=False, page_bytes=1024)


def store_path(store: FilePath | None) -> str:
    if store is None:
        return os.path.join(state_folder(), "links.db")
    if is_url(os.fspath(store)):
        raise StoreError("the links' store is a SQLite file on this machine, and cannot be a URL")
    return MEMORY if store == MEMORY else os.path.realpath(os.path.expanduser(store))


def open_store(path: str) -> SqliteDatabase:
    """Raises StoreError."""
    return SqliteDatabase(path, _LOCK_WAIT_SECONDS, _SCHEMA)


def tenant_of(team: str) -> str:
    """`team` is as the store has it."""
    return msgspec.json.decode(team, type=tuple[str, str])[1]
