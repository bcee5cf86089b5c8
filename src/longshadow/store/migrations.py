"""The schema, as the steps that lead to it. A released step is never edited: add another."""

_SERVER = (
    """CREATE TABLE tokens (
        id TEXT PRIMARY KEY,
        tenant TEXT NOT NULL,
        name TEXT NOT NULL,
        role TEXT NOT NULL,
        digest BLOB NOT NULL,
        created REAL NOT NULL,
        expires REAL,
        revoked REAL
    )""",
    """CREATE TABLE logins (
        digest BLOB PRIMARY KEY,
        tenant TEXT NOT NULL,
        token TEXT NOT NULL,
        kind TEXT NOT NULL,
        expires REAL NOT NULL
    )""",
    "CREATE TABLE jobs (name TEXT PRIMARY KEY, due REAL NOT NULL)",
    """CREATE TABLE receipts (
        session INTEGER NOT NULL,
        name TEXT NOT NULL,
        tenant TEXT NOT NULL,
        time REAL NOT NULL,
        digest TEXT NOT NULL,
        reply BLOB NOT NULL,
        PRIMARY KEY (session, name)
    ) WITHOUT ROWID""",
    """CREATE TABLE summaries (
        session INTEGER PRIMARY KEY,
        tenant TEXT NOT NULL,
        id TEXT NOT NULL,
        agent TEXT NOT NULL,
        user_name TEXT NOT NULL,
        through INTEGER NOT NULL,
        calls INTEGER NOT NULL,
        stopped INTEGER NOT NULL,
        risk REAL NOT NULL,
        halted INTEGER NOT NULL,
        updated REAL NOT NULL
    )""",
    "CREATE INDEX summaries_by_time ON summaries (tenant, updated)",
    """CREATE TABLE stops (
        session INTEGER NOT NULL,
        step INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        tenant TEXT NOT NULL,
        time REAL NOT NULL,
        agent TEXT NOT NULL,
        tool TEXT NOT NULL,
        decision TEXT NOT NULL,
        rule TEXT NOT NULL,
        enforced INTEGER NOT NULL,
        mark TEXT NOT NULL,
        PRIMARY KEY (session, step)
    )""",
    "CREATE INDEX stops_by_time ON stops (tenant, time)",
    """CREATE TABLE stretches (
        session INTEGER NOT NULL,
        page INTEGER NOT NULL,
        last_step INTEGER NOT NULL,
        risk REAL NOT NULL,
        severity INTEGER NOT NULL,
        PRIMARY KEY (session, page)
    ) WITHOUT ROWID""",
    "CREATE INDEX events_said ON events (session, seq) WHERE kind = 'said'",
    "CREATE INDEX events_marked ON events (session, seq) WHERE kind = 'marked'",
    """CREATE TABLE tallies (
        tenant TEXT NOT NULL,
        span INTEGER NOT NULL,
        metric TEXT NOT NULL,
        start INTEGER NOT NULL,
        agent TEXT NOT NULL,
        samples INTEGER NOT NULL,
        total REAL NOT NULL,
        most REAL NOT NULL,
        PRIMARY KEY (tenant, span, metric, start, agent)
    ) WITHOUT ROWID""",
    """CREATE TABLE uploads (
        tenant TEXT NOT NULL,
        agent TEXT NOT NULL,
        origin TEXT NOT NULL,
        start INTEGER NOT NULL,
        metric TEXT NOT NULL,
        samples INTEGER NOT NULL,
        total REAL NOT NULL,
        PRIMARY KEY (tenant, agent, origin, start, metric)
    ) WITHOUT ROWID""",
    """CREATE TABLE link_reports (
        tenant TEXT NOT NULL,
        link TEXT NOT NULL,
        peer TEXT NOT NULL,
        time REAL NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (tenant, link, peer)
    )""",
    """CREATE TABLE assessments (
        id TEXT PRIMARY KEY,
        tenant TEXT NOT NULL,
        time REAL NOT NULL,
        summary BLOB NOT NULL,
        body BLOB NOT NULL
    )""",
    "CREATE INDEX assessments_by_time ON assessments (tenant, time)",
    """CREATE TABLE spans (
        tenant TEXT NOT NULL,
        agent TEXT NOT NULL,
        trace TEXT NOT NULL,
        id TEXT NOT NULL,
        start REAL NOT NULL,
        due REAL NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (tenant, agent, trace, id)
    )""",
    """CREATE TABLE heartbeats (
        tenant TEXT NOT NULL,
        agent TEXT NOT NULL,
        time REAL,
        silent_since REAL,
        PRIMARY KEY (tenant, agent)
    )""",
    """CREATE TABLE alerts (
        id TEXT PRIMARY KEY,
        tenant TEXT NOT NULL,
        session INTEGER NOT NULL,
        cause TEXT NOT NULL,
        source TEXT NOT NULL,
        agent TEXT NOT NULL,
        severity TEXT NOT NULL,
        opened REAL NOT NULL,
        seen REAL NOT NULL,
        ended REAL,
        repeats INTEGER NOT NULL,
        body BLOB NOT NULL
    )""",
    "CREATE UNIQUE INDEX open_alerts ON alerts (tenant, cause) WHERE ended IS NULL",
    "CREATE INDEX alerts_by_time ON alerts (tenant, opened)",
    "CREATE INDEX alerts_by_agent ON alerts (tenant, agent, source, opened)",
    "CREATE INDEX alerts_by_session ON alerts (session)",
    """CREATE TABLE outbox (
        alert TEXT NOT NULL,
        route TEXT NOT NULL,
        part INTEGER NOT NULL,
        tenant TEXT NOT NULL,
        session INTEGER NOT NULL,
        created REAL NOT NULL,
        due REAL NOT NULL,
        attempts INTEGER NOT NULL,
        failures INTEGER NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (alert, route, part)
    )""",
    "CREATE INDEX outbox_by_route ON outbox (route, tenant, due)",
    """CREATE TABLE playbook_runs (
        alert TEXT NOT NULL,
        playbook TEXT NOT NULL,
        tenant TEXT NOT NULL,
        session INTEGER NOT NULL,
        action TEXT NOT NULL,
        state TEXT NOT NULL,
        due REAL NOT NULL,
        outcome TEXT NOT NULL,
        incident TEXT NOT NULL,
        undone_by TEXT NOT NULL,
        PRIMARY KEY (alert, playbook)
    )""",
    "CREATE INDEX playbook_runs_by_state ON playbook_runs (state, due)",
)
"""Part of the first step."""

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
        *_SERVER,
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
    # Format 3 also has approvals with a bound, which format 2 could not read.
    (
        # A step can have several stops, since a call that is judged again may get another verdict.
        "DROP INDEX stops_by_time",
        "ALTER TABLE stops RENAME TO first_stops",
        """CREATE TABLE stops (
            session INTEGER NOT NULL,
            step INTEGER NOT NULL,
            seq INTEGER NOT NULL,
            tenant TEXT NOT NULL,
            time REAL NOT NULL,
            agent TEXT NOT NULL,
            tool TEXT NOT NULL,
            decision TEXT NOT NULL,
            rule TEXT NOT NULL,
            enforced INTEGER NOT NULL,
            mark TEXT NOT NULL,
            request TEXT NOT NULL,
            is_retry INTEGER NOT NULL,
            PRIMARY KEY (session, step, seq)
        )""",
        "INSERT INTO stops SELECT *, '', 0 FROM first_stops",
        "DROP TABLE first_stops",
        "CREATE INDEX stops_by_time ON stops (tenant, time)",
        "CREATE INDEX stops_by_request ON stops (request)",
        # Calls that were only observed are counted apart.
        "ALTER TABLE summaries ADD COLUMN observed INTEGER NOT NULL DEFAULT 0",
        "UPDATE summaries SET observed = (SELECT count(*) FROM stops WHERE session = summaries.session AND enforced=0)",
        "UPDATE summaries SET stopped = stopped - observed WHERE observed > 0",
        """INSERT INTO tallies SELECT t.tenant, span, 'observed', start, t.agent, count(*), count(*), 1
        FROM tallies AS t JOIN stops AS s
        ON s.tenant = t.tenant AND s.agent = t.agent AND s.time >= start AND s.time < start + span
        WHERE metric = 'stopped' AND enforced = 0 GROUP BY t.tenant, span, start, t.agent""",
    ),
)

SESSION_TABLES = (
    "events",
    "entries",
    "sightings",
    "requests",
    "reviews",
    "habits",
    "alerts",
    "outbox",
    "playbook_runs",
    "receipts",
    "summaries",
    "stops",
    "stretches",
)
"""Tables with a `session` column, whose rows go when that session is erased."""
TENANT_TABLES = (
    "shared",
    "edges",
    "notes",
    "note_changes",
    "wrapped_spaces",
    "machines",
    "heartbeats",
    "alerts",
    "outbox",
    "playbook_runs",
    "receipts",
    "uploads",
    "link_reports",
    "assessments",
    "spans",
    "tokens",
    "logins",
    "tallies",
)
"""Tables with a `tenant` column, whose rows outlive sessions and go when the tenant is erased.

`wrapped_chores` is not one: its rows say what is still to be erased elsewhere.
"""
