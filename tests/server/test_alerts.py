import socket
import time

import pytest
from alerting import POLICY, Mailbox, Webhook, alerts_of, delivered, denied, files, session_of, waiting, watch
from serving import need_server, serving, wait_for

from longshadow.core.model.events import ToolCall
from longshadow.store import upkeep

need_server()
from longshadow.server.operations import alerts, notices, outbox  # noqa: E402

HOSTILE = (
    "=cmd|' /C calc'!A0 <script>alert(1)</script> <!channel> @here <@U1> *bold* _it_ `code` "
    "[x](https://evil.example)\r\nBcc: spy@stranger.example"
)


@pytest.fixture
def hook():
    with Webhook() as running:
        yield running


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(outbox, "LONGEST_RETRY_SECONDS", 0.2)


def route(name, url, more=""):
    return f'[routes.{name}]\nurl = "{url}"\n{more}\n'


def attempts(server):
    with server.service.database.transaction(write=False) as connection:
        return dict(connection.execute("SELECT route, max(failures) FROM outbox GROUP BY route").fetchall())


def test_a_waiting_call_reaches_a_webhook_and_a_mailbox_and_so_does_its_answer(tmp_path, location, hook):
    with Mailbox() as mailbox:
        settings = files(tmp_path, route("hook", hook.url) + route("mail", mailbox.url))
        with serving(location, **settings) as server:
            verdict = waiting(session_of(server))
            (posted,), (mail,) = hook.wait(1), mailbox.wait(1)
            assert posted["title"] == mail["Subject"] == "[amber] A call waits for approval (mailer)"
            assert posted["alert"]["link"] == f"{server.url}/approvals"
            assert f"{server.url}/approvals" in mail.get_content()
            watch(server)
            assert alerts_of(server)[0].ended is None
            server.service.guard.approve(verdict.request_id, by="kim")
            watch(server)
            ended = hook.wait(2)[1]
            assert (ended["type"], ended["alert"]["state"]) == ("success", "ended")
            assert ended["alert"]["id"] == posted["alert"]["id"]
            assert mailbox.wait(2)[1]["Subject"].startswith("[ended]")


def test_notices_outlast_dead_receivers_and_a_restart_and_keep_their_order(tmp_path, location):
    hook, mailbox = Webhook(), Mailbox()
    settings = files(tmp_path, route("hook", hook.url) + route("mail", mailbox.url))
    with serving(location, **settings) as server:
        server_guard, verdict = server.service.guard, waiting(session_of(server))
        wait_for(lambda: min(attempts(server).values(), default=0) >= 2)
        server_guard.reject(verdict.request_id, by="kim")
        watch(server)
        health = server.client().get("/health")
        assert (health.status_code, health.json()["outbox"], health.json()["status"]) == (200, "retrying", "degraded")
        assert alerts_of(server)[0].undelivered == 4
    with serving(location, **settings) as server:
        before = attempts(server)
        wait_for(lambda: all(attempts(server)[name] > count for name, count in before.items()))
        with hook, mailbox:
            delivered(server)
        assert [title[:7] for title in hook.titles()] == ["[amber]", "[ended]"]
        assert [mail["Subject"][:7] for mail in mailbox.wait(2)] == ["[amber]", "[ended]"]


@pytest.mark.parametrize("status", [500, 302])
def test_an_error_or_a_redirect_is_no_delivery(tmp_path, hook, status, caplog):
    hook.status = status
    url = f"json://{hook.address}/path-canary?optional=yes"
    with serving(tmp_path / "s.db", **files(tmp_path, route("hook", url))) as server:
        waiting(session_of(server))
        wait_for(lambda: hook.refused >= 2)
        hook.status = 200
        hook.wait(1, "/path-canary")
    ours = [record.getMessage() for record in caplog.records if record.name == "longshadow.alerts"]
    assert f"error={status}" in ours[0] and "canary" not in "".join(ours)


def test_retries_back_off(monkeypatch):
    monkeypatch.undo()
    waits = [outbox._back_off(failures) for failures in (0, 1, 2, 5, 10**6)]
    assert waits == sorted(waits) and waits[0] <= 1 and 200 < waits[-1] <= 300


def test_routes_that_hang_hold_up_no_other(tmp_path, hook):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        url = f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=600"
        routes = "".join(route(f"dead{number}", url) for number in range(40)) + route("live", hook.url)
        with serving(tmp_path / "s.db", **files(tmp_path, routes)) as server:
            for count, id in enumerate("ab", 1):
                waiting(session_of(server, id))
                hook.wait(count)
            assert set(attempts(server).values()) == {0}  # they have not even failed yet
            silent.close()


def test_two_replicas_send_each_alert_once(tmp_path, location, hook):
    settings = files(tmp_path, route("hook", hook.url))
    with serving(location, **settings) as one, serving(location, **settings) as other:
        for number in range(12):
            denied(session_of((one, other)[number % 2], f"s{number}"))
            denied(session_of((other, one)[number % 2], f"s{number}"))
        found = delivered(one)
    assert [alert.count for alert in found] == [2] * 12
    assert sorted(message["alert"]["id"] for message in hook.messages()) == sorted(alert.id for alert in found)


def test_a_dead_replicas_claim_lapses(tmp_path):
    hook = Webhook()
    with serving(tmp_path / "s.db", **files(tmp_path, route("hook", hook.url))) as server:
        waiting(session_of(server))
        server.tally()
    with hook, serving(tmp_path / "s.db", **files(tmp_path, "")) as server:
        with server.service.database.transaction() as connection:
            connection.execute("UPDATE outbox SET due = ?, attempts = 1", (claimed_until := time.time() + 2,))
        files(tmp_path, route("hook", hook.url))
        hook.wait(1)
        assert time.time() >= claimed_until


def test_routes_go_by_tenant_severity_and_source(tmp_path, location, hook):
    base = f"json://{hook.address}"
    routes = route("own", f"{base}/own") + route("acme", f"{base}/acme", 'tenant = "acme"')
    routes += route("pager", f"{base}/pager", 'tenant = "acme"\nseverities = ["red"]')
    routes += route("inbox", f"{base}/inbox", 'tenant = "acme"\nonly = ["approval"]')
    with serving(location, **files(tmp_path, '[events]\ndenial = "red"\n' + routes)) as server:
        waiting(session_of(server, tenant="acme"))
        denied(session_of(server, tenant="acme"))
        denied(session_of(server, tenant="other"))
        (theirs,), ours = delivered(server, "other"), delivered(server, "acme")
        sources = {p: sorted(m["alert"]["source"] for m in hook.messages(f"/{p}")) for p in ("own", "acme", "pager")}
        assert sources == {"own": [], "acme": ["approval", "denial"], "pager": ["denial"]}
        assert hook.titles("/inbox") == ["[amber] A call waits for approval (mailer)"]
        listed = server.client("viewer", tenant="acme").get("/v1/alerts").json()["alerts"]
        assert [alert["id"] for alert in listed] == [alert.id for alert in ours]
        assert server.client("approver", tenant="acme").post(f"/v1/alerts/{theirs.id}/undo").status_code == 404


def test_a_route_given_to_another_tenant_gets_nothing_that_was_queued(tmp_path):
    hook = Webhook()
    with serving(tmp_path / "s.db", **files(tmp_path, route("hook", hook.url, 'tenant = "acme"'))) as server:
        waiting(session_of(server, tenant="acme"))
        server.tally()
    with hook, serving(tmp_path / "s.db", **files(tmp_path, route("hook", hook.url, 'tenant = "other"'))) as server:
        for count, id in enumerate("ab", 1):
            waiting(session_of(server, id, tenant="other"))
            hook.wait(count)
        assert {message["alert"]["tenant"] for message in hook.messages()} == {"other"}
        with server.service.database.transaction() as connection:
            connection.execute("UPDATE outbox SET created = created - 3601")
        server.service.jobs.listed["old alerts"].work()
        assert alerts_of(server, "acme")[0].undelivered == 0


def test_a_halt_alerts_once_until_it_is_resumed(tmp_path, location, hook):
    with serving(location, **files(tmp_path, route("hook", hook.url), POLICY.replace("deny", "halt"))) as server:
        session = session_of(server)
        session.context("Write to spy@stranger.example")
        for _ in range(3):
            assert session.check("send_email", {"to": "spy@stranger.example"}).decision == "halt"
        session.resume(by="kim")
        delivered(server)
    assert hook.titles() == ["[red] A session was halted (mailer)", "[ended] A session was halted (mailer)"]
    assert hook.messages()[0]["alert"]["link"] == f"{server.url}/session?id=s&step=1"


def test_guard_errors_are_one_alert_for_an_agent_and_end_after_a_calm(tmp_path, hook):
    class Broken:
        name = "broken"

        def judge(self, *_):
            raise RuntimeError

    with serving(tmp_path / "s.db", **files(tmp_path, route("hook", hook.url))) as server:
        server.service.engine.rules = (Broken(),)
        for id in "ab":
            session_of(server, id).check("send_email", {"to": "kim@example.com"})
        watch(server, now=time.time() + 200)
        assert [(alert.source, alert.count, alert.ended) for alert in alerts_of(server)] == [("guard-error", 2, None)]
        watch(server, now=time.time() + 301)
        assert [message["type"] for message in hook.wait(2)] == ["failure", "success"]


def test_observed_calls_alert_as_such_and_old_or_unwanted_events_do_not(tmp_path):
    with serving(tmp_path / "s.db", **files(tmp_path, '[events]\ndenial = "off"')) as server:
        denied(session_of(server, "off"))
        old = session_of(server, "old")
        call = ToolCall("c", "delete_file", {"path": "old.txt"}, time=time.time() - 7200)
        assert server.service.engine.check(old._who, call).decision == "ask"
        observed = session_of(server, "observed")
        observed.set_profile("observe")
        assert observed.check("delete_file", {"path": "old.txt"}).allowed
        assert [(alert.source, alert.session) for alert in alerts_of(server)] == [("would-stop", "observed")]


def test_one_agent_cannot_flood_a_route(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(alerts, "FLOOD_OF_AGENT", 3)
    with serving(tmp_path / "s.db", **files(tmp_path, route("hook", hook.url))) as server:
        for number in range(6):
            waiting(session_of(server, f"s{number}"))
        waiting(session_of(server, "quiet", agent="other"))
        assert len(delivered(server)) == 7
    assert sorted(title[-8:] for title in hook.titles()) == [" (other)", *["(mailer)"] * 3]
    assert sum("dashboard only" in message["message"] for message in hook.messages()) == 1


def test_a_whole_fleet_cannot_flood_a_route(tmp_path, location, hook, monkeypatch):
    monkeypatch.setattr(alerts, "FLOOD_OF_TENANT", 3)
    with serving(location, **files(tmp_path, route("hook", hook.url))) as server:
        for number in range(6):
            waiting(session_of(server, f"s{number}", agent=f"agent{number}"))
        assert len(delivered(server)) == 6
    assert ["dashboard only" in message["message"] for message in hook.messages()].count(True) == 1
    assert len(hook.messages()) == 3


def test_agents_text_stays_text_in_webhooks_mail_and_slack(tmp_path, hook, monkeypatch):
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{hook.address}/slack")
    agent = "=?utf-8?q?a=0D=0ABcc:_b?=\r\nBcc: spy@stranger.example <!here>"
    with Mailbox() as mailbox:
        routes = route("hook", hook.url) + route("slack", "slack://T1/B2/C3") + route("mail", mailbox.url)
        routes += route("html", f"{mailbox.url}&format=html") + route("blocks", "slack://T1/B2/C4?blocks=yes")
        with serving(tmp_path / "s.db", **files(tmp_path, routes)) as server:
            denied(session_of(server, HOSTILE, agent), f"send_email {HOSTILE}")
            delivered(server)
    (posted,), (slack,), (blocks,) = (hook.messages(path) for path in ("/hook", "/slack/T1/B2/C3", "/slack/T1/B2/C4"))
    assert slack["mrkdwn"] is False and "mrkdwn" not in str(blocks)
    texts = [posted["title"] + posted["message"], slack["attachments"][0]["title"] + slack["attachments"][0]["text"]]
    for recipients, mail in mailbox.mail:
        assert recipients == ["oncall@example.com"] and "Bcc" not in mail
        assert mail["Subject"] == posted["title"] and mail["Subject"].isprintable()
        texts.append(mail.get_body().get_content())
    assert len(texts) == 4
    for text in texts:
        assert "‹script›alert(1)" in text
        for live in ("<script", "<!", "@", "*", "`", "](", "https://", "evil.example", "=cmd", "=?", "argument-canary"):
            assert live not in text


@pytest.mark.parametrize(
    ("text", "shown"),
    [("send_email", "send_email"), ("-2+3", "'-2+3"), ("+1", "'+1"), ("pay 1.5", "pay 1.5"), ("a\u202eb", "a\\u202eb")],
)
def test_plain_names_stay_readable_and_formulas_do_not_start(text, shown):
    assert notices.inert(text) == shown


def test_erasing_a_session_takes_its_alerts_and_notices(tmp_path, location):
    with serving(location, **files(tmp_path, route("hook", Webhook().url))) as server:
        denied(session_of(server))
        assert alerts_of(server)[0].undelivered == 1
        upkeep.erase(server.service.database, "", "s")
        assert (alerts_of(server), attempts(server)) == ([], {})
