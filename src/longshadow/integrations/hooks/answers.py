"""Writing an answer as the client that the hook was installed for needs it."""

import json
from typing import Any

from longshadow.integrations.hooks.wiring import COPILOT, CURSOR, OPENCODE, Client, Moment

Answer = dict[str, Any]
_CURSOR_PASSES: dict[Moment, Answer] = {Moment.CALL: {"permission": "allow"}, Moment.PROMPT: {"continue": True}}


def written(answer: Answer, client: Client, moment: Moment) -> str:
    """Empty where there is nothing to say."""
    documents = [answer]
    if client is CURSOR:  # It takes silence for a failure.
        documents = [_CURSOR_PASSES.get(moment, {}) | answer]
    elif client is COPILOT and "systemMessage" in answer:  # It shows only lines of progress.
        rest = {name: value for name, value in answer.items() if name != "systemMessage"}
        documents = [{"type": "progress", "message": answer["systemMessage"]}, rest]
    return "".join(f"{json.dumps(document)}\n" for document in documents if document)


def warning(message: str, client: Client) -> Answer:
    """For an event that was not taken in, and that goes through all the same."""
    return {"systemMessage": message} | ({"isLost": True} if client is OPENCODE else {})


def refusal(message: str, client: Client) -> Answer:
    """For a call that could not be judged. Empty for a client that passes on what comes with exit status 2."""
    if client is COPILOT:
        return {"permissionDecision": "deny", "permissionDecisionReason": message}
    return {"permission": "deny", "user_message": message, "agent_message": message} if client is CURSOR else {}
