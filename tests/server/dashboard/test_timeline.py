"""Which entries of the log become which rows."""

import pytest

from longshadow.core.model.verdicts import Decision, Evidence
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.state import Channel, Opinion, Order, Source
from longshadow.store.upkeep import Logged

timeline = pytest.importorskip("longshadow.server.dashboard.timeline")
READ = facts.Received(Source(0, "canary", next(iter(Channel))), [])
SHOWN = [
    (facts.Said("user", "canary", []), "user"),
    (facts.Said("system", "canary", []), "system"),
    (facts.Said("user", "canary", [], force="restricts"), "read"),
    (READ, "read"),
    (facts.Indexed("", [], READ), "read"),
    (facts.Returned("of an earlier page", False, "", READ), "result"),
    (facts.Thought("canary"), "agent"),
    (facts.Answered("", "", "", False, ("canary",), "once", 0, ()), "person"),
    (facts.Answered("", "", "", True, ("canary",), "once", 0, (), complete=False), "person"),
    (facts.Resumed("canary"), "person"),
    (facts.Marked(1, "missed", "ada", "canary"), "person"),
    (facts.Revoked("canary", {1}), "person"),
    (facts.Noted("n", "withheld", "canary"), "guard"),
    (facts.Reviewed(opinion=Opinion("", 1, Decision.ASK, "", "canary", 0, 0)), "guard"),
    (facts.Ordered("", "canary"), "guard"),
    (facts.Ordered("", "ada", Order(True, "canary", Profile.STRICT)), "guard"),
    (facts.Placed("canary", ""), "guard"),
]
BOOKKEEPING = [
    facts.Opened("", ""),
    facts.Used(1, 1, 0),
    facts.Declared("tool", ""),
    READ,  # the tool's description
    facts.Indexed("", []),
    facts.Reviewed({"rule": None}),
]


def rows_of(*logged):
    return timeline.rows_of([Logged(seq, 0, fact) for seq, fact in enumerate(logged, 1)], "s")


@pytest.mark.parametrize(("fact", "kind"), SHOWN, ids=[type(fact).__name__ for fact, _ in SHOWN])
def test_an_entry_is_put_down_to_whoever_caused_it(fact, kind):
    (row,) = rows_of(fact)
    assert row.kind == kind and "canary" in row.title + row.text


def test_bookkeeping_has_no_row():
    assert rows_of(*BOOKKEEPING) == []


def test_a_link_leads_to_this_page_another_page_another_session_or_a_note():
    path = [
        Evidence(1, "tool", "also without its value"),
        Evidence(1, "tool", "also without its value", value="v"),
        Evidence(2, "tool", "earlier"),
        Evidence(1, "tool", "elsewhere", session="other"),
        Evidence(1, "memory", "recalled", subject="note:n"),
    ]
    assert [link.href for link in timeline.links_of(path, "s", {1})] == [
        "#step-1",
        "/session?id=s&step=2",
        "/session?id=other&step=1",
        "/note?id=n",
    ]
