import json
import os
import re
import socket
import sqlite3
import threading

import pytest
from alerting import Webhook, denied, files, session_of, waiting
from postgres import Cluster
from serving import need_server, serve_process, serving, wait_for

from longshadow import Decision, Finding, Guard, Verdict
from longshadow.core.model.effects import Effect
from longshadow.core.shadow.facts import Called
from longshadow.core.shadow.state import CallRecord, Progress

need_server()
import httpx2  # noqa: E402
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest  # noqa: E402
from prometheus_client.parser import text_string_to_metric_families  # noqa: E402

from longshadow.server.operations import health, logs, metrics, outbox  # noqa: E402
from longshadow.store.server.tokens import Role, Tokens  # noqa: E402

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(health, "REMEMBER_SECONDS", 0)
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


def scraped(client):
    answer = client.get("/metrics")
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
    families = text_string_to_metric_families(answer.text)
    return {(s.name.removeprefix("longshadow_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_health_is_a_few_words_and_names_nobody(tmp_path, location):
    with serving(location, **files(tmp_path, "")) as server:
        denied(session_of(server, tenant="acme"))
        words = dict.fromkeys(("status", "store", "policy", "alerts", "jobs", "outbox"), "ok")
        assert server.client().get("/health").json() == words
        server.service.jobs.listed["outbox"].work = lambda: 1 / 0
        wait_for(lambda: server.client().get("/health").json() == words | {"status": "degraded", "jobs": "failing"})


def test_health_answers_while_the_store_hangs_and_an_alert_goes_round_it(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(outbox, "STORE_DOWN_SECONDS", 0.1)
    with Webhook() as hook, serving(tmp_path / "s.db", **files(tmp_path, f'[routes.r]\nurl = "{hook.url}"')) as server:
        client = server.client()
        with server.service.database.transaction():  # every other thread now waits, with no time limit
            threads = threading.active_count()
            assert [client.get("/health").status_code for _ in range(30)][1:] == [503] * 29
            assert threading.active_count() <= threads + 5
            hook.wait(1)
        wait_for(lambda: client.get("/health").status_code == 200)
        assert [m["title"] for m in hook.wait(2)] == ["[red] The store is down", "[ended] The store is down"]


def test_a_store_locked_by_another_program_is_down(server, tmp_path, monkeypatch):
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.3)
    other = sqlite3.connect(tmp_path / "server.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    wait_for(lambda: server.client().get("/health").status_code == 503)
    other.close()


def test_health_follows_a_real_postgresql(store_key, monkeypatch):
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.5)
    with Cluster() as cluster, serving(cluster.new_store()) as server:
        client = server.client()

        def becomes(status):
            wait_for(lambda: client.get("/health").status_code == status)

        with cluster.frozen():
            becomes(503)
        becomes(200)
        cluster.stop()
        becomes(503)
        cluster.start()
        becomes(200)


def test_metrics_parse_and_show_one_tenant(tmp_path, location):
    with serving(location, **files(tmp_path, "")) as server:
        denied(session_of(server, "id-canary", "agent-canary", "acme"))
        waiting(session_of(server, "b", tenant="acme"))
        server.client("agent", tenant="acme").post("/v1/samples", json={})
        server.tally()
        ours = scraped(server.client("viewer", tenant="acme"))
        assert ours["verdicts_total", "deny"] == ours["findings_total", "unvouched-target"] == 1
        assert ours["approvals_waiting",] == ours["agents_reporting",] == 1
        assert ours["alerts_open", "amber"] == 2
        assert ours["http_requests_total", "POST", "/v1/samples", "204"] == 1
        assert ours["http_request_duration_seconds_count", "POST", "/v1/samples"] == 1
        assert "canary" not in str(ours)
        assert not any(scraped(server.client("viewer", tenant="other")).values())
        own = scraped(server.client("viewer"))
        assert own["verdicts_total", "deny"] == own["file_refused", "policy"] == own["job_failing", "tally"] == 0
        assert server.client("agent").get("/metrics").status_code == 403


def test_a_tenant_has_a_bounded_number_of_rule_labels():
    counters = metrics.Counters()
    findings = tuple(Finding(f"own-{number}", "", Decision.WARN) for number in range(103))
    counters.add(
        Called("1", None, CallRecord("tool", "", Verdict(Decision.WARN, findings), Effect(()), next(iter(Progress))))
    )
    counted = [
        counters.registry.get_sample_value("longshadow_findings_total", {"rule": rule})
        for rule in ("own-99", "own-100", "other")
    ]
    assert counted == [1, None, 3]


def test_callers_cannot_make_up_labels(server):
    client = server.client("admin")
    for number in range(10):
        client.get(f"/v1/made-up-{number}")
        client.post(f"/v1/alerts/{number}/undo")
        client.request("PURGE", "/v1/alerts")
    counted = {key[1:]: count for key, count in scraped(client).items() if key[0] == "http_requests_total"}
    assert counted == {
        ("GET", "", "404"): 10,
        ("POST", "/v1/alerts/{id}/undo", "404"): 10,
        ("_OTHER", "/v1/alerts", "405"): 10,
    }


def test_nothing_is_traced_unless_the_operator_says_where(monkeypatch):
    from longshadow.server.operations.tracing import Tracing

    assert Tracing.if_asked_for() is None
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{Webhook().address}")
    for name, value in (("SDK_DISABLED", "true"), ("TRACES_EXPORTER", "none"), ("EXPORTER_OTLP_PROTOCOL", "grpc")):
        with monkeypatch.context() as patch:
            patch.setenv(f"OTEL_{name}", value)
            assert Tracing.if_asked_for() is None


def test_a_served_process_logs_json_and_exports_spans_with_ids_and_no_secret(tmp_path):
    store, log = tmp_path / "s.db", tmp_path / "stderr"
    with Webhook() as collector, log.open("w") as stderr:
        environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{collector.address}"}
        environment |= {"LONGSHADOW_LOG_LEVEL": "debug", "FASTAPI_OTEL_AUTO_CONFIGURE": "true"}
        with serve_process("--store", store, stderr=stderr, env=environment) as process:
            with Guard(store=store) as local:
                token = Tokens(local._engine.database).create("mailer", Role.AGENT, "acme")[1]
            link = re.search(r"http\S+code=(\S+)", process.greeting)
            with httpx2.Client(base_url=process.url, trust_env=False) as client:
                client.get(link[0])
                client.get(f"/v1/{token}?token={token}", headers={"X-Request-ID": token})
                headers = {"Authorization": f"Bearer {token}", "X-Request-ID": "request-7"}
                answer = client.post(
                    "/v1/samples", json={}, headers=headers | {"traceparent": f"00-{TRACE}-{PARENT}-01"}
                )
                assert answer.headers["x-request-id"] == "request-7"
            with Guard(server=process.url, token=token) as guard:
                session = guard.session("ticket\n42")
                session.check("read_file", {"path": "argument-canary"}, call_id="c")
                session.result("c", "result-canary")
            with socket.create_connection(("127.0.0.1", int(process.url.rpartition(":")[2]))) as raw:
                raw.sendall(f"NOT HTTP {token}\r\n\r\n".encode())
                raw.recv(1000)
    lines = list(map(json.loads, log.read_text().splitlines()))
    assert any(line["logger"].startswith("uvicorn") and line["level"] == "warning" for line in lines)
    (reported,) = (line for line in lines if line.get("request_id") == "request-7")
    assert reported.items() >= {"route": "/v1/samples", "status": 204, "tenant": "acme", "trace_id": TRACE}.items()
    (checked,) = (line for line in lines if line.get("route") == "/v1/checks")
    assert (checked["session_id"], checked["decision"], checked["caller"]) == ("ticket\n42", "allow", "mailer")

    assert {path for path, _ in collector.requests} == {"/v1/traces"}
    exported = [ExportTraceServiceRequest.FromString(body) for _, body in collector.requests]
    spans = {s.name: s for e in exported for r in e.resource_spans for scope in r.scope_spans for s in scope.spans}
    joined = spans["POST /v1/samples"]
    assert (joined.trace_id.hex(), joined.parent_span_id.hex()) == (TRACE, PARENT)
    attributes = {each.key: each.value.string_value for each in spans["POST /v1/checks"].attributes}
    assert (attributes["session.id"], attributes["longshadow.request_id"]) == ("ticket\n42", checked["request_id"])
    for secret in (token.rpartition("_")[2], link[1], "canary"):
        assert secret not in log.read_text() + str(exported)


def test_a_crash_is_logged_with_its_request_and_without_its_text(server, caplog):
    @server.app.get("/v1/crash")
    def crash(argument: str):
        raise ValueError(argument)

    caplog.handler.setFormatter(logs.JsonFormatter())
    answer = server.client("viewer").get("/v1/crash?argument=canary", headers={"X-Request-ID": "r-1"})
    assert answer.status_code == 500
    wait_for(lambda: "ValueError" in caplog.text)
    (line,) = (json.loads(line) for line in caplog.text.splitlines() if "ValueError" in line)
    assert (line["request_id"], line["stack"][-1].split()[-1]) == ("r-1", "crash") and "canary" not in str(line)
