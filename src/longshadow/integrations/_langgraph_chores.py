"""Keeping a wrapped LangGraph store in step with the notes: under each key, the newest that is in use, or nothing."""

from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager
from itertools import groupby
from typing import Any

import msgspec
from langgraph.store.base import GetOp, Item, Op, PutOp

from longshadow.core.shadow.index import Hasher
from longshadow.core.text.data import plain_data
from longshadow.runtime.notes.chores import AT_A_TIME
from longshadow.runtime.notes.content import as_json, content_of, digest_of
from longshadow.runtime.notes.transaction import NotesTransaction, log
from longshadow.store.notes import wrapped
from longshadow.store.notes.model import GONE, Change, Placing, Status, StoredNote
from longshadow.store.notes.wrapped import GRAPH, Owed

Namespace = tuple[str, ...]
MARK = "_longshadow"
TENANT = "longshadow-tenant-"


def prefix_of(tenant: str, home_tenant: str) -> Namespace:
    return () if tenant == home_tenant else (TENANT + tenant.encode().hex() + "-",)


def plain(value: Mapping[str, Any]) -> dict[str, Any]:
    """As it would come back from a store that keeps JSON."""
    return msgspec.json.decode(as_json(plain_data(value)), type=dict[str, Any])


class Chores:
    def __init__(
        self,
        notes_txn: Callable[[], AbstractContextManager[NotesTransaction]],
        home_tenant: str,
        hasher: Callable[[str], Hasher],
    ) -> None:
        self._transaction, self._home, self._hasher = notes_txn, home_tenant, hasher
        self._wrapper = f"{GRAPH}:{home_tenant}"

    def some(self, *, raises: bool = False) -> Generator[Op, Any, int]:
        """Returns the number of keys that it saw to. A failure leaves its chore for the next time."""
        with self._transaction() as here:
            here.notes.mark_wrapped(here.space, self._wrapper)
            waiting = wrapped.waiting(here.notes.connection, here.space, self._wrapper, here.notes.tenant)
        groups = [list(group) for _, group in groupby(waiting, lambda owed: (owed.tenant, owed.key))][:AT_A_TIME]
        for group in groups:
            try:
                yield from self._one_key(group)
            except Exception as error:
                if raises:
                    raise
                log.warning("the wrapped store is behind on note %s (%s)", group[0].note, type(error).__name__)
        return len(groups)

    def _one_key(self, group: list[Owed]) -> Generator[Op, Any, None]:
        tenant, ids, wanted = group[0].tenant, {owed.note for owed in group}, None
        if place := _place(group[0].key):
            namespace, key = prefix_of(tenant, self._home) + place[:-1], place[-1]
            item = yield GetOp(namespace, key, refresh_ttl=False)
            with self._transaction() as here:
                wanted = _in_use(here, tenant, group[0].key)
                is_there = bool(item and wanted and self._holds(item, wanted, here, tenant))
            mark = item and item.value.get(MARK)
            is_stale = item and (str(mark) in ids if mark else any(owed.is_found for owed in group))
            if wanted and not is_there and (is_stale or wanted.id in ids):
                placing = wanted.details.placing or Placing()
                index: Any = list(placing.index) if isinstance(placing.index, tuple) else placing.index
                yield PutOp(namespace, key, {**content_of(wanted), MARK: wanted.id}, index, placing.ttl)
            elif is_stale and not wanted:
                yield PutOp(namespace, key, None)
        self.settle(group, wanted)

    def _holds(self, item: Item, note: StoredNote, here: NotesTransaction, tenant: str) -> bool:
        value = plain(item.value)
        if value.pop(MARK, note.id) != note.id:
            return False
        if value == content_of(note):
            return True
        # An item from before the guard keeps the secrets that the guard's copy lacks, until a person sweeps them out.
        history = here.notes.of(tenant).history(note.id)
        is_swept = any(isinstance(change, Change) and change.event == "redacted" for _, change in history)
        return not is_swept and note.digest == digest_of(value, self._hasher(tenant))

    def settle(self, group: list[Owed], placed: StoredNote | None) -> None:
        """For one key. Its notes may have changed while its item was being written, and the chore then stands."""
        tenant, key = group[0].tenant, group[0].key
        with self._transaction() as here:
            connection, wanted = here.notes.connection, _in_use(here, tenant, key)
            if (wanted and (wanted.id, wanted.text)) == (placed and (placed.id, placed.text)):
                for owed in group:
                    wrapped.settle(connection, here.space, self._wrapper, tenant, owed.note)
            else:
                for note in filter(None, (placed, wanted)):
                    wrapped.owe_again(connection, here.space, self._wrapper, note.owed(tenant))


def _in_use(here: NotesTransaction, tenant: str, key: str) -> StoredNote | None:
    found = here.notes.of(tenant).under_key(here.space, key, unless=(*GONE, Status.ALTERED))
    intact = (note for note in found if isinstance(note, StoredNote))
    return next((note for note in intact if note.is_placed and note.details.is_json), None)


def _place(key: str) -> Namespace:
    """The namespace and key of a note's item. Empty for a note that was not written through a LangGraph store."""
    try:
        return msgspec.json.decode(key, type=tuple[str, ...])
    except msgspec.DecodeError:
        return ()
