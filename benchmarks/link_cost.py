"""What do seal and open cost, against the same encoding, hashing and signing with no checks and no state?

The payload is a list of records. Ratios are of mean elapsed times.
"""

import hashlib
import hmac
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import msgpack

from benchmarks.figures import Figure, require
from longshadow.link import KeyRing, Link

SIZES = {"1 KB": (1_000, 20_000), "1 MB": (1_000_000, 200)}
"""Each payload's size, and how many times it is sent."""
TURNS = 20


def payload_of(size: int) -> Any:
    def row(number: int) -> dict[str, Any]:
        return {"host": f"node-{number:06}", "load": number / 7, "queue": 1000 + number % 999, "note": "steady " * 7}

    return [row(number) for number in range(round(size / len(msgpack.encode(row(0)))))]


def _bare(algorithm: str) -> Callable[[Any], Any]:
    secret, private = os.urandom(32), Ed25519PrivateKey.generate()
    public, encode, decode = private.public_key(), msgpack.Encoder().encode, msgpack.Decoder().decode

    def with_hmac(payload: Any) -> Any:
        data = encode(payload)
        signature = hmac.digest(secret, hashlib.sha256(data).digest(), "sha256")
        hmac.compare_digest(signature, hmac.digest(secret, hashlib.sha256(data).digest(), "sha256"))
        return decode(data)

    def with_ed25519(payload: Any) -> Any:
        data = encode(payload)
        public.verify(private.sign(hashlib.sha256(data).digest()), hashlib.sha256(data).digest())
        return decode(data)

    return with_hmac if algorithm == "HMAC" else with_ed25519


def _seconds_each(ways: list[Callable[[Any], Any]], payload: Any, count: int) -> list[float]:
    """Means of elapsed time, so that the store's checkpoints count. The ways take turns, to share any noise."""
    require(all(way(payload) == payload for way in ways), "the payload changed")
    totals = [0.0] * len(ways)
    for _ in range(TURNS):
        for at, way in enumerate(ways):
            began = time.perf_counter()
            for _ in range(count // TURNS):
                way(payload)
            totals[at] += time.perf_counter() - began
    return [total / count for total in totals]


def _through(sender: Link, receiver: Link) -> Callable[[Any], Any]:
    return lambda payload: receiver.open(sender.seal(payload, to=receiver.name)).payload


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        ring = KeyRing(f"{folder}/keys.json")
        ring.new("sender")
        for algorithm, secret in (("Ed25519", ring), ("HMAC", os.urandom(32))):
            for name, (size, count) in SIZES.items():
                with (
                    Link("sender", secret=secret) as sender,
                    Link("receiver", secret=secret, store=f"{folder}/{algorithm} {name}.db") as durable,
                    Link("receiver", secret=secret, store=":memory:") as forgetful,
                ):
                    ways = [_bare(algorithm), _through(sender, durable), _through(sender, forgetful)]
                    bare, sealed, in_memory = _seconds_each(ways, payload_of(size), count)
                detail = f"{sealed * 1e6:,.0f} µs / {bare * 1e6:,.0f} µs; {in_memory * 1e6:,.0f} µs with no file"
                most = 1.8 if (algorithm, name) == ("Ed25519", "1 KB") else 2
                yield Figure(f"Seal and open against bare, {algorithm}, {name}", detail, sealed / bare, "at most", most)
