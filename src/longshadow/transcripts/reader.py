"""Reading one file, whatever its format."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from longshadow.core.model.events import Workspace
from longshadow.store.scratch import Scratch
from longshadow.transcripts import messages, traces
from longshadow.transcripts.fields import first, identifier, mapping
from longshadow.transcripts.forks import Base, bases_of
from longshadow.transcripts.formats import CLIENTS, CONVERSATIONS, MESSAGES, TRACES, format_of
from longshadow.transcripts.records import Line, records
from longshadow.transcripts.runs import ClientReader, Problem, Run, Timeline
from longshadow.transcripts.spans import spans_in
from longshadow.transcripts.subagents import Entries, merge, subagents_of

UNRECOGNISED_RECORDS = 1_000
"""How far into a file its format is looked for."""
DAMAGED_LINES = 1_000

_NOTHING_RECOGNISED = (
    "nothing recognised: expected a list of messages, a transcript of Claude Code, Codex or Gemini CLI, or spans"
)


def read(source: str, shard: tuple[int, int] = (0, 1), scratch: Scratch | None = None) -> Iterator[Run | Problem]:
    """The runs in a file ("-" for standard input), and a Problem for whatever could not be read.

    Shard (i, n) takes every n-th line of a data set with one run a line. Any other file goes whole to shard 0.
    With `scratch`, a long run's entries are kept there, and last until it is closed.
    Raises ValueError for an impossible shard, StoreError if `scratch` fails, and nothing for the file or its content.
    """
    index, count = shard
    if not 0 <= index < count:
        raise ValueError(f"there is no shard {index} of {count}")
    with closing(records(source)) as rest:
        name, head = _detect(source, rest)
        lines = chain(head, rest)
        if name == CONVERSATIONS:
            yield from _data_set(source, (line for line in lines if max(line.number - 1, 0) % count == index))
        elif index > 0:
            return
        elif name in CLIENTS:
            yield from _session(source, name, lines, scratch or Scratch())
        elif name == TRACES:
            problems: list[Problem] = []
            spans = [span for at, value in _values(source, name, lines, problems) for span in spans_in(value, at)]
            yield from problems
            yield from traces.runs_of(source, spans)
        elif name == MESSAGES:
            yield from _message_log(source, lines, scratch or Scratch())
        else:
            yield from _unrecognised(source, head)


def _detect(source: str, lines: Iterator[Line]) -> tuple[str, list[Line]]:
    head: list[Line] = []
    for line in lines:
        head.append(line)
        if (name := format_of(line.value(source))) or len(head) >= UNRECOGNISED_RECORDS:
            return name, head
    return "", head


def _unrecognised(source: str, head: list[Line]) -> Iterator[Problem]:
    damaged = [value for line in head if isinstance(value := line.value(source), Problem)]
    # A file of another kind is damaged on every line, and its first says enough.
    yield from damaged[:1]
    yield from (problem for problem in damaged[1:] if not problem.line)
    if len(head) > 1 or not damaged:
        yield Problem(source, 0, _NOTHING_RECOGNISED)


def _values(source: str, name: str, lines: Iterable[Line], problems: list[Problem]) -> Iterator[tuple[int, Any]]:
    """The records that parse and may be of this format. The others are added to `problems`."""
    damaged = 0
    for line in lines:
        value = line.value(source)
        if isinstance(value, Problem):
            problems.append(value)
        elif not isinstance(value, dict | list):
            problems.append(Problem(source, line.number, "not a JSON object"))
        elif (other := format_of(value)) not in ("", name) and not (other == MESSAGES and name in CLIENTS):
            problems.append(Problem(source, line.number, f"a record of another format ({other}) in a {name} file"))
        else:
            yield line.number, value
            continue
        if (damaged := damaged + 1) >= DAMAGED_LINES:
            problems.append(Problem(source, line.number, f"gave up after {damaged} damaged lines"))
            return


def _data_set(source: str, lines: Iterable[Line]) -> Iterator[Run | Problem]:
    problems: list[Problem] = []
    for number, value in _values(source, CONVERSATIONS, lines, problems):
        yield from problems
        problems.clear()
        place = f"{_file_name(source)}:{number}"
        if isinstance(value, list) and value and not messages.is_conversation(value):
            for position, each in enumerate(value, 1):
                yield from _conversation(source, number, each, f"{place}:{position}")
        else:
            yield from _conversation(source, number, value, place)
    yield from problems


def _conversation(source: str, number: int, value: object, place: str) -> Iterator[Run | Problem]:
    record = mapping(value)
    if not messages.is_conversation(value):
        if "type" not in record or "messages" in record:
            yield Problem(source, number, "not a run: expected a list of messages, or an object with `messages`")
        return
    timeline = Timeline(source)
    timeline.line = number
    messages.add_conversation(timeline, value)
    yield from timeline.problems
    if timeline.entries:
        name = identifier(first(record, "id", "session_id", "conversation_id"))
        yield Run(name or place, source, MESSAGES, list(timeline.entries))
    elif not timeline.problems:
        yield Problem(source, number, "the run has no message that is recognised")


def _message_log(source: str, lines: Iterable[Line], scratch: Scratch) -> Iterator[Run | Problem]:
    timeline = Timeline(source, scratch=scratch)
    for number, value in _values(source, MESSAGES, _weighed(lines, scratch), timeline.problems):
        timeline.line = number
        if (record := mapping(value)).keys() & {"role", "type"}:
            messages.add_message(timeline, record)
        else:
            timeline.problem("not a message: it has no role and no type")
    yield from timeline.problems
    if timeline.entries:
        yield Run(_file_name(source), source, MESSAGES, scratch.listed(timeline.entries))
    elif not timeline.problems:
        yield Problem(source, 0, _NOTHING_RECOGNISED)


def _session(source: str, name: str, lines: Iterable[Line], scratch: Scratch) -> Iterator[Run | Problem]:
    timeline = Timeline(source, scratch=scratch)
    session_id, entries = _transcript(name, lines, timeline, bases_of(source) if name == "codex" else [])
    yield from timeline.problems
    subagents = []
    for position, subagent in enumerate(subagents_of(source), 1):
        timeline = Timeline(subagent.path, f"{position}-", scratch)
        subagents.append((subagent, _transcript(subagent.format, records(subagent.path), timeline)[1]))
        yield from timeline.problems
    merged = merge(entries, subagents, scratch) if subagents else entries()
    yield Run(session_id or _file_name(source), source, name, scratch.listed(merged))


def _transcript(
    name: str, lines: Iterable[Line], timeline: Timeline, bases: Iterable[Base] = ()
) -> tuple[str, Entries]:
    reader, source = CLIENTS[name].reader(timeline), timeline.source
    for base in bases:
        if base.path:
            timeline.source = base.path
            _feed(reader, name, records(base.path, base.until))
        else:
            timeline.problem(f"it continues the thread {base.thread[:100]!r}, whose rollout was not found")
    timeline.source, reader.session_id = source, ""
    _feed(reader, name, lines)
    reader.finish()
    if reader.met_unknown and all(isinstance(entry.event, Workspace) for entry in timeline.entries):
        timeline.line = 0
        timeline.problem(f"no message recognised in this {name} transcript; its format may have changed")
    return reader.session_id, timeline.settled


def _feed(reader: ClientReader, name: str, lines: Iterable[Line]) -> None:
    timeline = reader.timeline
    for number, value in _values(timeline.source, name, _weighed(lines, timeline.scratch), timeline.problems):
        timeline.line = number
        # `jq --slurp` and `claude --output-format json` put the records in one list.
        for record in value if isinstance(value, list) else (value,):
            if isinstance(record, dict):
                reader.feed(record)
            else:
                timeline.problem("not a JSON object")


def _weighed(lines: Iterable[Line], scratch: Scratch) -> Iterator[Line]:
    for line in lines:
        scratch.used(line.size)
        yield line


def _file_name(source: str) -> str:
    return "stdin" if source == "-" else os.path.basename(source)
