"""Putting one replica together."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool

from longshadow.runtime.fleet import tally
from longshadow.server import api, dashboard, operations, traces
from longshadow.server.errors import handle_errors
from longshadow.server.middleware import AccessMiddleware, is_open
from longshadow.server.service import Service
from longshadow.store import upkeep
from longshadow.store.server import assessments, links, machines, tallies

_DAY = 24 * tallies.HOUR


def create_app(service: Service) -> FastAPI:
    """The app starts the service's jobs, and closes it at the end."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.jobs.start()
        yield
        await run_in_threadpool(service.close)

    # The stock documentation pages load scripts from another site.
    app = _App(
        title="Longshadow",
        version=version("longshadow"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        # FastAPI's own spans hold the query, and so the login code.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    handle_errors(app)
    app.add_middleware(AccessMiddleware, service)
    for part in (api, dashboard, operations):
        part.mount(app, service)
    stopping = service.jobs.stopping.is_set
    service.jobs.every(1, "tally", lambda: tally.catch_up(service.database, service.listeners, stopping))
    service.jobs.every(1, "traces", lambda: traces.judge_due(service.engine, stopping))
    service.jobs.every(_DAY, "retention", lambda: _apply_retention(service))
    return app


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Authentication happens in the middleware, where FastAPI cannot see it."""
        schema = super().openapi()
        schema.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schemas = schema["components"].setdefault("schemas", {})
        schemas.pop("ValidationError", None)  # errors.py answers with one text in place of FastAPI's list
        schemas["HTTPValidationError"] = {"type": "object", "properties": {"detail": {"type": "string"}}}
        for path, operations_at_path in schema["paths"].items():
            for operation in operations_at_path.values():
                operation["security"] = [] if is_open(path) else [{"token": []}]
        return schema


def _apply_retention(service: Service) -> None:
    before = time.time() - service.engine.policy.storage.retention_days * _DAY
    own = {tenant: policy.storage.retention_days for tenant, policy in service.engine.tenant_policies.copy().items()}
    upkeep.apply_retention(service.database, before, {name: time.time() - days * _DAY for name, days in own.items()})
    for forget in (tallies.forget, links.forget, assessments.forget):
        forget(service.database, before)
    machines.forget(service.database)
