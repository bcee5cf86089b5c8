"""The Links page, filled by real links that exchange messages and sync."""

import time
from contextlib import suppress

import pytest
from visiting import logged_in, words

from longshadow import Guard
from longshadow.fleet import sync
from longshadow.link import Channel, Link, LinkError

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
SECRET = b"canary" * 8


def adds_up(shares):
    if sum(shares) != 1:
        raise ValueError(f"{shares} do not add up")


def send(receiver, sender, count, shares=(1,), session=None, late=0):
    with Link(
        sender, secret=SECRET, store=":memory:", pressure=lambda: "normal", clock=lambda: time.time() - late
    ) as link:
        for _ in range(count):
            with suppress(LinkError):
                receiver.open(link.seal(list(shares), to="planner"), session=session)


def receiving(**settings):
    return Link("planner", secret=SECRET, channels={"default": Channel(check=adds_up)}, **settings)


def test_a_synced_receiver_shows_causes_and_refusals_and_traces_only_what_reached_a_session(server, open_page):
    token, page = server.token("agent", "planner"), open_page()
    with receiving() as link, Guard(server=server.url, token=token) as remote, Guard() as local:
        send(link, "broken", 1, session=remote.session("plan"))
        send(link, "broken", 6, [4417])
        send(link, "late", 1), send(link, "late", 50, late=1000)
        send(link, "unheard", 3, late=1000)
        send(link, "recovered", 5, late=1000), send(link, "recovered", 100)
        sync(local, server.url, token)
    page.goto("/links")

    def row(sender):
        return page.locator("tr[data-item]", has_text=f"{sender} →")

    shown = {name: row(name).locator("td").all_inner_texts() for name in ("broken", "late", "unheard", "recovered")}
    assert {name: [cells[1], *cells[4:7], cells[-1]] for name, cells in shown.items()} == {
        "broken": ["isolated", "6", "5", "1", "Trace"],
        "late": ["refused", "1", "0", "50", ""],
        "unheard": ["refused", "0", "0", "3", ""],
        "recovered": ["healthy", "100", "0", "5", ""],
    }
    expect(row("broken").locator("+ tr")).to_contain_text("the sanity check raised ValueError (sanity)")
    expect(row("late").locator("+ tr")).to_contain_text("the limit is 300 s (stale) · 98%")
    assert "4417" not in page.locator("tbody").inner_text()  # a payload stays on its machine
    row("broken").get_by_role("link", name="Trace").click()
    expect(page.locator(".reach")).to_contain_text("reached 1 session")


def test_a_receiver_on_the_servers_machine_shows_the_whole_cause(server, tmp_path):
    with receiving(store=tmp_path / "links.db") as link:
        send(link, "broken", 4, [4417])
    assert "Last failure: the sanity check raised ValueError: [4417] do not add up" in words(
        logged_in(server).get("/links")
    )
