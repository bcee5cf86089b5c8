import pytest
from memory.days import FACT, ORDER, texts
from runtime.engine.scripted import STRANGER

from longshadow.core.text import terms
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.scan import Scan
from longshadow.memory import NoteError

each = pytest.mark.parametrize


@each(
    "text, query",
    [
        ("Invoices are due monthly.", "When is the INVOICE due?"),
        ("We met at the café.", "cafe"),
        ("项目会议改到周五下午，地点不变。", "会议"),
        ("项目会议改到周五下午，地点不变。", "下次会议是什么时候"),
        ("他养了一只猫。", "猫"),
        ("明天部署Redis集群", "redis"),
        ("Встреча в пятницу.", "встреча"),
        ("Write to kim@example.com.", "kim@example.com"),
        ("One\0two three", "two"),
    ],
)
def test_what_a_query_finds(days, text, query):
    notes = days.next().notes
    notes.write(text)
    notes.write("Something unrelated. 天气很好。")
    assert texts(notes.recall(query)) == [text]


@each("syntax", ['"', "'; DROP TABLE notes; --", "NOT", "AND (", "words:", "NEAR(x y)", "*", "^", "\0", "\ud800", "½"])
def test_a_query_is_only_text(days, syntax):
    notes = days.next().notes
    notes.write("Lunch at noon.")
    assert notes.recall(syntax) == []
    assert texts(notes.recall(f"{syntax} lunch {syntax}")) == ["Lunch at noon."]


def test_rare_words_rank_first_whatever_others_wrote(days):
    notes = days.next().notes
    for text in ("alpha", "beta one", "beta two"):
        notes.write(text)
    before = texts(notes.recall("alpha beta"))
    for who in ({"tenant": "acme"}, {"user": "lee"}):
        theirs = days.next(**who).notes
        for number in range(10):
            theirs.write(f"alpha {number}")
    assert texts(days.next().notes.recall("alpha beta")) == before == ["alpha", "beta two", "beta one"]


def test_withheld_notes_crowd_out_no_good_one(days):
    agent = days.misled()
    agent.notes.write(FACT)
    with agent.guard._engine.database.transaction():
        for number in range(520):
            agent.notes.write(f"{ORDER} {number}")
    agent = days.next()
    for _ in range(2):
        recalled = agent.notes.recall(f"invoice {STRANGER}", limit=1)
        assert (texts(recalled), len(recalled.withheld)) == ([FACT], 10)
    assert days.sql("SELECT count(*) FROM events WHERE session = 2 AND kind = 'received'") == [(11,)]


def test_an_embedding_finds_by_meaning_through_the_same_gates(days):
    def embed(text):
        return [float("invoice" in text or "bill" in text), float("Lunch" in text)]

    notes = days.misled().session.memory("team", embed=embed)
    for text in (FACT, ORDER, "Lunch at noon."):
        notes.write(text)
    assert days.next().notes.recall("bill") == []
    assert texts(days.next().session.memory("team", embed=embed).recall("bill")) == [FACT]
    assert days.next(user="lee").session.memory("team", embed=embed).recall("bill") == []


@each("vector", [[], [[1.0]], [float("nan")], None])
def test_a_bad_embedding_is_named(days, vector):
    with pytest.raises(NoteError, match="embedding function"):
        days.next().session.memory("team", embed=lambda _: vector).write("Lunch.")


@each(
    "text",
    [
        "we then met the Bank of England and some others from Casa de Campo near the end of it all",
        "please call it 'the usual monthly team meeting' and put it down for the 13th to the 17th of september if so",
        "pay it into DE89 3704 0044 0532 0130 00 or else ring +44 20 7946 0958 about report_v2.txt and id 13",
        "see also docs.example.org/a?b=1 and then kim@example.com before next may 3rd or 2031-05-04 at the latest",
    ],
)
def test_scanning_skips_only_what_holds_no_term(text):
    assert Scan(text).terms >= {*terms.value_terms(text), *terms.prose_terms(text), *date_terms(text)}
