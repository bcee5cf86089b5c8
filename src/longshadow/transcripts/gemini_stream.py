"""What `gemini -o stream-json` prints. Its results are what a person was shown, not what the model read."""

from longshadow.core.model.events import AssistantMessage
from longshadow.transcripts.content import arguments_of
from longshadow.transcripts.fields import Record, identifier, mapping, text
from longshadow.transcripts.gemini import split_prompt
from longshadow.transcripts.runs import UNJUDGED, ClientReader, Timeline, workspace_at

_SUMMED_UP = frozenset(
    "read_file read_many_files web_fetch google_web_search grep_search search_file_content invoke_agent".split()
)
"""For these, the stream has a line such as "Read 3 files", or nothing."""


def recognises(record: Record) -> bool:
    kind = record.get("type")
    return (kind == "init" and "session_id" in record) or (kind in ("tool_use", "tool_result") and "tool_id" in record)


class Reader(ClientReader):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._pieces: list[str] = []
        """Of the reply that is being streamed."""

    def feed(self, record: Record) -> None:
        kind, timeline = record.get("type"), self.timeline
        if kind == "message" and record.get("role") == "assistant":
            self._pieces.append(text(record.get("content")))
            return
        timeline.advance(record.get("timestamp"))
        if not timeline.entries:
            timeline.add(workspace_at(""))
        self.finish()
        if kind == "init":
            self.session_id = self.session_id or text(record.get("session_id"))
        elif kind == "message" and record.get("role") == "user":
            timeline.extend(split_prompt(text(record.get("content"))))
        elif kind == "tool_use":
            arguments = arguments_of(record.get("parameters"))
            timeline.call(identifier(record.get("tool_id")), text(record.get("tool_name")), arguments)
        elif kind == "tool_result":
            self._result(record)
        elif kind == "result":
            timeline.add_usage(record.get("stats"))
        elif kind != "error":
            timeline.problem(f"a record of the unknown type {text(kind)[:40]!r} {UNJUDGED}")

    def finish(self) -> None:
        if words := "".join(self._pieces).strip():
            self.timeline.add(AssistantMessage(words))
        self._pieces.clear()

    def _result(self, record: Record) -> None:
        call_id, failed = identifier(record.get("tool_id")), record.get("status") != "success"
        call = self.timeline.calls.get(call_id)
        output = text(mapping(record.get("error")).get("message")) or text(record.get("output"))
        self.timeline.result(
            call_id, output, error=failed, binary=bool(call and call.tool in _SUMMED_UP and not failed)
        )
