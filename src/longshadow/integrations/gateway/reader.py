"""The upstream as the endpoint reader, asked with the key of the request whose call is being judged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from longshadow.core.model.lookups import Question, Reply
from longshadow.core.policy.schema import Reader
from longshadow.runtime.endpoint import Borrowed
from longshadow.runtime.readers import Readers
from longshadow.runtime.readers.consulted import Consulted

_asking: ContextVar[tuple[Reader, Borrowed] | None] = ContextVar("longshadow_upstream", default=None)


class UpstreamReaders(Readers):
    def __init__(self, settings: Reader) -> None:
        super().__init__(settings)
        self.has_endpoint = True

    def consult(self, question: Question) -> Reply | None:
        asking = _asking.get()
        return Consulted(*asking).answer(question) if asking else None


@contextmanager
def asking(settings: Reader, url: str, model: str, credentials: Mapping[str, str]) -> Iterator[None]:
    """`url` is where the request went. A model that the policy names is asked in place of the request's."""
    address, _, query = url.partition("?")
    base, _, route = address.rstrip("/").rpartition("/")
    base = base.removesuffix("/chat").replace("@", "%40")
    reader = Reader(
        url=base,
        api="anthropic" if route == "messages" else "openai",
        model=(settings.model if not (settings.url or settings.client) else "") or model or "default",
        timeout_seconds=settings.timeout_seconds,
    )
    token = _asking.set((reader, Borrowed(credentials, query)))
    try:
        yield
    finally:
        _asking.reset(token)
