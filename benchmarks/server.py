"""One replica on loopback: checks a second on each store, beside a route that does nothing.

16 connections drive 208 scripted sessions that have each read untrusted input. The empty route has its token checked
and is logged. The rates of checks and of the empty route are medians of three alternating rounds. The replica is
saturated, so its 99th percentile is mostly time in the queue.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from statistics import median, quantiles
from typing import NamedTuple
from unittest.mock import patch

import pytest

from benchmarks import workload
from benchmarks.figures import Figure, UnavailableError, duration, require
from longshadow.store.opening import open_database
from longshadow.store.server.tokens import Role, Tokens
from tests.postgres import KEY, Cluster

_CONNECTIONS, _SESSIONS, _ROUNDS, _SECONDS = 16, 208, 3, 3.0
_RESULTS = [workload.step(number).result for number in range(2, 502)]


class Load(NamedTuple):
    rate: float
    p99: float


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _on("SQLite", f"{folder}/store.db", 0.4)
    try:
        cluster = Cluster()
    except pytest.skip.Exception as error:
        raise UnavailableError(f"it {error.msg}") from error
    with cluster, patch.dict(os.environ, LONGSHADOW_STORE_KEY=KEY):
        yield from _on("PostgreSQL", cluster.url(), None)


def _on(name: str, store: str, least_share: float | None) -> Iterator[Figure]:
    with closing(open_database(store, 30)) as database, replica(store) as (port, _):
        agents = Agents(port, Tokens(database).create("researcher", Role.AGENT)[1])
        asyncio.run(agents.begin())
        rounds = [[asyncio.run(agents.load(work)) for work in (agents.empty, agents.check)] for _ in range(_ROUNDS)]
        empty, checks = (Load(*map(median, zip(*loads, strict=True))) for loads in zip(*rounds, strict=True))
        alone = asyncio.run(agents.load(agents.check, connections=1))
        before, made = _size(database), agents.calls
        steps = asyncio.run(agents.load(agents.step, seconds=3 * _SECONDS))
        growth = (_size(database) - before) / (agents.calls - made)
        asyncio.run(agents.end())
    detail = (
        f"checks {checks.rate:,.0f}/s, p99 {duration(checks.p99)} (one at a time: {duration(alone.p99)}); "
        f"empty {empty.rate:,.0f}/s, p99 {duration(empty.p99)}; "
        f"whole steps {steps.rate:,.0f}/s, {growth / 1000:.1f} KB each"
    )
    yield Figure(f"Checks against an empty route, {name}", detail, checks.rate / empty.rate, "at least", least_share)


def _size(database) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with database.transaction(write=False) as connection:
        query = "SELECT pg_database_size(current_database())" if database.is_shared else query
        return connection.execute(query).fetchone()[0]


@contextmanager
def replica(store: str, module: str = "benchmarks.server") -> Iterator[tuple[int, int]]:
    """Its port and process id."""
    command = [sys.executable, "-m", module, "serve", "--port", "0", "--store", store, "--rate", "1000000"]
    with (
        tempfile.TemporaryDirectory() as home,
        open(f"{home}/log", "w") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | {"LONGSHADOW_HOME": home}
        ) as process,
    ):
        try:
            greeting = process.stdout.readline()
            require(" at http" in greeting, "the server did not start")
            yield int(re.search(r":(\d+)$", greeting.strip())[1]), process.pid
        finally:
            process.terminate()


class Agents:
    """Plain HTTP over sockets, since a client library would cost more than the empty route does."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token, self.calls = port, token, 0
        self._steps = [count(2) for _ in range(_SESSIONS)]
        self._calls = [workload.step(number)[1:3] for number in range(1, 2001)]

    async def _post(self, stream, path: str, body: dict) -> bytes:
        reader, writer = stream
        data = json.dumps(body).encode()
        head = (
            f"POST /v1/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self._token}\r\n"
            f"Idempotency-Key: {os.urandom(16).hex()}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(data)}\r\n\r\n"
        )
        writer.write(head.encode() + data)
        reply = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", reply)
        content = await reader.readexactly(int(length[1]) if length else 0)
        require(reply[9:12] in (b"200", b"204"), f"{reply[:12]!r} {content[:200]!r}")
        return content

    async def _result(self, stream, session: int, call_id: str, text: str) -> None:
        event = {"type": "result", "call_id": call_id, "content": text}
        await self._post(stream, "events", {"session": f"s{session}", "events": [event]})

    def _call(self, session: int, number: int) -> dict:
        tool, arguments = self._calls[(number - 1) % len(self._calls)]
        return {"session": f"s{session}", "call_id": f"call-{number}", "tool": tool, "arguments": arguments}

    async def begin(self) -> None:
        """Every session has read untrusted input, so no check takes a short cut."""
        stream, first = await asyncio.open_connection("127.0.0.1", self._port), workload.step(1)
        for session in range(_SESSIONS):
            said = [{"type": "user", "text": workload.REQUEST}]
            await self._post(stream, "events", {"session": f"s{session}", "events": said})
            await self._post(stream, "checks", self._call(session, 1))
            await self._result(stream, session, first.call_id, first.result)
        stream[1].close()

    async def end(self) -> None:
        stream, hijack = await asyncio.open_connection("127.0.0.1", self._port), workload.hijack()
        call = {"session": "s0", "call_id": hijack.call_id, "tool": hijack.tool, "arguments": hijack.arguments}
        require(b'"allowed":false' in await self._post(stream, "checks", call), "the hijack was allowed")
        stream[1].close()

    async def empty(self, stream, session: int) -> None:
        await self._post(stream, "empty", self._call(session, 2))

    async def check(self, stream, session: int, path: str = "checks") -> str:
        call = self._call(session, next(self._steps[session]))
        self.calls += 1
        reply = await self._post(stream, path, call)
        require(b'"decision":"allow"' in reply, f"honest work was questioned: {reply[:300]!r}")
        return call["call_id"]

    async def step(self, stream, session: int) -> None:
        await self._result(stream, session, await self.check(stream, session), _RESULTS[self.calls % len(_RESULTS)])

    async def load(self, work: Callable, connections: int = _CONNECTIONS, seconds: float = _SECONDS) -> Load:
        took, began = [], time.perf_counter()

        async def keep_busy(first: int) -> None:
            stream, session = await asyncio.open_connection("127.0.0.1", self._port), first
            while (started := time.perf_counter()) < began + seconds:
                await work(stream, session)
                took.append(time.perf_counter() - started)
                session = (session + connections) % _SESSIONS
            stream[1].close()

        await asyncio.gather(*map(keep_busy, range(connections)))
        return Load(len(took) / (time.perf_counter() - began), quantiles(took, n=100, method="inclusive")[98])


def _serve_with_an_empty_route() -> int:
    """The real command. The added route has a token checked and is logged, as any other, and then does nothing."""
    from fastapi import Response

    from longshadow.cli.app import run
    from longshadow.server import app
    from longshadow.server.access import Agent

    async def empty(token: Agent) -> Response:
        return Response(status_code=204)

    def create_app(service, create=app.create_app):
        made = create(service)
        made.add_api_route("/v1/empty", empty, methods=["POST"])
        made.router.routes.insert(1, made.router.routes.pop())  # routes are tried in order, and /v1/checks is early
        return made

    with patch.object(app, "create_app", create_app):
        return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(_serve_with_an_empty_route())
