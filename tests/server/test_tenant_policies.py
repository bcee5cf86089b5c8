"""A tenant's own policy, laid over the server's."""

import os
import time
import tomllib

import pytest
from serving import need_server, serving, wait_for

from longshadow import Guard, PolicyError
from longshadow.memory import NoteError
from longshadow.store import upkeep

need_server()
from longshadow.server import app  # noqa: E402
from longshadow.server.operations import reloading  # noqa: E402

SERVERS = '[commands]\ndeny = ["sudo"]\n'
ASKS = '[approval]\nalways_ask = ["send"]\n'
MAIL = ("send_email", {"to": "kim@example.com"})


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.03)
    monkeypatch.setattr(reloading, "SETTLE_SECONDS", 0.1)

    def start(servers=SERVERS, **tenants):
        (tmp_path / "tenants").mkdir()
        (tmp_path / "policy.toml").write_text(servers)
        for tenant, text in tenants.items():
            (tmp_path / f"tenants/{tenant}.toml").write_text(text)
        folders = {"policy": str(tmp_path / "policy.toml"), "tenant_policies": str(tmp_path / "tenants")}
        return serving(tmp_path / "s.db", **folders)

    return start


def decision(server, tenant, tool, arguments):
    with Guard(server=server.url, token=server.token("agent", "mailer", tenant)) as guard:
        session = guard.session(os.urandom(4).hex())
        session.user("Send an email to kim@example.com.")
        return session.check(tool, arguments).decision


def test_it_binds_its_tenant_only_and_the_servers_binds_all(start):
    with start(acme=f'{ASKS}[commands]\ndeny = ["make"]\n') as server:
        for tenant, expected in (("acme", ["ask", "deny", "deny"]), ("other", ["allow", "allow", "deny"])):
            calls = (MAIL, ("bash", {"command": "make"}), ("bash", {"command": "sudo ls"}))
            assert [decision(server, tenant, *call) for call in calls] == expected


def test_a_client_is_told_and_pulls_only_its_own(start):
    with start(acme='profile = "strict"\n[trust]\nhosts = ["wiki.acme.example"]\n') as server:
        for tenant, profile, hosts in (("acme", "strict", ["wiki.acme.example"]), ("other", "balanced", [])):
            client = server.client("agent", tenant=tenant)
            pulled = tomllib.loads(client.post("/v1/sync", json={"origin": "0" * 16}).json()["policy"])
            assert (client.get("/v1/me").json()["profile"], pulled.get("trust", {}).get("hosts", [])) == (
                profile,
                hosts,
            )


def test_notes_and_retention_follow_it(start, monkeypatch):
    with start(acme='[memory.spaces.team]\nwriters = ["lead"]\n[storage]\nretention_days = 1\n') as server:
        sessions = {name: server.service.guard.session("s", agent="mailer", tenant=name) for name in ("acme", "other")}
        for session in sessions.values():
            session.user("Remember that lunch is at one.")
        sessions["other"].memory("team").write("Lunch is at one.")
        with pytest.raises(NoteError, match="writers"):
            sessions["acme"].memory("team").write("Lunch is at one.")
        server.service.jobs.stop()
        later = time.time() + 2 * 86400
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            app._apply_retention(server.service)
        assert [session.tenant for session in upkeep.sessions(server.service.database)] == ["other"]


def test_a_tenants_reader_takes_nothing_from_the_servers(start):
    reader = '[reader]\nurl = "http://127.0.0.1:9/{0}"\nmodel = "{0}"\n'
    with start(reader.format("ours") + 'key_variable = "OUR_KEY"\n', acme=reader.format("theirs")) as server:
        engine = server.service.engine
        who = {name: server.service.guard.session("s", tenant=name)._who for name in ("acme", "other")}
        settings = [engine.lookups(who[name])._readers.settings for name in ("acme", "other", "acme")]
    assert [(each.model, each.key_variable == "OUR_KEY") for each in settings] == [
        ("theirs", False),
        ("ours", True),
        ("theirs", False),
    ]


def test_new_changed_and_bad_files_are_followed(start, tmp_path):
    with start() as server:
        (file := tmp_path / "tenants/acme.toml").write_text(ASKS)
        wait_for(lambda: decision(server, "acme", *MAIL) == "ask")
        (tmp_path / "policy.toml").write_text('[commands]\ndeny = ["make"]\n')
        wait_for(lambda: decision(server, "acme", "bash", {"command": "make"}) == "deny")
        file.write_text("[aproval]\n")
        wait_for(lambda: server.client().get("/health").json()["policy"] == "refused")
        assert decision(server, "acme", *MAIL) == "ask"
        other = server.client("viewer", tenant="other")
        assert "acme" not in other.get("/metrics").text + other.get("/v1/alerts").text
        file.write_text("# as the server's\n")
        wait_for(lambda: decision(server, "acme", *MAIL) == "allow")


@pytest.mark.parametrize("text", ["[aproval]\n", "[review]\nbaselines = true\n"])
def test_a_bad_one_stops_the_start(start, text):
    with pytest.raises(PolicyError, match=r"acme\.toml"), start(acme=text):
        pass
