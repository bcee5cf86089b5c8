"""Telling a person's words from what a program put around them."""

import re
from collections.abc import Mapping

from longshadow.core.model.events import AssistantMessage, Context, ContextKind, Event, UserMessage
from longshadow.transcripts.fields import Record, mappings, text

_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]{0,60}+)(?: [^<>\n]{0,500}+)?>")
_SUMMARY = re.compile(
    r"\s*+(?:this session is being continued from a previous conversation"
    r"|another language model started to solve this problem"
    r"|<(?:summary|conversation[_-]summary|state_snapshot)>"
    r"|[\[#* ]{0,5}(?:here(?: is|'s) (?:a|the) )?"
    r"(?:summary of (?:the |our )?(?:(?:previous|earlier|prior) )?conversation(?: so far| to date| earlier| history)?"
    r"|(?:(?:previous|earlier|prior) )?conversation summary)[:\]*\n])",
    re.IGNORECASE,
)


def is_summary(prompt: str) -> bool:
    """Whether this opens the way clients and frameworks open a compaction summary."""
    return _SUMMARY.match(prompt) is not None


def untyped(prompt: str) -> Context:
    """Text in the user's role that no person typed."""
    return Context(prompt, ContextKind.SUMMARY if is_summary(prompt) else ContextKind.INJECTED)


def split_tagged(prompt: str, tags: Mapping[str, ContextKind], escaped: frozenset[str] = frozenset()) -> list[Event]:
    """Blocks in one of `tags` as Context, then whatever is left as one UserMessage.

    A block runs to the last closing tag of its name, or the text inside could close it early and go on as the
    user. The client escapes what it puts in `escaped` tags, so those end at the first.
    """
    events: list[Event] = []
    words: list[str] = []
    last_closing: dict[str, int] = {}
    taken = 0
    for opening in _OPENING_TAG.finditer(prompt):
        name, start = opening[1], opening.start()
        if start < taken or name not in tags:
            continue
        closing = f"</{name}>"
        if name not in last_closing:
            last_closing[name] = prompt.rfind(closing)
        if last_closing[name] > start:
            end = (prompt.find(closing, start) if name in escaped else last_closing[name]) + len(closing)
        elif start == taken or prompt[start - 1] == "\n":
            end = len(prompt)
        else:
            continue  # The user only mentions the tag.
        words.append(prompt[taken:start])
        events.append(Context(prompt[start:end], tags[name]))
        taken = end
    words.append(prompt[taken:])
    if typed := "\n".join(filter(None, map(str.strip, words))):
        events.append(UserMessage(typed))
    return events


def as_context(events: list[Event], kind: ContextKind = ContextKind.INJECTED) -> list[Event]:
    """The same events, for a prompt that the client says no person typed."""
    return [Context(event.text, kind) if isinstance(event, UserMessage) else event for event in events]


def answered(question: Record, answer: str) -> list[Event]:
    """A question and its answer. Options the user passed over are left out: "yes" must not adopt them."""
    if not answer.strip():
        return []
    chosen = {answer, *answer.split(", "), *answer.split("\n")}
    shown = [text(question.get("question"))]
    for option in mappings(question.get("options")):
        if (label := text(option.get("label"))) in chosen:
            shown.append(f"{label}: {text(option.get('description'))}")
    return [AssistantMessage("\n".join(shown)), UserMessage(answer)]
