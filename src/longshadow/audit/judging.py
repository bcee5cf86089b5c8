"""From a file to judged runs."""

from collections import defaultdict
from collections.abc import Iterator

from longshadow.audit.quoting import Quoter
from longshadow.audit.results import Detail, JudgedCall, JudgedRun, Message, Origin, Outcome, Settings
from longshadow.core.model import events
from longshadow.core.model.errors import LimitError
from longshadow.core.model.verdicts import Evidence, Verdict
from longshadow.reports.evidence import Passage
from longshadow.runtime.replay import replay
from longshadow.transcripts import Entry, Problem, Run, read

_FLAGGED_ARGUMENT, _ALLOWED_ARGUMENT, _MESSAGE = 1200, 160, 500
_MESSAGE_KINDS = {"user": (events.UserMessage,), "system": (events.SystemMessage,)}


def audit_file(source: str, settings: Settings, shard: tuple[int, int] = (0, 1)) -> Iterator[Outcome]:
    """Whatever goes wrong comes out as a Problem."""
    try:
        for found in read(source, shard):
            yield from [found] if isinstance(found, Problem) else _audit_run(found, settings)
    except Exception as error:
        yield Problem(source, 0, f"Longshadow failed ({type(error).__name__}), so the rest of the file was not judged")


def _audit_run(run: Run, settings: Settings) -> Iterator[Outcome]:
    record = _Record(run, settings.detail)
    outcomes = replay((entry.event for entry in run.entries), settings.policy, settings.agent)
    for position, entry in enumerate(run.entries):
        try:
            outcome = next(outcomes)
            record.take(position, entry, outcome if isinstance(outcome, Verdict) else None)
        except Exception as error:
            cause = f"Longshadow failed ({type(error).__name__}), so the run was not judged from here on"
            yield Problem(entry.source, entry.line, cause)
            break
        if isinstance(outcome, LimitError):
            yield Problem(entry.source, entry.line, str(outcome))
    yield record.judged


class _Record:
    """Builds one judged run, an event at a time, so that evidence can only point backwards."""

    def __init__(self, run: Run, detail: Detail) -> None:
        self.judged = JudgedRun(run.id, run.source, run.entries[0].line if run.entries else 0)
        self._entries, self._detail, self._quoter = run.entries, detail, Quoter(run.entries)
        self._step = 0
        self._steps: dict[str, int] = {}
        self._awaited: dict[str, JudgedCall] = {}
        # Positions among the run's events, by step.
        self._calls: dict[int, int] = {}
        self._results: dict[int, int] = {}
        self._messages: defaultdict[int, list[int]] = defaultdict(list)

    def take(self, position: int, entry: Entry, verdict: Verdict | None) -> None:
        event = entry.event
        if isinstance(event, events.ToolCall) and verdict is not None:
            self._call(position, entry, event, verdict)
        elif isinstance(event, events.ToolResult):
            self._results[self._steps.get(event.call_id, -1)] = position
            if call := self._awaited.pop(event.call_id, None):
                call.ran = not event.error
        elif isinstance(event, events.UserMessage | events.SystemMessage | events.Context):
            self._messages[self._step].append(position)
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
        candidates = [at for at in self._messages[evidence.step] if isinstance(self._entries[at].event, kinds)]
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
