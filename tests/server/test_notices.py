"""Notices as real receivers get them: over TLS, by e-mail, in Slack's format, and when the receiver is slow."""

import pytest
from alerting import Mailbox, Webhook, delivered, files, session_of, waiting, watch
from server.test_alerts import attempts, route
from serving import serving, wait_for
from tls import certified

from longshadow.server.operations import notices, outbox

TITLE = "A call waits for approval (mailer)"


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "LONGEST_RETRY_SECONDS", 0.2)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    return certified(tmp_path)


def test_an_alert_and_its_end_reach_a_webhook_slack_and_a_mailbox_over_tls(tmp_path, certificate, monkeypatch, caplog):
    from aiosmtpd.smtp import AuthResult
    from apprise.plugins.slack import NotifySlack

    def log_in(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"guard", b"canary/pass"), handled=False)

    tls, trusted = certificate
    smtp = {"tls_context": tls, "require_starttls": True, "auth_required": True, "authenticator": log_in}
    with Webhook(tls) as hook, Mailbox(**smtp) as mailbox:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"https://{hook.address}/services")
        monkeypatch.setenv("PASSWORD", "canary%2Fpass")
        routes = route("hook", hook.url) + route("slack", "slack://T1/B2/C3")
        routes += route("mail", mailbox.url.replace("mailto://", "mailtos://guard:${PASSWORD}@"))
        with serving(tmp_path / "s.db", **files(tmp_path, routes)) as server:
            verdict = waiting(session_of(server))
            wait_for(lambda: min(attempts(server).values(), default=0))
            assert not hook.requests and not mailbox.mail  # nobody vouches for the certificate yet
            for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
                monkeypatch.setenv(name, trusted)
            server.service.guard.reject(verdict.request_id, by="kim")
            watch(server)
            (alert,) = delivered(server)
    titles = [f"[amber] {TITLE}", f"[ended] {TITLE}"]
    assert hook.titles() == titles
    assert [(each["alert"]["id"], each["alert"]["state"]) for each in hook.messages()] == [
        (alert.id, "open"),
        (alert.id, "ended"),
    ]
    opened, ended = (message["attachments"][0] for message in hook.messages("/services/T1/B2/C3"))
    assert [opened["title"], ended["title"]] == titles and opened["color"] != ended["color"]
    assert f"{server.url}/approvals" in opened["text"]
    assert [(to, mail["Subject"]) for to, mail in mailbox.mail] == [(["oncall@example.com"], each) for each in titles]
    assert "canary" not in "".join(each.getMessage() for each in caplog.records if each.name == "longshadow.alerts")


def test_a_webhook_that_answers_in_six_seconds_gets_a_notice_once(tmp_path):
    with Webhook() as hook, serving(tmp_path / "s.db", **files(tmp_path, route("hook", hook.url))) as server:
        hook.seconds = 6
        waiting(session_of(server))
        delivered(server)
        assert hook.titles() == [f"[amber] {TITLE}"]


def test_a_route_may_set_its_own_wait_and_a_late_answer_is_named():
    assert notices.patience("json://127.0.0.1/?rto=600") > 600
    assert notices.destination(Mailbox().url).socket_connect_timeout == notices.ANSWER_SECONDS
    with Webhook() as hook:
        hook.seconds = 1
        why = notices.send(f"{hook.url}?rto=0.1", notices.Notice("Title", "Body", notices.Severity.RED))
    assert why.startswith("it did not answer in 0.1 s")
