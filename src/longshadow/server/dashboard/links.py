"""The health of links between agents, as a map and as a table."""

from fastapi import APIRouter
from starlette.responses import Response

from longshadow.core.model.peer_health import ADVISORY_BELOW
from longshadow.server.dashboard.pages import ROWS, PageNumber, PageRoute, TheVisit
from longshadow.store import lineage
from longshadow.store.links.journal import PeerHealth
from longshadow.store.server import links

router = APIRouter(route_class=PageRoute)
_WORST_FIRST = ("isolated", "probing", "refused", "advisory", "strained", "healthy")
_MOST_DRAWN = 30
_REFUSED_FROM = 0.2


def condition(health: PeerHealth) -> str:
    if health.breaker != "closed":
        return "probing" if health.breaker == "probing" else "isolated"
    if health.refused_share >= _REFUSED_FROM:
        return "refused"
    return "advisory" if health.trust < ADVISORY_BELOW else "healthy" if health.pressure == "normal" else "strained"


@router.get("/links")
def links_page(visit: TheVisit, page: PageNumber = 1) -> Response:
    found = [(condition(each.health), each) for each in links.reported(visit.database, visit.tenant)]
    found.sort(key=lambda pair: (_WORST_FIRST.index(pair[0]), pair[1].health.trust))
    drawn = found[:_MOST_DRAWN]
    receivers = list(dict.fromkeys(each.health.link for _, each in drawn))
    # Senders follow their receivers' order, so that few lines cross.
    by_receiver = sorted((each.health for _, each in drawn), key=lambda health: receivers.index(health.link))
    listed = found[(page - 1) * ROWS :]
    with visit.reading() as connection:
        senders = {each.health.peer for _, each in listed[:ROWS]}
        traceable = {name for name in senders if lineage.has_node(connection, visit.tenant, f"peer:{name}")}
    return visit.render(
        "links",
        found=listed,
        traceable=traceable,
        states=_WORST_FIRST[::-1],
        total=len(found),
        troubled=sum(state != "healthy" for state, _ in found),
        drawn=drawn,
        senders=list(dict.fromkeys(health.peer for health in by_receiver)),
        receivers=receivers,
        page=page,
    )
