"""Routes whose input and reply are msgspec types: read, run and written in one go."""

import inspect
from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, TypeVar, get_type_hints

import msgspec
from fastapi import FastAPI, Request, Response
from msgspec import Struct
from starlette.requests import ClientDisconnect

from longshadow.core.policy.schema import Policy
from longshadow.core.text.data import plain_data
from longshadow.runtime.engine import Engine
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.runtime.remote import wire
from longshadow.server.api import openapi
from longshadow.server.api.workers import Workers
from longshadow.server.service import Service
from longshadow.store.server.tokens import Token
from longshadow.transcripts.fields import parse

Handler = TypeVar("Handler", bound=Callable[..., Any])
_QUICK_BYTES = 4096
_LONGEST_KEY = 200


class Context(Struct):
    service: Service
    token: Token
    request: Request

    @property
    def engine(self) -> Engine:
        return self.service.engine

    @property
    def policy(self) -> Policy:
        return self.engine.policy_of(self.token.tenant)

    @property
    def operator(self) -> StoreOperator:
        return StoreOperator(self.service.guard, by=self.token.name, tenant=self.token.tenant)

    @property
    def key(self) -> str:
        key = self.request.headers.get(wire.KEY_HEADER, "")
        if len(key) > _LONGEST_KEY:
            raise RefusalError(422, f"an {wire.KEY_HEADER} has at most {_LONGEST_KEY} characters")
        return key


class RefusalError(Exception):
    def __init__(self, status: int, detail: str, error: str = "", paths: list[str] | None = None) -> None:
        self.status, self.problem = status, wire.Problem(plain_data(detail), error, paths or [])


def not_found(what: str) -> RefusalError:
    return RefusalError(404, f"there is no such {what}", "NotFound")


class Routes:
    """A handler takes `Context`, then any of `id: str` from the path and `query` or `body`, each typed as a Struct."""

    def __init__(self) -> None:
        self.listed: list[openapi.Route] = []

    def get(self, path: str, role: Any) -> Callable[[Handler], Handler]:
        return self._add("GET", path, role, is_keyed=False, is_quick=False)

    def post(
        self, path: str, role: Any, *, is_keyed: bool = True, is_quick: bool = False
    ) -> Callable[[Handler], Handler]:
        """`is_keyed` says that the handler heeds an idempotency key.

        `is_quick` says that a small body is little work, which may run on the event loop and be begun again.
        """
        return self._add("POST", path, role, is_keyed, is_quick)

    def _add(self, method: str, path: str, role: Any, is_keyed: bool, is_quick: bool) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            types, said = get_type_hints(handler), inspect.getdoc(handler) or ""
            shape = (types.get("query"), types.get("body"), types["return"])
            self.listed.append(openapi.Route(method, path, role, handler, said, *shape, is_keyed, is_quick))
            return handler

        return add


def install(app: FastAPI, service: Service, *tables: Routes) -> None:
    workers = Workers(service.database)
    service.on_close.append(workers.close)
    listed = [route for table in tables for route in table.listed]
    for route in listed:
        endpoint = _endpoint(route, service, workers)
        app.add_api_route(route.path, endpoint, methods=[route.method], name=route.handler.__name__)
    describe = app.openapi
    # Once, since any stranger may ask, and it is worked out on the event loop.
    app.openapi = cache(lambda: openapi.with_routes(describe(), listed))  # type: ignore[method-assign]


def _endpoint(route: openapi.Route, service: Service, workers: Workers) -> Callable[..., Any]:
    async def endpoint(request: Request, token: route.role) -> Response:  # type: ignore[name-defined]
        try:
            data = await request.body() if route.body else b""
        except ClientDisconnect:
            return Response(status_code=400)
        # A model reviewer may take seconds over any check.
        is_quick = route.is_quick and len(data) <= _QUICK_BYTES and not service.engine.before_check
        return await workers.run(lambda: _answer(route, Context(service, token, request), data), is_quick=is_quick)

    return endpoint


def _answer(route: openapi.Route, context: Context, data: bytes) -> Response:
    try:
        reply = route.handler(context, **_arguments(route, context.request, data))
    except RefusalError as refusal:
        return Response(msgspec.json.encode(refusal.problem), refusal.status, media_type="application/json")
    if route.reply is NoneType:
        return Response(status_code=204)
    if context.request.headers.get("accept") == wire.MSGPACK:
        return Response(msgspec.msgpack.encode(reply), media_type=wire.MSGPACK)
    return Response(msgspec.json.encode(reply), media_type="application/json")


def _arguments(route: openapi.Route, request: Request, data: bytes) -> dict[str, Any]:
    given = dict(request.path_params)
    try:
        if route.query:
            given["query"] = msgspec.convert(dict(request.query_params), route.query, strict=False)
        if route.body is bytes:
            given["body"] = data
        elif route.body and request.headers.get("content-type") == wire.MSGPACK:
            given["body"] = msgspec.msgpack.decode(data, type=route.body, ext_hook=wire.big_integer)
        elif route.body:
            given["body"] = _from_json(data or b"{}", route.body)
    except RecursionError:
        raise RefusalError(413, "the body nests too deeply", "LimitError") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise RefusalError(422, f"the request is not valid: {str(error)[:300]}") from None
    return given


def _from_json(data: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:  # JavaScript writes half a surrogate pair where it cut a text, and Python writes NaN
        return msgspec.convert(parse(data), kind)
