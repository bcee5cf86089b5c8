"""A gRPC server in a process of its own, on loopback, for the benchmarks of links."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import grpc
from google.protobuf.wrappers_pb2 import BytesValue

from longshadow.link import Channel, KeyRing, Link, Tier
from longshadow.link.grpc import ServerInterceptor

SPAWN = multiprocessing.get_context("spawn")
SERVICE = "bench.Echo"
PLAIN = "plain"
NO_PROXY = (("grpc.enable_http_proxy", 0),)


@dataclass
class Server:
    address: str
    handled: list[bytes] = field(default_factory=list)
    """Once it has stopped, and if asked for: every value that reached the handler."""
    trust: dict[str, float] = field(default_factory=dict)


def path(method: str) -> str:
    return f"/{SERVICE}/{method}"


def stub(channel: Any, method: str) -> Any:
    return channel.unary_unary(path(method), BytesValue.SerializeToString, BytesValue.FromString)


def channels() -> dict[str, Channel]:
    """One method for each tier, named after it."""
    return {path(t): Channel(t, compensate=(lambda *_: None) if t is Tier.DEFERRED else None) for t in Tier}


def _serve(pipe: Connection, ring: str, store: str, keeps: bool) -> None:
    handled = []

    def echo(request: BytesValue, context: Any) -> BytesValue:
        if keeps:
            handled.append(request.value)
        return request

    handler = grpc.unary_unary_rpc_method_handler(echo, BytesValue.FromString, BytesValue.SerializeToString)
    with Link("server", secret=KeyRing(ring), store=store, channels=channels()) as link:
        server = grpc.server(ThreadPoolExecutor(2), interceptors=[ServerInterceptor(link, unsealed=[path(PLAIN)])])
        methods = dict.fromkeys((PLAIN, *map(str, Tier)), handler)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods)])
        pipe.send(server.add_insecure_port("127.0.0.1:0"))
        server.start()
        pipe.recv()
        server.stop(5).wait()
        pipe.send((handled, {name: health.trust for name, health in link.health().items()}))


@contextmanager
def serving(ring: str, store: str, *, keeps: bool = False) -> Iterator[Server]:
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=_serve, args=(theirs, ring, store, keeps), daemon=True)
    process.start()
    theirs.close()
    try:
        server = Server(f"127.0.0.1:{ours.recv()}")
        yield server
        ours.send("stop")
        server.handled, server.trust = ours.recv()
        process.join(30)
    finally:
        process.kill()
        process.join()
