"""Finding the files of a session's sub-agents, and merging them into its run."""

import heapq
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import date
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.events import SubagentStart, ToolCall, ToolResult, UserMessage, Workspace
from longshadow.store.scratch import Scratch, Shelf
from longshadow.transcripts.fields import mapping, text
from longshadow.transcripts.formats import CLIENTS, format_of
from longshadow.transcripts.records import records
from longshadow.transcripts.runs import INVENTED, Entry, Identity

_HEAD_RECORDS = 200
_SUFFIXES = tuple(kind + packing for kind in (".jsonl", ".json") for packing in ("", ".gz", ".zst"))
_SETTLED_SECONDS = 2
_MOST_DAYS = 3660
Entries = Callable[[], Iterator[Entry]]
"""Goes through one file's entries, as often as it is called."""


class Subagent(Struct, frozen=True):
    path: str
    format: str
    actor: str
    parent: str
    """The actor that started it; empty for the main agent."""


def subagents_of(path: str) -> list[Subagent]:
    """The sub-agents of the session in this file, and theirs. `find` leaves out exactly what `read` merges in."""
    known = _identify(path)
    if known is None:
        return []
    name, identity = known
    found: list[Subagent] = []
    visited = {os.path.realpath(path)}
    queue = [(path, identity, "")]
    for parent_path, parent, actor in queue:
        for child_path, child in _children(Path(parent_path), name, parent):
            if (real := os.path.realpath(child_path)) not in visited:
                visited.add(real)
                found.append(Subagent(child_path, name, child.id or os.path.basename(child_path), actor))
                queue.append((child_path, child, found[-1].actor))
    return found


def _identify(path: str) -> tuple[str, Identity] | None:
    if path == "-" or not os.path.isfile(path):
        return None  # A pipe can be read only once.
    with closing(records(path)) as lines:
        values = (line.value(path) for line in islice(lines, _HEAD_RECORDS))
        for value in values:
            if name := format_of(value):
                if name not in CLIENTS or not isinstance(value, dict):
                    return None
                identity = CLIENTS[name].identify(map(mapping, chain([value], values)), path)
                return (name, identity) if identity else None
    return None


def _children(path: Path, name: str, parent: Identity) -> Iterator[tuple[str, Identity]]:
    folders = [path.parent]
    session = parent.id
    if name == "codex":
        folders += _later_days(path)
    elif name == "gemini":
        # The id is the transcript's word, so it may name a folder beside it but no other.
        beside = (path.parent, path.parent.parent) if parent.parent else (path.parent,)
        folders = [base / parent.id for base in beside if parent.id.replace("-", "").isalnum()]
    elif parent.parent:
        return  # Claude Code files every sub-agent under the main session.
    else:
        # A resumed session may open with lines of the one before it, so the file's name says more than they do.
        stem = path.name.partition(".")[0]
        session = stem if len(stem) == 36 and stem.count("-") == 4 else session
        for folder, subfolders, _ in os.walk(path.parent / stem / "subagents"):
            subfolders.sort()
            yield from chain.from_iterable(v for (kind, _), v in _index(Path(folder)).items() if kind == name)
    for folder_path in folders:
        yield from _index(folder_path).get((name, session), ())


def _later_days(path: Path) -> list[Path]:
    """Codex files a session under YYYY/MM/DD, so a sub-agent may be under any day on which its parent was open."""
    try:
        year, month, day = map(int, path.absolute().parts[-4:-1])
        started = date(year, month, day)
        days = max((date.fromtimestamp(path.stat().st_mtime) - started).days, 0) + 1
        root = str(path.parents[3] if len(path.parents) > 3 else path.absolute().parents[3])
        return [_day_folder(root, started.toordinal() + offset) for offset in range(1, min(days, _MOST_DAYS) + 1)]
    except (ValueError, OverflowError, OSError):
        return []


@lru_cache(maxsize=_MOST_DAYS)
def _day_folder(root: str, day: int) -> Path:
    return Path(root, f"{date.fromordinal(day):%Y/%m/%d}")


def _index(folder: Path) -> dict[tuple[str, str], list[tuple[str, Identity]]]:
    """A folder's sub-agent files, by format and parent. Cached, or each of its files would open all the others."""
    try:
        status = folder.stat()
    except (OSError, ValueError):
        return {}
    # A folder changed just now could change again within the same tick of the clock.
    scan = _scan if abs(time.time() - status.st_mtime) > _SETTLED_SECONDS else _scan.__wrapped__
    return scan(folder, (status.st_dev, status.st_ino, status.st_mtime_ns))


@lru_cache(maxsize=4096)
def _scan(folder: Path, version: tuple[int, ...]) -> dict[tuple[str, str], list[tuple[str, Identity]]]:
    index = defaultdict(list)
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return {}
    for path in (str(folder / name) for name in names if name.endswith(_SUFFIXES)):
        if (known := _identify(path)) and known[1].parent:
            index[known[0], known[1].parent].append((path, known[1]))
    return dict(index)


def merge(main: Entries, subagents: list[tuple[Subagent, Entries]], scratch: Scratch) -> Iterator[Entry]:
    """One timeline. Each file keeps its own order, and the clock decides between files."""
    calls: Shelf[str, ToolCall] = Shelf(scratch)
    roots, launchers, own = {""}, dict[str, str](), []
    for entry in main():
        if isinstance(entry.event, ToolCall):
            calls[entry.event.call_id] = entry.event
        elif isinstance(entry.event, Workspace):
            roots.add(entry.event.root)
    for subagent, entries in subagents:
        own.append((subagent, kept := partial(_own, entries, _inherited(entries(), calls), roots)))
        for call in (entry.event for entry in kept() if isinstance(entry.event, ToolCall)):
            calls[call.call_id] = call
            if call.tool in ("Agent", "Task"):
                launchers[text(mapping(call.arguments).get("prompt")).strip()] = subagent.actor
    streams = [_timed(main(), -math.inf)]
    for subagent, kept in own:
        task = next((entry.event.text for entry in kept() if isinstance(entry.event, UserMessage)), None)
        launcher = launchers.get(task, "") if task else ""
        parent = subagent.parent or (launcher if launcher != subagent.actor else "")
        streams.append(_timed(_acted(kept, subagent.actor, parent), math.inf))
    return (entry for _, entry in heapq.merge(*streams, key=lambda timed: timed[0]))


def _own(entries: Entries, inherited: int, roots: set[str]) -> Iterator[Entry]:
    for entry in islice(entries(), inherited, None):
        if not (isinstance(entry.event, Workspace) and entry.event.root in roots):
            yield entry


def _inherited(entries: Iterable[Entry], calls: Shelf[str, ToolCall]) -> int:
    """A forked sub-agent's file opens with a copy of its parent's history, of this many entries."""
    start = 0
    inherited: set[str] = set()
    for position, entry in enumerate(entries):
        event = entry.event
        if isinstance(event, ToolCall) and not event.call_id.startswith(INVENTED):
            known = calls.get(event.call_id)
            if known is None or (known.tool, known.arguments) != (event.tool, event.arguments):
                break
            inherited.add(event.call_id)
        if isinstance(event, ToolCall | ToolResult) and event.call_id in inherited:
            start = position + 1
    return start


def _acted(entries: Entries, actor: str, parent: str) -> Iterator[Entry]:
    began = next((entry.event.time for entry in entries() if entry.event.time), None)
    for position, entry in enumerate(entries()):
        if not position:
            yield replace(entry, event=SubagentStart(parent, actor=actor, time=began))
        event = entry.event
        if isinstance(event, SubagentStart) and not event.parent:
            event = replace(event, parent=actor)
        yield replace(entry, event=replace(event, actor=event.actor or actor))


def _timed(entries: Iterable[Entry], undated: float) -> Iterator[tuple[float, Entry]]:
    """Each entry with a time that never runs backwards."""
    clock = undated
    for position, entry in enumerate(entries):
        clock = max(clock, entry.event.time or clock) if position else entry.event.time or undated
        yield clock, entry
