"""The server's side: interceptors that open each request before the handler sees it, and seal each reply."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING, Any

import grpc

from longshadow.link import errors
from longshadow.link.errors import LinkError
from longshadow.link.grpc.calls import OPENING_KEY, REFUSAL_KEY, RESEND_KEY, Exchange, Proxy, exchange_of
from longshadow.link.link import Link
from longshadow.link.provenance import deliver

if TYPE_CHECKING:
    from longshadow.guard import Session

_CODES = {
    errors.MalformedError: grpc.StatusCode.DATA_LOSS,
    errors.FingerprintError: grpc.StatusCode.DATA_LOSS,
    errors.BadPayloadError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.SanityError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.TooLargeError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.IsolatedError: grpc.StatusCode.UNAVAILABLE,
    errors.StateError: grpc.StatusCode.UNAVAILABLE,
    errors.KeyRingError: grpc.StatusCode.INTERNAL,
    errors.UnsendableError: grpc.StatusCode.INTERNAL,
}
_KINDS = {
    (False, False): "unary_unary",
    (False, True): "unary_stream",
    (True, False): "stream_unary",
    (True, True): "stream_stream",
}


def join_session(context: Any, session: "Session") -> None:
    """In a handler: enter this call's requests in a guard's session, and give the replies their provenance."""
    exchange = exchange_of(context)
    if exchange.session is None and exchange.message:
        deliver(exchange.message, session)
    exchange.session = session


class _Interceptor:
    def __init__(self, link: Link, *, unsealed: Collection[str] = ()) -> None:
        """`unsealed` are the full names of methods to leave alone, such as a health check."""
        self._link, self._unsealed = link, frozenset(unsealed)

    def _wrap(self, handler: Any, method: str) -> Any:
        if handler is None or method in self._unsealed:
            return handler
        kind = _KINDS[bool(handler.request_streaming), bool(handler.response_streaming)]
        behaviour = getattr(handler, kind)

        def begin() -> Exchange:
            return Exchange(self._link, method, handler.response_serializer, handler.request_deserializer)

        # An asyncio server takes plain functions too, and tells them apart just so.
        is_async = inspect.iscoroutinefunction(behaviour) or inspect.isasyncgenfunction(behaviour)
        sealed = (_sealed_async if is_async else _sealed)(behaviour, begin, handler)
        return getattr(grpc, f"{kind}_rpc_method_handler")(sealed)


class ServerInterceptor(_Interceptor, grpc.ServerInterceptor):
    """For `grpc.server(..., interceptors=[...])`. Put it first, so that it wraps what the others return."""

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        return self._wrap(continuation(handler_call_details), handler_call_details.method)


class AioServerInterceptor(_Interceptor, grpc.aio.ServerInterceptor):
    """For `grpc.aio.server(interceptors=[...])`."""

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        return self._wrap(await continuation(handler_call_details), handler_call_details.method)


def _opening(context: Any) -> bytes:
    return next((value for key, value in context.invocation_metadata() or () if key == OPENING_KEY), b"")


def _status(context: Any, error: LinkError) -> tuple[grpc.StatusCode, str]:
    # Only the reason goes out: the error's text can hold paths and other peers' names.
    advice = "same" if error.damaged else "fresh" if error.resendable else "no"
    context.set_trailing_metadata(((REFUSAL_KEY, error.reason), (RESEND_KEY, advice)))
    return _CODES.get(type(error), grpc.StatusCode.UNAUTHENTICATED), f"longshadow link: {error.reason}"


@contextmanager
def _refusing(exchange: Exchange, context: Any) -> Iterator[None]:
    try:
        yield
    except LinkError:
        if exchange.failure is None:
            raise  # from some other link that the handler used
    if exchange.failure:
        context.abort(*_status(context, exchange.failure))


def _sealed(behaviour: Any, begin: Callable[[], Exchange], handler: Any) -> Any:
    def run(exchange: Exchange, request: Any, context: Any) -> Any:
        if not handler.request_streaming:
            return behaviour(exchange.open(request), Proxy(context, exchange))
        exchange.open_opening(_opening(context))
        return behaviour(map(exchange.open, request), Proxy(context, exchange))

    def unary(request: Any, context: Any) -> Any:
        with _refusing(exchange := begin(), context):
            reply = run(exchange, request, context)
            return None if reply is None else exchange.seal(reply)

    def stream(request: Any, context: Any) -> Iterator[bytes]:
        with _refusing(exchange := begin(), context):
            yield from map(exchange.seal, run(exchange, request, context))

    return stream if handler.response_streaming else unary


class _AioContext(Proxy):
    async def read(self) -> Any:
        data = await self._inner.read()
        return data if data is grpc.aio.EOF else await asyncio.to_thread(self._exchange.open, data)

    async def write(self, reply: Any) -> None:
        await self._inner.write(self._exchange.seal(reply))

    async def requests(self) -> AsyncIterator[Any]:
        while (request := await self.read()) is not grpc.aio.EOF:
            yield request


def _sealed_async(behaviour: Any, begin: Callable[[], Exchange], handler: Any) -> Any:
    async def sealed(request: Any, context: Any) -> Any:
        exchange, reply = begin(), None
        proxy = _AioContext(context, exchange)
        try:
            if handler.request_streaming:
                await asyncio.to_thread(exchange.open_opening, _opening(context))
            opened = proxy.requests() if handler.request_streaming else await asyncio.to_thread(exchange.open, request)
            if inspect.isasyncgenfunction(behaviour):
                async with aclosing(behaviour(opened, proxy)) as replies:
                    async for item in replies:
                        await proxy.write(item)
            elif (answer := await behaviour(opened, proxy)) is not None and not handler.response_streaming:
                reply = exchange.seal(answer)
        except LinkError:
            if exchange.failure is None:
                raise
        if exchange.failure:
            await context.abort(*_status(context, exchange.failure))
        return reply

    return sealed
