"""Telling the operator's words from the rest of a system prompt.

A function, a middleware or a server can put anything there, so only text that the operator declared speaks for them.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from longshadow.core.model.events import Context, ContextKind, Event, SystemMessage

Texts: TypeAlias = str | Iterable[str] | None
System: TypeAlias = Texts | Callable[[Any], Texts]


class Declared:
    """An adapter's `system` option."""

    def __init__(self, system: System) -> None:
        self._system = system if callable(system) else _listed(system)

    def texts(self, context: Any) -> list[str]:
        return _listed(self._system(context)) if callable(self._system) else self._system


def _listed(texts: Texts) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts or ())
    if not all(isinstance(text, str) for text in listed):
        raise TypeError("system must be text, a list of texts, or a plain function that returns either")
    return listed


def by_author(events: Iterable[Event], declared: Iterable[str]) -> Iterator[Event]:
    """The same events, with whatever was not declared taken out of each system message and put in context."""
    longest_first = sorted({text.strip() for text in declared} - {""}, key=lambda text: (-len(text), text))
    for event in events:
        if not isinstance(event, SystemMessage):
            yield event
            continue
        rest, own = event.text, []
        for text in longest_first:
            if text in rest:
                own.append(text)
                rest = rest.replace(text, "\n", 1)
        if not rest.strip():
            yield from [event] if own else ()
            continue
        yield from map(SystemMessage, sorted(own, key=event.text.find))
        yield Context(rest.strip(), ContextKind.PROMPT)
