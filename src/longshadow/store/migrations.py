"""The schema, as the steps that lead to it. A released step is never edited: add another."""

from longshadow.store import server_schema

NOTE_WORDS = """CREATE VIRTUAL TABLE note_words USING fts5 (
    words, tokenize = 'porter unicode61 remove_diacritics 2', columnsize = 0
)"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE meta (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID",
        """CREATE TABLE sessions (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            tenant TEXT NOT NULL,
            id TEXT NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            length INTEGER NOT NULL,
            pruned INTEGER NOT NULL,
            head BLOB NOT NULL,
            seal BLOB NOT NULL,
            UNIQUE (tenant, id)
        )""",
        """CREATE TABLE events (
            session INTEGER NOT NULL,
            seq INTEGER NOT NULL,
            time REAL NOT NULL,
            kind TEXT NOT NULL,
            digest BLOB NOT NULL,
            hash BLOB NOT NULL,
            body BLOB,
            PRIMARY KEY (session, seq)
        )""",
        """CREATE TABLE entries (
            session INTEGER NOT NULL,
            name TEXT NOT NULL,
            time REAL NOT NULL,
            value BLOB NOT NULL,
            checksum INTEGER NOT NULL,
            PRIMARY KEY (session, name)
        )""",
        """CREATE TABLE sightings (
            session INTEGER NOT NULL,
            key INTEGER NOT NULL,
            role INTEGER NOT NULL,
            source INTEGER NOT NULL,
            passage INTEGER NOT NULL,
            last_source INTEGER NOT NULL,
            last_passage INTEGER NOT NULL,
            PRIMARY KEY (session, key, role)
        ) WITHOUT ROWID""",
        """CREATE TABLE shared (
            tenant TEXT NOT NULL,
            name TEXT NOT NULL,
            value BLOB NOT NULL,
            PRIMARY KEY (tenant, name)
        )""",
        """CREATE TABLE requests (
            id TEXT PRIMARY KEY,
            session INTEGER NOT NULL,
            expires REAL NOT NULL,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX requests_of_session ON requests (session)",
        "CREATE INDEX requests_by_expiry ON requests (expires)",
        """CREATE TABLE reviews (
            session INTEGER NOT NULL,
            part TEXT NOT NULL,
            through INTEGER NOT NULL,
            body BLOB NOT NULL,
            PRIMARY KEY (session, part)
        )""",
        """CREATE TABLE habits (
            session INTEGER PRIMARY KEY,
            tenant TEXT NOT NULL,
            agent TEXT NOT NULL,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX habits_of_agent ON habits (tenant, agent)",
        """CREATE TABLE notes (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            tenant TEXT NOT NULL,
            id TEXT NOT NULL,
            space TEXT NOT NULL,
            key TEXT NOT NULL,
            author TEXT NOT NULL,
            user TEXT NOT NULL,
            session TEXT NOT NULL,
            created REAL NOT NULL,
            digest TEXT NOT NULL,
            version INTEGER NOT NULL,
            status TEXT NOT NULL,
            scope TEXT NOT NULL,
            expires REAL,
            blamed REAL,
            details BLOB NOT NULL,
            tag BLOB NOT NULL,
            text TEXT NOT NULL,
            lineage BLOB,
            vector BLOB,
            UNIQUE (tenant, id)
        )""",
        "CREATE INDEX notes_in_space ON notes (tenant, space, key, status)",
        "CREATE INDEX notes_by_digest ON notes (tenant, digest)",
        "CREATE INDEX notes_blamed ON notes (tenant, author, blamed) WHERE blamed IS NOT NULL",
        NOTE_WORDS,
        """CREATE TABLE note_changes (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            tenant TEXT NOT NULL,
            note TEXT NOT NULL,
            body BLOB NOT NULL,
            tag BLOB NOT NULL
        )""",
        "CREATE INDEX changes_of_note ON note_changes (tenant, note)",
        """CREATE TABLE edges (
            tenant TEXT NOT NULL,
            parent TEXT NOT NULL,
            child TEXT NOT NULL,
            time REAL NOT NULL,
            PRIMARY KEY (tenant, parent, child)
        ) WITHOUT ROWID""",
        *server_schema.STATEMENTS,
    ),
    # Format 2 also has facts and fields that format 1 would take for damage, or drop when it next saved a session.
    (
        "CREATE TABLE progress (name TEXT PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID",
        "ALTER TABLE tokens ADD COLUMN grants TEXT NOT NULL DEFAULT '{}'",
        "CREATE INDEX notes_unnamed ON notes (tenant, session) WHERE user = ''",
        """CREATE TABLE machines (
            tenant TEXT NOT NULL,
            agent TEXT NOT NULL,
            origin TEXT NOT NULL,
            seen REAL NOT NULL,
            holds BLOB NOT NULL,
            PRIMARY KEY (tenant, agent, origin)
        )""",
        # x'90' is an empty list of orders.
        "INSERT INTO machines SELECT tenant, agent, origin, max(start), x'90' FROM uploads GROUP BY 1, 2, 3",
        """CREATE TABLE wrapped_spaces (
            tenant TEXT NOT NULL,
            space TEXT NOT NULL,
            wrapper TEXT NOT NULL,
            PRIMARY KEY (tenant, space, wrapper)
        )""",
        "INSERT INTO wrapped_spaces SELECT DISTINCT tenant, space, '' FROM notes",
        """CREATE TABLE wrapped_chores (
            space TEXT NOT NULL,
            wrapper TEXT NOT NULL,
            tenant TEXT NOT NULL,
            note TEXT NOT NULL,
            key TEXT NOT NULL,
            is_found INTEGER NOT NULL,
            PRIMARY KEY (space, wrapper, tenant, note)
        )""",
    ),
)

SESSION_TABLES = ("events", "entries", "sightings", "requests", "reviews", "habits", *server_schema.SESSION_TABLES)
"""Tables with a `session` column, whose rows go when that session is erased."""
TENANT_TABLES = ("shared", "edges", "notes", "note_changes", "wrapped_spaces", "machines", *server_schema.TENANT_TABLES)
"""Tables with a `tenant` column, whose rows outlive sessions and go when the tenant is erased.

`wrapped_chores` is not one: its rows say what is still to be erased elsewhere.
"""
