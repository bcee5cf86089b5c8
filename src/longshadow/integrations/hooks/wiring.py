"""What each client calls its events, and where it keeps its files."""

import os
from enum import Enum, auto
from typing import NamedTuple

CLIENT_TIMEOUT = 30
"""Seconds. A client runs the tool when its hook times out, so the hook gives up first."""
DEADLINE = 20.0
GRACE_SECONDS = 4
"""After its deadline, a process that is stuck in native code is ended."""
REHEARSAL = "rehearsal"
"""A file of this name marks a state folder as `doctor`'s scratch one."""


class Moment(Enum):
    START = auto()
    PROMPT = auto()
    CALL = auto()
    RESULT = auto()
    NEWS = auto()
    """A turn ended, a file was loaded, or the history was compacted."""

    @property
    def concerns_a_tool(self) -> bool:
        return self in (Moment.CALL, Moment.RESULT)


FAILURES = {
    Moment.START: "Longshadow could not record the start of this session",
    Moment.PROMPT: "Longshadow could not record this message, and will look for it in the transcript",
    Moment.CALL: "Longshadow could not judge this call",
    Moment.RESULT: "The call ran, but Longshadow could not record its result",
    Moment.NEWS: "Longshadow could not record this event",
}
"""How a failed hook opens its message. A client may keep that as the call's result."""


class Client(NamedTuple):
    name: str
    title: str
    folder: str
    """In the home folder and, unless `project_folder` is given, in a project."""
    user_file: str
    project_files: tuple[str, ...]
    """Hooks go into the first."""
    events: dict[str, Moment]
    project_folder: str = ""
    is_flat: bool = False
    """An event lists its handlers directly, and not in groups."""

    def home(self) -> str:
        """The user's folder of settings."""
        variable, below = _MOVED_HOMES.get(self.name, ("", ""))
        if moved := os.environ.get(variable):
            return os.path.abspath(os.path.join(moved, below))
        return os.path.join(os.path.expanduser("~"), self.folder)

    def moment_of(self, event: str) -> Moment | None:
        return self.events.get(event) or (CURSOR.events.get(event) if self is CLAUDE_CODE else None)

    def event_at(self, moment: Moment) -> str:
        return next(name for name, its_moment in self.events.items() if its_moment is moment)


_COMMON = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.CALL,
    "PostToolUse": Moment.RESULT,
    "Stop": Moment.NEWS,
    "SubagentStop": Moment.NEWS,
}
CLAUDE_CODE = Client(
    "claude-code",
    "Claude Code",
    ".claude",
    "settings.json",
    ("settings.local.json", "settings.json"),  # The command holds a path of this machine, so it is not for sharing.
    {
        **_COMMON,
        "PreSkillShellCommand": Moment.CALL,
        "PostToolUseFailure": Moment.RESULT,
        "InstructionsLoaded": Moment.NEWS,
        "PostCompact": Moment.NEWS,
    },
)
UNNEEDED_EVENTS = frozenset(
    "SessionEnd Notification PreCompact PostCompact PreCompress SubagentStart PostToolBatch PermissionRequest "
    "BeforeModel AfterModel BeforeToolSelection sessionEnd preCompact".split()
)
"""These tell nothing that the others do not."""
CODEX = Client("codex", "Codex", ".codex", "hooks.json", ("hooks.json",), _COMMON)
GEMINI = Client(
    "gemini",
    "Gemini CLI",
    ".gemini",
    "settings.json",
    ("settings.json",),
    {
        "SessionStart": Moment.START,
        "BeforeAgent": Moment.PROMPT,
        "BeforeTool": Moment.CALL,
        "AfterTool": Moment.RESULT,
        "AfterAgent": Moment.NEWS,
    },
)
COPILOT = Client(
    "copilot",
    "Copilot CLI",
    ".copilot",
    "hooks/longshadow.json",
    ("settings.local.json",),  # .github/hooks is for sharing, and the cloud agent runs what is there.
    {**_COMMON, "PostToolUseFailure": Moment.RESULT},
    project_folder=".github/copilot",
    is_flat=True,
)
OPENCODE = Client(
    "opencode",
    "OpenCode",
    ".config/opencode",
    "plugins/longshadow.js",
    ("plugins/longshadow.js",),
    {
        "session.start": Moment.START,
        "chat.message": Moment.PROMPT,
        "tool.execute.before": Moment.CALL,
        "tool.execute.after": Moment.RESULT,
        "message.part": Moment.NEWS,
    },
    project_folder=".opencode",
    is_flat=True,
)
CURSOR = Client(
    "cursor",
    "Cursor",
    ".cursor",
    "hooks.json",
    ("hooks.json",),
    {
        "sessionStart": Moment.START,
        "beforeSubmitPrompt": Moment.PROMPT,
        "preToolUse": Moment.CALL,
        "postToolUse": Moment.RESULT,
        "postToolUseFailure": Moment.RESULT,
        "afterAgentResponse": Moment.NEWS,
        "stop": Moment.NEWS,
        "subagentStop": Moment.NEWS,
    },
    is_flat=True,
)
"""It also runs the hooks in Claude Code's settings, under these names."""
CLIENTS = {client.name: client for client in (CLAUDE_CODE, CODEX, GEMINI, COPILOT, OPENCODE, CURSOR)}
_MOVED_HOMES = {
    "claude-code": ("CLAUDE_CONFIG_DIR", ""),
    "codex": ("CODEX_HOME", ""),
    "gemini": ("GEMINI_CLI_HOME", ".gemini"),
    "copilot": ("COPILOT_HOME", ""),
    "opencode": ("XDG_CONFIG_HOME", "opencode"),
}
_VALUED = ("server", "policy", "home")


def likely_moment(client: Client, payload: object) -> Moment:
    """For a hook that has failed. What cannot be read may be a call, and so may whatever speaks of a tool."""
    if not isinstance(payload, dict) or not isinstance(name := payload.get("hook_event_name"), str) or not name.strip():
        return Moment.CALL
    if known := next(filter(None, (each.moment_of(name) for each in (client, *CLIENTS.values()))), None):
        return known
    if name in UNNEEDED_EVENTS:
        return Moment.NEWS
    words = " ".join([name, *payload]).lower()
    return Moment.CALL if any(sign in words for sign in ("tool", "command", "shell", "mcp", "file")) else Moment.NEWS


class Options(NamedTuple):
    """The arguments of `longshadow hook`."""

    client: Client
    observe: bool = False
    policy: str | None = None
    deadline: float = DEADLINE
    server: str | None = None
    home: str | None = None
    """The state folder. With it, the environment chooses neither the store nor the policy: a project can set that."""
    offered_policy: str | None = None
    """Not an argument. What $LONGSHADOW_POLICY names, where `home` has set it aside."""

    def words(self) -> list[str]:
        words = [self.client.name, *(["--observe"] if self.observe else [])]
        for name in _VALUED:
            words += [f"--{name}", value] if (value := getattr(self, name)) else []
        return words

    @classmethod
    def from_words(cls, words: list[str]) -> "Options | None":
        """The inverse of `words`. Any other spelling is left to the full command line, which is slower."""
        if not words or words[0] not in CLIENTS:
            return None
        observe = words[1:2] == ["--observe"]
        given = dict(zip(words[1 + observe :: 2], words[2 + observe :: 2], strict=False))
        server, policy, home = (given.get(f"--{name}") for name in _VALUED)
        options = cls(CLIENTS[words[0]], observe, policy, server=server, home=home)
        return options if options.words() == words and not (server and (observe or policy)) else None


def folders_down_to(folder: str) -> list[str]:
    """From the top of the git work tree down to `folder`; outside of one, `folder` alone."""
    chain = [folder]
    while not os.path.exists(os.path.join(chain[0], ".git")):
        if (parent := os.path.dirname(chain[0])) == chain[0]:
            return [folder]
        chain.insert(0, parent)
    return chain
