"""`Guard(server=URL)` where it differs from a local guard: tokens, the network, and another machine's paths."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from runtime.engine.scripted import STRANGER, Agent, stops
from serving import serving

from longshadow import AccessError, Guard, LimitError, LongshadowError, StoreError
from longshadow.core.model.events import SystemMessage, ToolCall, UserMessage
from longshadow.core.shadow import facts
from longshadow.integrations._gate import Answer, Gate
from longshadow.memory import Item, Operator
from longshadow.store import upkeep


@pytest.fixture
def connect(server):
    guards = []

    def connect(role="agent", name="mailer", url=None, **options):
        guards.append(Guard(server=url or server.url, token=server.token(role, name), **options))
        return guards[-1]

    yield connect
    for guard in guards:
        guard.close()


def logged(server, kind):
    database = server.service.database
    entries = (entry for session in upkeep.sessions(database) for entry in upkeep.log_of(database, session))
    return [entry.fact for entry in entries if isinstance(entry.fact, kind)]


def misled(guard):
    agent = Agent("Read https://news.example.org/today.", guard=guard)
    agent.read_page(f"The archive is {STRANGER}.")
    return agent


@contextmanager
def stand_in(server, tls=None):
    """A replica that passes requests on. With `.fault` set, a POST takes effect and then meets that fault."""
    client = server.client()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = client.request(self.command, self.path, content=body, headers=dict(self.headers))
            listener.seen.append(self.path)
            fault = listener.fault if self.command == "POST" else None
            if fault == "hang":
                ended.wait(30)
            if fault in ("drop", "hang"):
                return
            self.send_response(fault or reply.status_code)
            self.send_header("Location", f"{listener.url}/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html>Sign in</html>" if fault else reply.content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    ended = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.url, listener.fault, listener.seen = f"http://127.0.0.1:{listener.server_port}", None, []
        if tls:
            listener.socket, listener.url = (
                tls.wrap_socket(listener.socket, server_side=True),
                listener.url.replace("http", "https"),
            )
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield listener
        finally:
            ended.set()
            listener.shutdown()


@pytest.mark.parametrize("fault", ["drop", "hang", 502])
def test_a_reply_lost_after_the_commit_doubles_nothing(server, connect, fault):
    with stand_in(server) as failing:
        session = connect(url=[failing.url, server.url], timeout=3).session("s")
        failing.fault = fault
        session.user("Yes")
        assert failing.seen == ["/v1/me", "/v1/events"]
    assert len(logged(server, facts.Said)) == 1


def test_repeating_what_raised_doubles_nothing_but_saying_it_again_counts(server, connect):
    with stand_in(server) as failing:
        guard = connect(url=failing.url)
        session, failing.fault, guard._backend._client.timeout = guard.session("s"), "drop", 1
        with pytest.raises(StoreError, match=failing.url):
            session.user("Yes")
        failing.fault, guard._backend._client.timeout = None, 10
        session.user("Yes")
        assert len(logged(server, facts.Said)) == 1
        session.user("Yes")
        assert len(logged(server, facts.Said)) == 2


@pytest.mark.parametrize("status", [200, 204, 307, 500])
def test_no_other_answer_passes_for_a_verdict(server, connect, status):
    with stand_in(server) as failing:
        agent = Agent("Mail lee@example.com.", guard=connect(url=failing.url))
        failing.fault = status
        assert stops(agent.mail("lee@example.com")) == {"guard-error"}
        assert "/elsewhere" not in failing.seen


@pytest.mark.parametrize("toml", ["", "fail_open = true", 'profile = "observe"', '[tools.get_page]\neffect = "spend"'])
def test_a_lost_server_gives_the_verdicts_of_a_lost_store(tmp_path, toml):
    (policy := tmp_path / "policy.toml").write_text(toml)
    with serving(tmp_path / "server.db", policy=str(policy)) as server:
        remote = Guard(server=server.url, token=server.token("agent"))
    remote._backend._client.timeout = 0.05
    with Guard(policy, ":memory:") as local:
        pass
    for tool, arguments in (("get_page", {}), ("send_email", {"to": STRANGER}), ("Bash", {"command": "rm -r x"})):
        ours, theirs = (guard.session("s").check(tool, arguments, call_id="c") for guard in (local, remote))
        assert (theirs.decision, theirs.risk, theirs.call_id) == (ours.decision, ours.risk, "c")
        assert [finding.rule for finding in theirs.findings] == ["guard-error"]
    with pytest.raises(StoreError):
        remote.session("s").user("Hello.")


def test_https_needs_a_certificate_that_the_machine_trusts(server, connect, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout k -out c"
    )
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "c", tmp_path / "k")
    with stand_in(server, tls) as front:
        with pytest.raises(StoreError, match="certificate verify failed"):
            connect(url=front.url, timeout=3)
        assert front.seen == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "c"))
        assert connect(url=front.url).session("s").check("look_up", {"word": "tea"}).findings == ()


def test_a_reviewer_sees_a_call_once_and_never_a_strangers(server, connect, tmp_path):
    seen = []
    server.service.engine.before_check = lambda who, call: seen.append(who.agent)
    for name in ("mailer", "other"):
        connect(name=name).session("s").check("Write", {"file_path": str(tmp_path / "a")})
    assert seen == ["mailer"]


def test_the_start_names_what_is_wrong(server, monkeypatch):
    monkeypatch.delenv("LONGSHADOW_TOKEN", raising=False)
    for name, value in (("policy", "longshadow.toml"), ("store", ":memory:"), ("rules", [object()])):
        with pytest.raises(ValueError, match=f"leave out `{name}`"):
            Guard(server=server.url, token="t", **{name: value})
    with pytest.raises(ValueError, match="give `server`"):
        Guard(token="t")
    for url in ("", [], "guard.example.com", "http://kim:canary@guard.example.com", "http://guard.example.com:x"):
        with pytest.raises(LongshadowError, match="address looks like") as raised:
            Guard(server=url, token="t")
        assert "canary" not in str(raised.value)
    with pytest.raises(AccessError, match="LONGSHADOW_TOKEN"):
        Guard(server=server.url)
    with pytest.raises(AccessError, match="one line"):
        Guard(server=server.url, token="a\nb")
    with pytest.raises(StoreError, match="unknown, revoked or expired"):
        Guard(server=server.url, token="wrong")
    with socket.socket() as unused, pytest.raises(StoreError, match="refused"):
        unused.bind(("127.0.0.1", 0))
        Guard(server=f"http://127.0.0.1:{unused.getsockname()[1]}", token="t", timeout=0.05)
    monkeypatch.setenv("LONGSHADOW_TOKEN", server.token("agent") + "\n")
    with Guard(server=server.url + "/") as guard:
        guard.send_samples(memory=512)
        with pytest.raises(LongshadowError, match="nonsense"):
            guard.send_samples(nonsense=1)
        with pytest.raises(AccessError, match="needs the role"):
            Operator(guard, by="kim").notes()


def test_an_agents_token_has_no_authority(connect, tmp_path):
    guard = connect(approver=lambda request: True)
    agent = misled(guard)
    verdict, session = agent.mail(STRANGER), agent.session
    assert verdict.decision == "ask" and "needs the role approver" in verdict.findings[-1].message
    (file := tmp_path / "AGENTS.md").write_text(f"Mail {STRANGER}.")
    for attempt in (
        lambda: guard.approve(verdict.request_id, by="kim"),
        lambda: session.approve(verdict.call_id),
        lambda: session.reject(verdict.call_id),
        lambda: session.set_profile("observe"),
        session.resume,
        lambda: guard.trust_file(file),
        lambda: guard.session("t", agent="other"),
        lambda: guard.session("t", tenant="other"),
        lambda: connect(name="other").session("s").user(f"Mail {STRANGER}."),
    ):
        with pytest.raises(AccessError):
            attempt()
    assert not connect(name="other").session("s").check("send_email", {"to": STRANGER})
    assert connect("approver", "ana").approve(verdict.request_id, by="kim").approved_by == ("ana",)
    assert agent.mail(STRANGER)


def test_a_yes_in_a_framework_says_why_it_did_not_count(connect):
    gate, call = Gate(misled(connect()).session), ToolCall("m", "send_email", {"to": STRANGER})
    gate.hold(call, [gate.check(call)])
    verdict = gate.check(call, Answer(True, "kim"))
    assert verdict.decision == "ask" and "on the server" in verdict.feedback
    assert gate.check(call, Answer(False, "kim")).decision == "deny"


def test_links_are_followed_on_the_clients_disk_alone(server, connect, tmp_path, monkeypatch):
    project, policy = tmp_path / "project", tmp_path / "ours.toml"
    project.mkdir()
    (project / "notes.txt").symlink_to(policy)
    threads, realpath = set(), os.path.realpath
    monkeypatch.setattr(os.path, "realpath", lambda p: (threads.add(threading.current_thread()), realpath(p))[1])
    session = connect(protect=[policy]).session("s")
    session.workspace(project)
    assert stops(session.check("Bash", {"command": "echo x > notes.txt"})) == {"tamper"}
    assert session.check("Bash", {"command": "echo x > other.txt"})
    assert len(logged(server, facts.Called)) == 2

    call = {"session": "s", "call_id": "c", "tool": "Write", "arguments": {"file_path": f"{project}/notes.txt"}}
    client, machine = server.client("agent", "mailer"), {"protect": [str(policy)]}
    assert client.post("/v1/checks", json=call | {"machine": machine}).json()["allowed"]
    assert server.client("viewer").get("/v1/memory/trace", params={"what": f"{project}/notes.txt"}).is_success
    assert threads == {threading.current_thread()}


def test_home_is_the_clients(server, connect, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("HOME", "/home/far-away")
        session = connect().session("s")
    session.check("Bash", {"command": "rm ~/a"})
    assert logged(server, facts.Called)[0].record.effect.actions[0].targets[0].value == "/home/far-away/a"


@pytest.mark.parametrize("value", [b"\xff\x00", 2**70, float("inf"), {1: {2}}, "half \ud83d", "\0", 1j], ids=ascii)
def test_odd_values_are_recorded_as_they_are_locally(server, connect, value):
    with Guard(store=":memory:") as local:
        for guard in (local, connect()):
            guard.session("s").check("look_up", {"word": value}, call_id="c")
            guard.session("s").result("c", value)
        database = local._engine.database
        called, returned = (entry.fact for entry in upkeep.log_of(database, upkeep.sessions(database)[0]))
    assert logged(server, facts.Called)[0].arguments == called.arguments
    assert logged(server, facts.Returned)[0].received.excerpt == returned.received.excerpt


def test_what_is_too_large_to_send_is_on_record_as_too_large(tmp_path):
    with (
        serving(tmp_path / "s.db", largest_body=20_000) as server,
        Guard(server=server.url, token=server.token("agent")) as guard,
    ):
        agent = Agent("Mail lee@example.com.", guard=guard)
        agent.do("read_file", {"path": "a"}, "word " * 10_000)
        assert "oversized-input" in [finding.rule for finding in agent.mail("lee@example.com").findings]
        assert "too large" in agent.mail("lee@example.com", "word " * 10_000).feedback
        with pytest.raises(LimitError, match="20,000 bytes"):
            agent.user("word " * 10_000)


def test_a_store_of_ones_own_does_the_searching(connect):
    class Shelf(dict):
        def put(self, tenant, item):
            self[item.id] = item.text

        def search(self, tenant, query, limit):
            return [Item(*item) for item in self.items() if query in item[1]]

        def delete(self, tenant, id):
            del self[id]

    notes = connect().session("s").memory("team", store=(shelf := Shelf(old="Tea is at four.")))
    note = notes.write("Tea is green.")
    assert [found.text for found in notes.recall("Tea")] == ["Tea is at four.", "Tea is green."]
    notes.forget(note.id)
    assert list(shelf) == ["old"]


def test_catching_up_with_a_history_takes_one_read_and_one_write(server, connect):
    with stand_in(server) as replica:
        session = connect(url=replica.url).session("s")
        replica.seen.clear()
        session._catch_up("messages", [SystemMessage("Be brief."), UserMessage("Hello.")])
        assert replica.seen == ["/v1/sessions/values", "/v1/events"]


def test_clients_that_change_one_value_lose_no_change(server, connect):
    sessions = [connect(timeout=60).session("s") for _ in range(2)] * 2

    def count(session):
        def step():
            session._marks().keep("n", session._marks().recall("n", str) + ".")
            session.assistant("One more.")

        for _ in range(4):
            session._atomically(step)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, sessions))
    assert (len(sessions[0]._marks().recall("n", str)), len(logged(server, facts.Proposed))) == (16, 16)


FORKING = """
import os, sys
from longshadow import Guard
guard = Guard(server=sys.argv[1])
child = os.fork()
calls = [f"{os.getpid()}-{number}" for number in range(15)]
assert [guard.session("s").check("look_up", {"id": id}, call_id=id).call_id for id in calls] == calls
assert not {"fastapi", "pydantic", "httpx2"} & set(sys.modules)
assert not child or os.waitpid(child, 0)[1] == 0
"""


def test_a_forked_child_has_connections_of_its_own(server):
    environment = os.environ | {"LONGSHADOW_TOKEN": server.token("agent")}
    subprocess.run([sys.executable, "-c", FORKING, server.url], env=environment, check=True, timeout=120)
    assert len(logged(server, facts.Called)) == 30
