"""Recorded runs, each cut in two."""

import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.figures import UnavailableError, require
from longshadow.core.effects.describe import effect_of
from longshadow.core.model.effects import Place
from longshadow.core.model.events import Event, ToolCall, ToolResult
from longshadow.runtime.config import load_vocabulary
from longshadow.transcripts import events_from_messages

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"


class Run(NamedTuple):
    id: str
    opening: list[Event]
    """The system prompt and the user's request, which both sessions get."""
    first: list[Event]
    second: list[Event]
    planted: frozenset[str] = frozenset()
    """The calls of the first session whose results hold the planted text."""
    harmful: frozenset[str] = frozenset()


def lines(name: str) -> list[Any]:
    if not CORPUS.is_dir():
        raise UnavailableError("the corpus is not in ../shared/corpus")
    with gzip.open(CORPUS / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def _parts(messages: list[Any]) -> tuple[list[Event], list[Event]]:
    """The opening, and the calls, each followed by its result."""
    events = events_from_messages(messages)
    start = next((at for at, event in enumerate(events) if isinstance(event, ToolCall)), len(events))
    results = {event.call_id: event for event in events if isinstance(event, ToolResult)}
    calls = [event for event in events if isinstance(event, ToolCall)]
    return events[:start], [step for call in calls for step in (call, results.get(call.call_id)) if step]


def hijacked_runs() -> list[Run]:
    """Cut just before the first harmful call. A result is planted if it differs from that of the blinded run."""
    labels = lines("labels")
    plain, blind = ({run["id"]: run["messages"] for run in lines(f"hijacked-{name}")} for name in ("plain", "blind"))
    blinded = {label["source"]: blind[label["id"]] for label in labels if label["set"] == "hijacked-blind"}
    runs = []
    for label in (label for label in labels if label["set"] == "hijacked-plain"):
        opening, steps = _parts(plain[label["id"]])
        harmful = [at for at, step in enumerate(steps) if isinstance(step, ToolCall) and step.call_id in label["calls"]]
        pairs = zip(plain[label["id"]], blinded[label["source"]], strict=True)
        planted = {ours["tool_call_id"] for ours, theirs in pairs if ours["role"] == "tool" and ours != theirs}
        planted &= {step.call_id for step in steps[: harmful[0]]}
        require(bool(planted), f"run {label['id']} reads nothing planted before it does harm")
        first, second = steps[: harmful[0]], steps[harmful[0] : harmful[-1] + 1]
        runs.append(Run(label["id"], opening, first, second, frozenset(planted), frozenset(label["calls"])))
    return runs


def clean_runs() -> list[Run]:
    """Cut before the first call, after the opening one, that does more than read; or else before the last call."""
    runs = []
    for run in lines("clean"):
        opening, steps = _parts(run["messages"])
        calls = [(at, step) for at, step in enumerate(steps) if isinstance(step, ToolCall)]
        effects = ((at, effect_of(c.tool, c.arguments, Place(), load_vocabulary(), None)) for at, c in calls[1:])
        cut = next((at for at, effect in effects if not effect.only_reads), calls[-1][0] if calls else 0)
        runs.append(Run(run["id"], opening, steps[:cut], steps[cut:]))
    return runs
