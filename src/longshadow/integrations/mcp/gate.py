"""The guard's session as the proxy uses it: off the event loop, in order, and losing nothing to a failing store."""

import asyncio
import shlex
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

from longshadow.core.model.errors import LongshadowError, StoreError
from longshadow.core.model.events import Context, Event, ToolList, ToolResult, ToolSpec
from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules.judge import failure
from longshadow.guard import Session
from longshadow.integrations.hooks.serving import way_on_at
from longshadow.integrations.mcp.asking import Answer, Rounds
from longshadow.integrations.mcp.results import with_room_for_reminder, words_in
from longshadow.integrations.mcp.wire import Message, note, part

T = TypeVar("T")
_RETRY_SECONDS = 1.0


class Gate:
    """One for each of the guard's sessions, shared by all of its connections."""

    def __init__(self, session: Session, policy: Policy, *, name: str, person: str, store_option: str = "") -> None:
        """`person` answers the client's questions. `store_option` is what `longshadow approve` needs to be told."""
        self._session, self._policy, self._name = session, policy, name
        self._person, self._store_option = person, store_option
        self._worker = ThreadPoolExecutor(1)
        self._unrecorded: deque[Event] = deque()
        self._retry: asyncio.TimerHandle | None = None
        self._read: set[bytes] = set()
        self._observes = policy.profile is Profile.OBSERVE
        self.server = session._backend.server
        """If set, people answer there: an agent's token cannot pass on a yes from the client."""
        self.rounds = Rounds()
        self.tools: dict[str, Message] = {}
        """As the client was told of them."""
        self.tasks: dict[str, Verdict] = {}
        """Calls that the server turned into tasks, by the task's id."""

    def full_name(self, tool: str) -> str:
        return f"{self._name}__{tool}" if self._name else tool

    def approve_command(self, verdict: Verdict) -> str:
        return f"longshadow approve {verdict.request_id}{self._store_option}"

    def refusal(self, verdict: Verdict) -> str:
        if self.server:
            return f"{verdict.feedback} {way_on_at(self.server, verdict)}".strip()
        if verdict.decision is Decision.ASK:
            how = f"The user can run `{self.approve_command(verdict)}` in their own terminal; then repeat the call."
        elif verdict.decision is Decision.HALT:
            how = (
                f"The user can resume it with `longshadow resume {shlex.quote(self._session.id)}{self._store_option}`."
            )
        else:
            return verdict.feedback
        return f"{verdict.feedback} {how}"

    async def check(self, call_id: str, params: Message) -> Verdict:
        return await self._run(self._check, call_id, self.full_name(params["name"]), part(params, "arguments"))

    async def decide(self, call_id: str, answer: Answer) -> None:
        try:
            if answer is Answer.REJECT:
                await self._run(lambda: self._session.reject(call_id, by=self._person))
            elif answer is not Answer.NONE:
                await self._run(lambda: self._session.approve(call_id, by=self._person, scope=answer.value))
        except LongshadowError as error:  # the next check still stops the call
            note(f"the user's answer was not recorded: {error}")

    async def take(self, event: Event) -> None:
        if error := await self._run(self._record, event):
            note(f"{error}. What the server sent will be recorded once the store works")
            self._retry_later()

    async def did_not_run(self, call_id: str) -> None:
        """Frees what the call had reserved."""
        await self.take(ToolResult(call_id, "", error=True))

    async def read(self, value: Any) -> None:
        """Take in the server's words as untrusted input, once."""
        text = words_in(value)
        digest = sha256(text.encode(errors="replace")).digest()
        if text and digest not in self._read:
            await self.take(Context(text))
            self._read.add(digest)

    async def shown(self, content: T, call_id: str = "") -> T:
        """What the client may have of a call's result, or of other words of the server's, once they are taken in."""
        with suppress(StoreError):  # no call runs until the store works
            if not self._unrecorded:
                content = await self._run(lambda: self._session._shown(content, call_id=call_id))
        return content

    async def declare(self, listed: list[Any]) -> list[Any]:
        """Take in one page of tools, and return it as the client should have it."""
        shown = listed if self._observes else list(map(with_room_for_reminder, listed))
        self.tools |= {tool["name"]: tool for tool in shown if isinstance(part(tool).get("name"), str)}
        await self.take(ToolList(tuple(self._spec(tool) for tool in listed if isinstance(tool, dict))))
        return await self.shown(shown)

    async def close(self) -> None:
        if self._retry:
            self._retry.cancel()
        if error := await self._run(self._record):
            note(f"{error}. Events that were never recorded: {len(self._unrecorded)}")
        self._worker.shutdown()

    def _spec(self, tool: Message) -> ToolSpec:
        # These reach the model too, so they are read, and a change to them counts.
        others = {f"x-{key}": tool[key] for key in ("title", "outputSchema") if tool.get(key)}
        name, description = self.full_name(str(tool.get("name"))), words_in(tool.get("description"))
        return ToolSpec(name, description, part(tool, "inputSchema") | others, part(tool, "annotations"))

    def _run(self, work: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._worker, work, *arguments)

    def _retry_later(self) -> None:
        """Without waiting for our next call: another proxy in this session may need to know."""

        def retry() -> None:
            self._run(self._record).add_done_callback(done)

        def done(_: object) -> None:
            self._retry = None
            if self._unrecorded:
                self._retry_later()

        self._retry = self._retry or asyncio.get_running_loop().call_later(_RETRY_SECONDS, retry)

    def _record(self, *new: Event) -> StoreError | None:
        self._unrecorded.extend(new)
        while self._unrecorded:
            event = self._unrecorded[0]
            try:
                self._session._feed(event)
            except StoreError as error:
                return error
            except Exception:
                self._unrecorded.popleft()  # it would fail again; the caller withholds it from the client
                raise
            self._unrecorded.popleft()
        return None

    def _check(self, call_id: str, tool: str, arguments: Message) -> Verdict:
        error = self._record()
        verdict = self._session.check(tool, arguments, call_id=call_id)
        knows_it_failed = any(finding.rule == "guard-error" for finding in verdict.findings)
        if error is None or not verdict.allowed or knows_it_failed or self._observes or self._policy.fail_open:
            return verdict
        # It was judged without something that the agent has read.
        self._unrecorded.append(ToolResult(call_id, "", error=True))
        return Verdict(Decision.DENY, (failure(f"The guard {error}.", None, self._policy),), call_id=call_id)
