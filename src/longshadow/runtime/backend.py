"""What Guard and Session need of whatever judges for them: this process (`local`) or a server (`remote`)."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.events import Event, ToolCall, ToolResult
from longshadow.core.model.lineage import Lineage
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.runtime.engine import Identity
from longshadow.runtime.notes.backend import NotesBackend

Outcome = TypeVar("Outcome")


class Backend(Protocol):
    """Every method but `check` may raise StoreError."""

    @property
    def policy(self) -> Policy:
        """Of a server's policy, only the profiles, the tools and `fail_open`."""

    @property
    def server(self) -> str:
        """Its address. Empty for this process."""

    def identity(self, who: Identity) -> Identity:
        """With whatever a token settles filled in."""

    def check(self, who: Identity, call: ToolCall) -> Verdict: ...

    def take(self, who: Identity, event: Event) -> None: ...

    def take_past(self, who: Identity, event: ToolCall | ToolResult) -> None:
        """A call or a result from a history, unless the session has it already."""

    def atomically(self, who: Identity, work: Callable[[], Outcome]) -> Outcome:
        """What `work` takes and keeps is recorded together or not at all, and what it recalled still holds then.

        It may be run again to that end, so it must not check a call, use up an iterator, or change anything else.
        """

    def recall(self, who: Identity, names: Sequence[str]) -> list[bytes | None]: ...

    def keep(self, who: Identity, name: str, value: bytes) -> None:
        """An integration's own bookkeeping, which no rule reads."""

    def digest(self, who: Identity, data: str | bytes) -> str:
        """Keyed, so that a copy of the store confirms no guess."""

    def screen(self, who: Identity, actor: str, content: Any, call_id: str, path: str) -> Any: ...

    def screens(self, who: Identity, call_id: str) -> bool:
        """Whether integrations screen this call's result; with no `call_id`, what the model is given without one."""

    def lineage(self, who: Identity, content: Any) -> Lineage: ...

    def notes(self, who: Identity, actor: str, space: str) -> NotesBackend: ...

    def pending(self, request_id: str | None = None) -> list[Request]: ...

    def request_id_of(self, who: Identity, call_id: str) -> str: ...

    def answer(
        self, request_id: str, by: str, *, granted: bool, scope: Scope = Scope.ONCE, in_project: bool = False
    ) -> Request: ...

    def set_profile(self, who: Identity, profile: Profile) -> None: ...

    def resume(self, who: Identity, by: str) -> None: ...

    def trust(self, tenant: str, text: str) -> None: ...

    def report(self, agent: str, values: dict[str, float], *, final: bool) -> None: ...

    def wait_for_review(self, timeout: float) -> bool: ...

    def close(self) -> None: ...
