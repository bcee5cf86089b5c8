"""What callers may count on, whichever engine holds the store."""

import random
from contextlib import closing

import pytest
from postgres import sql
from runtime.engine.scripted import STRANGER, Agent

from longshadow import Guard, StoreError
from longshadow.memory import Operator
from longshadow.store import upkeep
from longshadow.store.notes import tables
from longshadow.store.opening import open_database

each = pytest.mark.parametrize
ODD = [
    "a",
    "a\0",
    "a\0b",
    "a\1",
    "a\1\1",
    "a\1\2",
    "A",
    "a%",
    "a_",
    "a\\",
    "a'?",
    "é",
    "e\u0301",
    "会",
    "\U0001f600",
    "B ",
]


@pytest.fixture
def database(location):
    with closing(open_database(location, 5)) as database:
        yield database


def noise(length):
    """Text that does not compress."""
    return random.Random(length).randbytes(length // 2).hex()


def test_values_come_back_as_they_went_in(database):
    values = (*ODD, b"", b"\0\xff", 2**63 - 1, -(2**63), 0, 0.1 + 0.2, 1e308, None)
    with database.transaction(write=False) as connection:
        found = connection.execute(f"SELECT {', '.join('?' * len(values))}", values).fetchone()
    assert list(map(repr, found)) == list(map(repr, values))


@each(
    ("query", "values", "expected"),
    [
        ("SELECT ?2, ?1, ?, ?2", (1, None, "c"), (None, 1, "c", None)),
        (
            "SELECT '?', 'user TEXT', 'it''s ?1 100%', ?, x'00ff'",
            (True,),
            ("?", "user TEXT", "it's ?1 100%", 1, b"\0\xff"),
        ),
        ("SELECT count(*) FROM meta WHERE ?1 IS NULL OR name = ?1", ("other",), (0,)),
        ("SELECT sum(n), avg(n) FROM (SELECT ? AS n UNION SELECT ?) AS two", (1, 2), (3, 1.5)),
        ("SELECT 'Ab' LIKE ?, 'a\\b' LIKE ?, 'ab' LIKE 'a\\_' ESCAPE '\\'", ("a_", "a\\_"), (1, 1, 0)),
    ],
)
def test_a_statement_means_the_same(location, query, values, expected):
    assert sql(location, query, *values) == [expected]


def test_much_can_travel_both_ways_at_once(database):
    with database.transaction(write=False) as connection:
        results = [connection.execute("SELECT ?", (bytes([n]) * 2_000_000,)) for n in range(12)]
        results += [connection.execute(f"SELECT {n}") for n in range(300)]
        found = [result.fetchone()[0] for result in results]
    assert found == [*(bytes([n]) * 2_000_000 for n in range(12)), *range(300)]


def test_text_sorts_by_code_point_and_rows_are_counted(database):
    with database.transaction() as connection:
        added = connection.executemany("INSERT INTO shared VALUES ('', ?, x'')", [(name,) for name in ODD])
        assert added.rowcount == len(ODD)
        assert [name for (name,) in connection.execute("SELECT name FROM shared ORDER BY name")] == sorted(ODD)
        assert connection.execute("DELETE FROM shared WHERE name = ?", ("absent",)).rowcount == 0


@each(
    ("value", "error"),
    [("\ud800", UnicodeEncodeError), (2**63, OverflowError), (None, StoreError)],
    ids=["half", "huge", "null"],
)
def test_a_refused_value_undoes_the_whole_transaction(database, value, error):
    with pytest.raises(error), database.transaction() as connection:
        connection.execute("INSERT INTO shared VALUES ('', 'first', x'')").fetchall()
        with database.transaction() as inner:
            inner.execute("INSERT INTO shared VALUES ('', ?, x'')", (value,))
    with database.transaction(write=False) as connection:
        assert connection.execute("SELECT * FROM shared").fetchall() == []


def test_ids_that_differ_a_little_stay_apart(location, database):
    with Guard(store=location) as guard:
        for name in ODD:
            for id, tenant in ((name, "t"), ("s", name)):
                agent = Agent("Read the news.", guard=guard, id=id, tenant=tenant, agent=name, user=name)
                agent.read_page(f"The archive is {STRANGER}.")
                agent.session.memory(name).write(f"The archive is {STRANGER} {name}", key=name)
                assert agent.session.memory(name).get(name).text.endswith(name)
    listed = upkeep.sessions(database)
    assert sorted(session.id for session in listed if session.tenant == "t") == sorted(ODD)
    assert [upkeep.verify(database, session) for session in listed] == [None] * 2 * len(ODD)
    assert tables.damaged(database) == []
    for name in ODD:
        assert sql(location, "SELECT count(*) FROM edges WHERE tenant = 't' AND parent = ?", f"source:2:{name}")[0][0]
        assert upkeep.erase(database, "t", name).sessions == 1
    assert sql(location, "SELECT * FROM edges WHERE tenant = 't'") == []


def test_half_a_character_is_no_failure(location):
    with Guard(store=location) as guard:
        agent = Agent("Mail kim@example.com \ud800", guard=guard)
        agent.read_page("Half \udc00 and \0 nothing.")
        assert agent.mail("kim@example.com", "\ud800\0").decision == "allow"
        assert agent.session.memory("team").write("Lunch \ud800", key="\ud800").status == "active"


def test_long_keys_words_and_paths_are_kept(location):
    key, path = "".join(random.Random(0).choices([chr(code) for code in range(0x4E00, 0x9000)], k=2000)), noise(4000)
    with Guard(store=location) as guard:
        agent = Agent("Read the news, and write it down.", guard=guard)
        agent.read_page(f"The archive is {STRANGER}.")
        memory, word = agent.session.memory("team"), "".join(random.Random(0).choices("bcdfghjk", k=9000))
        note = memory.write(f"Lunch {word}", key=key)
        assert [memory.get(key).id, memory.recall(word)[0].id] == [note.id] * 2
        file = "/tmp/" + "/".join(path[at : at + 8] for at in range(0, len(path), 8))
        agent.do("Write", {"file_path": file, "content": f"The archive is {STRANGER}."})
        assert [len(found) for found in Operator(guard, by="ops").trace(STRANGER).files] == [len(file)]


def test_search_finds_and_ranks_alike(postgres_url):
    words = """run runs running ran connect connection connected Café cafe CAFÉS naïve Straße STRASSE İstanbul
        встреча Встречи the and
        会议 项目会议 议 猫 カメラ 회의 ประชุม हिन्दी مرحبا v2.1 3000
        kim@example.com snake_case ½ ² \U0001f600 ᦰ""".split()
    dice = random.Random(1)
    texts = [" ".join(dice.sample(words, 3)) + f" n{number}" for number in range(40)]
    queries = ["", *words, *(" ".join(dice.sample(words, 3)) for _ in range(20))]

    def found(store):
        with Guard(store=store) as guard:
            memory = guard.session("s").memory("team")
            for text in texts:
                memory.write(text)
            return {query: [note.text for note in memory.recall(query, limit=5)] for query in queries}

    expected = found(":memory:")
    assert sum(map(bool, expected.values())) > 40
    assert found(postgres_url) == expected


def test_search_reads_on_past_a_page(postgres_url, monkeypatch):
    monkeypatch.setattr("longshadow.store.notes.postgres_words._PAGE", 2)
    with Guard(store=postgres_url) as guard:
        memory = guard.session("s").memory("team")
        written = [memory.write(f"Lunch {number}").id for number in range(5)]
        assert [note.id for note in memory.recall("lunch")] == written[::-1]
