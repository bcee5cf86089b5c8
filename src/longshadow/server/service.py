"""What every part of one running server shares."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from msgspec import Struct

from longshadow.guard import Guard
from longshadow.runtime.engine import Engine
from longshadow.runtime.fleet.tally import Listener
from longshadow.runtime.indexing import limit_waiting
from longshadow.server.jobs import Jobs
from longshadow.server.settings import Settings
from longshadow.store.database import Database
from longshadow.store.server.tokens import Tokens

_READING_SECONDS = 4.0
"""Less than a client waits for its answer."""


class Service(Struct):
    settings: Settings
    guard: Guard
    tokens: Tokens
    jobs: Jobs
    listeners: list[Listener] = []
    """Each sees every logged event once, across all replicas, inside the transaction that tallies it."""
    on_close: list[Callable[[], Any]] = []

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        """Raises PolicyError or StoreError."""
        guard = Guard(settings.policy, settings.store, protect=filter(None, [settings.awaited_policy]))
        limit_waiting(guard._engine, _READING_SECONDS)
        database = guard._engine.database
        return cls(settings, guard, Tokens(database), Jobs(database))

    @property
    def engine(self) -> Engine:
        return self.guard._engine

    @property
    def database(self) -> Database:
        return self.engine.database

    def close(self) -> None:
        self.jobs.stop()
        for close in reversed(self.on_close):
            close()
        self.guard.close()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
