"""Notes: one session's view of one space of guarded memory."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager

from longshadow.effects.data import plain_data
from longshadow.engine import Engine, Identity
from longshadow.memory import vectors
from longshadow.memory.content import without
from longshadow.memory.external import Item, NoteStore, item_of, notes_behind
from longshadow.memory.note import Note, NoteError, Recalled, trust_now
from longshadow.memory.vectors import Embed
from longshadow.memory.visit import Visit, Wish, visit
from longshadow.store import notes_outcome, notes_search
from longshadow.store.notes import GONE, Status, StoredNote

_WIDEST_SEARCH = 10_000


class Notes:
    """Every method may raise StoreError, and then keeps nothing."""

    def __init__(
        self,
        engine: Engine,
        who: Identity,
        actor: str,
        space: str,
        embed: Embed | None = None,
        store: NoteStore | None = None,
    ) -> None:
        if not isinstance(space, str) or not space:
            raise ValueError("a space of notes needs a name, such as 'team'")
        if embed and store:
            raise ValueError("a store of your own does its own embedding, so give either `embed` or `store`")
        self._engine, self._who, self._actor = engine, who, actor
        self._space, self._embed, self._store = _text(space), embed, store

    def _visit(self) -> AbstractContextManager[Visit]:
        return visit(self._engine, self._who, self._space, self._actor)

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
        if ttl is not None and not 0 < ttl < math.inf:
            raise ValueError("ttl is a number of seconds above zero")
        wish = Wish(_text(key), shared, None if readers is None else tuple(map(_text, readers)), ttl)
        vector = None
        if self._embed:  # it may be slow and remote, so it runs outside any transaction and is shown no secret
            with self._visit() as here:
                here.require("writers")
                text = here.cleaned(text)
            vector = vectors.embedded(self._embed, text)
        with self._visit() as here:
            note = here.write(here.cleaned(text), wish, vector)
        if self._store:
            # If this fails, the note is on record but cannot be found. Writing it again mends that.
            self._store.put(self._who.tenant, item_of(note))
        return here.view(note)

    def recall(self, query: str = "", *, limit: int = 10) -> Recalled:
        """The best matches that pass the gates; with no query, the newest. They enter this session's shadow memory."""
        query = _text(query)
        if limit < 1:
            raise ValueError("limit must be at least 1")
        if self._store or self._embed:
            with self._visit() as here:
                here.require("readers")
                query = without(here.secrets(query), query)
        if self._store:
            return self._recall_from(self._store, query, limit)
        vector = vectors.embedded(self._embed, query) if self._embed and query.strip() else None
        with self._visit() as here:
            here.require("readers")
            notes, common = here.notes, here.shadow.vocabulary["english.common"]
            audiences = [notes.audience(self._space, owner) for owner in (here.owner, None)]
            numbers = notes_search.ranked(notes.connection, audiences, query, common, here.owner, notes.now)
            if vector:
                nearest = vectors.nearest(vector, notes_search.vectors(notes.connection, audiences))
                numbers = vectors.fused(numbers, nearest)
            found = here.served((note for number in numbers for note in list(notes.find("number = ?", number))), limit)
            return Recalled(map(here.view, found), here.withheld)

    def _recall_from(self, store: NoteStore, query: str, limit: int) -> Recalled:
        """Ask for more until enough pass, so that withheld items do not crowd out good ones."""
        wanted = 2 * limit
        while True:
            items = [Item(*map(_text, item)) for item in store.search(self._who.tenant, query, wanted)]
            with self._visit() as here:
                found = here.served(notes_behind(items, here), limit)
            if len(found) == limit or len(items) < wanted or wanted >= max(_WIDEST_SEARCH, 2 * limit):
                return Recalled(map(here.view, found), here.withheld)
            wanted *= 4

    def get(self, key: str) -> Note | None:
        """Recall the note that holds this key."""
        with self._visit() as here:
            here.require("readers")
            return next(map(here.view, here.served(here.versions(_text(key)) if key else (), 1)), None)

    def promote(self, id: str) -> Note:
        """Share one of this agent's notes. Without a trusted lineage it is only `offered`, until a person approves."""
        with self._visit() as here:
            return here.view(here.promote(_own(here, id)))

    def forget(self, id: str) -> None:
        """Take one of this agent's notes out of use. Its text stays in the guard's store until retention removes it."""
        with self._visit() as here:
            note = _own(here, id)
            here.change(note, "forgotten", status=Status.FORGOTTEN, reason="its author forgot it")
            here.log(note.id, "forgotten")
        if self._store:
            self._store.delete(self._who.tenant, item_of(note).id)

    def report(self, id: str, *, success: bool) -> Note:
        """Say what came of acting on a note that this session recalled. Each session's success counts once."""
        with self._visit() as here:
            note, tables = here.notes.get(_text(id)), here.turn.tables
            if not isinstance(note, StoredNote) or not here.was_served(note):
                raise NoteError(f"this session has recalled no note with the id {id!r}")
            if not success and note.state.blamed is None:
                note = notes_outcome.blame(here.notes, note, "a failure was reported", here.shadow)
                here.log(note.id, "blamed", note.state.reason)
            elif success and not here.objection(note) and not tables.get(f"credited:{id}"):
                tables.put(f"credited:{id}", b"1")
                note = notes_outcome.credit(here.notes, note, trust_now(note, here.policy, here.turn.now), here.shadow)
                here.log(note.id, "credited")
            return here.view(note)


def _own(here: Visit, id: str) -> StoredNote:
    here.require("writers")
    note = here.notes.get(_text(id))
    if not isinstance(note, StoredNote) or not here.owns(note) or note.space != here.space or note.state.status in GONE:
        raise NoteError(f"this agent and user have no note with the id {id!r} in {here.space!r}")
    return note


def _text(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected text, not {type(text).__name__}")
    return str(plain_data(text))
