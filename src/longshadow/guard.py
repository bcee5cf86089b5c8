"""Guard and Session: the Python API."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
from msgspec.structs import replace

from longshadow.core.effects.tool_specs import tool_specs
from longshadow.core.model import events, given
from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.errors import AccessError, LimitError, LongshadowError, StoreError
from longshadow.core.model.lineage import Lineage
from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import Rule
from longshadow.core.shadow.lineage.read_back import WITHHELD
from longshadow.core.text.data import plain_data
from longshadow.runtime import handed
from longshadow.runtime.config import this_machine
from longshadow.runtime.engine import Engine, Identity, unjudged
from longshadow.runtime.history import lists
from longshadow.runtime.history.marks import Marks
from longshadow.runtime.local import FilePath, Local, open_engine
from longshadow.runtime.rewriting import rewritten

if TYPE_CHECKING:
    from longshadow.runtime.backend import Backend
    from longshadow.runtime.notes.external import NoteStore
    from longshadow.runtime.notes.note import Note
    from longshadow.runtime.notes.notes import Notes

AnEvent = TypeVar("AnEvent", bound=events.Event)
Outcome = TypeVar("Outcome")
Approver = Callable[[Request], bool | str | None]


class Guard:
    """A policy and a store, or a server that has them. It serves any number of sessions, from any number of threads.

    Raises PolicyError for a bad policy file, and StoreError if the store cannot be opened or the server reached.
    """

    def __init__(
        self,
        policy: FilePath | Policy | None = None,
        store: FilePath | None = None,
        *,
        rules: Iterable[Rule] = (),
        timeout: float = 10.0,
        approver: Approver | None = None,
        protect: Iterable[FilePath] = (),
        background: bool = True,
        server: str | Sequence[str] | None = None,
        token: str | None = None,
    ) -> None:
        """`rules` are yours, beside the built-in ones. `timeout` is how many seconds to wait for a locked store.

        `approver` is called on each `ask`. It returns True or a name to approve, False to reject, None to leave it.
        `protect` lists more files and folders that the agent must not change, beside the policy and the store.
        `background=False` leaves what [review] in the policy asks for to `longshadow watch`, for a short-lived process.
        `server` is the URL of `longshadow serve`, or of each replica. `token` defaults to $LONGSHADOW_TOKEN.
        """
        if isinstance(protect, str | bytes | os.PathLike):
            raise TypeError("`protect` is a list of paths")
        if approver is not None and not callable(approver):
            raise TypeError("`approver` is a function that takes a request")
        self._approver, protected = approver, [os.path.realpath(path) for path in protect]
        self._backend: Backend
        if server is None:
            if token is not None:
                raise ValueError("a token is for a server: give `server` too")
            self._backend = local = Local(open_engine(policy, store, rules, timeout, protected))
            local.start_review(background=background)
            return
        locals_only = {"policy": policy, "store": store, "rules": tuple(rules) or None}
        if names := [name for name, value in locals_only.items() if value is not None]:
            raise ValueError(f"a server judges by its own policy, store and rules: leave out `{names[0]}`")
        from longshadow.runtime.remote.backend import Remote

        self._backend = Remote(server, token, timeout, protected)

    @property
    def _engine(self) -> Engine:
        return _engine_of(self._backend)

    def session(self, id: str, *, agent: str = "", user: str = "", tenant: str = "") -> "Session":
        """Open a session, or resume the one that this tenant has under this id.

        One that names no `user` shares no private note or approval with any other. For one person, give `SOLE_USER`.
        """
        if not isinstance(id, str) or not id:
            raise ValueError("a session needs an id: any text that names this conversation, such as a ticket number")
        who = Identity(
            given.text(id), given.name(tenant, "tenant"), given.name(agent, "agent"), given.name(user, "user")
        )
        return Session(self._backend, self._backend.identity(who), self._approver)

    def pending(self) -> list[Request]:
        """The calls that wait for a person, in every session."""
        return self._backend.pending()

    def approve(self, request_id: str, *, by: str, scope: str = "once", in_project: bool = False) -> Request:
        """For a person. `in_project` narrows "always". Raises ApprovalError if nothing waits under that id."""
        by, in_project = given.name(by, "by"), given.flag(in_project, "in_project")
        return self._backend.answer(request_id, by, granted=True, scope=Scope(scope), in_project=in_project)

    def reject(self, request_id: str, *, by: str) -> Request:
        return self._backend.answer(request_id, given.name(by, "by"), granted=False)

    def trust_file(self, path: FilePath, *, tenant: str = "") -> None:
        """For a person: let an instruction file speak for the operator, for as long as its content stays as it is."""
        with open(path, encoding="utf-8-sig") as file:
            self._backend.trust(given.name(tenant, "tenant"), file.read())

    def send_samples(self, *, agent: str = "", final: bool = False, **values: float) -> None:
        """Send a server samples, such as `memory=512.0`. Even with none it is a heartbeat. `final=True` signs off."""
        self._backend.report(agent, values, final=final)

    def wait_for_review(self, timeout: float = 30.0) -> bool:
        """Let the background lane catch up. False if it has not within that many seconds."""
        return self._backend.wait_for_review(timeout)

    def close(self) -> None:
        self._backend.close()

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

    def __init__(self, backend: "Backend", who: Identity, approver: Approver | None = None, actor: str = "") -> None:
        self._backend, self._who, self._approver, self._actor = backend, who, approver, actor

    @property
    def id(self) -> str:
        return self._who.id

    def user(self, text: str) -> None:
        """Words that a person typed. Never pass a tool's output or a summary here: see `context`."""
        self._take(events.UserMessage(given.text(text), actor=self._actor))

    def system(self, text: str) -> None:
        """The operator's words."""
        self._take(events.SystemMessage(given.text(text), actor=self._actor))

    def assistant(self, text: str) -> None:
        """What the agent showed the user, which their "yes" may adopt."""
        self._take(events.AssistantMessage(given.text(text), actor=self._actor))

    def reasoning(self, text: str) -> None:
        self._take(events.Reasoning(given.text(text), actor=self._actor))

    def usage(self, input_tokens: int = 0, output_tokens: int = 0, cost: float = 0.0) -> None:
        """What one model request used, for budgets."""
        tokens = int(given.quantity(input_tokens, "input_tokens")), int(given.quantity(output_tokens, "output_tokens"))
        self._take(events.Usage(*tokens, given.quantity(cost, "cost"), actor=self._actor))

    def context(self, text: str, kind: str = "injected", path: str = "") -> None:
        """Untrusted text that reached the model without a call: `summary`, `prompt` or another `kind`."""
        path = given.path(path, "path")
        self._take(events.Context(given.text(text), events.ContextKind(kind), path, actor=self._actor))

    def event(self, content: Any) -> None:
        """A webhook, alert, ticket or schedule that starts work. It can pick the object of the operator's job."""
        self.context(as_event(content).removeprefix(events.EVENT_MARK), events.ContextKind.EVENT)

    def tools(self, descriptions: Iterable[Any] | Mapping[str, Any]) -> None:
        """Tool definitions in the form of OpenAI, Anthropic, Gemini or MCP, or a mapping from name to description."""
        self._take(events.ToolList(tool_specs(descriptions), actor=self._actor))

    def workspace(self, root: FilePath) -> None:
        """Make this a coding session, in which edits, builds and tests under `root` are the job."""
        self._take(events.Workspace(os.path.realpath(os.fsdecode(root))))

    def check(
        self, tool: str, arguments: Any = None, *, call_id: str | None = None, cwd: FilePath | None = ""
    ) -> Verdict:
        """Judge a pending call. Run it only if the verdict is `allowed`, then report its `result`."""
        call_id = os.urandom(8).hex() if call_id is None else str(call_id)
        arguments = {} if arguments is None else arguments
        try:
            if not isinstance(tool, str):
                raise TypeError(f"`tool` must be the tool's name, not {type(tool).__name__}")
            call = events.ToolCall(call_id, given.text(tool), arguments, given.path(cwd, "cwd"), actor=self._actor)
        except TypeError as error:
            cause, unknown = (
                StoreError(f"was given a call that it cannot read: {error}"),
                events.ToolCall(call_id, "", {}),
            )
            return unjudged(unknown, cause, self._backend.policy, this_machine([]), self._who.agent)
        return self._check(call)

    def result(self, call_id: str, content: Any = None, *, error: bool = False) -> None:
        """What a call returned: text, bytes or JSON-like data."""
        if call_id is None:
            raise TypeError("a result needs its call's id, which is the verdict's `call_id`")
        self._take(events.ToolResult(str(call_id), content, bool(error), actor=self._actor))

    def screen(self, content: Any, *, call_id: str = "", path: str = "") -> Any:
        """Text or JSON-like data, fit to show the model: less any order that an agent copied from untrusted content.

        Call it after `result` or `context`, with the same `call_id` or `path`. Raises LimitError if it is too large.
        """
        call_id = "" if call_id is None else str(call_id)
        return self._backend.screen(self._who, self._actor, content, call_id, given.path(path, "path"))

    def subagent(self, name: str) -> "Session":
        """This session as one of its sub-agents takes part in it. What that agent is told confers no authority."""
        name = given.name(name, "name")
        actor = f"{self._actor}/{name}" if self._actor else name or "subagent"
        self._take(events.SubagentStart(self._actor, actor=actor))
        return Session(self._backend, self._who, self._approver, actor)

    def memory(
        self, space: str, *, embed: Callable[[str], Sequence[float]] | None = None, store: "NoteStore | None" = None
    ) -> "Notes":
        """Guarded long-term notes. `embed` adds recall by meaning; `store` leaves the searching to a store of yours."""
        from longshadow.runtime.notes.notes import Notes

        if not isinstance(space, str) or not space:
            raise ValueError("a space of notes needs a name, such as 'team'")
        backend = self._backend.notes(self._who, self._actor, plain_data(space))
        return Notes(backend, self._who.tenant, self._recalled, embed, store)

    def lineage(self, content: Any) -> Lineage:
        """Where the values in some text or data came from, to send along with it to another agent."""
        return self._backend.lineage(self._who, content)

    def receive(self, content: Any, lineage: Lineage | None = None, *, sender: str, vouches: bool = True) -> None:
        """Content from another agent. Its lineage counts only as far as [peers] in the policy trusts the sender."""
        if not isinstance(lineage, Lineage | None):
            raise TypeError(f"`lineage` must be what `Session.lineage` returned, not {type(lineage).__name__}")
        sender, vouches = given.name(sender, "sender"), given.flag(vouches, "vouches")
        self._take(events.PeerMessage(sender, content, lineage, vouches, actor=self._actor))

    def approve(self, call_id: str, *, by: str = "operator", scope: str = "once") -> Request:
        """For a person: approve a call that got `ask`. Then `check` it again. Raises ApprovalError."""
        request_id = self._backend.request_id_of(self._who, str(call_id))
        return self._backend.answer(request_id, given.name(by, "by"), granted=True, scope=Scope(scope))

    def reject(self, call_id: str, *, by: str = "operator") -> Request:
        request_id = self._backend.request_id_of(self._who, str(call_id))
        return self._backend.answer(request_id, given.name(by, "by"), granted=False)

    def set_profile(self, profile: str) -> None:
        """For the operator: judge the rest of the session under another profile."""
        self._backend.set_profile(self._who, Profile(profile))

    def resume(self, *, by: str = "operator") -> None:
        """For a person: lift a halt, and give back any tool that was withdrawn."""
        self._backend.resume(self._who, given.name(by, "by"))

    # What follows serves the built-in integrations.

    @property
    def _engine(self) -> Engine:
        return _engine_of(self._backend)

    def _feed(self, event: events.Event) -> Verdict | None:
        """Take any event, and give a call its verdict."""
        if isinstance(event, events.ToolCall):
            return self._check(self._own(event))
        self._take(self._own(event))
        return None

    def _catch_up(self, stream: str, so_far: Iterable[events.Event]) -> None:
        """Take in what is new in a history that grows or is trimmed. Calls with no result are left to `check`."""
        own = [self._own(event) for event in so_far]
        self._atomically(lambda: lists.catch_up(self._backend, self._who, f"{self._actor}\0{stream}", own))

    def _shown(self, content: Any, *, call_id: str = "", path: str = "") -> Any:
        """What to give the model of a result or a context that the session has been told of.

        That is `content` itself, unless the policy screens such content and a sentence is withheld: then it is a copy
        of the same type. Call it outside `_atomically`. Raises StoreError, unless the policy says to fail open.
        """
        texts: dict[str, str] = {}
        try:
            if not self._backend.screens(self._who, call_id):
                return content
            # An id or an encoded attachment holds no sentence.
            rewritten(content, lambda text: texts.setdefault(text, text) if " " in text or not text.isascii() else text)
            shown = dict(zip(texts, self.screen(plain_data(list(texts)), call_id=call_id, path=path), strict=True))
            return rewritten(content, lambda text: shown[text] if WITHHELD in shown.get(text, "") else text)
        except LimitError:  # what is too large vouches for nothing, and the calls that follow are judged
            return content
        except StoreError:
            if not self._backend.policy.fail_open:
                raise
            return content

    def _atomically(self, work: Callable[[], Outcome]) -> Outcome:
        """See `Backend.atomically`: `work` may be run more than once."""
        return self._backend.atomically(self._who, work)

    def _marks(self, prefix: str = "") -> Marks:
        return Marks(self._backend, self._who, prefix)

    def _own(self, event: AnEvent) -> AnEvent:
        return replace(event, actor=self._actor) if self._actor and not event.actor else event

    def _check(self, call: events.ToolCall) -> Verdict:
        verdict = self._backend.check(self._who, call)
        if not (verdict.request_id and self._approver):
            return verdict
        try:
            for request in self._backend.pending(verdict.request_id):
                answer = self._approver(request)
                if not isinstance(answer, bool | str | None):  # a coroutine, say, which would count as true
                    raise TypeError("the approver must return True, False, a name or None")
                if answer is not None:
                    by = answer if answer and isinstance(answer, str) else "approver"
                    self._backend.answer(request.id, by, granted=bool(answer))
        except Exception as error:
            cause = error if isinstance(error, AccessError) else type(error).__name__
            trouble = Finding("guard-error", f"The approver failed ({cause}).", Decision.ASK)
            return replace(verdict, findings=(*verdict.findings, trouble))
        return self._backend.check(self._who, call)

    def _take(self, event: events.Event) -> None:
        lists.take(self._backend, self._who, event)

    def _was_handed(self, event: handed.Telling, size: int, *, is_clean: bool) -> None:
        """The program now holds this, and may start another of the tenant's sessions with it."""
        handed.keep(handed.Handed(event, size, lists.place_of(self._backend, self._who), is_clean=is_clean))

    def _recalled(self, note: "Note") -> None:
        self._was_handed(
            lambda: events.Context(note.text, events.ContextKind.NOTE), len(note.text), is_clean=not note.untrusted
        )


def as_event(content: Any) -> str:
    """A webhook, alert, ticket or schedule as any guarded agent's prompt. It is not taken for the user's words."""
    return events.EVENT_MARK + (
        content if isinstance(content, str) else msgspec.json.encode(plain_data(content)).decode()
    )


def _engine_of(backend: "Backend") -> Engine:
    if not isinstance(backend, Local):
        raise LongshadowError("this needs the store itself, so it cannot be used with Guard(server=...)")
    return backend.engine
