"""One request to a model: whose it is, what it holds, and what the upstream gets of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from longshadow.core.model.events import AssistantMessage, Context, ContextKind, ToolResult
from longshadow.integrations.gateway import notices, stored, wire
from longshadow.integrations.gateway.guarding import Guarding
from longshadow.integrations.gateway.history import History, Names, Place, id_of, messages_in, read, texts_at
from longshadow.integrations.gateway.responses import NOTICE_ID
from longshadow.transcripts.fields import Record, first, mapping, mappings, text


@dataclass(frozen=True)
class Caller:
    credentials: dict[str, str]
    """The headers that say who pays. They are never written down."""
    query_key: str = ""
    client: str = ""
    """The holder of our token."""
    session: str = ""
    user: str = ""


def names_of_key(guarding: Guarding, caller: Caller) -> Names:
    return guarding.names_for(caller.client, caller.query_key, *map(repr, sorted(caller.credentials.items())))


class Asked:
    def __init__(self, guarding: Guarding, caller: Caller, url: str, raw: bytes, body: Record, field: str) -> None:
        """`field` is the one that holds the history."""
        self.caller, self.url, self.raw, self.body, self._field = caller, url, raw, body, field
        self._lately, self._is_changed = guarding.lately, False
        # A name is only a claim, so it is never the same user, or session, under two keys.
        self.key_names = keys = names_of_key(guarding, caller)
        user = caller.user or text(
            first(body, "safety_identifier", "user") or mapping(body.get("metadata")).get("user_id")
        )
        self.names = guarding.names_for(keys.of("user", user))
        self.user = f"{user[:200]}-{self.names.of()[:12]}" if user else ""
        is_stored = field == "input"
        self.conversation = id_of(body.get("conversation")) if is_stored else ""
        name = caller.session or self.conversation
        self.session = f"{name[:200]}-{self.names.of(name)[:12]}" if name else ""
        self._messages = messages_in(body, field)
        if is_stored:
            self._messages = stored.resolved(self._lately, keys, self._messages)
        found, self.places = read(self._messages, body)
        self.history = History(found, self.names, text(body.get("previous_response_id")) if is_stored else "")
        self.is_partly_hidden = is_stored and (
            bool(body.get("prompt")) or any(map(stored.is_reference, self._messages))
        )
        """Some of what the model reads is kept by the upstream, and has never been in view."""

    @property
    def has_summary(self) -> bool:
        return any(isinstance(event, Context) and event.kind is ContextKind.SUMMARY for event in self.history.events)

    def whole_history(self) -> History | None:
        """With the stored responses that it goes on from, if they are at hand."""
        if not self.history.after:
            return None
        before = stored.items_before(self._lately, self.key_names, self.history.after)
        return None if before is None else History(read([*before, *self._messages], self.body)[0], self.names)

    def remind(self, reminders: dict[str, str]) -> None:
        for holder, field, event in self.places if reminders else ():
            if isinstance(event, ToolResult) and (reminder := reminders.get(self.history.name_of_call(event))):
                for part, name in list(texts_at(holder, field))[-1:]:
                    self.put(part, name, f"{part[name]}\n\n{reminder}")

    def onward(self, owed: list[Record]) -> bytes | None:
        """The body for the upstream; None if it is the client's own. `owed` are results that the upstream waits for."""
        for place in self._notices():
            for part, name in texts_at(place.holder, place.field):
                self.put(part, name, notices.NOTICE.sub(self._with_its_call, part[name]))
        if owed or any(text(message.get("id")).startswith(NOTICE_ID) for message in self._messages):
            given = mappings(self.body.get(self._field)) or self._messages
            items = [
                whole if text(item.get("id")).startswith(NOTICE_ID) else item
                for item, whole in zip(given, self._messages, strict=True)
            ]
            self.put(self.body, self._field, [*owed, *stored.without_our_ids(items)])
        elif self._is_changed and isinstance(self.body.get(self._field), str):
            self.body[self._field] = self._messages
        return wire.encode(self.body) if self._is_changed else None

    def _notices(self) -> Iterator[Place]:
        found = (p for p in self.places if isinstance(p.event, AssistantMessage) and notices.OPENING in p.event.text)
        return iter({id(place.holder): place for place in found}.values())

    def _with_its_call(self, notice: re.Match[str]) -> str:
        return notice[0] + (self._lately.get(self.names.of("notice", notice[0])) or "")

    def put(self, holder: Record, field: str, value: object) -> None:
        if holder.get(field) != value:
            holder[field], self._is_changed = value, True
