"""The look-ups of one check, each made once and with no transaction open."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar, cast

from longshadow.core.model.lookups import Probe, Question, Reply, Sight
from longshadow.runtime.readers import Readers

_Asked = TypeVar("_Asked", Probe, Question)
_Answer = TypeVar("_Answer")
Look = Callable[[Probe], Sight | None]
MAY_WAIT = ContextVar("may_wait", default=True)
"""Off on an event loop, whose owner catches `LookupNeeded` and starts again on a thread."""


class LookupNeeded(BaseException):
    """Ends a transaction so that `fetch` can run outside it. No rule's failure, so no `Exception`."""

    def __init__(self, fetch: Callable[[], None]) -> None:
        self.fetch = fetch


class Lookups:
    """An `Outside`. With no `look` there is no world to look at, and with no `readers` only words are read."""

    def __init__(self, look: Look | None = None, readers: Readers | None = None) -> None:
        self._look, self._readers = look, readers
        self._known: dict[tuple[str, Probe | Question], object] = {}

    @property
    def is_past(self) -> bool:
        return self._look is None

    def look(self, probe: Probe) -> Sight | None:
        return self._once("look", probe, self._look) if self._look else None

    def read(self, question: Question) -> Reply | None:
        readers = self._readers
        return self._once("read", question, readers.read) if readers and readers.has_local else None

    def consult(self, question: Question) -> Reply | None:
        readers = self._readers
        return self._once("consult", question, readers.consult) if readers and readers.has_endpoint else None

    def _once(self, way: str, asked: _Asked, answer: Callable[[_Asked], _Answer]) -> _Answer:
        if (way, asked) not in self._known:
            raise LookupNeeded(lambda: self._known.__setitem__((way, asked), answer(asked)))
        return cast(_Answer, self._known[way, asked])


def leave_event_loop() -> None:
    """Call it in a transaction whose sequel must not run on an event loop, or before a shared commit."""
    if not MAY_WAIT.get():
        raise LookupNeeded(lambda: None)


def with_lookups(attempt: Callable[[], _Answer]) -> _Answer:
    """Run a transaction again after each look-up that it turns out to need."""
    while True:
        try:
            return attempt()
        except LookupNeeded as wanted:
            if not MAY_WAIT.get():
                raise
            wanted.fetch()
