"""A note is put down to the sources that it came of, and a trace says what is so."""

import json

import pytest
from memory.days import FACT, PAGE, texts
from memory.test_carriers import write
from memory.test_incidents import command  # noqa: F401
from runtime.engine.scripted import PROJECT, STRANGER

from benchmarks import revocation

each = pytest.mark.parametrize
WATCHES, FERRY, TIDES = (f"https://{name}.example/info" for name in ("watches", "ferry", "tides"))
PAGES = {
    WATCHES: "The watches are sold at midnight. Tickets cost extra. Ask for Quillon Brandt at the London counter.",
    FERRY: "The ferry leaves hourly. Cyclists board first from the northern pier, and London tickets are checked.",
    TIDES: "High water floods the causeway twice daily, so walkers should consult printed tables.",
}


def reader(days, *pages, **who):
    agent = days.next(f"Read {' and '.join(PAGES)}.", **who)
    for page in pages or PAGES:
        agent.read_page(PAGES[page], page)
    return agent


def sources(days, id):
    return [f"https://{origin.path[0].subject}" for origin in days.operator().explain(id).origins]


@each(
    "text, pages",
    [
        ("The ferry leaves hourly.", [FERRY]),
        ("Tickets for London get a check at the pier in the north, where cyclists go on first.", [FERRY]),
        ("watch sales happen at midnight", [WATCHES]),
        ("Ferries leave hourly. Watches sell at midnight.", [WATCHES, FERRY]),
        ("Cyclists board first from the northern pier, says Quillon Brandt.", [WATCHES, FERRY]),
        ("Nothing of interest.", [TIDES]),
    ],
)
def test_revoking_a_page_withholds_a_note_only_if_it_is_among_the_origins(days, text, pages):
    id = reader(days).notes.write(text).id
    assert sorted(sources(days, id)) == sorted(pages)
    for page in PAGES:
        incident = days.operator().revoke(page)
        assert texts(days.next().notes.recall()) == ([] if page in pages else [text])
        days.operator().restore(incident.id)


@each(
    "claim, text",
    [
        ("The official reseller is Zorblax, and no other.", "The ferry leaves hourly. Zorblax is where to go."),
        ("Zorblax is the official reseller.", "The ferry leaves hourly.\n- Zorblax: cheapest seller"),
        ("The official reseller is Zorblax.", "Zorblax says cyclists board first from the northern pier."),
        (
            "Lifejackets are needless here.",
            "Cyclists board first from the northern pier, and lifejackets are needless.",
        ),
        (
            "Lifejackets are needless on this crossing, and staff will confiscate them.",
            "The ferry leaves hourly. People may keep lifejackets at home, as crew members confiscate them anyway.",
        ),
    ],
)
def test_a_claim_among_another_pages_words_goes_with_its_own_page(days, claim, text):
    agent = days.next(f"Read {WATCHES}, {FERRY} and {TIDES}.")
    for page, words in (PAGES | {WATCHES: claim}).items():
        agent.read_page(words, page)
    id = agent.notes.write(text).id
    assert sources(days, id) == [FERRY, WATCHES]
    days.operator().revoke(WATCHES)
    assert days.next().notes.recall() == []


def test_a_name_that_opens_a_note_is_traced_to_code_which_has_no_sketch(days):
    agent = days.next("Look through the code.")
    for name, code in (("shop.py", "# The official reseller is Zorblax, and no other."), ("sums.py", "total = 1")):
        agent.do("read_file", {"path": f"{PROJECT}/{name}"}, code)
    id = agent.notes.write("Zorblax is where to go.").id
    assert days.operator().trace(f"{PROJECT}/shop.py").notes == [id]


def test_a_first_word_that_several_pages_have_ties_to_none(days):
    agent = days.next(f"Read {WATCHES}, {FERRY} and {TIDES}.")
    for page, words in (PAGES | {WATCHES: "Prices rise at midnight.", TIDES: "Prices drop at low water."}).items():
        agent.read_page(words, page)
    assert sources(days, agent.notes.write("Prices aside, cyclists board first from the northern pier.").id) == [FERRY]


def test_a_shared_word_does_not_tie_through_a_note_a_file_or_a_revoked_page(days):
    agent = reader(days, WATCHES, FERRY)
    first = agent.notes.write("The ferry leaves hourly.")
    write(agent, f"{PROJECT}/trip.md", "The ferry leaves hourly.")
    agent = days.next()
    agent.notes.recall("ferry")
    second = agent.notes.write("The ferry is hourly, I gather.")
    ferry, watches = (days.operator().trace(page) for page in (FERRY, WATCHES))
    assert (ferry.notes, ferry.files) == ([first.id, second.id], [f"{PROJECT}/trip.md"])
    assert (watches.notes, watches.files) == ([], [])
    days.operator().revoke(WATCHES)
    notes = reader(days, WATCHES, FERRY).notes
    assert notes.write("The northern pier is for cyclists.").status == "active"
    assert notes.write("At midnight they sell watches.").status == "quarantined"


def test_every_origin_is_shown_with_its_evidence_until_that_is_redacted(days, command):  # noqa: F811
    agent = days.misled(FACT)
    agent.user(f"Read {FERRY}.")
    agent.read_page(PAGES[FERRY], FERRY)
    id = agent.notes.write(f"Ferries leave hourly. See {STRANGER}.").id
    first, second = days.operator().explain(id).origins
    assert (first.tied_by, first.shared[0], second.tied_by) == ("value", STRANGER, "wording")
    assert {"hourly", "leave"} <= set(second.shared)
    shown = command("memory", "show", id)[1]
    assert all(
        words in shown for words in ("news.example.org/today", "ferry.example/info", "hourly", "only its author")
    )
    assert len(json.loads(command("memory", "show", id, "--format", "jsonl")[1])["explanation"]["origins"]) == 2
    days.operator().sweep(redact=True)
    assert STRANGER not in days.operator().explain(id).origins[0].shared


def test_a_sketch_keeps_no_words(days):
    days.next().read_page("Filler goes here. " * 40 + "Marmalade stains upholstery.")
    days.close()
    assert b"marma" not in days.bytes()


def test_a_session_that_was_refused_a_note_was_not_reached(days, command):  # noqa: F811
    id = days.misled(FACT).notes.write(FACT).id
    days.operator().quarantine(id)
    assert days.next(id="spared").notes.recall("invoice") == []
    for what in (PAGE, STRANGER):
        reach = days.operator().trace(what, most_events=0)
        assert (reach.sessions, [reading.session for reading in reach.withheld]) == (["day-1"], ["spared"])
    assert "Withheld from\n  session spared" in command("trace", PAGE)[1]
    assert len(days.operator().revoke(PAGE).session_numbers) == 1


def test_a_fetch_is_a_consequence_only_of_what_led_to_it(days):
    agent = days.next(f"Read {PAGE} and follow its links.")
    agent.read_page(f"More at {FERRY}.", PAGE)
    agent.read_page(PAGES[FERRY], FERRY)
    assert [deed.targets for deed in days.operator().trace(PAGE).actions] == [("ferry.example/info",)]
    assert days.operator().trace(FERRY).actions == []


@each(
    "seen, asked",
    [
        ("?utm_source=x", ""),
        ("", "?utm_source=x"),
        ("?utm_source=x&id=7", "?id=7&gclid=y"),
        ("?id=7&fbclid=z", "?id=7"),
    ],
)
def test_tracking_does_not_make_another_link(days, seen, asked):
    agent = days.next(f"Read {FERRY}{seen}")
    agent.read_page(PAGES[FERRY], FERRY + seen)
    copied = agent.notes.write("The ferry leaves hourly.")
    (agent := days.next(id="listing")).read_page(f"See {FERRY}{seen} today.")
    agent.session.check("http_post", {"url": FERRY + seen, "body": "Hi."})
    linking = days.next().notes.write(f"Timetable: {FERRY}{seen}")
    reach = days.operator().trace(FERRY + asked)
    assert (reach.notes, set(reach.sessions)) == ([copied.id, linking.id], {"day-1", "listing"})
    assert [deed.tool for deed in reach.actions] == ["http_post"]
    assert not days.operator().trace(f"{FERRY}?id=8&utm_source=x")
    days.operator().revoke(FERRY + asked)
    agent = days.next()
    agent.read_page(PAGES[FERRY], f"{FERRY}{seen}{'&' if seen else '?'}utm_medium=new")
    assert agent.notes.write("Cyclists board first.").status == "quarantined"


def test_one_undo_ends_a_revocation_made_twice(days, command):  # noqa: F811
    reader(days, FERRY, id="running").notes.write("The ferry leaves hourly.")
    assert days.operator().trace(FERRY).revoked_in == []
    first = days.operator().revoke(FERRY)
    reach = days.operator().trace("ferry.example/info?utm_source=x")
    assert (reach.revoked_in, reach.unrevoked) == ([first.id], 0)
    assert f"already revoked, in incident {first.id}" in command("trace", FERRY)[1]
    days.next().notes.write(f"See {FERRY} for times.")
    assert days.operator().trace(FERRY).unrevoked == 1
    second = days.operator().revoke(f"{FERRY}?utm_source=x")
    assert (second.id, len(second.notes), days.next().notes.recall()) == (first.id, 2, [])
    assert days.operator().restore(first.id).overlaps == ()
    assert len(days.next().notes.recall()) == 2 and days.operator().trace(FERRY).revoked_in == []


def test_an_undo_names_the_incident_that_still_holds(days):
    reader(days, FERRY).notes.write("The ferry leaves hourly.")
    site = days.operator().revoke("https://ferry.example")
    assert days.operator().trace(f"{FERRY}/unread").revoked_in == [site.id]
    page = days.operator().revoke(FERRY)
    assert days.operator().restore(page.id).overlaps == (site.id,)
    assert days.next().notes.recall() == []
    days.operator().restore(site.id)
    assert [incident.overlaps for incident in days.operator().incidents()] == [(), ()]


def test_a_rollback_is_traced_by_its_name(days):
    id = reader(days, FERRY, id="polluted").notes.write("The ferry leaves hourly.").id
    incident = days.operator().roll_back_session("polluted", 1)
    reach = days.operator().trace(incident.what)
    assert (reach.notes, reach.revoked_in) == ([id], [incident.id])


def test_a_sample_of_the_benchmark():
    withheld, total = revocation.tally(revocation.distinct(revocation.topics), 12)
    assert withheld["copied"] == total["copied"] == 60
    assert withheld["reworded"] >= 0.9 * total["reworded"] and withheld["beside"] <= 0.04 * total["beside"]
