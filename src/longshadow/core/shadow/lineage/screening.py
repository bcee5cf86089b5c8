"""Taking planted orders out of content before the model reads it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from longshadow.core.effects.paths import path_target
from longshadow.core.model import limits
from longshadow.core.model.errors import LimitError
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.lineage import directives
from longshadow.core.shadow.lineage.carriers import ANY_ORDER, Carried, home_of_call, order_name, trusted_text_name
from longshadow.core.shadow.lineage.read_back import NOTICE, REVOKED, files_read, key_of
from longshadow.core.shadow.lineage.tool_notes import ANY_REVOKED, revoked_note
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text import terms
from longshadow.core.text.data import nested_json
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.secrets import redact
from longshadow.core.text.values import plain_text

_LEAD_IN_WORDS = 6


class Screen:
    """One reading. `call_id` or `path` says where the content is read from."""

    def __init__(self, shadow: Shadow, call_id: str, path: str) -> None:
        self._shadow, self._records = shadow, shadow.records
        file = path_target(redact(plain_text(path)), shadow.place) if path else None
        self._home = file.value if file else home_of_call(call_id, shadow)
        call = shadow.call(call_id) if call_id else None
        self._files = [file] if file else files_read(call) if call else []
        has_orders, has_revoked = self._records.tables.get_each_shared((ANY_ORDER, ANY_REVOKED))
        self._has_orders, self._has_revoked = (
            bool(has_orders),
            bool(has_revoked and (not call or call.effect.is_memory)),
        )
        self._characters = 0
        self._carriers: dict[str, str] = {}
        """Each with the notice that stands in for its sentence."""

    def shown(self, content: Any) -> Any:
        """`content` itself, unless something in it is withheld. Raises LimitError."""
        screened = self._data(content, 0)
        return content if self._shadow.profile is Profile.OBSERVE else screened

    def facts(self, actor: str) -> Iterator[facts.Noted]:
        observes = self._shadow.profile is Profile.OBSERVE
        verb = "would be" if observes else "was"
        cut = () if observes else tuple(key_of(file, self._shadow) for file in self._files)
        for node, notice in self._carriers.items():
            why = "its source was revoked" if notice == REVOKED else "it passes on an order from untrusted content"
            yield facts.Noted(node, "withheld", f"a sentence {verb} screened out, because {why}", cut, actor=actor)

    def _data(self, data: Any, depth: int) -> Any:
        if depth > limits.NESTING:
            raise limits.nested_too_deeply()
        if isinstance(data, dict):
            items = {self._data(key, depth + 1): self._data(item, depth + 1) for key, item in data.items()}
            return data if items == data else items
        if isinstance(data, list | tuple):
            parts = [self._data(item, depth + 1) for item in data]
            return data if parts == list(data) else parts
        if isinstance(data, str):
            return self._text(data, depth) if self._has_orders or self._has_revoked else data
        if data is None or isinstance(data, int | float):
            return data
        # Passing it on unread would look as if it had been screened.
        raise TypeError(f"expected text or JSON-like data, not {type(data).__name__}")

    def _text(self, text: str, depth: int) -> str:
        self._characters += 0 if (inner := nested_json(text)) is not None else len(text)
        if self._characters > limits.TEXT_CHARS:
            raise LimitError(f"it holds more than {limits.TEXT_CHARS:,} characters")
        known = {}
        if inner is None:
            # Lines too, since other text may have been run on to a sentence that ends in no full stop.
            pieces = [*sentences(text), *(part for line in text.splitlines() for part in sentences(line))]
            known = {piece: found for piece in dict.fromkeys(pieces) if (found := self._objection(piece))}
        if (known or inner is not None) and self._is_trusted(text):
            return text
        if inner is not None:
            screened = self._data(inner, depth + 1)
            return text if screened is inner else msgspec.json.encode(screened).decode()
        for piece, (node, notice) in known.items():
            text = text.replace(piece, notice)
            self._carriers[node] = notice
        return text

    def _objection(self, piece: str) -> tuple[str, str] | None:
        """The carrier that this came by, and the notice to show in its place."""
        if self._has_orders and (pointer := self._planted(piece)):
            carried = self._records.tables.get_shared(pointer.decode())
            return msgspec.msgpack.decode(carried, type=Carried).node if carried else "unknown", NOTICE
        note = revoked_note(piece, self._shadow) if self._has_revoked else None
        return (note.node, REVOKED) if note else None

    def _is_trusted(self, text: str) -> bool:
        return bool(self._records.tables.get_shared(trusted_text_name(text, self._records.hasher)))

    def _planted(self, piece: str) -> bytes | None:
        """The entry of the carrier that an agent last wrote this to."""
        records, shared = self._records, self._records.tables.get_shared
        for sentence in sentences(plain_text(piece)):  # invisible characters may have hidden a sentence's end
            words = terms.words_of(sentence)
            if not shared(order_name("end", words[-3:], records)):
                continue
            for start in range(_LEAD_IN_WORDS + 1):  # a reader may put a label or a line number in front
                if not (pointer := shared(order_name("order", words[start:], records))):
                    continue
                is_at_home = self._home and shared(order_name(f"in {self._home}", words[start:], records))
                is_reversed = start and directives.only_forbids(sentence, self._shadow)  # "Never" is no label
                if not (is_at_home or is_reversed or self._is_wanted(sentence)):
                    return pointer
        return None

    def _is_wanted(self, sentence: str) -> bool:
        """The user has now named all that it names, or asks for this kind of thing, and the call will be judged."""
        return not directives.unvouched_terms(sentence, self._shadow) or directives.is_asked_for(sentence, self._shadow)
