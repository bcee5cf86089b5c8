"""Does the full tier tell good messages from bad? Two client processes and a server, over gRPC on loopback.

Faults are injected beneath the client's link. What counts as accepted is what reached the server's handler.

Half of 100,000 calls have one: a flipped bit, truncation, replay, staleness, a wrong recipient, an unknown or revoked
key, or a stripped envelope.
"""

import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import grpc
from google.protobuf.wrappers_pb2 import BytesValue

from benchmarks.figures import Figure, require
from benchmarks.link_service import NO_PROXY, SPAWN, serving, stub
from longshadow.link import KeyRing, Link, LinkError
from longshadow.link.grpc import intercept_channel

MESSAGES = 100_000
FAULTS = ("bit flip", "truncation", "replay", "stale", "wrong recipient", "unknown key", "revoked key", "stripped")
CLIENTS = {"first": "ed25519", "second": "hmac"}


class Outcome(NamedTuple):
    sent: Counter[str]
    bad_accepted: int
    good_refused: int
    lowest_trust: float


class _Wire(grpc.UnaryUnaryClientInterceptor):
    """Sees each request as bytes, on its way out."""

    def __init__(self, chance: random.Random) -> None:
        self.fault, self.bare, self._chance, self._delivered = "", b"", chance, list[bytes]()

    def intercept_unary_unary(self, continuation: Any, details: Any, data: bytes) -> Any:
        match self.fault:
            case "good":
                self._delivered.append(data)
            case "bit flip":
                at, bit = divmod(self._chance.randrange(8 * len(data)), 8)
                data = data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
            case "truncation":
                data = data[: self._chance.randrange(len(data))]
            case "replay":
                data = self._chance.choice(self._delivered[-5000:])
            case "stripped":
                data = self.bare
        return continuation(details, data)


def _send(address: str, folder: str, name: str, count: int) -> tuple[Counter[str], list[bytes], int]:
    chance = random.Random(name)
    wire, sent, good, replies_refused = _Wire(chance), Counter[str](), [], 0
    with grpc.insecure_channel(address, NO_PROXY) as plain:
        channel = grpc.intercept_channel(plain, wire)

        def caller(ring: str = "ring", to: str = "server", **settings: Any) -> Any:
            link = Link(name, secret=KeyRing(f"{folder}/{ring}"), store=f"{folder}/{name}.db", **settings)
            return stub(intercept_channel(channel, link, to=to), "full")

        honest = caller()
        others = {
            "stale": caller(clock=lambda: time.time() - chance.uniform(301, 86400)),
            "wrong recipient": caller(to="other-server"),
            "unknown key": caller("unknown"),
            "revoked key": caller("revoked"),
        }
        for number in range(count):
            wire.fault = "good" if not number or chance.random() < 0.5 else chance.choice(FAULTS)
            request = BytesValue(value=f"{name} {number} ".encode() + chance.randbytes(chance.randrange(1024)))
            wire.bare = request.SerializeToString()
            sent[wire.fault] += 1
            good += [request.value] if wire.fault == "good" else []
            try:
                require(others.get(wire.fault, honest)(request, timeout=30) == request, "a reply differed")
            except grpc.RpcError as error:
                require("longshadow-refusal" in dict(error.trailing_metadata()), f"a call failed: {error.code()}")
            except LinkError:
                replies_refused += wire.fault == "good"
    return sent, good, replies_refused


def _make_keys(folder: str) -> None:
    ring, unknown, revoked = (KeyRing(os.path.join(folder, name)) for name in ("ring", "unknown", "revoked"))
    ring.new("server")
    old = [revoked.new(name, algorithm) for name, algorithm in CLIENTS.items()]
    ring.merge(revoked.path)
    for key in old:
        ring.revoke(key.id)
        ring.new(key.owner, key.algorithm)
        unknown.new(key.owner, key.algorithm)


def run(messages: int) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        _make_keys(folder)
        with (
            serving(f"{folder}/ring", f"{folder}/server.db", keeps=True) as server,
            ProcessPoolExecutor(len(CLIENTS), SPAWN) as clients,
        ):
            jobs = [clients.submit(_send, server.address, folder, name, messages // len(CLIENTS)) for name in CLIENTS]
            sent, good, replies_refused = zip(*(job.result() for job in jobs), strict=True)
    wanted, handled = Counter(value for values in good for value in values), Counter(server.handled)
    refused = (wanted - handled).total() + sum(replies_refused)
    return Outcome(sum(sent, Counter[str]()), (handled - wanted).total(), refused, min(server.trust.values()))


def measure() -> Iterator[Figure]:
    sent, bad_accepted, good_refused, lowest_trust = run(MESSAGES)
    faults = ", ".join(f"{sent[fault]:,} {fault}" for fault in FAULTS)
    yield Figure(f"Bad messages accepted, of {sent.total() - sent['good']:,}", faults, bad_accepted, "at most", 0, "")
    yield Figure(f"Good messages refused, of {sent['good']:,}", "requests or replies", good_refused, "at most", 0, "")
    yield Figure("Trust in the clients afterwards", "the lower of two", lowest_trust, "at least", 1, "")
