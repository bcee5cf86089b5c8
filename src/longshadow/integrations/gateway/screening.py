"""Keeping planted orders out of what the model reads back, at little cost to the first token."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from longshadow.core.model.events import Context, ContextKind, SystemMessage, ToolList, ToolResult
from longshadow.guard import Session
from longshadow.integrations.gateway.asked import Asked
from longshadow.integrations.gateway.history import texts_at
from longshadow.integrations.gateway.intake import Intake
from longshadow.runtime.local import Local
from longshadow.transcripts.fields import Record

Shown = dict[str, str | None]
"""What screening made of each text: None if it is whole. The model must see the same each time."""
_READ_BACK = (ContextKind.SUMMARY, ContextKind.INSTRUCTIONS)


class _Text(NamedTuple):
    holder: Record
    field: str
    result: ToolResult | None
    is_summary: bool


def screen(asked: Asked, session: Session, earlier: Shown, take_in: Callable[[], object]) -> Shown:
    """Change the request. `take_in` tells the session of it. Raises LongshadowError."""
    history, texts = asked.history, dict(_named(asked))
    shown = {name: earlier.get(name) for name in texts}
    if new := {name: text for name, text in texts.items() if name not in earlier}:
        # Taking a request in can mark a summary's sentences. Otherwise it can only clear some, and so mostly can wait.
        intake = Intake(session)
        doubtful = {
            name: text
            for name, text in new.items()
            if text.is_summary or _holds_an_order(session, text.holder[text.field], intake.id_of(history, text.result))
        }
        if doubtful:
            take_in()
            intake = Intake(session)
        for name, (holder, field, result, _) in doubtful.items():
            if (screened := session._shown(holder[field], call_id=intake.id_of(history, result))) is not holder[field]:
                shown[name] = screened
    for name, screened in shown.items():
        if screened is not None:
            asked.put(texts[name].holder, texts[name].field, screened)
    return shown


def _holds_an_order(session: Session, text: str, call_id: str) -> bool:
    if session._backend.server:
        return True  # only screening it for good can tell
    backend = Local(session._engine)
    return backend.screens(session._who, call_id) and bool(backend.screened(session._who, "", text, call_id, "")[1])


def _named(asked: Asked) -> Iterator[tuple[str, _Text]]:
    """The system prompt too, as that is where frameworks put what they recall."""
    history, done, count = asked.history, set(), Counter[str]()
    for holder, field, event in asked.places:
        kind = event.kind if isinstance(event, Context) else None
        if (kind in _READ_BACK or isinstance(event, ToolResult | SystemMessage | ToolList)) and id(holder) not in done:
            done.add(id(holder))
            result = event if isinstance(event, ToolResult) else None
            for part, inner in texts_at(holder, field):
                count[name := history.names.of(history.name_of_call(result) if result else "", part[inner])] += 1
                yield f"{name} {count[name]}", _Text(part, inner, result, kind is ContextKind.SUMMARY)
