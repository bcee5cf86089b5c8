"""Guarded memory over any LangGraph store. docs/building-agents/memory.md says how to use it."""

import asyncio
from collections.abc import Callable, Generator, Iterable
from typing import Any

import msgspec

from longshadow.core.model.errors import extra_needed

try:
    from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp
except ImportError as error:
    raise ImportError(extra_needed("langgraph", "This store")) from error

from longshadow.core.text.data import plain_data
from longshadow.guard import Session
from longshadow.memory import NoteError
from longshadow.runtime.notes import keyed_steps as steps
from longshadow.runtime.notes.content import as_json
from longshadow.runtime.notes.keyed_steps import MARK, KeyedItem, KeyedOutcome, Owing
from longshadow.runtime.notes.transaction import log
from longshadow.store.notes.model import Placing

__all__ = ["GuardedStore"]

Namespace = tuple[str, ...]
_TENANT = "longshadow-tenant-"
_PAGE = 200
_Work = Generator[Op, Any, Any]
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
        return [self._run(work) for work in self._plans(ops)][1:]

    def _run(self, work: _Work) -> Any:
        done, value = _advance(work.send, None)
        while not done:
            try:
                answer = self._store.batch([value])[0]
            except Exception as error:
                done, value = _advance(work.throw, error)
            else:
                done, value = _advance(work.send, answer)
        return value

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        results = []
        for work in await asyncio.to_thread(self._plans, ops):
            done, value = await asyncio.to_thread(_advance, work.send, None)
            while not done:
                try:
                    answer = (await self._store.abatch([value]))[0]
                except Exception as error:
                    done, value = await asyncio.to_thread(_advance, work.throw, error)
                else:
                    done, value = await asyncio.to_thread(_advance, work.send, answer)
            results.append(value)
        return results[1:]

    def tidy(self) -> None:
        """Bring the wrapped store in step now with erasures, quarantines and releases. Each use does some of this."""
        access = self._access()
        while self._run(access.chores(raises=True)):
            pass

    def take_stock(self) -> int:
        """Put the items that predate the guard on record now, so that they can be adopted. Returns their number."""
        self.tidy()
        access, count, offset = self._access(), 0, 0
        while items := self._store.search(access.prefix, limit=_PAGE, offset=offset, refresh_ttl=False):
            offset += len(items)
            old = [access.keyed(item) for item in items if access.holds(item.namespace) and MARK not in item.value]
            count += len(access.ask(steps.Register(old)).values)
        return count

    def _access(self) -> "_Access":
        session = self._session if isinstance(self._session, Session) else self._session()
        return _Access(session, self._space, self._shared, self._tenant)

    def _plans(self, ops: Iterable[Op]) -> list[_Work]:
        """The first is the chores, and answers no operation."""
        access = self._access()
        return [access.chores(), *map(access.work_for, ops)]


def _advance(resume: Callable[[Any], Op], value: Any) -> tuple[bool, Any]:
    try:
        return False, resume(value)
    except StopIteration as stop:
        return True, stop.value


class _Access:
    """One session's use of the wrapped store."""

    def __init__(self, session: Session, space: str, shared: list[Namespace], home_tenant: str) -> None:
        self._notes = session._backend.notes(session._who, session._actor, space)
        self._shared, self._home = shared, home_tenant
        self.prefix = self._prefix_of(session._who.tenant)

    def _prefix_of(self, tenant: str) -> Namespace:
        return () if tenant == self._home else (_TENANT + tenant.encode().hex() + "-",)

    def ask(self, step: steps.Step) -> KeyedOutcome:
        return self._notes.keyed(self._home, step)

    def holds(self, namespace: Namespace) -> bool:
        if self.prefix:
            return namespace[:1] == self.prefix
        return not namespace or not namespace[0].casefold().startswith(_TENANT)

    def _key(self, namespace: Namespace, key: str) -> str:
        return as_json(plain_data([*namespace[len(self.prefix) :], key]))

    def keyed(self, item: Item) -> KeyedItem:
        return KeyedItem(self._key(item.namespace, item.key), as_json(plain_data(item.value)))

    def work_for(self, op: Op) -> _Work:
        if isinstance(op, GetOp | PutOp):
            op = op._replace(namespace=self.prefix + tuple(op.namespace))
            if not self.holds(op.namespace):
                raise NoteError(f"namespaces that begin with {_TENANT!r} are the guard's own")
        match op:
            case GetOp():
                item = yield op
                served = self.ask(steps.Serve([self.keyed(item)], 1)).values if item else []
                return self._with_value(item, served[0][1]) if served else None
            case PutOp():
                return (yield from self._put(op))
            case SearchOp():
                return (yield from self._search(op))
        return (yield from self._namespaces(op))

    def _with_value(self, item: Item, value: str) -> Any:
        namespace, data = item.namespace[len(self.prefix) :], msgspec.json.decode(value)
        if isinstance(item, SearchItem):
            return SearchItem(namespace, item.key, data, item.created_at, item.updated_at, item.score)
        times = {"created_at": item.created_at, "updated_at": item.updated_at}
        return Item(value=data, key=item.key, namespace=namespace, **times)

    def _put(self, op: PutOp) -> _Work:
        earlier = yield GetOp(op.namespace, op.key, refresh_ttl=False)
        key, namespace = self._key(op.namespace, op.key), op.namespace[len(self.prefix) :]
        is_shared = any(namespace[: len(prefix)] == prefix for prefix in self._shared)
        placing = Placing(tuple(op.index) if op.index else None if op.index is None else False, op.ttl)
        done = self.ask(steps.Put(key, _json(op.value), _json(earlier and earlier.value), is_shared, placing))
        if done.warning:
            log.warning("%s", done.warning)
        if not done.writes:
            return None
        try:
            yield op._replace(value=_data(done.value))
        except Exception:
            self.ask(steps.Undo(key))
            raise
        for owing in done.waiting:
            self.ask(steps.Settle(owing, done.placed))
        return None

    def _search(self, op: SearchOp) -> _Work:
        """Pages through the wrapped store until enough items pass, so that withheld ones crowd none out."""
        query = self._notes.redacted(op.query, is_query=True) if op.query else op.query
        found: list[SearchItem] = []
        skip, offset, page = op.offset, 0, op.offset + op.limit + 10
        inner = op._replace(namespace_prefix=self.prefix + tuple(op.namespace_prefix), query=query)
        while len(found) < op.limit:
            items = yield inner._replace(limit=page, offset=offset)
            own = [item for item in items if self.holds(item.namespace)]
            served = self.ask(steps.Serve(list(map(self.keyed, own)), op.limit - len(found), skip, bool(op.filter)))
            found += [self._with_value(own[at], value) for at, value in served.values]
            if len(items) < page:
                break
            skip, offset, page = skip - served.skipped, offset + page, 2 * page
        return found

    def _namespaces(self, op: ListNamespacesOp) -> _Work:
        """Only those that hold something that this reader may have, since a name can tell of another user."""
        names: set[Namespace] = set()
        offset = 0
        while items := (yield SearchOp(self.prefix, limit=_PAGE, offset=offset, refresh_ttl=False)):
            offset += len(items)
            named = [(item.namespace[len(self.prefix) :], item) for item in items if self.holds(item.namespace)]
            named = [(name, item) for name, item in named if name[: op.max_depth] not in names and _matches(name, op)]
            passed = self.ask(steps.Look([self.keyed(item) for _, item in named])).values
            names.update(named[at][0][: op.max_depth] for at, _ in passed)
        return sorted(names)[op.offset : op.offset + op.limit]

    def chores(self, *, raises: bool = False) -> _Work:
        """Bring some keys in step, and return their number. A failure leaves its chore for the next time."""
        waiting = self.ask(steps.Survey()).waiting
        for owing in waiting:
            try:
                yield from self._bring_in_step(owing)
            except Exception as error:
                if raises:
                    raise
                log.warning("the wrapped store is behind on note %s (%s)", owing.notes[0], type(error).__name__)
        return len(waiting)

    def _bring_in_step(self, owing: Owing) -> _Work:
        wanted = KeyedOutcome()
        if place := _place(owing.key):
            namespace, key = self._prefix_of(owing.tenant) + place[:-1], place[-1]
            item = yield GetOp(namespace, key, refresh_ttl=False)
            wanted = self.ask(steps.Compare(owing, _json(item and item.value)))
            if wanted.writes:
                index: Any = list(given) if isinstance(given := wanted.placing.index, tuple) else given
                yield PutOp(namespace, key, _data(wanted.value), index, wanted.placing.ttl)
        self.ask(steps.Settle(owing, wanted.placed))


def _json(value: Any) -> str | None:
    return None if value is None else as_json(plain_data(value))


def _data(value: str | None) -> Any:
    return None if value is None else msgspec.json.decode(value)


def _place(key: str) -> Namespace:
    """The namespace and key of a note's item. Empty for a note that was not written through a LangGraph store."""
    try:
        return msgspec.json.decode(key, type=tuple[str, ...])
    except msgspec.DecodeError:
        return ()


def _matches(namespace: Namespace, op: ListNamespacesOp) -> bool:
    for side, path in op.match_conditions or ():
        labels = namespace[: len(path)] if side == "prefix" else namespace[len(namespace) - len(path) :]
        if len(namespace) < len(path) or any(
            want not in ("*", label) for want, label in zip(path, labels, strict=True)
        ):
            return False
    return True
