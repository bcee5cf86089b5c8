"""Guarded memory over any LangGraph store. docs/memory.md says how to use it."""

import asyncio
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager
from typing import Any

from longshadow.core.model.errors import extra_needed

try:
    from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp
except ImportError as error:
    raise ImportError(extra_needed("langgraph", "This store")) from error

from longshadow.core.text.data import plain_data
from longshadow.guard import Session
from longshadow.integrations._langgraph_chores import MARK, TENANT, Chores, Namespace, plain, prefix_of
from longshadow.memory import NoteError
from longshadow.runtime.notes.content import as_json, content_of, digest_of, without
from longshadow.runtime.notes.external import found_under, is_copy_of
from longshadow.runtime.notes.transaction import NotesTransaction, WriteOptions, log, notes_txn
from longshadow.store.notes.model import GONE, Damaged, Placing, Scope, Status, StoredNote

__all__ = ["GuardedStore"]

_PAGE = 200
_Steps = Generator[Op, Any, Any]
"""The work for one operation. It yields what it needs of the wrapped store, so sync and async callers share it."""


class GuardedStore(BaseStore):
    """A store whose writes and reads pass the gates of guarded memory."""

    def __init__(
        self,
        store: BaseStore,
        session: Session | Callable[[], Session],
        *,
        space: str = "langgraph",
        shared: Iterable[Namespace] = (),
        tenant: str = "",
    ) -> None:
        """`session` may be a function, called for each batch, that finds the session of the current run.

        Items under a namespace in `shared` are for every agent and user; all others are private. `tenant` owns the
        store's namespaces as they are, with what they already hold. Other tenants' items go under a prefix.
        """
        self._store, self._session, self._space, self._tenant = store, session, space, tenant
        self._shared = list(shared)
        if not all(isinstance(prefix, tuple) for prefix in self._shared):
            raise TypeError('shared is a list of namespaces, such as [("team",)]')
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._run(steps) for steps in self._plans(ops)][1:]

    def _run(self, steps: _Steps) -> Any:
        done, value = _advance(steps.send, None)
        while not done:
            try:
                answer = self._store.batch([value])[0]
            except Exception as error:
                done, value = _advance(steps.throw, error)
            else:
                done, value = _advance(steps.send, answer)
        return value

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        results = []
        for steps in await asyncio.to_thread(self._plans, ops):
            done, value = await asyncio.to_thread(_advance, steps.send, None)
            while not done:
                try:
                    answer = (await self._store.abatch([value]))[0]
                except Exception as error:
                    done, value = await asyncio.to_thread(_advance, steps.throw, error)
                else:
                    done, value = await asyncio.to_thread(_advance, steps.send, answer)
            results.append(value)
        return results[1:]

    def tidy(self) -> None:
        """Bring the wrapped store in step now with erasures, quarantines and releases. Each use does some of this."""
        chores = self._access().chores
        while self._run(chores.some(raises=True)):
            pass

    def take_stock(self) -> int:
        """Put the items that predate the guard on record now, so that they can be adopted. Returns their number."""
        self.tidy()
        access, count, offset = self._access(), 0, 0
        while items := self._store.search(access.prefix, limit=_PAGE, offset=offset, refresh_ttl=False):
            offset += len(items)
            with access.notes_txn() as here:
                old = (item for item in items if access.holds(item.namespace) and MARK not in item.value)
                count += sum(len(access.notes_for(item, here)) > 0 for item in old)
        return count

    def _access(self) -> "_Access":
        session = self._session if isinstance(self._session, Session) else self._session()
        return _Access(session, self._space, self._shared, self._tenant)

    def _plans(self, ops: Iterable[Op]) -> list[_Steps]:
        """The first is the chores, and answers no operation."""
        access = self._access()
        return [access.chores.some(), *map(access.steps, ops)]


def _advance(resume: Callable[[Any], Op], value: Any) -> tuple[bool, Any]:
    try:
        return False, resume(value)
    except StopIteration as stop:
        return True, stop.value


class _Access:
    """One session's use of the wrapped store."""

    def __init__(self, session: Session, space: str, shared: list[Namespace], home_tenant: str) -> None:
        self._session, self._space, self._shared = session, space, shared
        self.prefix = prefix_of(session._who.tenant, home_tenant)
        self.chores = Chores(self.notes_txn, home_tenant, session._engine.hasher)

    def notes_txn(self) -> AbstractContextManager[NotesTransaction]:
        return notes_txn(self._session._engine, self._session._who, self._space, self._session._actor)

    def holds(self, namespace: Namespace) -> bool:
        if self.prefix:
            return namespace[:1] == self.prefix
        return not namespace or not namespace[0].casefold().startswith(TENANT)

    def _key(self, namespace: Namespace, key: str) -> str:
        return as_json(plain_data([*namespace[len(self.prefix) :], key]))

    def steps(self, op: Op) -> _Steps:
        if isinstance(op, GetOp | PutOp):
            op = op._replace(namespace=self.prefix + tuple(op.namespace))
            if not self.holds(op.namespace):
                raise NoteError(f"namespaces that begin with {TENANT!r} are the guard's own")
        match op:
            case GetOp():
                item = yield op
                with self.notes_txn() as here:
                    return self._served(item, here, True) if item else None
            case PutOp():
                return (yield from self._put(op))
            case SearchOp():
                return (yield from self._search(op))
        return (yield from self._namespaces(op))

    def notes_for(self, item: Item, here: NotesTransaction) -> list[StoredNote | Damaged]:
        """The notes that may stand for an item, best first."""
        key, value = self._key(item.namespace, item.key), plain(item.value)
        id = value.pop(MARK, None)
        record = here.notes.get(str(id)) if id else None
        if id and record is None:
            return []  # it was erased
        if isinstance(record, Damaged):
            return [record]
        digest = digest_of(value, here.shadow.records.hasher)
        if not (record and record.key == key and is_copy_of(record, value, digest)):
            (record, *_) = found_under(key, value, here)
            if isinstance(record, Damaged) or record.state.status is Status.ALTERED:
                return [record]
        return here.versions(key)

    def _served(self, item: Item, here: NotesTransaction, any_version: bool) -> Any:
        """If the latest write is withheld, the one before it still stands. The value is the guard's own copy."""
        here.require("readers")
        notes = self.notes_for(item, here)
        if not any_version:
            notes = [note for note in notes if note.id == item.value.get(MARK, note.id)]
        for note in here.served(notes, 1):
            namespace, value = item.namespace[len(self.prefix) :], content_of(note)
            if isinstance(item, SearchItem):
                return SearchItem(namespace, item.key, value, item.created_at, item.updated_at, item.score)
            return Item(
                value=value, key=item.key, namespace=namespace, created_at=item.created_at, updated_at=item.updated_at
            )
        return None

    def _put(self, op: PutOp) -> _Steps:
        earlier = yield GetOp(op.namespace, op.key, refresh_ttl=False)
        key, namespace = self._key(op.namespace, op.key), op.namespace[len(self.prefix) :]
        is_shared = any(namespace[: len(prefix)] == prefix for prefix in self._shared)
        with self.notes_txn() as here:
            here.require("writers")
            if earlier:
                self.notes_for(earlier, here)
            held = _replaceable(here, key, is_shared)
            note = None
            if op.value is None:
                for gone in held:
                    here.change(gone, "forgotten", status=Status.FORGOTTEN, reason="it was deleted")
                    here.log(gone.id, "forgotten")
            else:
                value = here.cleaned({name: item for name, item in plain(op.value).items() if name != MARK})
                placing = Placing(tuple(op.index) if op.index else None if op.index is None else False, op.ttl)
                note = here.write(value, WriteOptions(key, is_shared, placing=placing))
                op = op._replace(value={**value, MARK: note.id})
                _warn_if_held(note)
        if note and not note.is_placed:
            return None
        try:
            yield op
        except Exception:
            self._undo(key, held)
            raise
        if touched := [*held, *([note] if note else [])]:
            self.chores.settle([each.owed(self._session._who.tenant) for each in touched], note)
        return None

    def _undo(self, key: str, held: list[StoredNote]) -> None:
        """The wrapped store refused the write, so the key is as it was."""
        with self.notes_txn() as here:
            before = {note.id: note.state for note in held}
            for note in here.versions(key):
                if isinstance(note, StoredNote) and note.id not in before and note.session == here.txn.tables.id:
                    here.change(note, "undone", status=Status.ROLLED_BACK, reason="the wrapped store refused it")
            for id, state in before.items():
                if isinstance(now := here.notes.get(id), StoredNote) and now.state.status in GONE:
                    here.change(now, "undone", status=state.status, reason=state.reason)

    def _search(self, op: SearchOp) -> _Steps:
        """Pages through the wrapped store until enough items pass, so that withheld ones crowd none out."""
        with self.notes_txn() as here:
            here.require("readers")
            query = op.query and without(here.secrets(op.query), op.query)
        found: list[SearchItem] = []
        skip, offset, page = op.offset, 0, op.offset + op.limit + 10
        inner = op._replace(namespace_prefix=self.prefix + tuple(op.namespace_prefix), query=query)
        while len(found) < op.limit:
            items = yield inner._replace(limit=page, offset=offset)
            with self.notes_txn() as here:
                for item in (item for item in items if self.holds(item.namespace) and len(found) < op.limit):
                    if skip:
                        skip -= self._is_open(item, here, not op.filter)
                    elif served := self._served(item, here, not op.filter):  # a filter matched the latest write only
                        found.append(served)
            if len(items) < page:
                break
            offset, page = offset + page, 2 * page
        return found

    def _is_open(self, item: Item, here: NotesTransaction, any_version: bool = True) -> bool:
        notes = (n for n in self.notes_for(item, here) if any_version or n.id == item.value.get(MARK, n.id))
        return any(isinstance(n, StoredNote) and here.sees(n) and not here.objection(n) for n in notes)

    def _namespaces(self, op: ListNamespacesOp) -> _Steps:
        """Only those that hold something that this reader may have, since a name can tell of another user."""
        names: set[Namespace] = set()
        offset = 0
        while items := (yield SearchOp(self.prefix, limit=_PAGE, offset=offset, refresh_ttl=False)):
            offset += len(items)
            with self.notes_txn() as here:
                here.require("readers")
                for item in items:
                    name = item.namespace[len(self.prefix) :]
                    is_wanted = self.holds(item.namespace) and name[: op.max_depth] not in names and _matches(name, op)
                    if is_wanted and self._is_open(item, here):
                        names.add(name[: op.max_depth])
        return sorted(names)[op.offset : op.offset + op.limit]


def _replaceable(here: NotesTransaction, key: str, is_shared: bool) -> list[StoredNote]:
    """The notes under a key. Raises NoteError if they are not this writer's to replace."""
    held = [note for note in here.versions(key) if isinstance(note, StoredNote)]
    if not is_shared and any(note.lineage and not here.owns(note) for note in held):
        raise NoteError("another agent or user holds that key; use a namespace for each, or share this one")
    return held


def _warn_if_held(note: StoredNote) -> None:
    """`put` returns nothing, so a write that others will not see would look like one that was lost."""
    if note.state.status is Status.QUARANTINED:
        log.warning("note %s is quarantined: see `longshadow memory show %s`", note.id, note.id)
    elif note.state.scope is Scope.OFFERED:
        log.warning("note %s is not shared until a person runs `longshadow memory promote %s`", note.id, note.id)


def _matches(namespace: Namespace, op: ListNamespacesOp) -> bool:
    for side, path in op.match_conditions or ():
        labels = namespace[: len(path)] if side == "prefix" else namespace[len(namespace) - len(path) :]
        if len(namespace) < len(path) or any(
            want not in ("*", label) for want, label in zip(path, labels, strict=True)
        ):
            return False
    return True
