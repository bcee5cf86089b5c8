"""Whose words the items are that the OpenAI Agents SDK gives a model."""

from typing import Any

from agents.handoffs import get_conversation_history_wrappers

from longshadow.core.model.events import AssistantMessage, Context, ContextKind, Event, SystemMessage, UserMessage
from longshadow.integrations._gate import Gate
from longshadow.integrations._prompts import by_author
from longshadow.transcripts.fields import mapping
from longshadow.transcripts.messages import events_from_messages


def is_context(item: Any) -> bool:
    """Neither a result nor the agent's own words."""
    events = map(_unless_summary, events_from_messages([item])) if "role" in mapping(item) else ()
    return any(isinstance(event, UserMessage | SystemMessage | Context) for event in events)


def prompts_in(items: list[Any]) -> list[str]:
    return [event.text for event in events_from_messages(items) if isinstance(event, UserMessage)]


def take_input(gate: Gate, system: str, declared: list[str], given: list[Any], shown: list[Any], handed: bool) -> None:
    """Of the user messages that the model is `shown`, only those that the run was `given` are the user's."""
    events, own = list(map(_unless_summary, events_from_messages(shown))), prompts_in(given)
    prompts = [event.text for event in events if isinstance(event, UserMessage)]
    typed = gate.typed(dict.fromkeys(prompts, False) | dict.fromkeys(own, not handed)) or set()
    added = [Context(text, ContextKind.GENERATED) for text in prompts if text not in typed]
    gate.declare(by_author([SystemMessage(system)], declared))
    gate.catch_up(by_author((e for e in events if not isinstance(e, UserMessage) or e.text in typed), declared))
    # A filter may have rewritten the run's own prompt.
    if own and gate.is_first(f"prompt {len(given)} {own[-1]}") and not handed and own[-1] in typed - set(prompts):
        gate.tell(UserMessage(own[-1]))
    gate.declare(added)


def _unless_summary(event: Event) -> Event:
    """A handoff can fold the history, tool results and all, into one assistant message."""
    if isinstance(event, AssistantMessage) and get_conversation_history_wrappers()[0] in event.text:
        return Context(event.text, ContextKind.SUMMARY)
    return event
