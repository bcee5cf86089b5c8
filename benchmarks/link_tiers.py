"""What each tier adds to a gRPC round trip between two processes, with no target: `python -m benchmarks.link_tiers`.

Both directions are sealed, with the same tier at both ends. `deferred` does all the work of `full`, so it gains nothing
when calls come back to back and no core is free.
"""

import os
import tempfile
import time

import grpc
from google.protobuf.wrappers_pb2 import BytesValue

from benchmarks.figures import require
from benchmarks.link_service import NO_PROXY, PLAIN, channels, serving, stub
from longshadow.link import KeyRing, Link, Tier
from longshadow.link.grpc import intercept_channel
from longshadow.link.keyring import AlgorithmName

SIZES = {"1 KB": (1_000, 3000), "1 MB": (1_000_000, 200)}
TURNS = 10


def _rows(algorithm: AlgorithmName, folder: str) -> None:
    ring = KeyRing(f"{folder}/keys.json")
    ring.new("client", algorithm)
    ring.new("server", algorithm)
    with (
        serving(ring.path, f"{folder}/server.db") as server,
        grpc.insecure_channel(server.address, NO_PROXY) as plain,
        Link("client", secret=ring, store=f"{folder}/client.db", channels=channels()) as link,
    ):
        sealed = intercept_channel(plain, link, to="server")
        calls = {PLAIN: stub(plain, PLAIN), **{str(tier): stub(sealed, tier) for tier in Tier}}
        for name, (size, count) in SIZES.items():
            request, totals = BytesValue(value=os.urandom(size)), dict.fromkeys(calls, 0.0)
            require(all(call(request, timeout=30) == request for call in calls.values()), "a reply differed")
            for _ in range(TURNS):
                for method, call in calls.items():
                    began = time.perf_counter()
                    for _ in range(count // TURNS):
                        call(request, timeout=30)
                    totals[method] += time.perf_counter() - began
                    time.sleep(0.1)  # for deferred work, which must not be charged to the next method
            cells = [f"{totals[tier] / totals[PLAIN]:.2f}×" for tier in Tier]
            print(f"| {algorithm}, {name} | {totals[PLAIN] / count * 1000:.2f} ms | {' | '.join(cells)} |")


def main() -> None:
    print(f"| Key, payload | Plain | {' | '.join(Tier)} |\n|---|--:|--:|--:|--:|--:|")
    for algorithm in ("ed25519", "hmac"):
        with tempfile.TemporaryDirectory() as folder:
            _rows(algorithm, folder)


if __name__ == "__main__":
    main()
