import os
import subprocess
import sys
from pathlib import Path

import pytest
from alerting import Webhook, delivered, files, session_of, waiting
from serving import need_server, serve_process, serving, wait_for

from longshadow import Guard
from longshadow.runtime.review.follow import unread

need_server()
from longshadow.server.operations import reloading  # noqa: E402

ASKS = '[approval]\nalways_ask = ["send"]\n[budget]\ncalls = 100000\n'
BASELINES = "[review]\nbaselines = true\n"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.03)
    monkeypatch.setattr(reloading, "SETTLE_SECONDS", 0.1)


def decision(server):
    return session_of(server, os.urandom(4).hex()).check("send_email", {"to": "kim@example.com"}).decision


def health(server, key):
    return server.client().get("/health").json()[key]


def in_place(path, text):
    path.write_text(text)


def by_rename(path, text):
    path.with_name("new").write_text(text)
    os.utime(path.with_name("new"), ns=(0, path.stat().st_mtime_ns))
    path.with_name("new").replace(path)


def by_link(path, text):
    target = path.with_name(os.urandom(4).hex())
    target.write_text(text)
    path.with_name("link").symlink_to(target)
    path.with_name("link").replace(path)


@pytest.mark.parametrize("save", [in_place, by_rename, by_link])
def test_every_replica_follows_the_policy(tmp_path, save):
    settings = files(tmp_path, "", "# nothing yet\n")
    with serving(tmp_path / "s.db", **settings) as one, serving(tmp_path / "s.db", **settings) as other:
        assert decision(one) == "allow"
        for text, wanted in ((ASKS, "ask"), (ASKS.replace("send", "read"), "allow")):
            save(tmp_path / "policy.toml", text)
            wait_for(lambda wanted=wanted: decision(one) == decision(other) == wanted)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("[aproval]\n", "Did you mean 'approval'?"),
        (None, "cannot be read"),
        ("", "half-written"),
        (ASKS[:10], "half-written"),
        (ASKS[:-4], "half-written"),
        ('[review]\nforecast = "/nowhere/model.json"\n', "model"),
    ],
)
def test_a_bad_policy_leaves_the_old_one_and_says_so(tmp_path, text, why, caplog, monkeypatch):
    monkeypatch.setattr(reloading, "SETTLE_IF_SHORTENED_SECONDS", 0.1)  # the next test has that wait
    path = tmp_path / "policy.toml"
    with Webhook() as hook:
        settings = files(tmp_path, f'[routes.r]\nurl = "{hook.url}"\nonly = ["bad-file"]', ASKS)
        with serving(tmp_path / "s.db", **settings) as server, serving(tmp_path / "s.db", **settings) as other:
            path.unlink() if text is None else path.write_text(text)
            assert why in hook.wait(1)[0]["message"]
            wait_for(lambda: health(server, "policy") == health(other, "policy") == "refused")
            assert (decision(server), health(server, "status")) == ("ask", "degraded")
            assert why in caplog.text
            by_link(path, "# the defaults\n")
            wait_for(lambda: decision(server) == decision(other) == "allow")
            hook.wait(2)
            delivered(server)
            assert health(server, "policy") == "ok"
    assert hook.titles() == ["[red] The policy was refused", "[ended] The policy was refused"]


def test_a_file_cut_at_a_line_is_given_time_to_be_finished(tmp_path, monkeypatch):
    path, loaded, clock = tmp_path / "policy.toml", [], [0.0]
    monkeypatch.setattr(reloading, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    path.write_text(ASKS)
    file = reloading.FollowedFile("policy", str(path), lambda _: lambda: loaded.append(path.read_text()))
    file.poll()
    path.write_text("[approval]\n")
    for clock[0] in (1, 5, 10):
        file.poll()
    assert loaded == [ASKS]
    clock[0] = 11
    file.poll()
    assert loaded == [ASKS, "[approval]\n"]


def test_the_alerts_file_reloads_and_a_bad_one_is_reported_through_the_old(tmp_path):
    with Webhook() as hook:
        old = f'[routes.old]\nurl = "{hook.url}"\n'
        with serving(tmp_path / "s.db", **files(tmp_path, old)) as server:
            by_rename(tmp_path / "alerts.toml", "[routes.new]\nuri = 1\n")
            assert "routes[.]new[.]uri: unknown key" in hook.wait(1)[0]["message"]
            assert health(server, "alerts") == "refused"
            by_rename(tmp_path / "alerts.toml", f'{old}[routes.new]\nurl = "{hook.url}/new"\n')
            assert hook.wait(2)[1]["title"] == "[ended] The alerts file was refused"
            waiting(session_of(server))
            assert hook.wait(1, "/hook/new")[0]["alert"]["source"] == "approval"


def test_the_review_lane_follows_the_policy(tmp_path):
    with serving(tmp_path / "s.db", **files(tmp_path, "", "# none\n")) as server:
        engine = server.service.engine
        by_rename(tmp_path / "policy.toml", BASELINES)
        wait_for(lambda: engine.policy.review.baselines)
        decision(server)
        assert server.service.guard.wait_for_review() and unread(engine, "signals", 0) == []
        by_rename(tmp_path / "policy.toml", "# none\n")
        wait_for(lambda: not engine.policy.review.baselines)
        decision(server)
        assert server.service.guard.wait_for_review() and len(unread(engine, "signals", 0)) == 1


def test_what_a_dead_replica_left_unreviewed_is_picked_up(tmp_path, location, monkeypatch):
    monkeypatch.setattr(reloading, "ABANDONED_SECONDS", 0.2)
    settings = files(tmp_path, "", BASELINES)
    with Guard(settings["policy"], location, background=False) as dead:
        dead.session("left").check("read_inbox")
        assert len(unread(dead._engine, "signals", 0)) == 1
    with serving(location, **settings) as server:
        wait_for(lambda: not unread(server.service.engine, "signals", 0))


def test_a_policy_made_after_the_start_is_taken_up(tmp_path):
    with serve_process() as process:
        made = subprocess.run(
            [sys.executable, "-m", "longshadow", "token", "create", "mailer", "--role", "agent"],
            capture_output=True,
            text=True,
        )
        with Guard(server=process.url, token=max(made.stdout.split(), key=len)) as guard:

            def decided():
                (session := guard.session(os.urandom(4).hex())).user("Send an email to kim@example.com")
                return session.check("send_email", {"to": "kim@example.com"}).decision

            assert decided() == "allow"
            Path(os.environ["LONGSHADOW_HOME"], "longshadow.toml").write_text(ASKS)
            wait_for(lambda: decided() == "ask", 15)


def test_an_awaited_policy_is_a_fault_only_once_it_has_been_there(tmp_path):
    path = tmp_path / "policy.toml"
    with serving(tmp_path / "s.db", awaited_policy=str(path)) as server:
        well = health(server, "policy")
        path.write_text(ASKS)
        wait_for(lambda: decision(server) == "ask")
        assert health(server, "policy") == well
        path.unlink()
        wait_for(lambda: health(server, "policy") != well)
        assert decision(server) == "ask"
