"""Conversations that the upstream stores, of which a request holds only the latest part."""

import threading
from collections import OrderedDict
from copy import deepcopy
from typing import Any, NamedTuple

from longshadow.core.model.limits import MIB
from longshadow.integrations.gateway import wire
from longshadow.integrations.gateway.history import Names, messages_in
from longshadow.integrations.gateway.responses import APPROVAL, CLIENT_RUN, NOTICE_ID, is_hosted
from longshadow.transcripts.fields import Record, mapping, mappings, text
from longshadow.transcripts.responses import call_id_of

_MOST_BYTES = 64 * MIB
_OVERHEAD = 500
_BLANK_PICTURE = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


class Exchange(NamedTuple):
    request: bytes
    output: list[Record]
    """As the client got it."""


class Lately:
    """What has passed through, by a name that only its owner can make. It holds secrets, so it is never written."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, name: str) -> Any:
        with self._lock:
            if name not in self._held:
                return None
            self._held.move_to_end(name)
            return self._held[name][0]

    def put(self, name: str, value: Any, size: int = 0) -> None:
        with self._lock:
            self._bytes += size + _OVERHEAD - self._held.pop(name, (None, 0))[1]
            self._held[name] = value, size + _OVERHEAD
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._held.popitem(last=False)[1][1]


def remember(lately: Lately, names: Names, id: str, exchange: Exchange) -> None:
    lately.put(names.of("stored", id), exchange, len(exchange.request) + len(wire.encode(exchange.output)))
    for item in exchange.output:
        lately.put(names.of("item", item.get("id")), item, len(wire.encode(item)))


def items_before(lately: Lately, names: Names, id: str) -> list[Record] | None:
    """All that led to a response, and the response. None unless all of it is at hand."""
    turns: dict[str, list[Record]] = {}
    while id:
        if id in turns or not isinstance(exchange := lately.get(names.of("stored", id)), Exchange):
            return None
        body = wire.decode(exchange.request)
        turns[id] = [*resolved(lately, names, messages_in(body, "input")), *exchange.output]
        id = text(body.get("previous_response_id"))
    return [item for items in reversed(turns.values()) for item in items]


def is_reference(item: Record) -> bool:
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def resolved(lately: Lately, names: Names, items: list[Record]) -> list[Record]:
    """With what each reference stands for, where that is at hand. The upstream has none of our notices."""
    return [(is_reference(item) and deepcopy(lately.get(names.of("item", item.get("id"))))) or item for item in items]


def without_our_ids(items: list[Record]) -> list[Record]:
    """An upstream refuses an id that it never gave, and reasoning that is not followed by the item it led to."""
    kept: list[Record] = []
    is_unmoored = False
    for item in items:
        if text(item.get("id")).startswith(NOTICE_ID):
            while kept and kept[-1].get("type") == "reasoning":
                kept.pop()
            is_unmoored = True
            said = "".join(text(part.get("text")) for part in mappings(item.get("content")))
            kept.append({"role": "assistant", "content": said or text(item.get("content")) or "(A call was stopped.)"})
        elif is_unmoored and item.get("type") in ("function_call", "custom_tool_call"):
            kept.append({name: value for name, value in item.items() if name != "id"})
        else:
            is_unmoored = False
            kept.append(item)
    return kept


def result_for(call: Record, notice: str) -> Record:
    """The upstream has stored the call, and takes no further request until it has a result."""
    kind, id = text(call.get("type")), call_id_of(call)
    if kind == APPROVAL:
        return {"type": "mcp_approval_response", "approval_request_id": id, "approve": False, "reason": notice}
    result: Record = {"type": f"{kind}_output", "call_id": id}
    match kind:
        case "shell_call":
            return result | {"output": [{"stdout": "", "stderr": notice, "outcome": {"type": "exit", "exit_code": 1}}]}
        case "local_shell_call":
            return result | {"id": id, "output": notice}
        case "apply_patch_call":
            return result | {"status": "failed", "output": notice}
        case "computer_call":
            picture = {"type": "computer_screenshot", "image_url": _BLANK_PICTURE}
            return result | {"status": "incomplete", "output": picture}
        case "tool_search_call":
            return result | {"type": "tool_search_output", "execution": "client", "tools": []}
        case "video_metadata_call" | "video_read_call":
            return result | {"execution": "client", "status": "incomplete"}
    return result | {"output": notice}


def has_open_call(body: Record) -> bool:
    """Whether something fetched from the upstream's store holds a call that has no result beside it."""
    records = [body, *mappings(body.get("data"))]
    items = [*records, *(item for record in records for item in mappings(record.get("output")))]
    messages = [mapping(choice.get("message")) for record in records for choice in mappings(record.get("choices"))]
    results = (item for item in items if text(item.get("type")).endswith(("_output", "_response")))
    answered = {text(item.get("approval_request_id")) or call_id_of(item) for item in results}
    calls = (item for item in items if text(item.get("type")) in CLIENT_RUN and not is_hosted(item))
    return any(call_id_of(call) not in answered for call in calls) or any(
        message.get("tool_calls") or message.get("function_call") for message in messages
    )
