"""The backend that asks a server. `backend.Backend` says what each method does."""

import os
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from types import NoneType
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from msgspec.structs import asdict, replace

from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.errors import AccessError, ApprovalError, LimitError, LongshadowError, StoreError
from longshadow.core.model.events import AssistantMessage, Event, ToolCall, ToolResult
from longshadow.core.model.lineage import Lineage
from longshadow.core.model.lookups import Probe, Sight
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import AgentPolicy, Policy, Profile
from longshadow.core.shadow.index import Hasher
from longshadow.core.text.data import plain_data
from longshadow.runtime.config import this_machine
from longshadow.runtime.engine import Identity, look_here, unjudged
from longshadow.runtime.remote import wire
from longshadow.runtime.remote.client import Client, ConflictError, NoAnswerError, UnresolvedError, new_key
from longshadow.runtime.remote.entries import entry_of, screenable, sendable

if TYPE_CHECKING:
    from longshadow.runtime.notes.backend import NotesBackend

Outcome = TypeVar("Outcome")
_POLICY_SECONDS = 30.0
_ROUNDS = 40
"""Where one link leads can bring more paths into question."""
_ENVELOPE_BYTES = 64 * 1024
_MOST_IN_DOUBT = 10_000
_MOST_AT_ONCE = 100


class Remote:
    def __init__(self, server: str | Sequence[str], token: str | None, timeout: float, protect: list[str]) -> None:
        self._client = Client(server, token, timeout)
        self._place = this_machine(protect)
        self._machine = wire.Machine(plain_data(self._place.home), plain_data(protect), {}, [])
        self._open = threading.local()
        self._in_doubt: dict[tuple[str, str], tuple[bytes, str]] = {}
        self._unscreened: dict[str, set[str]] = {}
        """By session, the calls whose results the server has said need no screening."""
        try:
            self._introduce()
        except BaseException:
            self.close()
            raise

    def _introduce(self) -> None:
        self._introduced = time.monotonic()
        self._me = me = self._client.get("/v1/me", wire.Me)
        agents = {name: AgentPolicy(profile) for name, profile in me.profiles.items()}
        self.policy = Policy(me.profile, me.fail_open, tools=me.tools, agents=agents)
        self._hasher = Hasher(me.digest_key, me.tenant)
        self._largest = me.largest_body - min(_ENVELOPE_BYTES, me.largest_body // 4)

    @property
    def server(self) -> str:
        return self._client.url

    def identity(self, who: Identity) -> Identity:
        self._require_tenant(who.tenant)
        if self._me.role == "agent" and who.agent not in ("", self._me.name):
            raise AccessError(f"this token acts as the agent {self._me.name!r}, not as {who.agent!r}")
        return Identity(who.id, self._me.tenant, self._me.name if self._me.role == "agent" else who.agent, who.user)

    def _require_tenant(self, tenant: str) -> None:
        if tenant not in ("", self._me.tenant):
            raise AccessError(f"this token belongs to the tenant {self._me.tenant!r}, not to {tenant!r}")

    def client_for(self, tenant: str) -> Client:
        """For requests that name no session. Raises AccessError if the token is another tenant's."""
        self._require_tenant(tenant)
        return self._client

    def send(self, path: str, who: Identity, body: wire.InSession, reply: type[Outcome]) -> Outcome:
        """A request that went unanswered keeps its key, in case the session's next of its kind repeats it."""
        body.agent, body.user, body.machine = who.agent, who.user, self._machine
        data = wire.pack(body)
        if len(data) > self._me.largest_body:
            raise LimitError(f"the server takes at most {self._me.largest_body:,} bytes in one request")
        digest, key = self._in_doubt.pop((who.id, path), (b"", ""))
        key = key if key and digest == sha256(data).digest() else new_key()
        try:
            return self._resolving(path, body, data, reply, key)
        except NoAnswerError:
            if len(self._in_doubt) >= _MOST_IN_DOUBT:
                self._in_doubt.clear()
            self._in_doubt[who.id, path] = (sha256(data).digest(), key)
            raise

    def _resolving(self, path: str, body: wire.InSession, data: bytes, reply: type[Outcome], key: str) -> Outcome:
        links: dict[str, str] = {}
        sights: list[tuple[Probe, Sight]] = []
        for _ in range(_ROUNDS):
            try:
                return self._client.post(path, data, reply, key)
            except UnresolvedError as wanted:
                links |= {name: name if "\0" in name else plain_data(os.path.realpath(name)) for name in wanted.paths}
                sights += [(probe, look_here(probe)) for probe in wanted.probes]
                data = wire.pack(replace(body, machine=replace(self._machine, links=links, sights=sights)))
        return self._client.post(path, data, reply, key)

    def check(self, who: Identity, call: ToolCall) -> Verdict:
        try:
            body = wire.PendingCall(session=who.id, **asdict(entry_of(call, self._largest)))
            said = self.send("/v1/checks", who, body, wire.Judgement)
        except Exception as error:
            is_refused = isinstance(error, LongshadowError) and not isinstance(error, StoreError)
            cause = StoreError(f"was refused by the server: {error}") if is_refused else error
            return unjudged(call, cause, self.policy, self._place, who.agent)
        if said.allowed and not said.screen:
            if len(self._unscreened) >= _MOST_IN_DOUBT or len(self._unscreened.get(who.id, ())) >= _MOST_AT_ONCE:
                self._unscreened.clear()
            self._unscreened.setdefault(who.id, set()).add(call.call_id)
        else:
            self._unscreened.get(who.id, set()).discard(call.call_id)
        if time.monotonic() - self._introduced > _POLICY_SECONDS:
            with suppress(LongshadowError):
                self._introduce()
        return Verdict(said.decision, said.findings, said.risk, said.call_id, said.step, said.request_id)

    def take(self, who: Identity, event: Event) -> None:
        if event.actor and isinstance(event, AssistantMessage):  # a sub-agent's report may hold a new order
            self._unscreened.pop(who.id, None)
        entry = entry_of(event, self._largest)
        self.atomically(who, lambda: self._open.batch.events.append(entry))

    def take_past(self, who: Identity, event: ToolCall | ToolResult) -> None:
        entry = entry_of(event, self._largest)
        if isinstance(entry, wire.ResultEvent):
            entry.past = True
        self.atomically(who, lambda: self._open.batch.events.append(entry))

    def atomically(self, who: Identity, work: Callable[[], Outcome]) -> Outcome:
        """Nothing is locked across the network: the batch names what it read, and is redone if that has changed."""
        if outer := getattr(self._open, "batch", None):
            assert outer.session == who.id, "a batch is for one session"
            return work()
        deadline, pause = time.monotonic() + self._client.timeout, 0.005
        while True:
            self._open.batch = batch = wire.Batch(session=who.id)
            try:
                outcome = work()
            finally:
                self._open.batch = None
            try:
                if batch.events or batch.keep:
                    self.send("/v1/events", who, batch, NoneType)
                return outcome
            except ConflictError:
                if time.monotonic() > deadline:
                    raise StoreError(f"cannot use the server at {self.server}: the session is too busy") from None
            time.sleep(random.uniform(0, pause := min(2 * pause, 0.2)))

    def recall(self, who: Identity, names: Sequence[str]) -> list[bytes | None]:
        batch = getattr(self._open, "batch", None) or wire.Batch(session=who.id)
        names = plain_data(names)
        if wanted := [name for name in names if name not in batch.keep and name not in batch.expect]:
            body = wire.ValueNames(wanted, session=who.id, agent=who.agent, user=who.user)
            found = self._client.post("/v1/sessions/values", body, wire.SessionValues)
            batch.expect.update(zip(wanted, found.values, strict=True))
        return [batch.keep[name] if name in batch.keep else batch.expect[name] for name in names]

    def keep(self, who: Identity, name: str, value: bytes) -> None:
        self.atomically(who, lambda: self._open.batch.keep.update({plain_data(name): value}))

    def digest(self, who: Identity, data: str | bytes) -> str:
        return self._hasher.digest(data)

    def screens(self, who: Identity, call_id: str) -> bool:
        if call_id in (unscreened := self._unscreened.get(who.id, set())):
            unscreened.discard(call_id)
            return False
        return self.send("/v1/sessions/screens", who, wire.ReadBack(call_id, session=who.id), wire.Screens).screen

    def screen(self, who: Identity, actor: str, content: Any, call_id: str, path: str) -> Any:
        body = wire.ToScreen(sendable(screenable(content)), call_id, plain_data(path), actor, session=who.id)
        screened = self.send("/v1/sessions/screen", who, body, wire.Screened)
        return screened.content if screened.changed else content

    def lineage(self, who: Identity, content: Any) -> Lineage:
        return self.send("/v1/sessions/lineage", who, wire.ToTrace(sendable(content), session=who.id), Lineage)

    def notes(self, who: Identity, actor: str, space: str) -> "NotesBackend":
        from longshadow.runtime.remote.notes import RemoteNotes

        return RemoteNotes(self.send, who, actor, space)

    def pending(self, request_id: str | None = None) -> list[Request]:
        query = None if request_id is None else {"id": request_id}
        return self._client.get("/v1/approvals", wire.Waiting, query).approvals

    def request_id_of(self, who: Identity, call_id: str) -> str:
        found = self._client.get("/v1/approvals", wire.Waiting, {"session": who.id, "call_id": call_id}).approvals
        if not found:
            raise ApprovalError(f"call {call_id} is not waiting for approval; only an `ask` can be answered")
        return found[0].id

    def answer(
        self, request_id: str, by: str, *, granted: bool, scope: Scope = Scope.ONCE, in_project: bool = False
    ) -> Request:
        """The record names the token's holder, whatever `by` says."""
        if not by.strip():
            raise ApprovalError("say who is answering: it goes on the record")
        if not request_id.isalnum():
            raise ApprovalError(f"no call is waiting under the id {request_id}")
        path = f"/v1/approvals/{quote(request_id)}/{'approve' if granted else 'reject'}"
        return self._client.post(path, wire.Approving(scope, in_project) if granted else {}, Request)

    def set_profile(self, who: Identity, profile: Profile) -> None:
        self.send("/v1/sessions/profile", who, wire.NewProfile(profile, session=who.id), NoneType)

    def resume(self, who: Identity, by: str) -> None:
        self._client.post("/v1/sessions/resume", wire.OneSession(who.id), NoneType)

    def trust(self, tenant: str, text: str) -> None:
        self._require_tenant(tenant)
        self._client.post("/v1/memory/trust", wire.TrustedText(text), NoneType)

    def report(self, agent: str, values: dict[str, float], *, final: bool) -> None:
        numbers = {name: float(value) for name, value in values.items()}
        self._client.post_once("/v1/samples", {"values": numbers, "agent": agent, "final": final})

    def wait_for_review(self, timeout: float) -> bool:
        raise LongshadowError("the background lane runs in the server, and a client cannot wait for it")

    def close(self) -> None:
        self._client.close()
