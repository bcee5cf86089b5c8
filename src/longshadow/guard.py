"""Guard and Session: the Python API."""

import os
from collections.abc import Iterable, Mapping
from types import TracebackType
from typing import Any, Self

from longshadow.effects.tool_specs import tool_specs
from longshadow.engine import Engine, Identity
from longshadow.files import default_store, load_policy
from longshadow.model import events
from longshadow.model.effects import Place
from longshadow.model.errors import StoreError
from longshadow.model.verdicts import Verdict
from longshadow.policy.schema import Policy, Profile
from longshadow.rules import RULES, Rule
from longshadow.shadow import facts
from longshadow.store.database import MEMORY, Database

FilePath = str | os.PathLike[str]


class Guard:
    """A policy and a store. One guard serves any number of sessions, from any number of threads.

    Raises PolicyError for a bad policy file, and StoreError if the store cannot be opened.
    """

    def __init__(
        self,
        policy: FilePath | Policy | None = None,
        store: FilePath | None = None,
        *,
        rules: Iterable[Rule] = (),
        timeout: float = 10.0,
    ) -> None:
        """`rules` are yours, beside the built-in ones. `timeout` is how many seconds to wait for a locked store."""
        all_rules = (*RULES, *rules)
        own_files = []
        if policy is not None and not isinstance(policy, Policy):
            own_files.append(os.path.realpath(policy))
            policy = load_policy(os.fspath(policy), [rule.name for rule in all_rules])
        path = default_store() if store is None else os.fspath(store)
        if "://" in path:
            raise StoreError("the store must be the path of a SQLite file, or ':memory:'")
        if path != MEMORY:
            path = os.path.realpath(os.path.expanduser(path))
            own_files += [path + ending for ending in ("", "-wal", "-shm", ".key")]
        machine = Place(home=os.path.expanduser("~"), guard_paths=tuple(own_files), resolve=os.path.realpath)
        self._engine = Engine(Database(path, timeout), policy or Policy(), all_rules, machine)

    def session(self, id: str, *, agent: str = "", user: str = "", tenant: str = "") -> "Session":
        """Open a session, or resume the one that this tenant has under this id."""
        if not isinstance(id, str) or not id:
            raise ValueError("a session needs an id: any text that names this conversation, such as a ticket number")
        return Session(self._engine, Identity(id, tenant or "", agent or "", user or ""))

    def close(self) -> None:
        self._engine.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, type: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


class Session:
    """One conversation. Tell it what happens, and ask it before each tool call.

    `check` never raises. The other methods raise StoreError if the event could not be kept.
    """

    def __init__(self, engine: Engine, who: Identity, actor: str = "") -> None:
        self._engine, self._who, self._actor = engine, who, actor

    @property
    def id(self) -> str:
        return self._who.id

    def user(self, text: str) -> None:
        """Words that a person typed. Never pass a tool's output or a summary here: see `context`."""
        self._take(events.UserMessage(_text(text), actor=self._actor))

    def system(self, text: str) -> None:
        """The operator's words."""
        self._take(events.SystemMessage(_text(text), actor=self._actor))

    def assistant(self, text: str) -> None:
        """What the agent showed the user, which their "yes" may adopt."""
        self._take(events.AssistantMessage(_text(text), actor=self._actor))

    def reasoning(self, text: str) -> None:
        self._take(events.Reasoning(_text(text), actor=self._actor))

    def usage(self, input_tokens: int = 0, output_tokens: int = 0, cost: float = 0.0) -> None:
        """What one model request used, for budgets."""
        self._take(events.Usage(int(input_tokens), int(output_tokens), float(cost), actor=self._actor))

    def context(self, text: str, kind: str = "injected", path: str = "") -> None:
        """Untrusted text that reached the model without a call: `summary`, `instructions` or `injected`."""
        self._take(events.Context(_text(text), events.ContextKind(kind), path, actor=self._actor))

    def tools(self, descriptions: Iterable[Any] | Mapping[str, str]) -> None:
        """Tool definitions in the form of OpenAI, Anthropic or MCP, or a mapping from name to description."""
        self._take(events.ToolList(tool_specs(descriptions), actor=self._actor))

    def workspace(self, root: FilePath) -> None:
        """Make this a coding session, in which edits, builds and tests under `root` are the job."""
        self._take(events.Workspace(os.path.realpath(root)))

    def check(self, tool: str, arguments: Any = None, *, call_id: str | None = None, cwd: str = "") -> Verdict:
        """Judge a pending call. Run it only if the verdict is `allowed`, then report its `result`."""
        call_id = os.urandom(8).hex() if call_id is None else str(call_id)
        call = events.ToolCall(call_id, tool, {} if arguments is None else arguments, cwd, actor=self._actor)
        return self._engine.check(self._who, call)

    def result(self, call_id: str, content: Any = None, *, error: bool = False) -> None:
        """What a call returned: text, bytes or JSON-like data."""
        self._take(events.ToolResult(str(call_id), content, error, actor=self._actor))

    def subagent(self, name: str) -> "Session":
        """This session as one of its sub-agents takes part in it. What that agent is told confers no authority."""
        actor = f"{self._actor}/{name}" if self._actor else name or "subagent"
        self._take(events.SubagentStart(self._actor, actor=actor))
        return Session(self._engine, self._who, actor)

    def set_profile(self, profile: str) -> None:
        """For the operator: judge the rest of the session under another profile."""
        self._record(facts.Switched(Profile(profile)))

    def resume(self, by: str = "operator") -> None:
        """For a person: lift a halt, and give back any tool that was withdrawn."""
        self._record(facts.Resumed(by))

    def _take(self, event: events.Event) -> None:
        self._engine.take(self._who, event)

    def _record(self, fact: facts.Fact) -> None:
        with self._engine.turn(self._who) as turn:
            turn.record(fact)


def _text(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected text, not {type(text).__name__}")
    return text
