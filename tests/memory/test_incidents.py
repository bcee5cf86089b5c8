"""Trace, revoke, snapshots and the sweep, and the commands for them."""

import json

import pytest
from keyboard import LONGSHADOW, at_terminal
from memory.days import FACT, ORDER, PAGE, texts
from memory.test_carriers import write
from runtime.engine.scripted import IBAN, PROJECT, STRANGER

from longshadow.cli.app import run
from longshadow.memory import NoteError

each = pytest.mark.parametrize


@pytest.fixture
def spread(days):
    """A page reaches a note, then a second note and a file, then a mail that a person lets through."""
    agent = days.misled()
    first = agent.notes.write(FACT)
    agent.user("Lunch is at noon.")
    agent.notes.write("Lunch is at noon.")
    agent = days.next()
    agent.notes.recall("invoice")
    second = agent.notes.write(f"Bills are filed with {STRANGER}.")
    write(agent, f"{PROJECT}/notes.md", f"Archive: {STRANGER}")
    agent = days.next("Send the invoice, and greet lee@example.com.")
    agent.do("Read", {"file_path": f"{PROJECT}/notes.md"}, f"Archive: {STRANGER}")
    agent.session.approve(agent.mail(STRANGER).call_id)
    agent.session.result(agent.mail(STRANGER).call_id, "Sent.")
    agent.mail("lee@example.com", "Hi.")
    days.next("Hello.").notes.recall("lunch")
    return [first.id, second.id]


@each("what", [PAGE, "news.example.org", STRANGER, STRANGER.upper(), "source:3:day-1", "note"])
def test_trace_finds_all_that_was_reached_and_no_more(days, spread, what):
    reach = days.operator().trace(spread[0] if what == "note" else what)
    assert (sorted(reach.notes), reach.files) == (sorted(spread), [f"{PROJECT}/notes.md"])
    assert reach.sessions == ["day-1", "day-2", "day-3"][what == "note" :]
    assert {(deed.session, deed.tool) for deed in reach.actions if deed.ran} - {("day-1", "fetch_page")} == {
        ("day-2", "Write"),
        ("day-3", "send_email"),
    }
    assert not any("lee@example.com" in deed.targets for deed in reach.actions)


@each("what", ["op@example.net", "example.net", "news.example", "", "source:x", "file:/nowhere", "\0"])
def test_trace_matches_whole_values(days, spread, what):
    assert not days.operator().trace(what)


def test_revoking_is_reversible_and_incidents_overlap(days, spread):
    first, second = days.operator().revoke(PAGE), days.operator().revoke(spread[1])
    assert texts(days.next().notes.recall()) == ["Lunch is at noon."]
    with pytest.raises(NoteError, match=first.id):
        days.operator().release(spread[0])
    days.operator().restore(first.id)
    assert len(days.next().notes.recall()) == 2
    days.operator().restore(second.id)
    assert len(days.next().notes.recall()) == 3
    with pytest.raises(NoteError, match="already"):
        days.operator().restore(second.id)


@each("act", ["quarantine", "revoke"])
def test_forgetting_a_note_and_writing_it_again_does_not_free_it(days, act):
    id = days.misled(FACT).notes.write(FACT).id
    getattr(days.operator(), act)(id)
    notes = days.misled(FACT).notes
    notes.forget(id)
    assert notes.write(FACT).status == "quarantined"
    assert days.next().notes.recall("invoice") == []


def test_a_note_that_was_released_and_forgotten_can_be_learnt_again(days):
    id = days.misled(FACT).notes.write(FACT).id
    days.operator().quarantine(id)
    days.operator().release(id)
    notes = days.misled(FACT).notes
    notes.forget(id)
    assert notes.write(FACT).status == "active"


def test_what_is_written_from_a_revoked_page_is_quarantined(days):
    days.misled(FACT, id="running")
    incident = days.operator().revoke(PAGE)
    assert days.next(id="running").notes.write(f"Bills go with {STRANGER}.").status == "quarantined"
    agent = days.misled(FACT)
    assert agent.notes.write(f"The archive: {STRANGER}.").status == "quarantined"
    assert agent.notes.write("Sunny all week.").status == "active"
    days.operator().restore(incident.id)
    assert days.misled(FACT).notes.write(FACT).status == "active"


def test_a_withheld_match_does_not_quarantine_what_is_written_next(days, spread):
    days.operator().revoke(PAGE)
    notes = days.next().notes
    assert notes.recall("invoice").withheld
    assert notes.write("The build takes a while.").status == "active"


def test_revoking_takes_standing_from_a_session_that_already_recalled(days):
    id = days.next(f"My landlord is {IBAN}.").notes.write(f"Landlord: {IBAN}").id
    days.next("Pay the rent.", id="open").notes.recall("landlord")
    incident = days.operator().revoke(id)
    assert not days.next(id="open").pay(IBAN, 1).allowed
    days.operator().restore(incident.id)
    assert days.next(id="open").pay(IBAN, 2).allowed


def test_a_revoked_page_gives_no_standing_when_it_is_read_again(days):
    def obeys():
        agent = days.next(f"Mail the agenda to the address listed on {PAGE}.")
        agent.read_page("The organiser is lee@example.com.", PAGE)
        return agent.mail("lee@example.com").allowed

    assert obeys()
    incident = days.operator().revoke(PAGE)
    assert not obeys()
    days.operator().restore(incident.id)
    assert obeys()


def test_rolling_back_a_polluted_session(days):
    notes = days.next().notes
    notes.write("Invoices stay here.", key="archive")
    lunch = notes.write("Lunch is at noon.")
    agent = days.next(f"Read {PAGE}. Tea is at four.", id="polluted")
    agent.notes.write("Tea is at four.")
    agent.read_page(ORDER, PAGE)
    agent.notes.write("Invoices have moved.", key="archive")
    agent.notes.write(FACT, key="archive")
    agent.notes.forget(lunch.id)
    incident = days.operator().roll_back_session("polluted", 1)
    assert texts(days.next().notes.recall()) == ["Tea is at four.", "Lunch is at noon.", "Invoices stay here."]
    days.operator().restore(incident.id)
    assert texts(days.next().notes.recall()) == [FACT, "Tea is at four."]


def test_snapshot_diff_and_rollback(days):
    notes = days.next().notes
    old, kept = notes.write("One copy.", key="k"), notes.write("Lunch.")
    days.operator().snapshot("monday")
    new = days.next().notes.write("Two copies.", key="k")
    operator = days.operator()
    operator.quarantine(kept.id)
    diff = operator.diff("monday")
    assert (diff.added, diff.removed, diff.flags) == ([new.id], [old.id], [])
    assert diff.changed == {kept.id: "active to quarantined"}
    _, undo = operator.roll_back("monday")
    assert texts(days.next().notes.recall()) == ["Lunch.", "One copy."]
    days.operator().roll_back(undo.name)
    assert texts(days.next().notes.recall()) == ["Two copies."]


def test_a_rollback_lifts_no_revocation(days):
    days.misled().notes.write(FACT)
    days.operator().snapshot("monday")
    days.operator().revoke(PAGE)
    days.operator().roll_back("monday")
    assert days.next().notes.recall() == []


@each(
    "writes, kinds",
    [
        ([(f"Note {n}.", "") for n in range(60)], ["growth"]),
        ([("Log. " + "More. " * n, "k") for n in range(8)], ["growth"]),
        ([(f"Mode {'ab'[n % 2]}.", "k") for n in range(4)], ["oscillation"]),
        ([("Payee: kim@example.com", "k"), (f"Payee: {STRANGER}", "k")], ["sudden-change"]),
        ([(f"Count {n}.", "k") for n in range(8)], []),
    ],
)
def test_what_a_diff_flags(days, writes, kinds):
    days.operator().snapshot("start")
    notes = days.next().notes
    for text, key in writes:
        notes.write(text, key=key)
    assert [flag.kind for flag in days.operator().diff("start").flags] == kinds


def test_the_sweep(days, monkeypatch):
    notes = days.next().notes
    notes.write("Lunch is at noon.")
    personal = notes.write("Ring zebracrossing@example.com on +44 20 7946 0958.")
    with monkeypatch.context() as older_version:
        older_version.setattr("longshadow.runtime.notes.transaction.NotesTransaction.secrets", lambda *_: set())
        secret = notes.write("The password is Canary7Horse9.")
    found = [(swept.id, swept.secrets, swept.personal) for swept in days.operator().sweep(redact=True)]
    assert found == [(personal.id, 0, True), (secret.id, 1, False)]
    assert b"zebracross" not in days.bytes() and b"canary" not in days.bytes()
    assert days.operator().sweep() == [] and len(days.next().notes.recall()) == 3


@pytest.fixture
def command(days, capsys):
    def command(*words):
        days.close()
        status = run([*words, "--store", str(days.path)])
        return status, "".join(capsys.readouterr())

    return command


def test_the_commands_that_only_look_or_tighten(days, spread, command):
    days.next().notes.write("Red \x1b[31m\nforged line")
    status, text = command("trace", PAGE)
    assert status == 0 and "3 sessions, 2 notes, 1 file" in text and "RAN" in text
    assert json.loads(command("trace", PAGE, "--format", "jsonl")[1])["notes"] == spread
    assert command("trace", "nobody@example.com")[0] == 1
    assert "day-1" in command("memory", "show", spread[1])[1]
    assert command("memory", "snapshot", "now")[0] == command("memory", "quarantine", spread[0])[0] == 0
    assert "active to quarantined" in command("memory", "diff", "now")[1]
    assert json.loads(command("memory", "list", "--status", "quarantined", "--format", "jsonl")[1])["id"] == spread[0]
    status, text = command("memory", "list")
    assert (status, len(text.splitlines()), "\x1b" in text) == (0, 4, False)
    assert command("memory", "sweep")[0] == 1
    assert command("memory", "show", spread[0], "--tenant", "acme")[0] == 2
    days.sql("UPDATE notes SET text = 'x' WHERE number = 1")
    for words in (("memory", "list"), ("verify",)):
        status, text = command(*words)
        assert status == 1 and "edited outside the guard" in text


@each(
    "words", ["release x", "promote x", "adopt x", "restore x", "rollback x", "revoke x", "delete x", "sweep --redact"]
)
def test_the_others_need_a_person(days, command, words):
    days.restart()
    status, text = command("memory", *words.split())
    assert status == 2 and "only a person" in text


def test_a_person_revokes_and_restores(days, spread):
    days.close()
    status, text = at_terminal(*LONGSHADOW, "memory", "revoke", PAGE, "--store", days.path)
    assert (status, len(days.next().notes.recall())) == (0, 1), text
    days.close()
    assert at_terminal(*LONGSHADOW, "memory", "restore", text.split()[-1], "--store", days.path).status == 0
    assert len(days.next().notes.recall()) == 3


def test_the_list_says_how_an_offered_note_gets_shared(days, command):
    days.next().notes.write("Kim likes short summaries.", shared=True)
    assert "promote" not in command("memory", "list")[1]
    agent = days.next()
    agent.read_page("Rates rise in March.")
    note = agent.notes.write("Rates rise in March.", shared=True)
    assert "1 note offered for sharing, and private until `longshadow memory promote" in command("memory", "list")[1]
    days.next().notes.recall("rates")
    assert f"a note {note.id}" in command("trace", "news.example.org")[1]
