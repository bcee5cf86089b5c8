"""What a check costs the server on SQLite by its own route, and by the ways that plain FastAPI offers.

The same checks go each way to one replica. Medians of five alternating rounds.
"""

import asyncio
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

import psutil

from benchmarks.figures import Figure, duration
from benchmarks.server import Agents, replica
from longshadow.store.opening import open_database
from longshadow.store.server.tokens import Role, Tokens

_ROUNDS, _SECONDS = 5, 2.0
_WAYS = {"checks": "ours", "on-a-thread": "ours, on a thread", "plain": "plain FastAPI"}


def measure() -> Iterator[Figure]:
    rates, costs = {path: [] for path in _WAYS}, {path: [] for path in _WAYS}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(open_database(f"{folder}/store.db", 30)) as database,
        replica(database.path, "benchmarks.routing") as (port, pid),
    ):
        agents, server = Agents(port, Tokens(database).create("researcher", Role.AGENT)[1]), psutil.Process(pid)
        asyncio.run(agents.begin())
        for path in [*_WAYS] * _ROUNDS:
            used, made = sum(server.cpu_times()), agents.calls
            rates[path].append(asyncio.run(agents.load(partial(agents.check, path=path), seconds=_SECONDS)).rate)
            costs[path].append((sum(server.cpu_times()) - used) / (agents.calls - made))
    cost = {path: median(found) for path, found in costs.items()}
    detail = "; ".join(f"{way}: {median(rates[p]):,.0f}/s, {duration(cost[p])} of CPU" for p, way in _WAYS.items())
    yield Figure(
        "A check's CPU time, plain FastAPI against ours", detail, cost["plain"] / cost["checks"], "at least", 1.1
    )


def _serve_with_each_way() -> int:
    from fastapi import Request
    from msgspec import to_builtins
    from pydantic import BaseModel

    from longshadow.cli.app import run
    from longshadow.runtime.remote import wire
    from longshadow.server import app
    from longshadow.server.access import Agent
    from longshadow.server.api import checks
    from longshadow.server.api.routes import Context

    class Call(BaseModel):
        session: str
        call_id: str
        tool: str
        arguments: Any

    def create_app(service, create=app.create_app):
        def plain(request: Request, token: Agent, call: Call) -> dict[str, Any]:
            return to_builtins(checks.check_call(Context(service, token, request), wire.PendingCall(**vars(call))))

        made = create(service)
        made.add_api_route("/v1/plain", plain, methods=["POST"])
        made.router.routes.insert(1, made.router.routes.pop())  # routes are tried in order, and /v1/checks is early
        return made

    checks.routes.post("/v1/on-a-thread", Agent)(checks.check_call)
    with patch.object(app, "create_app", create_app):
        return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(_serve_with_each_way())
