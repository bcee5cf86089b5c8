import time

import pytest
from alerting import Webhook, alerts_of, delivered, denied, files, session_of, watch
from serving import serving, wait_for

from longshadow.core.model.events import ToolResult

LEAK = "memory slope over 10 MB/hour for 3 windows is amber; with errors over 5% it is red"


def watching(tmp_path, threshold, more=""):
    return files(tmp_path, f'calm_minutes = 0\n[watches.w]\nwindow_minutes = 1\nthreshold = "{threshold}"\n{more}')


def report(client, values_at, minutes=7):
    """A report for each of the last minutes, and the next, so that it does not matter when the minute turns."""
    now = time.time()
    for minute in range(-minutes, 2):
        body = {"values": values_at(minute), "time": now + 60 * minute}
        assert client.post("/v1/samples", json=body).status_code == 204


def open_now(server, tenant=""):
    watch(server)
    return {alert.agent: alert.severity for alert in alerts_of(server, tenant) if alert.ended is None}


def test_a_leak_is_amber_then_red_with_errors_and_then_recovers(tmp_path, location):
    with Webhook() as hook:
        routes = f'[routes.all]\nurl = "{hook.url}"\n[routes.pager]\nurl = "{hook.url}/red"\nseverities = ["red"]'
        with serving(location, **watching(tmp_path, LEAK, routes)) as server:
            leaky = server.client("agent", "leaky")
            report(leaky, lambda minute: {"memory": 500 + minute / 2})
            report(server.client("agent", "slow"), lambda minute: {"memory": 500 + minute / 10})
            report(server.client("agent", "one-jump"), lambda minute: {"memory": 500 if minute < -2 else 900})
            report(server.client("agent", "slow", "acme"), lambda minute: {"memory": 500 + 9 * minute})
            assert open_now(server) == open_now(server) == {"leaky": "amber"}
            assert "memory slope 30 MB/hour" in hook.wait(1)[0]["message"]
            session = session_of(server, agent="leaky")
            for minute in range(-3, 2):
                for number in range(10):
                    result = ToolResult("c", "", number == 0, time=time.time() + 60 * minute)
                    server.service.engine.take(session._who, result)
            assert open_now(server) == {"leaky": "red"}
            assert "errors 10%" in hook.wait(2)[1]["message"]
            report(leaky, lambda minute: {"memory": 500 - minute / 2})
            assert open_now(server) == {}
            assert delivered(server)[0].ending.startswith("Recovered")
            assert alerts_of(server, "acme") == []
    assert [title.split()[0] for title in hook.titles()] == ["[amber]", "[red]", "[ended]"]
    assert [title.split()[0] for title in hook.titles("/hook/red")] == ["[red]", "[ended]"]


@pytest.mark.parametrize(
    ("threshold", "bad", "good"),
    [
        ("toxicity over 0.5 is red", {"toxicity": 0.8}, {"toxicity": 0.1}),
        ("negative feedback over 20% for 2 windows is red", {"negative_feedback": True}, {"negative_feedback": False}),
        ("cpu peak over 90% is red", {"cpu": 99}, {"cpu": 50}),
        ("queue depth over 100 jobs is red", {"queue_depth": 101}, {"queue_depth": 100}),
        ("threads over 50 or toxicity over 0.5 is red", {"threads": 51}, {"threads": 5}),
    ],
)
def test_reported_values_alert_for_their_own_tenant_and_agent(tmp_path, threshold, bad, good):
    settings = watching(tmp_path, threshold, 'tenant = "*"\n[metrics]\nqueue_depth = "jobs"')
    with serving(tmp_path / "s.db", **settings) as server:
        report(server.client("agent", "a", "acme"), lambda _: bad, 4)
        report(server.client("agent", "b", "acme"), lambda _: good, 4)
        report(server.client("agent", "a", "other"), lambda _: good, 4)
        assert (open_now(server, "acme"), open_now(server, "other")) == ({"a": "red"}, {})


def test_the_guards_own_counts_alert_and_a_metric_that_stops_is_no_recovery(tmp_path):
    more = '[watches.t]\nthreshold = "toxicity over 0.5 is red"\n[events]\ndenial = "off"'
    settings = watching(tmp_path, "denials at least 1 and unvouched target findings over 0 is amber", more)
    with serving(tmp_path / "s.db", **settings) as server:
        server.service.jobs.stop()
        denied(session_of(server))
        server.client("agent").post("/v1/samples", json={"values": {"toxicity": 1}})
        with server.service.database.transaction() as connection:
            (logged,) = connection.execute("SELECT max(time) FROM events").fetchone()
        for later in (70, 130, 900):
            watch(server, now=logged // 60 * 60 + later)
        endings = {alert.source: alert.ending for alert in alerts_of(server)}
        assert endings == {"t": "It is no longer measured.", "w": "Recovered: denials 0, unvouched target findings 0."}


def test_a_missing_heartbeat_alerts_but_signing_off_does_not(tmp_path, location):
    settings = watching(tmp_path, "silence over 5 minutes is red", 'agents = ["dies", "leaves", "never-starts"]')
    with serving(location, **settings) as server:
        dies, leaves = server.client("agent", "dies"), server.client("agent", "leaves")
        dies.post("/v1/samples", json={})
        leaves.post("/v1/samples", json={"final": True})
        server.client("agent", "unwatched").post("/v1/samples", json={})
        assert open_now(server) == {}
        with server.service.database.transaction() as connection:
            connection.execute("UPDATE heartbeats SET silent_since = silent_since - 301")
        assert open_now(server) == {"dies": "red", "never-starts": "red"}
        dies.post("/v1/samples", json={})
        assert open_now(server) == {"never-starts": "red"}


def test_the_servers_own_outage_is_not_the_agents_silence(tmp_path):
    with serving(tmp_path / "s.db", **watching(tmp_path, "silence over 5 minutes is red")) as server:
        server.service.jobs.stop()
        server.client("agent").post("/v1/samples", json={})
        watch(server, now=(start := time.time()))
        for seconds in range(3600, 3600 + 300, 30):
            watch(server, now=start + seconds)
        assert alerts_of(server) == []
        watch(server, now=start + 3600 + 301)
        assert len(alerts_of(server)) == 1


def test_the_job_itself_raises_the_alert(tmp_path, monkeypatch):
    monkeypatch.setattr("longshadow.server.operations.watching.ROUND_SECONDS", 0.2)
    with serving(tmp_path / "s.db", **watching(tmp_path, "silence over 0.005 minutes is red")) as server:
        server.client("agent").post("/v1/samples", json={})
        assert wait_for(lambda: alerts_of(server))[0].agent == "agent"


def test_a_flapping_metric_stays_one_alert(tmp_path):
    settings = files(tmp_path, '[watches.w]\nwindow_minutes = 1\nthreshold = "cpu over 90 is amber"')
    with serving(tmp_path / "s.db", **settings) as server:
        server.service.jobs.stop()
        report(server.client("agent"), lambda minute: {"cpu": 100 * (minute % 2)}, 12)
        for minute in range(-10, 0):
            watch(server, now=time.time() + 60 * minute)
        assert [alert.ended for alert in alerts_of(server)] == [None]


def test_what_an_agent_can_store_is_bounded(server):
    agent = server.client("agent")
    refused = {
        '{"values": {"made_up": 1}}': "'made_up' is not a metric",
        '{"values": {"cpu": 1, "calls": 1}}': "'calls' is not a metric",
        '{"values": {"\\ud800": 1}}': "",
        '{"values": {"toxicity": 7}}': "from 0 to 1",
        '{"values": {"memory": NaN}}': "must be a number",
        '{"values": {"memory": 1e999}}': "must be a number",
        '{"values": {"memory": -1}}': "must be a number",
        '{"values": {"memory": 1' + "0" * 400 + "}}": "",
        '{"values": {"memory": "1"}}': "memory",
        '{"time": 1}': "six hours",
        '{"time": 1e300}': "six hours",
        '{"memory": 1}': "memory",
    }
    for body, why in refused.items():
        answer = agent.post("/v1/samples", content=body, headers={"Content-Type": "application/json"})
        assert answer.status_code == 422 and why in answer.json()["detail"], body
    assert agent.post("/v1/samples", json={"agent": "another"}).status_code == 403
    for _ in range(30):
        agent.post("/v1/samples", json={"values": {"memory": 1}, "time": time.time() // 3600 * 3600})
    with server.service.database.transaction() as connection:
        assert connection.execute("SELECT count(*), sum(samples) FROM tallies").fetchone() == (2, 60)


def test_an_agent_reports_with_one_call(server):
    from longshadow import Guard
    from longshadow.core.model.errors import LongshadowError
    from longshadow.store.server import heartbeats

    def reporting():
        with server.service.database.transaction(write=False) as connection:
            return list(heartbeats.latest(connection, ""))

    with Guard(server=server.url, token=server.token("agent", "mailer")) as guard:
        guard.send_samples(memory=512, toxicity=0.02, negative_feedback=False)
        assert reporting() == ["mailer"]
        with pytest.raises(LongshadowError, match="not a metric"):
            guard.send_samples(memroy=1)
        guard.send_samples(final=True)
        assert reporting() == []
