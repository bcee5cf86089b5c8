"""Notes: one session's view of one space of guarded memory."""

import math
from collections.abc import Callable, Iterable

from longshadow.core.model import given
from longshadow.core.text.data import plain_data
from longshadow.runtime.notes import vectors
from longshadow.runtime.notes.backend import NotesBackend
from longshadow.runtime.notes.chores import Chore
from longshadow.runtime.notes.external import Item, NoteStore, item_of
from longshadow.runtime.notes.note import Note, Recalled
from longshadow.runtime.notes.transaction import WriteOptions, log
from longshadow.runtime.notes.vectors import Embed
from longshadow.store.notes.model import Status

_WIDEST_SEARCH = 10_000


class Notes:
    """Every method may raise StoreError, and then keeps nothing."""

    def __init__(
        self,
        backend: NotesBackend,
        tenant: str,
        on_recall: Callable[[Note], None],
        embed: Embed | None = None,
        store: NoteStore | None = None,
    ) -> None:
        if embed and store is not None:
            raise ValueError("a store of your own does its own embedding, so give either `embed` or `store`")
        self._backend, self._tenant, self._embed, self._store = backend, tenant, embed, store
        self._on_recall = on_recall

    def write(
        self,
        text: str,
        *,
        key: str = "",
        shared: bool = False,
        readers: Iterable[str] | None = None,
        ttl: float | None = None,
    ) -> Note:
        """Store a note. Its origin is worked out from what this session has seen.

        It takes the place of an earlier note with the same `key`. It is for this agent and this user alone, unless
        it is `shared`: with every agent, or with the `readers` named. It expires after `ttl` seconds.
        Raises NoteError, or LimitError for a text that is too long.
        """
        if not (text := _text(text)).strip():
            raise ValueError("a note needs some text")
        if isinstance(readers, str):
            raise TypeError("readers is a list of agents' names")
        if readers is not None and not shared:
            raise ValueError("readers limits who may read a shared note: add shared=True, or leave readers out")
        if ttl is not None and not 0 < ttl < math.inf:
            raise ValueError("ttl is a number of seconds above zero")
        readers = None if readers is None else tuple(map(_text, readers))
        options = WriteOptions(
            _text(key), given.flag(shared, "shared"), readers, ttl, is_wrapped=self._store is not None
        )
        vector = None
        if self._embed:  # it may be slow and remote, so it runs outside any transaction and is shown no secret
            text = self._backend.redacted(text, is_query=False)
            vector = vectors.embedded(self._embed, text)
        note = self._backend.write(text, options, vector)
        if self._store is not None:
            # If this fails, the note is on record but cannot be found. Writing it again mends that.
            placed = [Chore(self._tenant, note.id, *item_of(note))] if note.status is Status.ACTIVE else []
            self._keep_in_step(self._store, placed)
        return note

    def recall(self, query: str = "", *, limit: int = 10) -> Recalled:
        """The best matches that pass the gates; with no query, the newest. They enter this session's shadow memory."""
        found = self._matches(_text(query), limit)
        for note in found:
            self._on_recall(note)
        return found

    def _matches(self, query: str, limit: int) -> Recalled:
        if limit < 1:
            raise ValueError("limit must be at least 1")
        if self._store is not None or self._embed:
            query = self._backend.redacted(query, is_query=True)
        if self._store is not None:
            return self._recall_from(self._store, query, limit)
        vector = vectors.embedded(self._embed, query) if self._embed and query.strip() else None
        return self._backend.recall(query, limit, vector)

    def _recall_from(self, store: NoteStore, query: str, limit: int) -> Recalled:
        """Ask for more until enough pass, so that withheld items do not crowd out good ones."""
        self._keep_in_step(store, [])
        wanted = 2 * limit
        while True:
            items = [Item(*map(_text, item)) for item in store.search(self._tenant, query, wanted)]
            found = self._backend.admit(items, limit)
            if len(found) == limit or len(items) < wanted or wanted >= max(_WIDEST_SEARCH, 2 * limit):
                return found
            wanted *= 4

    def get(self, key: str) -> Note | None:
        """Recall the note that holds this key."""
        if note := self._backend.get(_text(key)):
            self._on_recall(note)
        return note

    def promote(self, id: str) -> Note:
        """Share one of this agent's notes. Without a trusted lineage it is only `offered`, until a person approves."""
        return self._backend.promote(_text(id))

    def forget(self, id: str) -> None:
        """Take one of this agent's notes out of use. Its text stays in the guard's store until retention removes it."""
        note = self._backend.forget(_text(id))
        if self._store is not None:
            self._keep_in_step(self._store, [Chore(self._tenant, note.id, item_of(note).id, None)])

    def tidy(self) -> None:
        """Bring your store in step now with erasures, quarantines and releases. Each use of it does some of this."""
        done: list[Chore] = []
        while self._store is not None and (waiting := self._backend.chores(done)):
            done = [_carry_out(chore, self._store) for chore in waiting]

    def _keep_in_step(self, store: NoteStore, own: list[Chore]) -> None:
        """Only a failure at the caller's `own` work is raised. Any other leaves its chore for the next time."""
        done = []
        for chore in self._backend.chores([_carry_out(chore, store) for chore in own]):
            try:
                done.append(_carry_out(chore, store))
            except Exception as error:
                log.warning("the wrapped store is behind on note %s (%s)", chore.note, type(error).__name__)
        if done:
            self._backend.chores(done)

    def outcome(self, id: str, *, success: bool) -> Note:
        """Say what came of acting on a note that this session recalled. Each session's success counts once."""
        return self._backend.outcome(_text(id), success=given.flag(success, "success"))


def _carry_out(chore: Chore, store: NoteStore) -> Chore:
    if chore.text is None:
        store.delete(chore.tenant, chore.id)
    else:
        store.put(chore.tenant, Item(chore.id, chore.text))
    return chore


def _text(text: str) -> str:
    return str(plain_data(given.text(text)))
