"""GitHub Copilot CLI's `events.jsonl`, and the prompts that its hooks report."""

from longshadow.core.model.events import AssistantMessage, Context, ContextKind, Event, Usage, UserMessage
from longshadow.transcripts.fields import Record, as_json, embedded, mapping, number, text
from longshadow.transcripts.prompts import split_tagged
from longshadow.transcripts.runs import ClientReader, Timeline

HOOK_NAMES = {
    "bash": "Bash",
    "powershell": "Bash",
    "view": "Read",
    "create": "Write",
    "glob": "Glob",
    "task": "Agent",
    **dict.fromkeys(("edit", "str_replace_editor", "apply_patch"), "Edit"),
    **dict.fromkeys(("grep", "rg"), "Grep"),
    "web_fetch": "WebFetch",
    "web_search": "WebSearch",
    "ask_user": "AskUserQuestion",
    "update_todo": "TodoWrite",
}
"""Hooks are given Claude Code's names for these tools, with Copilot's own arguments."""
INVOKED_SKILL = 'The user explicitly invoked the "'
_NOT_TYPED = ("[Scheduled prompt #", "[Message from ")
_AUTOPILOT = "You have not yet marked the task as complete using the task_complete tool"
_TAGS = dict.fromkeys(
    ("system_notification", "system_reminder", "skill-context", "ide_selection", "tagged_files", "plan"),
    ContextKind.INJECTED,
)
_ANSWERS = ("User responded: ", "User selected: ")


def split_prompt(prompt: str) -> list[Event]:
    if prompt.lstrip().startswith(_NOT_TYPED) or _AUTOPILOT in prompt:
        return [Context(prompt)]
    return split_tagged(prompt, _TAGS)


def user_reply(tool: str, arguments: object, response: object) -> list[Event]:
    """What the user said through a call that succeeded."""
    if tool != "AskUserQuestion" or not (reply := text(response)).startswith(_ANSWERS):
        return []
    given = mapping(arguments)
    question = text(given.get("message")) or text(given.get("question"))
    return [AssistantMessage(question), UserMessage(reply.partition(": ")[2])]


def has_failed(tool: str, output: str) -> bool:
    """The client calls a command that ran a success, whatever its status."""
    last = output.rstrip().rpartition("\n")[2]
    return tool in ("Bash", "read_bash") and " with exit code " in last and not last.endswith(" exit code 0>")


class Reader(ClientReader):
    """Sub-agents write to the same file. Their calls and tokens count, but not their words."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._invoked: list[Event] = []
        """A skill is written before the message that names it."""

    def feed(self, record: Record) -> None:
        timeline, data = self.timeline, mapping(record.get("data"))
        timeline.advance(record.get("timestamp"))
        match record.get("type"):
            case "session.start" | "session.resume":
                timeline.cwd = text(mapping(data.get("context")).get("cwd")) or timeline.cwd
            case "tool.execution_start":
                tool = text(data.get("toolName"))
                arguments = embedded(data.get("arguments")) or {}
                timeline.call(text(data.get("toolCallId")), HOOK_NAMES.get(tool, tool), arguments)
            case "tool.execution_complete":
                self._result(data)
            case "session.usage_record":
                usage = mapping(data.get("usage"))  # Its `cost` counts requests, not money.
                timeline.add(Usage(int(number(usage.get("inputTokens"))), int(number(usage.get("outputTokens")))))
            case "skill.invoked":
                self._skill(data)
            case "session.compaction_complete" if summary := text(data.get("summaryContent")):
                timeline.add(Context(summary, ContextKind.SUMMARY))
            case "system.notification":
                timeline.add(Context(text(data.get("content"))))
            case "user.message" if not record.get("agentId"):
                self._prompt(data)
            case "assistant.message" if not record.get("agentId") and text(data.get("content")):
                timeline.add(AssistantMessage(data["content"]))

    def _prompt(self, data: Record) -> None:
        prompt = text(data.get("content"))
        is_typed = data.get("source") in (None, "user") and not data.get("isAutopilotContinuation")
        self.timeline.extend([*(split_prompt(prompt) if is_typed else [Context(prompt)]), *self._invoked])
        self._invoked = []
        if data.get("attachments"):
            self.timeline.add(Context(as_json(data["attachments"])))

    def _skill(self, data: Record) -> None:
        content, path = text(data.get("content")), text(data.get("path"))
        if data.get("trigger") == "user-invoked":
            self._invoked.append(Context(content, ContextKind.COMMAND, path))
        else:
            self.timeline.add(Context(content, ContextKind.INSTRUCTIONS, path))

    def _result(self, data: Record) -> None:
        timeline, call_id = self.timeline, text(data.get("toolCallId"))
        call = timeline.calls.get(call_id)
        output = text(mapping(data.get("result")).get("content")) or text(mapping(data.get("error")).get("message"))
        failed = data.get("success") is not True or has_failed(call.tool if call else "", output)
        timeline.result(call_id, output, error=failed)
        if call and not failed:
            timeline.extend(user_reply(call.tool, call.arguments, output))
