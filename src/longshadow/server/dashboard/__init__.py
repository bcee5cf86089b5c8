"""The dashboard: pages rendered on the server. docs/fleet/dashboard.md is the manual."""

from fastapi import FastAPI

from longshadow.server.dashboard import (
    alerts,
    assessments,
    inbox,
    links,
    login,
    memory,
    overview,
    pages,
    sessions,
    stops,
    timeline_pages,
)
from longshadow.server.service import Service


def mount(app: FastAPI, service: Service) -> None:
    for part in (login, overview, inbox, sessions, stops, memory, links, alerts, assessments):
        app.include_router(part.router, include_in_schema=False)
    pages.handle_unknown_paths(app)
    service.listeners.append(timeline_pages.follow)
