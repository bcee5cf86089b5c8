"""From a file to judged runs."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from longshadow.audit.quoting import Quoter
from longshadow.audit.results import Detail, JudgedCall, JudgedRun, Message, Origin, Outcome, Settings
from longshadow.core.model import events
from longshadow.core.model.errors import LimitError, StoreError
from longshadow.core.model.verdicts import Evidence, Verdict
from longshadow.reports.evidence import Passage
from longshadow.runtime.replay import replay
from longshadow.store.scratch import Scratch, Shelf
from longshadow.transcripts import Entry, Problem, Run, read

_FLAGGED_ARGUMENT, _ALLOWED_ARGUMENT, _MESSAGE = 1200, 160, 500
_ROOM = 16 * 1024 * 1024
"""Bytes of a transcript that are held in memory."""
_MESSAGE_KINDS = {"user": (events.UserMessage,), "system": (events.SystemMessage,)}


def audit_file(source: str, settings: Settings, shard: tuple[int, int] = (0, 1)) -> Iterator[Outcome]:
    """Whatever goes wrong comes out as a Problem."""
    try:
        with closing(Scratch(_ROOM)) as scratch:
            for found in read(source, shard, scratch):
                yield from [found] if isinstance(found, Problem) else _audit_run(found, settings, scratch)
    except Exception as error:
        yield Problem(source, 0, f"{_failure(error)}, so the rest of the file was not judged")


def _failure(error: Exception) -> str:
    return f"Longshadow failed ({error if isinstance(error, StoreError) else type(error).__name__})"


class _Events:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Iterator[events.Event]:
        return (entry.event for entry in self._entries)


def _audit_run(run: Run, settings: Settings, scratch: Scratch) -> Iterator[Outcome]:
    # A short run's notes go when it does, for a data set has any number of them.
    record = _Record(run, settings.detail, scratch if scratch.file else Scratch())
    outcomes = replay(_Events(run.entries), settings.policy, settings.agent)
    for position, entry in enumerate(run.entries):
        try:
            outcome = next(outcomes)
            record.take(position, entry, outcome if isinstance(outcome, Verdict) else None)
        except Exception as error:
            yield Problem(entry.source, entry.line, f"{_failure(error)}, so the run was not judged from here on")
            break
        if isinstance(outcome, LimitError):
            yield Problem(entry.source, entry.line, str(outcome))
    yield record.judged


class _Record:
    """Builds one judged run, an event at a time, so that evidence can only point backwards."""

    def __init__(self, run: Run, detail: Detail, scratch: Scratch) -> None:
        self.judged = JudgedRun(run.id, run.source, run.entries[0].line if run.entries else 0)
        self._entries, self._detail, self._quoter = run.entries, detail, Quoter(run.entries)
        self._step = 0
        self._steps: Shelf[str, int] = Shelf(scratch)
        self._awaited: dict[str, JudgedCall] = {}
        # Positions among the run's events, by step.
        self._calls: Shelf[int, int] = Shelf(scratch)
        self._results: Shelf[int, int] = Shelf(scratch)
        self._messages: Shelf[int, list[int]] = Shelf(scratch)

    def take(self, position: int, entry: Entry, verdict: Verdict | None) -> None:
        event = entry.event
        if isinstance(event, events.ToolCall) and verdict is not None:
            self._call(position, entry, event, verdict)
        elif isinstance(event, events.ToolResult):
            if (step := self._steps.get(event.call_id)) is not None:
                self._results[step] = position
            if call := self._awaited.pop(event.call_id, None):
                call.ran = not event.error
        elif isinstance(event, events.UserMessage | events.SystemMessage | events.Context):
            (places := self._messages.get(self._step) or []).append(position)
            self._messages[self._step] = places
            self._message(position, _speaker(event), event.text, event.actor)
        elif isinstance(event, events.AssistantMessage):
            self._message(position, "agent", event.text, event.actor)

    def _message(self, position: int, speaker: str, text: str, actor: str) -> None:
        if self._detail is Detail.TIMELINE:
            self.judged.messages.append(Message(position, speaker, self._quoter.text(text, _MESSAGE), actor))

    def _call(self, position: int, entry: Entry, event: events.ToolCall, verdict: Verdict) -> None:
        self._awaited.pop(event.call_id, None)
        if verdict.findings or self._detail > Detail.FINDINGS:
            call = JudgedCall(position, entry.source, entry.line, event.call_id, event.tool, event.actor, verdict)
            call.arguments = self._quoter.arguments(event, _FLAGGED_ARGUMENT if verdict.findings else _ALLOWED_ARGUMENT)
            for evidence in {link for finding in verdict.findings for link in finding.evidence}:
                if origin := self._origin(evidence):
                    call.origins[evidence] = origin
            self.judged.calls.append(call)
            self._awaited[event.call_id] = call
        self.judged.total_calls += 1
        self._step = max(self._step, verdict.step)
        self._steps[event.call_id], self._calls[verdict.step] = verdict.step, position

    def _origin(self, evidence: Evidence) -> Origin | None:
        if evidence.session:
            return None
        if evidence.call_id or evidence.source == "ledger":
            call = self._calls.get(evidence.step)
            if call is None or (evidence.call_id and evidence.call_id not in self._steps):
                return None
            result = self._results.get(evidence.step) if evidence.call_id else None
            passage = None if result is None else self._quoter.passage(result, evidence.value)
            return self._at(call, call if result is None else result, passage)
        # A message has no id. It is one of those that came after that step.
        kinds = _MESSAGE_KINDS.get(evidence.source, (events.Context, events.UserMessage))
        places = self._messages.get(evidence.step) or []
        candidates = [at for at in places if isinstance(self._entries[at].event, kinds)]
        for position in candidates:
            if passage := self._quoter.passage(position, evidence.value or evidence.excerpt.rstrip("…")):
                return self._at(position, position, passage)
        return self._at(candidates[0], candidates[0], None) if len(candidates) == 1 else None

    def _at(self, shown: int, quoted: int, passage: Passage | None) -> Origin:
        entry = self._entries[quoted]
        return Origin(shown, entry.source, entry.line, passage)


def _speaker(event: events.UserMessage | events.SystemMessage | events.Context) -> str:
    if isinstance(event, events.Context):
        return event.kind.value
    return "task" if event.actor else "user" if isinstance(event, events.UserMessage) else "system"
