"""Describing routes that are typed with msgspec, which FastAPI cannot see into."""

from collections.abc import Callable
from types import NoneType
from typing import Any, NamedTuple, get_args

import msgspec

from longshadow.assess import results
from longshadow.core.model import approvals, verdicts
from longshadow.runtime.remote import wire
from longshadow.store.notes import model as notes

Schema = dict[str, Any]
_JSON = "application/json"
_REFERENCE = "#/components/schemas/{name}"
_NAMESAKES = {
    approvals.Scope: "ApprovalScope",
    notes.Scope: "NoteScope",
    notes.Status: "NoteStatus",
    results.Status: "CaseStatus",
    verdicts.Evidence: "Evidence",
    results.Evidence: "CaseEvidence",
}
_KEY = {
    "name": wire.KEY_HEADER,
    "in": "header",
    "description": "Random text. A request that is repeated with it within an hour, to any replica, takes effect once.",
    "schema": {"type": "string", "maxLength": 200},
}


class Route(NamedTuple):
    method: str
    path: str
    role: Any
    handler: Callable[..., Any]
    description: str
    query: Any
    body: Any
    reply: Any
    is_keyed: bool
    is_quick: bool = False


def with_routes(document: Schema, routes: list[Route]) -> Schema:
    types = [wire.Problem, *dict.fromkeys(t for r in routes for t in (r.body, r.reply) if t not in (None, NoneType))]
    schemas, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schemas, components = _with_short_names([schemas, components])
    described = dict(zip(types, schemas, strict=True)) | {bytes: {"type": "object"}}
    document.setdefault("components", {}).setdefault("schemas", {}).update(components)
    for route in routes:
        document["paths"][route.path][route.method.lower()].update(_operation(route, described))
    return document


def _with_short_names(schemas: Any) -> Any:
    """msgspec tells two types of one name apart by their modules, which are no part of the API."""
    text = msgspec.json.encode(schemas).decode()
    for kind, name in _NAMESAKES.items():
        text = text.replace(f"{kind.__module__}.{kind.__name__}", name)
    return msgspec.json.decode(text)


def _operation(route: Route, described: dict[Any, Schema]) -> Schema:
    roles = ", ".join(get_args(route.role)[1].dependency.roles)
    problem = {"description": "Refused.", "content": {_JSON: {"schema": described[wire.Problem]}}}
    if route.reply is NoneType:
        success: Schema = {"204": {"description": "Done."}}
    else:
        success = {"200": {"description": "Done.", "content": {_JSON: {"schema": described[route.reply]}}}}
    operation: Schema = {
        "operationId": route.handler.__name__,
        "description": f"{route.description}\n\nRoles: {roles}.".strip(),
        "tags": [route.path.split("/")[2]],
        "parameters": _parameters(route),
        "responses": success | {"4XX": problem, "503": problem},
    }
    if route.body:
        content = {_JSON: {"schema": described[route.body]}}
        is_needed = route.body is bytes or any(field.required for field in msgspec.structs.fields(route.body))
        operation["requestBody"] = {"required": is_needed, "content": content}
    return operation


def _parameters(route: Route) -> list[Schema]:
    found: list[Schema] = [_KEY] if route.is_keyed else []
    if "{id}" in route.path:
        found.append({"name": "id", "in": "path", "required": True, "schema": {"type": "string"}})
    if route.query:
        query = msgspec.json.schema_components([route.query])[1][route.query.__name__]
        for name, schema in query["properties"].items():
            if "anyOf" in schema:  # a query has no null: the parameter is left out
                schema = next(each for each in schema["anyOf"] if each != {"type": "null"})
            found.append({"name": name, "in": "query", "required": name in query["required"], "schema": schema})
    return found
