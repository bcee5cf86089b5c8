"""The backend that judges in this process. `backend.Backend` says what each method does."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from longshadow.core.model.approvals import Request, Scope
from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import Event, ToolCall, ToolResult
from longshadow.core.model.lineage import Lineage
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import RULES, AnyRule, Rule
from longshadow.core.shadow import facts
from longshadow.core.shadow.events.results import text_of
from longshadow.core.shadow.lineage.carriers import trusted_text_name
from longshadow.core.shadow.lineage.derivation import brief_of, lineage_of
from longshadow.core.shadow.lineage.read_back import is_screened
from longshadow.core.shadow.state import Progress
from longshadow.core.text.data import plain_data
from longshadow.core.text.secrets import redact
from longshadow.runtime import approvals
from longshadow.runtime.config import load_policy, this_machine
from longshadow.runtime.engine import Engine, Identity, take_over_orders
from longshadow.runtime.indexing import Indexer, reading
from longshadow.runtime.readers.base import own_folders
from longshadow.store.database import MEMORY, files_of
from longshadow.store.files import backups_folder, default_store
from longshadow.store.opening import open_database
from longshadow.store.session_tables import put_shared

if TYPE_CHECKING:
    from longshadow.runtime.notes.backend import NotesBackend
    from longshadow.runtime.review.background import Lane

FilePath = str | os.PathLike[str]
Outcome = TypeVar("Outcome")


def open_engine(
    policy: FilePath | Policy | None, store: FilePath | None, rules: Iterable[Rule], timeout: float, protect: list[str]
) -> Engine:
    all_rules: list[AnyRule] = [*RULES, *rules]
    own_files = list(protect)
    if policy is not None and not isinstance(policy, Policy):
        own_files.append(os.path.realpath(policy))
        policy = load_policy(os.fspath(policy), [rule.name for rule in all_rules])
    policy = policy or Policy()
    if policy.review.forecast and isinstance(policy.review.forecast, str):
        own_files.append(os.path.realpath(os.path.expanduser(policy.review.forecast)))
    own_files += own_folders(policy.reader.folder)
    path = default_store() if store is None else os.fspath(store)
    own_files += files_of(path)
    database = open_database(path, timeout)
    backups = None if path == MEMORY else backups_folder(database.path)
    engine = Engine(database, policy, all_rules, this_machine([*own_files, *filter(None, [backups])]))
    engine.backups = backups
    engine.take_bulky = None if path == MEMORY else Indexer(engine)
    return engine


class Local:
    server = ""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._lane: Lane | None = None

    def start_review(self, *, background: bool) -> None:
        if self.policy.review.is_on:
            from longshadow.runtime.review import background as lane

            try:
                self._lane = lane.attach(self.engine, background=background)
            except BaseException:
                self.close()
                raise

    @property
    def policy(self) -> Policy:
        return self.engine.policy

    def identity(self, who: Identity) -> Identity:
        return who

    def check(self, who: Identity, call: ToolCall) -> Verdict:
        return self.engine.check(who, call)

    def take(self, who: Identity, event: Event) -> None:
        self.engine.take(who, event)

    def take_past(self, who: Identity, event: ToolCall | ToolResult) -> None:
        if isinstance(event, ToolCall):
            self.engine.take_past_call(who, event)
            return
        with self.engine.database.transaction():
            with self.engine.transaction(who) as txn:
                record = txn.shadow.call(event.call_id)
            if record is None or record.progress is not Progress.DONE:
                self.engine.take(who, event)

    def atomically(self, who: Identity, work: Callable[[], Outcome]) -> Outcome:
        with self.engine.database.transaction():
            return work()

    def recall(self, who: Identity, names: Sequence[str]) -> list[bytes | None]:
        with self.engine.transaction(who) as txn:
            return [txn.tables.get(txn.shadow.records.name("kept", name)) for name in names]

    def keep(self, who: Identity, name: str, value: bytes) -> None:
        with self.engine.transaction(who) as txn:
            txn.tables.put(txn.shadow.records.name("kept", name), value)

    def digest(self, who: Identity, data: str | bytes) -> str:
        return self.engine.hasher(who.tenant).digest(data)

    def screens(self, who: Identity, call_id: str) -> bool:
        if not self.engine.policy_of(who.tenant).screen:
            return False
        with self.engine.transaction(who) as txn:
            return is_screened(call_id, txn.shadow)

    def screen(self, who: Identity, actor: str, content: Any, call_id: str, path: str) -> Any:
        shown, noted = self.screened(who, actor, content, call_id, path)
        if noted:
            self.record(who, noted)
        return shown

    def screened(
        self, who: Identity, actor: str, content: Any, call_id: str, path: str
    ) -> tuple[Any, list[facts.Noted]]:
        """What to show, and what is then to be recorded."""
        from longshadow.core.shadow.lineage.screening import Screen

        with reading(self.engine, who, content) as shadow:
            screen = Screen(shadow, call_id, path)
            return screen.shown(content), list(screen.facts(actor))

    def record(self, who: Identity, noted: list[facts.Noted]) -> None:
        with self.engine.transaction(who) as txn:
            for fact in noted:
                txn.record(fact)

    def lineage(self, who: Identity, content: Any) -> Lineage:
        with reading(self.engine, who, content) as shadow:
            text = text_of(plain_data(content))
            found = lineage_of(redact(text, shadow.records.known_secrets(text)), shadow)
            return replace(found, user=shadow.state.user, brief=brief_of(shadow), reach=None)

    def notes(self, who: Identity, actor: str, space: str) -> "NotesBackend":
        from longshadow.runtime.notes.backend import LocalNotes

        return LocalNotes(self.engine, who, actor, space)

    def pending(self, request_id: str | None = None) -> list[Request]:
        return approvals.pending(self.engine, request_id)

    def request_id_of(self, who: Identity, call_id: str) -> str:
        return approvals.request_id_of(self.engine, who, call_id)

    def answer(
        self, request_id: str, by: str, *, granted: bool, scope: Scope = Scope.ONCE, in_project: bool = False
    ) -> Request:
        return approvals.answer(self.engine, request_id, by, granted=granted, scope=scope, in_project=in_project)

    def set_profile(self, who: Identity, profile: Profile) -> None:
        with self.engine.transaction(who) as txn:
            txn.record(facts.Switched(profile))

    def resume(self, who: Identity, by: str) -> None:
        with self.engine.transaction(who) as txn:
            take_over_orders(txn)
            txn.record(facts.Resumed(by))

    def trust(self, tenant: str, text: str) -> None:
        name = trusted_text_name(text, self.engine.hasher(tenant))
        with self.engine.database.transaction() as connection:
            put_shared(connection, tenant, name, b"1")

    def report(self, agent: str, values: dict[str, float], *, final: bool) -> None:
        raise LongshadowError("only a server takes reports: use Guard(server=URL)")

    def wait_for_review(self, timeout: float) -> bool:
        return self._lane.wait(timeout) if self._lane else True

    def close(self) -> None:
        if self._lane:
            self._lane.close()
        self.engine.database.close()
