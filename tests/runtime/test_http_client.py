"""Against servers on loopback that speak HTTP badly or slowly. The names under .example are made to lead to them."""

import math
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, closing, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from longshadow.runtime import http_client
from longshadow.runtime.http_client import Origin, Request, attempts, post

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: look_up("127.0.0.1", *rest))
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def serve():
    """Starts a server that hands each connection to a function, and gives its port."""

    def serve(talk):
        class Handler(StreamRequestHandler):
            def handle(self):
                with suppress(OSError):
                    talk(self.connection)

        server = stack.enter_context(ThreadingTCPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_address[1]

    with ExitStack() as stack:
        yield serve


def head_of(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def answering(reply, heard=None):
    def talk(connection):
        ([] if heard is None else heard).append(head_of(connection))
        connection.sendall(reply)

    return talk


def ask(url, seconds=60, body=b"", **options):
    return post(url, body, {"Authorization": "canary"}, seconds, largest=1000, **options)


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 ", b"HTTP/1.1 200 OK\r\nA: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["status", "header", "body"]
)
def test_the_deadline_holds_against_a_drip(serve, start):
    def drip(connection):
        answering(start)(connection)
        for _ in range(500):
            connection.sendall(b"a")
            time.sleep(0.02)

    started = time.monotonic()
    with pytest.raises(TimeoutError):
        ask(f"http://127.0.0.1:{serve(drip)}", 0.2)
    assert time.monotonic() - started < 5


def test_the_deadline_holds_against_a_server_that_does_not_read_and_a_name_that_is_not_found(serve, monkeypatch):
    released = threading.Event()
    port = serve(lambda _: released.wait(30))
    with pytest.raises(TimeoutError):
        ask(f"http://127.0.0.1:{port}", 0.2, bytes(50_000_000))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: released.wait(30) and [])
    started = time.monotonic()
    with pytest.raises(TimeoutError):
        ask("http://slow.example", 0.2)
    released.set()
    assert time.monotonic() - started < 5


def test_a_reply_is_whole_and_within_its_limit_and_leads_nowhere(serve):
    def reply(text):
        return ask(f"http://model.example:{serve(answering(b'HTTP/1.1 ' + text))}", math.inf)

    assert reply(b"200 OK\r\n\r\n" + bytes(1000)) == (200, bytes(1000))
    assert reply(b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n") == (200, b"ab")
    assert reply(b"307 Moved\r\nLocation: /elsewhere\r\n\r\n") == (307, b"")
    with pytest.raises(http_client.TooLongError):
        reply(b"200 OK\r\n\r\n" + bytes(1001))
    with pytest.raises(http_client.FAILURES, match="IncompleteRead"):
        reply(b"200 OK\r\nContent-Length: 5\r\n\r\nab")


def test_only_what_may_be_sent_twice_risks_an_idle_connection(serve):
    connections = []

    def twice(connection):
        connections.append(heard := [])
        while len(heard) < 2 and (head := head_of(connection)):
            heard.append(head.split()[1])
            connection.sendall(OK)

    with closing(Origin(f"http://127.0.0.1:{serve(twice)}/v1")) as origin:
        for path in "abcd":
            assert origin.exchange(Request("GET", f"/{path}", None, {}, is_repeatable=path != "d"), 60) == (200, b"ok")
    assert connections == [["/v1/a", "/v1/b"], ["/v1/c"], ["/v1/d"]]


@pytest.mark.parametrize(
    ("host", "use_proxy", "is_proxied"),
    [
        ("model.example", True, True),
        ("model.example", False, False),
        ("near.example", True, False),
        ("localhost", True, False),
    ],
)
def test_a_proxy_is_used_only_where_it_is_wanted(serve, monkeypatch, host, use_proxy, is_proxied):
    at_proxy, at_server = [], []
    monkeypatch.setenv("http_proxy", f"kim:a%40b/c@127.0.0.1:{serve(answering(OK, at_proxy))}")
    monkeypatch.setenv("no_proxy", "near.example")
    url = f"http://{host}:{serve(answering(OK, at_server))}/v1?a=b"
    assert ask(url, use_proxy=use_proxy) == (200, b"ok")
    [head] = at_proxy if is_proxied else at_server
    assert head.split()[1] == (url if is_proxied else "/v1?a=b") and f"Host: {host}:" in head
    assert ("Proxy-Authorization: Basic a2ltOmFAYi9j" in head) == is_proxied


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_is_tunnelled_so_that_the_proxy_sees_no_key(serve, tmp_path, monkeypatch):
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=DNS:model.example -keyout k -out c"
    )
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "c", tmp_path / "k")
    heard = []

    def tunnel(connection):
        answering(b"HTTP/1.1 200 OK\r\n\r\n", heard)(connection)
        with tls.wrap_socket(connection.dup(), server_side=True) as inner:
            answering(OK, heard)(inner)

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "c"))
    monkeypatch.setenv("https_proxy", f"http://kim:word@127.0.0.1:{serve(tunnel)}/")
    assert ask("https://model.example/v1", use_proxy=True) == (200, b"ok")
    outer, inner = heard
    assert outer.startswith("CONNECT model.example:443 ") and "Proxy-Authorization" in outer and "canary" not in outer
    assert "Host: model.example\r\n" in inner and "Proxy-Authorization" not in inner and "canary" in inner
    with pytest.raises(ssl.SSLCertVerificationError):
        ask("https://other.example/v1", use_proxy=True)


def test_attempts_end_with_the_pauses_or_the_time():
    assert len(list(attempts([0, 0], 60))) == 3
    assert len(list(attempts([0, 60, 0], 60))) == 2
