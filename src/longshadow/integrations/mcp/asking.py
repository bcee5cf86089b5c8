"""The question that a client puts to its user, and the calls that wait between rounds of input."""

import json
import secrets
from dataclasses import dataclass, field
from enum import Enum
from hashlib import sha256
from typing import Any

from longshadow.core.model.verdicts import Verdict
from longshadow.integrations.mcp.wire import Message, inert, part

KEY = "longshadow"
ROUND_FIELDS = ("requestState", "inputResponses")
_SHOWN_CHARS = 2000
_MOST_WAITING = 1000

# A required field without a default: some clients accept an empty form without showing it.
_FORM = {
    "type": "object",
    "properties": {
        "approve": {"type": "boolean", "title": "Run this call"},
        "for_session": {"type": "boolean", "title": "Allow the same for the rest of the session", "default": False},
    },
    "required": ["approve"],
}


class Answer(Enum):
    NONE = "none"
    REJECT = "reject"
    ONCE = "once"
    SESSION = "session"


def can_ask(capabilities: Any) -> bool:
    modes = part(capabilities).get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def question(tool: str, arguments: dict[str, Any], verdict: Verdict, command: str) -> Message:
    """`command` shows the whole call at a terminal."""
    reasons = dict.fromkeys(finding.message for finding in verdict.findings if finding.decision.stops)
    lines = ["Longshadow stopped a call, and needs your decision.", *reasons, "", f"Tool: {tool}"]
    for name, value in arguments.items():
        text = json.dumps(value, ensure_ascii=False)
        if (hidden := len(text) - _SHOWN_CHARS) > 0:
            text = f"{text[:_SHOWN_CHARS]}… ({hidden:,} more characters; `{command}` shows them)"
        lines.append(f"  {name}: {text}")
    message = "\n".join(map(inert, lines))
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": _FORM}}


def answer_in(result: dict[str, Any]) -> Answer:
    action, form = result.get("action"), part(result, "content")
    if action == "accept" and form.get("approve") is True:
        return Answer.SESSION if form.get("for_session") is True else Answer.ONCE
    if action == "decline" or (action == "accept" and form.get("approve") is False):
        return Answer.REJECT
    return Answer.NONE


@dataclass(frozen=True)
class Round:
    call_id: str
    is_ours: bool
    """We asked, not the server."""
    for_server: dict[str, Any] = field(default_factory=dict)
    """The server's own state, and any answers that it is still owed."""


class Rounds:
    """The client is given a ticket as its `requestState`: good once, and only for the same tool and arguments."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[bytes, Round]] = {}

    def open(self, params: Message, round: Round) -> str:
        if len(self._waiting) >= _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        ticket = secrets.token_urlsafe(24)
        self._waiting[ticket] = (_digest(params), round)
        return ticket

    def close(self, params: Message) -> Round | None:
        digest, round = self._waiting.pop(str(params["requestState"]), (b"", None))
        return round if digest == _digest(params) else None


def _digest(params: Message) -> bytes:
    return sha256(json.dumps([params["name"], part(params, "arguments")], sort_keys=True).encode()).digest()
