"""What a request is for, by its method and its path as the laxest server would read it."""

import re
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote

from longshadow.integrations.gateway.chat import ChatReply
from longshadow.integrations.gateway.messages import MessagesReply
from longshadow.integrations.gateway.replies import Reply
from longshadow.integrations.gateway.responses import ResponsesReply
from longshadow.integrations.gateway.wire import Refusal
from longshadow.transcripts.fields import Record

# These hand over calls later, or in forms of their own.
_OUT_OF_SIGHT = frozenset("batches threads assistants realtime live chatkit agents sessions".split())
_NAMED_FREELY = ("models", "deployments", "engines", "files")
# These take tools, and make no calls.
_COUNTING = ("count_tokens", "input_tokens", "compact", "tokenize")
_TOOLS = ("tools", "functions", "toolConfig")


class Format(NamedTuple):
    reply: type[Reply]
    history: str
    """The request's field."""


_FORMATS = {
    ("chat", "completions"): Format(ChatReply, "messages"),
    ("responses",): Format(ResponsesReply, "input"),
    ("messages",): Format(MessagesReply, "messages"),
}


class Purpose(Enum):
    GENERATE = auto()
    FETCH = auto()
    """Get a stored reply, which may hold calls."""
    OTHER = auto()
    UNGUARDED = auto()


class Route(NamedTuple):
    purpose: Purpose
    name: str = ""
    """What --unguarded calls it."""
    format: Format | None = None


def route_of(method: str, raw_path: str, unguarded: Collection[str], *, observes: bool) -> Route:
    """A gateway that `observes` lets pass what it cannot judge. Raises Refusal."""
    parts = _parts_of(raw_path)
    named = [part for before, part in zip(["", *parts], parts, strict=False) if before not in _NAMED_FREELY]
    if hidden := [part for part in named if part in _OUT_OF_SIGHT]:
        if not observes and hidden[0] not in unguarded:
            raise refusal(hidden[0])
        return Route(Purpose.UNGUARDED)
    for ending, format in _FORMATS.items():
        if tuple(parts[-len(ending) :]) == ending and method == "POST":
            return Route(Purpose.GENERATE, ending[-1], format)
    name = re.split("[:/]", "/".join(parts))[-1]
    stores = [part for part in named if part in ("responses", "conversations", "completions")]
    is_an_update = method == "POST" and parts[-3:-1] == ["chat", "completions"]  # it returns the stored reply
    if stores and (name == "cancel" or is_an_update or (method == "GET" and name != "input_items")):
        return Route(Purpose.UNGUARDED) if observes or stores[0] in unguarded else Route(Purpose.FETCH, stores[0])
    return Route(Purpose.UNGUARDED if observes or name in (*_COUNTING, *unguarded) else Purpose.OTHER, name)


def _parts_of(raw_path: str) -> list[str]:
    path = raw_path
    while (plainer := unquote(path)) != path:
        path = plainer
    parts = [part.partition(";")[0].strip().casefold() for part in re.split(r"[/\\]", path)]
    if not raw_path.startswith("/") or {".", ".."} & set(parts) or not path.isprintable() or {"?", "#"} & set(path):
        raise Refusal(400, "Longshadow takes only plain paths.")
    return [part for part in parts if part]


def offers_tools(body: Record) -> bool:
    """Whether the reply to a request in some other format could hold a call."""
    return any(map(body.get, _TOOLS))


def refusal(name: str) -> Refusal:
    return Refusal(
        403,
        "Longshadow cannot judge the tool calls that this request could bring. Use Chat Completions, Responses or "
        f"Messages, or start the gateway with --unguarded {name} to let it pass.",
    )
