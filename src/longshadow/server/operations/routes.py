"""/health, /metrics and /v1/samples, which need what only this package holds."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import PlainTextResponse

from longshadow.server.access import Agent, Viewer
from longshadow.server.operations.alerts import Alerts
from longshadow.server.operations.health import Health, HealthCheck
from longshadow.server.operations.measures import Report, take_report
from longshadow.server.operations.metrics import CONTENT_TYPE, Metrics
from longshadow.server.operations.reloading import Files
from longshadow.server.service import Service
from longshadow.store.server.tokens import LONGEST_NAME, Role


class Samples(BaseModel):
    """Any report is a heartbeat, even with no values."""

    model_config = ConfigDict(extra="forbid", strict=True)
    values: Annotated[dict[str, float | bool], Field(max_length=100)] = {}
    agent: Annotated[str, Field(max_length=LONGEST_NAME, description="For an admin. An agent is its token's name.")] = (
        ""
    )
    time: Annotated[float | None, Field(description="When the values were taken, in seconds since 1970.")] = None
    final: Annotated[bool, Field(description="The agent is stopping on purpose, so its silence is no alert.")] = False


def router_for(
    service: Service, alerts: Alerts, files: Files, health_check: HealthCheck, metrics: Metrics
) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/health", responses={503: {"model": Health, "description": "The store is down."}})
    async def health(response: Response) -> Health:
        """Whether this replica can judge calls."""
        found = await health_check.health()
        response.status_code = 503 if found.status == "down" else 200
        return found

    @router.get("/metrics", response_class=PlainTextResponse)
    def read_metrics(token: Viewer) -> Response:
        """For Prometheus, and of the token's tenant only."""
        return Response(metrics.text(token.tenant, alerts.config, files.refused()), media_type=CONTENT_TYPE)

    @router.post("/v1/samples", status_code=204)
    def add_samples(samples: Samples, token: Agent) -> None:
        """Report a heartbeat, with any resource samples, toxicity score or feedback."""
        agent = samples.agent or token.name
        if agent != token.name and token.role is not Role.ADMIN:
            raise HTTPException(403, "an agent reports under its token's name only")
        if not agent.isprintable():
            raise HTTPException(422, "an agent's name has printable characters only")
        values = {name: float(value) for name, value in samples.values.items()}
        report = Report(token.tenant, agent, values, samples.time, samples.final)
        take_report(service.database, report, alerts.config.metrics)

    return router
