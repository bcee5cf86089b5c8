"""Reading a client's payloads and wording its answers: what all have in common."""

import os
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from longshadow.core.model import limits
from longshadow.core.model.events import AssistantMessage, Context, ContextKind, Event, ToolCall, ToolResult
from longshadow.integrations.hooks.launch import UNKNOWN, Launch
from longshadow.integrations.hooks.wiring import Client
from longshadow.transcripts.fields import Record, identifier, text

if TYPE_CHECKING:
    from longshadow.transcripts.forks import Base


class Dialect:
    client: Client
    transcripts: ModuleType
    """The reader of the client's transcripts."""
    root_variable = ""
    """Names the project in a hook's environment."""
    has_call_ids = True
    reminds_before_a_call = True
    hides_typed_input = False
    points_to_history = False
    """A fork's transcript has no copy of what came before."""
    opening_records: Sequence[Record] = ()
    """What a reader that starts in the middle of a transcript must be told first."""

    def __init__(self, payload: Record, launch: Launch = UNKNOWN) -> None:
        self.payload = payload
        self.arguments, self.is_piped, started_by = launch
        own = text(payload.get("session_id"))
        self.session = started_by or own
        self.is_guest = started_by is not None
        """An agent started this run, so it is that agent's sub-agent, and its prompt is no person's."""
        self.event = text(payload.get("hook_event_name"))
        self.actor = identifier(payload.get("agent_id")) or (own if self.is_guest else "")
        self.cwd = text(payload.get("cwd"))
        self.transcript = text(payload.get("transcript_path"))

    def prompt(self) -> list[Event]:
        return self.split(self.payload["prompt"], self.typed_beside_pipe())

    def split(self, prompt: str, typed: str) -> list[Event]:
        """Given the typed part of a prompt that was joined to piped text, nothing else in it is the user's."""
        return [*([Context(prompt)] if typed else []), *self.transcripts.split_prompt(typed or prompt)]

    def split_if_piped(self, prompt: str) -> list[Event]:
        return self.split(prompt, typed) if (typed := self.argument_in(prompt)) else []

    def typed_beside_pipe(self) -> str:
        """Empty unless this event's prompt holds piped text."""
        return self.argument_in(self.payload["prompt"])

    def argument_in(self, prompt: str) -> str:
        """The client's argument that it joined to piped text, without a mark, to make this prompt. Or empty."""
        if not self.is_piped or prompt.strip() in map(str.strip, self.arguments):
            return ""
        joined = (argument for argument in self.arguments if argument.strip() and self.is_joined(argument, prompt))
        return max(joined, key=len, default="")

    def is_joined(self, argument: str, prompt: str) -> bool:
        return False

    def scheduled(self, root: str) -> list[str]:
        """Prompts that the agent has had the client send it later. They arrive like typed ones."""
        return []

    def call(self) -> ToolCall:
        """Under the name that the transcript has for the tool, and with an empty id if the client gives none."""
        given = self.payload.get("tool_input")
        call_id = identifier(self.payload.get("tool_use_id"))
        return ToolCall(call_id, self.payload["tool_name"], {} if given is None else given, self.cwd, actor=self.actor)

    def tool_name(self) -> str:
        """As the guard and the policy know it."""
        return text(self.payload["tool_name"])

    def result(self) -> ToolResult:
        """What the model was given. The caller fills in the id."""
        raise NotImplementedError

    def replaceable_output(self) -> Any:
        """What the model is about to be given of this result, if `replace_output` can give it something else."""
        return None

    def replace_output(self, shown: Any) -> dict[str, Any]:
        """`shown` has the shape of `replaceable_output`."""
        return {}

    def user_reply(self, call: ToolCall, result: ToolResult) -> list[Event]:
        events: list[Event] = self.transcripts.user_reply(call.tool, call.arguments, result.content)
        return events

    def news(self) -> list[Event]:
        said = text(self.payload.get("last_assistant_message"))
        return [AssistantMessage(said)] if said else []

    def instruction_files(self, root: str) -> Iterable[str]:
        """The files that the client loads as a session starts, without an event of their own. Some may not exist."""
        raise NotImplementedError

    def unseen(self) -> list[Event]:
        """What stands in, as a session starts, for input that the guard will never be shown."""
        return []

    def history(self) -> list[Event]:
        """What a client without a transcript tells of a session that began before the guard saw it."""
        return []

    def bases(self, is_fork: bool) -> "list[Base]":
        """The transcripts that this session continues, the oldest first."""
        return []

    def main_transcript(self) -> str:
        """Empty in a sub-agent, where the payload may name one whose prompts are not the user's."""
        return "" if self.actor else self.transcript

    def subagent_transcript(self) -> str:
        return text(self.payload.get("agent_transcript_path"))

    def is_foreign(self, record: Record) -> bool:
        """Whether this record of the main transcript is not part of the main conversation."""
        return False

    def may_hide_a_pipe(self, record: Record) -> bool:
        """Whether a prompt in this record may end in piped text, without a mark."""
        return False

    def repeats_history(self, record: Record) -> bool:
        return False

    def can_ask(self) -> bool:
        """Whether answering `ask` is sure to keep the call from running until a person agrees."""
        return False

    def stop(self, decision: str, reason: str) -> dict[str, Any]:
        details = {"hookEventName": self.event, "permissionDecision": decision, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": details}

    def remind(self, reminder: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": self.event, "additionalContext": reminder}}


def mcp_name(name: str, joint: str, servers: Iterable[str]) -> str:
    """For a client that joins a server's name to its tool's. Empty if it starts with none of these."""
    # The shortest, so that a server's name cannot swallow the verb of another server's tool.
    server = min((server for server in servers if server and name.startswith(server + joint)), key=len, default="")
    return server and f"mcp__{server}__{name[len(server + joint) :]}"


def files_in(folders: Iterable[str], pattern: str) -> list[str]:
    from glob import iglob

    return [
        os.path.join(folder, name)
        for folder in folders
        for name in sorted(iglob(pattern, root_dir=folder, recursive=True))
    ]


def loaded(path: str) -> list[Event]:
    """An instruction file, if there is one at `path` that the client could have read."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return []
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        words = file.read(limits.TEXT_CHARS + 1)
    if os.path.basename(path) == "SKILL.md":  # Until a skill is used, the model sees only its front matter.
        words = words.partition("\n---")[0].removeprefix("---") if words.startswith("---") else ""
    return [Context(words, ContextKind.INSTRUCTIONS, path)] if words.strip() else []
