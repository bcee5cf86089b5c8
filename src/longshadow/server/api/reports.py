"""What is worked out elsewhere and sent in: local guards' counts, the health of links, and assessments."""

import tomli_w
from msgspec import Struct

from longshadow.assess.report import Report
from longshadow.core.model.errors import AccessError
from longshadow.core.policy.schema import Policy
from longshadow.runtime.fleet import machines, syncing
from longshadow.server import assessments
from longshadow.server.access import Agent, Viewer
from longshadow.server.api.routes import Context, Routes, not_found
from longshadow.store.server import links
from longshadow.store.server.assessments import StoredAssessment, stored
from longshadow.store.server.machines import Machine
from longshadow.store.server.tokens import Role

routes = Routes()


class LinkList(Struct):
    links: list[links.ReportedLink]


class AssessmentList(Struct):
    assessments: list[StoredAssessment]


@routes.post("/v1/sync", Agent, is_keyed=False)
def sync(context: Context, body: syncing.Upload) -> syncing.Download:
    """For a guard that judges locally. Sending the same upload twice counts it once."""
    service, token = context.service, context.token
    machine = Machine(token.tenant, token.name, body.origin)
    syncing.add_counts(service.database, machine, body.counts)
    if may_revoke := token.role is Role.ADMIN or token.grants.may_revoke:
        syncing.take_revocations(context.operator, token.name, body.revoked)
    has_policy = service.settings.policy or context.policy != Policy()
    policy = tomli_w.dumps(syncing.portable(context.policy)) if has_policy else None
    orders = machines.exchange(context.engine, machine, body.holds)
    return syncing.Download(policy, syncing.revoked_sources(context.operator), orders, may_revoke)


@routes.post("/v1/links", Agent, is_keyed=False)
def report_links(context: Context, body: links.LinkReport) -> None:
    """Replace what these receivers last reported. An agent reports only the links on which it receives."""
    token = context.token
    if token.role is Role.AGENT and any(peer.link != token.name for peer in body.links):
        raise AccessError(f"this token reports only the links on which {token.name!r} receives")
    links.report(context.service.database, token.tenant, body.links)


@routes.get("/v1/links", Viewer)
def list_links(context: Context) -> LinkList:
    return LinkList(links.reported(context.service.database, context.token.tenant))


@routes.post("/v1/assessments", Agent, is_keyed=False)
def add_assessment(context: Context, body: bytes) -> StoredAssessment:
    """The body is a report from `longshadow assess --format json`."""
    return assessments.keep(context.service.database, context.token.tenant, context.token.name, body)


@routes.get("/v1/assessments", Viewer)
def list_assessments(context: Context) -> AssessmentList:
    """The newest 500."""
    return AssessmentList(stored(context.service.database, context.token.tenant))


@routes.get("/v1/assessments/{id}", Viewer)
def assessment(context: Context, id: str) -> Report:
    if (report := assessments.load(context.service.database, context.token.tenant, id)) is None:
        raise not_found("assessment")
    return report
