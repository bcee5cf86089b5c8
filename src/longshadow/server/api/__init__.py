"""The routes under /v1 by which agents are judged and people answer. docs/fleet/api.md is the manual."""

from fastapi import FastAPI

from longshadow.core.model.effects import Place
from longshadow.server.api import (
    alerts,
    approvals,
    checks,
    hooks,
    memory,
    notes,
    otlp,
    receipts,
    reports,
    sessions,
    tokens,
)
from longshadow.server.api.routes import install
from longshadow.server.service import Service


def mount(app: FastAPI, service: Service) -> None:
    service.engine.machine = Place()  # paths are the callers', so this machine's home and links must play no part
    service.engine.backups = None  # nor its files
    parts = (checks, approvals, sessions, notes, memory, hooks, reports, tokens, alerts)
    install(app, service, *(part.routes for part in parts))
    app.include_router(otlp.router)
    service.jobs.every(receipts.KEPT_SECONDS / 6, "receipts", lambda: receipts.forget_old(service.database))
