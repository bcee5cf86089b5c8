"""The alerts that `server.operations` opens, and taking back what their playbooks did."""

from typing import Annotated

from msgspec import Meta, Struct

from longshadow.server.access import Approver, Viewer
from longshadow.server.api.routes import Context, Routes, not_found
from longshadow.server.operations import Alert, recent_alerts, undo_playbooks

routes = Routes()


class AlertQuery(Struct):
    only_open: bool = False
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class AlertList(Struct):
    alerts: list[Alert]


@routes.get("/v1/alerts", Viewer)
def list_alerts(context: Context, query: AlertQuery) -> AlertList:
    """Those that are open, then those that have ended; the newest first."""
    return AlertList(
        recent_alerts(context.service.database, context.token.tenant, query.limit, only_open=query.only_open)
    )


@routes.post("/v1/alerts/{id}/undo", Approver, is_keyed=False)
def undo_alert(context: Context, id: str) -> Alert:
    """Take back what this alert's playbooks did."""
    if (alert := undo_playbooks(context.service, context.token.tenant, id, context.token.name)) is None:
        raise not_found("alert")
    return alert
