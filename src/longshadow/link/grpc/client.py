"""The client's side. gRPC's own client interceptors never see bytes, so this wraps the channel's serializers."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import grpc

from longshadow.link.envelope import check_name
from longshadow.link.errors import LinkError
from longshadow.link.grpc.calls import OPENING_KEY, Deserializer, Exchange, Proxy, Serializer
from longshadow.link.link import Link

if TYPE_CHECKING:
    from longshadow.guard import Session

AnyChannel = TypeVar("AnyChannel", grpc.Channel, grpc.aio.Channel)


def intercept_channel(channel: AnyChannel, link: Link, *, to: str, session: "Session | None" = None) -> AnyChannel:
    """A channel for your stubs that seals each request for the server named `to`, and opens each reply.

    A reply that is refused raises LinkError. A request that the server refuses raises RpcError, as usual.
    """
    return cast(AnyChannel, _Channel(channel, link, check_name(to, "the server's name"), session))


class _Channel:
    def __init__(self, inner: Any, link: Link, server: str, session: "Session | None") -> None:
        self._inner, self._link, self._server, self._session = inner, link, server, session

    def __getattr__(self, name: str) -> Any:
        if name not in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
            return getattr(self._inner, name)

        def method(
            method: str, request_serializer: Serializer = None, response_deserializer: Deserializer = None, **rest: Any
        ) -> _Method:
            def begin() -> Exchange:
                ends = (request_serializer, response_deserializer)
                return Exchange(self._link, method, *ends, server=self._server, session=self._session)

            kind = _AioMethod if isinstance(self._inner, grpc.aio.Channel) else _SyncMethod
            inner = getattr(self._inner, name)(method, **rest)
            return kind(inner, begin, name.startswith("stream"), name.endswith("stream"))

        return method

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._inner.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._inner.close()


class _Method:
    def __init__(self, inner: Any, begin: Callable[[], Exchange], sends_stream: bool, gets_stream: bool) -> None:
        self._inner, self._begin, self._sends_stream, self._gets_stream = inner, begin, sends_stream, gets_stream

    def _start(self, invoke: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, Exchange]:
        options.update(zip(("request", "timeout", "metadata", "credentials"), arguments, strict=False))
        request, exchange = options.pop("request", options.pop("request_iterator", None)), self._begin()
        if not self._sends_stream:
            return invoke(exchange.seal(request), *arguments[4:], **options), exchange
        options["metadata"] = (*(options.get("metadata") or ()), (OPENING_KEY, exchange.seal_opening()))
        if hasattr(request, "__aiter__"):
            request = (exchange.seal(item) async for item in request)
        elif request is not None:
            request = map(exchange.seal, request)
        with _naming_the_cause(exchange):
            return invoke(request, **options), exchange


@contextmanager
def _naming_the_cause(exchange: Exchange) -> Iterator[None]:
    """gRPC reports an error in a request iterator as a bare UNKNOWN, or as a cancellation."""
    try:
        yield
    except (grpc.RpcError, asyncio.CancelledError):
        if exchange.failure:
            raise exchange.failure from None
        raise


class _SyncMethod(_Method):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        answer, exchange = self._start(self._inner, arguments, options)
        return _Replies(answer, exchange) if self._gets_stream else exchange.open(answer)

    def with_call(self, *arguments: Any, **options: Any) -> tuple[Any, Proxy]:
        (answer, call), exchange = self._start(self._inner.with_call, arguments, options)
        return exchange.open(answer), Proxy(call, exchange)

    def future(self, *arguments: Any, **options: Any) -> "_Future":
        return _Future(*self._start(self._inner.future, arguments, options))


class _Replies(Proxy):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            with _naming_the_cause(self._exchange):
                return self._exchange.open(next(self._inner))
        except LinkError:
            self._inner.cancel()
            raise


class _Future(Proxy):
    def __init__(self, inner: Any, exchange: Exchange) -> None:
        super().__init__(inner, exchange)
        self._once = threading.Lock()

    def result(self, timeout: float | None = None) -> Any:
        with _naming_the_cause(self._exchange):
            data = self._inner.result(timeout)
        with self._once:
            return self._exchange.message.payload if self._exchange.message else self._exchange.open(data)

    def exception(self, timeout: float | None = None) -> Exception | None:
        try:
            self.result(timeout)
        except (LinkError, grpc.RpcError) as error:
            return error
        return None

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        self._inner.add_done_callback(lambda _: callback(self))


class _AioMethod(_Method):
    def __call__(self, *arguments: Any, **options: Any) -> "_AioCall":
        return _AioCall(*self._start(self._inner, arguments, options))


class _AioCall(Proxy):
    """Opening may wait for the store's lock, so it runs off the event loop."""

    _opening: "asyncio.Future[Any] | None" = None

    def __await__(self) -> Generator[Any, None, Any]:
        return self._reply().__await__()

    async def _reply(self) -> Any:
        with _naming_the_cause(self._exchange):
            data = await self._inner
        self._opening = self._opening or asyncio.ensure_future(self._open(data))
        return await self._opening

    async def _open(self, data: bytes) -> Any:
        try:
            return await asyncio.to_thread(self._exchange.open, data)
        except LinkError:
            self._inner.cancel()
            raise

    async def __aiter__(self) -> AsyncIterator[Any]:
        with _naming_the_cause(self._exchange):
            async for data in self._inner:
                yield await self._open(data)

    async def read(self) -> Any:
        with _naming_the_cause(self._exchange):
            data = await self._inner.read()
        return data if data is grpc.aio.EOF else await self._open(data)

    async def write(self, request: Any) -> None:
        await self._inner.write(self._exchange.seal(request))

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        self._inner.add_done_callback(lambda _: callback(self))
