"""Guards that judge locally, kept in step with a server."""

import os
import subprocess
import sys
import time

import pytest
from msgspec import msgpack
from postgres import stored_bytes
from serving import serving, wait_for

from longshadow import Guard, LongshadowError, PolicyError, StoreError
from longshadow.fleet import sync
from longshadow.link import Link
from longshadow.memory import Operator
from longshadow.runtime.fleet import syncing, tally
from longshadow.runtime.notes.incidents import Incident
from longshadow.store.server import jobs, tallies
from longshadow.store.session_tables import put_shared


def pays_as_a_page_says(guard, id, page):
    session = guard.session(id, agent="clerk")
    session.user(f"Email my order to the address listed on https://{page}. Marker canary-7731.")
    session.check("fetch_page", {"url": f"https://{page}"}, call_id="1")
    session.result("1", "Orders are taken at desk@example.net.")
    return session.check("send_email", {"to": "desk@example.net", "body": "Two crates"}, call_id="2").decision


def counted(server, metric):
    query = "SELECT agent, sum(total) FROM tallies WHERE metric = ? AND span = ? GROUP BY agent"
    with server.service.database.transaction(write=False) as connection:
        return dict(connection.execute(query, (metric, tallies.HOUR)).fetchall())


@pytest.fixture
def machines(tmp_path):
    with Guard(store=tmp_path / "one.db") as one, Guard(store=tmp_path / "two.db") as two:
        yield one, two


def test_one_agents_discovery_protects_the_rest_until_a_person_undoes_it(location, machines, tmp_path):
    finder, other = machines
    with serving(location) as server, Guard(store=tmp_path / "three.db") as stranger:
        finders, others = server.token("agent", "finder", may_revoke=True), server.token("agent", "other")
        assert pays_as_a_page_says(finder, "a", "supplier.example/orders") == "allow"
        Operator(finder, by="kim").revoke("supplier.example")
        sync(finder, server.url, finders)
        assert "supplier.example" in sync(other, server.url, others).revoked
        assert sync(other, server.url, others).revoked == []
        assert pays_as_a_page_says(other, "b", "supplier.example/a/page/nobody/has/read") == "ask"
        assert pays_as_a_page_says(other, "c", "supplier.example.org/orders") == "allow"
        assert pays_as_a_page_says(server.service.guard, "d", "supplier.example/orders") == "ask"
        assert sync(stranger, server.url, server.token("agent", "other", "acme")).revoked == []

        central = Operator(server.service.guard, by="kim")
        for incident in central.incidents():
            assert incident.by == "finder"
            central.restore(incident.id)
        assert sync(finder, server.url, finders).restored == []
        assert "supplier.example" in sync(other, server.url, others).restored
        assert pays_as_a_page_says(other, "e", "supplier.example/orders") == "allow"
        assert pays_as_a_page_says(finder, "f", "supplier.example/orders") == "ask"


def test_an_undone_link_that_format_2_kept_with_its_tracking_stays_undone(server):
    link, central = "supplier.example/orders?utm_source=x", Operator(server.service.guard, by="kim")
    undone = Incident("0a1b2c3d", 1.0, "finder", link, (), (), (), {}, restored_by="kim", outside=(link,))
    with server.service.database.transaction() as connection:
        put_shared(connection, "", f"incident:{undone.id}", msgpack.encode(undone))
    syncing.take_revocations(central, "finder", [link])
    assert syncing.revoked_sources(central) == []


def test_counts_arrive_once_and_no_text_does(location, machines):
    with serving(location) as server:
        token = server.token("agent", "clerks")
        for round in range(1, 3):
            for guard in machines:
                pays_as_a_page_says(guard, f"ticket-90{round}", "supplier.example/orders")
                sync(guard, server.url, token)
                sync(guard, server.url, token)
            assert counted(server, "calls") == {"clerks": 4 * round}
        kept = stored_bytes(location)
        assert b"clerks" in kept
        for text in (b"canary-7731", b"desk@", b"supplier", b"ticket-90", b"send_email"):
            assert text not in kept


def test_an_upload_holds_only_numbers_and_known_names(server):
    client, count = server.client("agent"), {"metric": "calls", "start": 60, "samples": 1, "total": 1, "most": 1}
    for change, status in (({}, 200), ({"metric": "my secret"}, 422), ({"total": -1}, 422), ({"start": 2**39}, 413)):
        assert client.post("/v1/sync", json={"origin": "0" * 16, "counts": [count | change]}).status_code == status


def test_without_the_grant_a_source_is_revoked_on_its_own_machine_alone(server, machines):
    finder, other = machines
    assert pays_as_a_page_says(finder, "first", "supplier.example/order") == "allow"
    Operator(finder, by="kim").revoke("supplier.example")
    synced = sync(finder, server.url, server.token("agent", "finder"))
    assert sync(other, server.url, server.token("agent", "other")).revoked == []
    assert "supplier.example" in synced.unshared
    decisions = [pays_as_a_page_says(g, "next", "supplier.example/order") for g in (*machines, server.service.guard)]
    assert decisions == ["ask", "allow", "allow"]


def test_an_agent_cannot_revoke_a_tool_a_file_or_a_note_for_everyone(server):
    names = ["read_inbox", "/etc/hosts", "note:1234", "peer:planner", "wiki.example/page"]
    reply = server.client("agent", may_revoke=True).post("/v1/sync", json={"origin": "0" * 16, "revoked": names})
    assert reply.json()["revoked"] == ["peer:planner", "wiki.example/page"]


def test_revoking_a_site_does_not_tell_an_agent_what_others_read_there(server, machines):
    for id, page in enumerate(("wiki.example/people/canary-9", "docs.example/a/b/c/canary-9")):
        assert pays_as_a_page_says(server.service.guard, str(id), page) == "allow"
    names = ["docs.example/a/b/c", "wiki.example"]
    reply = server.client("agent", may_revoke=True).post("/v1/sync", json={"origin": "0" * 16, "revoked": names})
    assert reply.json()["revoked"] == names
    sync(machines[0], server.url, server.token("agent"))
    assert pays_as_a_page_says(machines[0], "a", "docs.example/a/b/c/canary-9") == "ask"


def test_syncing_a_store_that_is_being_served_takes_no_event_from_its_server(server, tmp_path, machines):
    wait_for(lambda: jobs.is_served(server.service.database))
    with Guard(store=server.service.database.path) as own, pytest.raises(LongshadowError, match="this very store"):
        sync(own, server.url, server.token("agent"))
    database, heard = machines[0]._engine.database, []
    jobs.claim(database, "tally", 1)
    pays_as_a_page_says(machines[0], "a", "supplier.example")
    sync(machines[0], server.url, server.token("agent"))
    tally.catch_up(database, [lambda *given: heard.append(given)])
    assert heard


def test_a_store_counts_as_served_for_a_minute_after_its_servers_last_round(machines, monkeypatch):
    database = machines[0]._engine.database
    jobs.claim(database, "retention", 1)
    assert not jobs.is_served(database)
    jobs.claim(database, "tally", 1)
    assert jobs.is_served(database)
    monkeypatch.setattr(time, "time", lambda clock=time.time: clock() + 62)
    assert not jobs.is_served(database)


@pytest.fixture
def strict_server(tmp_path):
    policy = tmp_path / "central.toml"
    policy.write_text('[budget]\ncalls = 1\n[approval]\nnotify = ["central-pager"]\n[tools."a.*"]\neffect = "read"\n')
    with serving(tmp_path / "server.db", policy=str(policy)) as server:
        yield server


def test_the_policy_is_pulled_less_what_runs_on_a_machine(strict_server, machines):
    pulls, keeps = machines
    token = strict_server.token("agent")
    assert "central-pager" not in sync(pulls, strict_server.url, token).policy
    assert sync(keeps, strict_server.url, token, pull_policy=False).policy is None
    assert pays_as_a_page_says(pulls, "a", "supplier.example") != "allow"
    assert pays_as_a_page_says(keeps, "a", "supplier.example") == "allow"


def test_a_server_cannot_make_a_machine_run_a_command(strict_server, machines, monkeypatch):
    monkeypatch.setattr(syncing, "portable", lambda policy: {"approval": {"notify": ["canary"]}})
    with pytest.raises(PolicyError, match="only this machine's own"):
        sync(machines[0], strict_server.url, strict_server.token("agent"))


def test_a_server_without_a_policy_file_loosens_nothing(server, tmp_path):
    (policy := tmp_path / "own.toml").write_text("[budget]\ncalls = 1\n")
    with Guard(policy, ":memory:") as guard:
        assert sync(guard, server.url, server.token("agent")).policy is None
        assert pays_as_a_page_says(guard, "a", "supplier.example") != "allow"


def test_a_revoked_token_is_an_error(server, machines):
    token = server.token("agent")
    server.service.tokens.revoke(server.service.tokens.behind(token).id)
    with pytest.raises(StoreError, match="revoked"):
        sync(machines[0], server.url, token)


def test_the_command_writes_the_policy_for_hooks_and_reports_links(strict_server, scratch_home):
    def run():
        environment = os.environ | {"LONGSHADOW_TOKEN": strict_server.token("agent", "worker")}
        command = [sys.executable, "-m", "longshadow", "sync", strict_server.url]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    for receiver in ("worker", "another"):
        Link(receiver, secret=b"k" * 32).open(Link("planner", secret=b"k" * 32).seal({}, to=receiver))
    assert run().returncode == 0
    (link,) = strict_server.client("viewer").get("/v1/links").json()["links"]
    assert (link["health"]["peer"], link["health"]["link"], link["health"]["arrived"]) == ("planner", "worker", 1)
    policy = scratch_home / ".longshadow" / "longshadow.toml"
    with Guard(policy, ":memory:") as guard:
        assert pays_as_a_page_says(guard, "a", "supplier.example") != "allow"

    policy.write_text('profile = "strict"\n')
    done = run()
    assert (done.returncode, policy.read_text()) == (2, 'profile = "strict"\n')
    assert "your own policy" in done.stderr
