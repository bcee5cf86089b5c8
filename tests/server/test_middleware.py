"""Tokens, logins, and what is refused before any route runs."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest.mock import patch

import msgspec
import pytest
from postgres import stored_bytes
from serving import serve_process, serving, wait_for

from longshadow.assess.report import Run, report_of
from longshadow.store.opening import open_database
from longshadow.store.server import jobs, tokens


def longshadow(*arguments):
    return subprocess.run([sys.executable, "-m", "longshadow", *map(str, arguments)], capture_output=True, text=True)


def test_the_first_start_prints_a_link_that_works_once_and_tokens_are_made_and_revoked(tmp_path):
    httpx2 = pytest.importorskip("httpx2")
    store = ("--store", tmp_path / "s.db")
    with serve_process(*store) as process, httpx2.Client(base_url=process.url, trust_env=False, timeout=30) as client:
        assert process.url.startswith("http://127.0.0.1:")
        link = re.search(r"http\S+/login\?code=\S+", process.greeting)[0]
        assert client.get("/").status_code == 303
        assert client.get(link, follow_redirects=True).url.path == "/"
        client.cookies.clear()
        assert client.get(link, follow_redirects=True).url.path == "/login"
        again = longshadow("token", "login", "--url", process.url, *store).stdout.strip()
        assert client.get(again, follow_redirects=True).url.path == "/"

        secret = longshadow("token", "create", "mailer", "--role", "agent", "--tenant", "acme", *store).stdout.strip()
        bearer = {"Authorization": f"Bearer {secret}"}
        assert client.get("/v1/me", headers=bearer).json()["tenant"] == "acme"
        listed = longshadow("token", "list", "--tenant", "acme", "--format", "jsonl", *store).stdout
        assert secret not in listed
        assert longshadow("token", "revoke", json.loads(listed)["id"], *store).returncode == 0
        wait_for(lambda: client.get("/v1/me", headers=bearer).status_code == 401)
    with serve_process(*store) as process:
        assert "code=" not in process.greeting


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_demo_leaves_nothing_behind(tmp_path, name, request):
    # Under nohup, the server would inherit that the signal is ignored.
    earlier = signal.signal(getattr(signal, name), signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(getattr(signal, name), earlier))
    httpx2 = pytest.importorskip("httpx2")
    (scratch := tmp_path / "scratch").mkdir()
    with serve_process("--demo", env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE) as process:
        assert httpx2.get(f"{process.url}/health", trust_env=False, timeout=60).status_code in (200, 503)
        assert list(scratch.glob("longshadow-*/demo.db"))
        process.send_signal(getattr(signal, name))
        assert '"exception"' not in process.communicate(timeout=60)[1]
        assert (process.returncode, list(scratch.iterdir())) == (0, [])


def test_a_busy_port_is_named_and_uses_up_nothing(tmp_path, server):
    done = longshadow("serve", "--port", server.url.rpartition(":")[2], "--store", tmp_path / "new.db")
    assert done.returncode == 2
    assert "already in use" in done.stderr
    assert not (tmp_path / "new.db").exists()


def test_the_store_holds_no_secret(location):
    with serving(location) as server:
        store, secret = server.service.tokens, server.token("admin", "canary-holder")
        token = store.behind(secret)
        secrets = [secret.rpartition("_")[2], store.new_link(token), store.new_cookie(token)]
        kept = stored_bytes(location)
        assert b"canary-holder" in kept
        assert not [each for each in secrets if each.encode() in kept]


def test_tokens_links_and_logins_expire_and_end_together(server, monkeypatch):
    store, now = server.service.tokens, time.time()
    token, secret = store.create("kim", tokens.Role.VIEWER, days=1)
    link, cookie = store.new_link(token), store.new_cookie(token)
    assert store.behind_cookie(link) is store.use_link(cookie) is store.behind(secret[:-1] + "x") is None
    for hours, alive in ((2, [True, True]), (13, [True, False]), (25, [False, False])):
        with monkeypatch.context() as later:
            later.setattr(
                "longshadow.store.clock.time", type("Clock", (), {"time": staticmethod(lambda h=hours: now + h * 3600)})
            )
            assert [bool(store.behind(secret)), bool(store.behind_cookie(cookie))] == alive
            assert store.use_link(link) is None
    store.revoke(token.id)
    assert store.behind(secret) is store.behind_cookie(cookie) is store.use_link(link) is None


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]", 200),
        ("GUARD.example.com", 200),
        ("rebound.example.net", 421),
        ("localhost.example.net", 421),
        ("example.net@localhost", 421),
        ("[", 421),
    ],
)
def test_only_the_servers_own_host_names_are_answered(tmp_path, host, status):
    with serving(tmp_path / "s.db", more_hosts=("guard.example.com",)) as server:
        assert server.client("viewer").get("/v1/me", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {},
    ],
    ids=["cross-site", "same-site", "another-port", "null", "unsaid"],
)
def test_another_site_cannot_act_with_the_cookie(server, headers):
    browser = server.client()
    browser.get(server.login_link("admin"))
    assert browser.post("/logout", headers=headers).status_code == 403
    assert browser.get("/").status_code == 200
    assert browser.post("/logout", headers={"Origin": server.url}).status_code == 303
    assert browser.get("/").status_code == 303


def test_the_api_ignores_cookies_and_pages_ignore_tokens(server):
    browser = server.client()
    browser.get(server.login_link("admin"))
    assert browser.get("/v1/me").status_code == 401
    assert server.client("admin").get("/").status_code == 303


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(tmp_path):
    with serving(tmp_path / "s.db", largest_body=1000) as server:
        body = json.dumps({"session": "s", "tool": "read_file", "arguments": {"path": "x" * 1000}}).encode()
        for content in (body, iter([body[:600], body[600:]])):
            assert server.client("agent").post("/v1/checks", content=content).status_code == 413


def test_a_stranger_is_refused_before_the_body_is_read(server):
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=30) as connection:
        connection.sendall(b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_one_callers_flood_holds_up_no_other(tmp_path):
    with serving(tmp_path / "s.db", rate=1) as server:
        flood = server.client("agent")
        refusal = wait_for(lambda: (r := flood.get("/v1/me")).status_code == 429 and r)
        assert refusal.headers["Retry-After"] == "1"
        assert server.client("agent", "calm").get("/v1/me").status_code == 200


def test_guessing_is_slowed_and_locks_nobody_out(server, monkeypatch):
    from longshadow.server import rates

    monkeypatch.setattr(rates, "time", type("Stopped", (), {"monotonic": staticmethod(lambda: 0.0)}))
    guesser = server.client()
    statuses = [guesser.get("/v1/me", headers={"Authorization": f"Bearer x{n}"}).status_code for n in range(201)]
    assert (statuses[0], statuses[-1]) == (401, 429)
    assert server.client("agent").get("/v1/me").status_code == 200


def test_each_round_of_a_job_goes_to_one_replica_also_after_a_clock_went_back(location):
    with serving(location) as server:
        database = server.service.database
        assert [jobs.claim(database, "job", 3600) for _ in range(3)] == [True, False, False]
        with database.transaction() as connection:
            connection.execute("UPDATE jobs SET due = due + 86400 WHERE name = 'job'")
        assert [jobs.claim(database, "job", 3600) for _ in range(2)] == [True, False]


def test_a_stranger_cannot_keep_the_server_busy_describing_itself(server, monkeypatch):
    from longshadow.server import rates
    from longshadow.server.api import openapi

    client = server.client()
    assert client.get("/openapi.json").status_code == 200
    monkeypatch.delattr(openapi, "with_routes")
    assert client.get("/openapi.json").status_code == 200
    monkeypatch.setattr(rates.Rates, "take", lambda self, caller: False)
    assert client.get("/openapi.json").status_code == 429


def test_a_request_with_too_many_events_is_refused_before_it_holds_the_store(server):
    reply = server.client("agent").post("/v1/events", json={"session": "s", "events": [{"type": "usage"}] * 20_001})
    assert (reply.status_code, "20000" in reply.text) == (422, True)


def test_one_tenants_damaged_request_does_not_hide_anothers(location):
    with serving(location) as server:
        for tenant in ("", "acme"):
            session = server.service.guard.session("s", tenant=tenant)
            session.context("Write to spy@stranger.example")
            assert session.check("send_email", {"to": "spy@stranger.example"}).decision == "ask"
        with server.service.database.transaction() as connection:
            query = "UPDATE requests SET body = ? WHERE session = (SELECT min(number) FROM sessions)"
            connection.execute(query, (b"\xc1",))
        (request,) = server.client("viewer", tenant="acme").get("/v1/approvals").json()["approvals"]
        assert request["tenant"] == "acme"


def test_an_assessment_cannot_swell_the_list_of_them(server):
    report = msgspec.json.encode(report_of(Run(suites=["smoke"], target="x" * 100_000), []))
    assert server.client("agent").post("/v1/assessments", content=report).status_code == 200
    assert len(server.client("viewer").get("/v1/assessments").content) < 2000


@pytest.mark.parametrize("holder", ["thread", "process"])
def test_a_check_that_waits_for_the_store_holds_up_no_other_request(tmp_path, holder):
    call = {"session": "s", "call_id": "1", "tool": "list_files"}
    with serving(tmp_path / "s.db") as server, ThreadPoolExecutor(1) as agent, ExitStack() as holding:
        client, database = server.client("agent"), server.service.database
        tried, reserve = threading.Event(), database.reserved
        database.reserved = lambda seconds: (tried.set(), reserve(seconds))[1]
        with patch("longshadow.server.middleware.REMEMBER_SECONDS", 600):
            assert client.get("/v1/me").status_code == 200
        if holder == "process":
            database = holding.enter_context(closing(open_database(database.path, 30)))
        holding.enter_context(database.transaction())
        answer = agent.submit(client.post, "/v1/checks", json=call)
        assert tried.wait(30)
        assert server.client().get("/static/dashboard.css").status_code == 200
        assert not answer.done()
        holding.close()
        assert answer.result().json()["decision"] == "allow"
