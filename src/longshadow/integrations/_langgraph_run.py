"""What LangChain does not show a middleware: the agent as it was built, and the input as it was given.

Both are read from LangGraph's private loop. Where that has moved, nothing is found, and no prompt is the operator's.
"""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.config import get_config


def _loop() -> Any:
    call = get_config().get("configurable", {}).get("__pregel_call")
    return getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None)


def node_names() -> list[str]:
    return list(getattr(_loop(), "nodes", ()))


def built_prompts() -> list[str]:
    """The `system_prompt` of `create_agent`, before any middleware has had its turn at it."""
    node = getattr(_loop(), "nodes", {}).get("model")
    function = getattr(getattr(node, "bound", None), "func", None)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)) if function else {}
    message = cells["system_message"].cell_contents if "system_message" in cells else None
    return [message.text] if isinstance(message, BaseMessage) else []


def given_messages() -> list[BaseMessage] | None:
    """Those that the run was invoked with. None if it was invoked some other way."""
    given = getattr(_loop(), "input", None)
    if not isinstance(given, Mapping):
        return None
    messages = given.get("messages") or []
    return convert_to_messages(messages if isinstance(messages, list) else [messages])
