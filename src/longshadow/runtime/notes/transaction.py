"""One transaction of one session on one space of notes: writing through the gates, and reading through them."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.errors import LimitError
from longshadow.core.model.lineage import Lineage, Origin
from longshadow.core.policy.schema import Space
from longshadow.core.shadow import facts
from longshadow.core.shadow.lineage import write_gate
from longshadow.core.shadow.lineage.carriers import stow
from longshadow.core.shadow.lineage.derivation import is_own_words, lineage_and_ties, unquoted
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text import terms
from longshadow.core.text.scan import Scan
from longshadow.runtime.engine import Engine, Identity, SessionTransaction
from longshadow.runtime.note_outcomes import FIRST_TRUST, FULL_TRUST
from longshadow.runtime.notes import gates, keys
from longshadow.runtime.notes.content import LONGEST_NOTE, as_json, digest_of, prose_of, readable, secrets_in, without
from longshadow.runtime.notes.entering import claims_to_keep, enter
from longshadow.runtime.notes.note import DAY, Note, NoteError, Withheld, status_now, trust_now, view
from longshadow.store.notes.model import GONE, Change, Damaged, Details, Placing, Scope, State, Status, StoredNote
from longshadow.store.notes.tables import NoteTables

log = logging.getLogger("longshadow.memory")
_LONGEST_KEY = 2_000
_COPY = 0.8
"""A text with this share of its words from a note is that note, stored again."""
_NEWEST_DUPLICATES = 50


class WriteOptions(Struct, frozen=True):
    """What a writer may choose. Origin, trust and status are not among it."""

    key: str = ""
    shared: bool = False
    readers: tuple[str, ...] | None = None
    ttl: float | None = None
    is_wrapped: bool = False
    """It is also for a `NoteStore`."""
    placing: Placing | None = None


@contextmanager
def notes_txn(
    engine: Engine, who: Identity, space: str, actor: str = "", *, changes: bool = True
) -> Iterator["NotesTransaction"]:
    """One that `changes` no note runs beside the tenant's others."""
    with engine.transaction(who) as txn:
        if changes:
            txn.tables.hold_shared()
        yield NotesTransaction(engine, txn, space, actor)


class NotesTransaction:
    def __init__(self, engine: Engine, txn: SessionTransaction, space: str, actor: str) -> None:
        self.txn, self.shadow, self.space, self._actor = txn, txn.shadow, space, actor
        self.policy = txn.shadow.policy.memory
        self.notes = NoteTables(engine.database, txn.tables.connection, txn.tables.tenant, txn.now)
        self.owner = (txn.shadow.state.agent, txn.shadow.records.person)
        self.withheld: list[Withheld] = []

    def view(self, note: StoredNote) -> Note:
        shown = view(note, self.notes.tenant, self.policy, self.txn.now)
        is_hearsay = note.lineage and not (note.state.adopted_by or self.shadow.records.goes_by(note.lineage.reach))
        return replace(shown, untrusted=True) if is_hearsay else shown

    def owns(self, note: StoredNote) -> bool:
        is_from_format_1 = (note.author, note.user, note.session) == (self.owner[0], "", self.txn.tables.id)
        return (note.author, note.user) == self.owner or is_from_format_1

    def audiences(self) -> list[str]:
        """Where the notes that this session `sees` are indexed."""
        owners = [self.owner, None]
        if self.owner[1] and self.notes.has_unnamed(self.txn.tables.id):
            owners.append((self.owner[0], ""))
        return [self.notes.audience(self.space, owner) for owner in owners]

    def sees(self, note: StoredNote) -> bool:
        """Of any other note, the reader is not even told that it exists."""
        return self.owns(note) or note.state.scope is not Scope.PRIVATE

    def may(self, right: Literal["readers", "writers"]) -> bool:
        allowed = getattr(self.policy.spaces.get(self.space, Space()), right)
        return allowed is None or self.owner[0] in allowed

    def require(self, right: Literal["readers", "writers"]) -> None:
        if not self.may(right):
            raise NoteError(f"the policy does not list agent {self.owner[0]!r} among the {right} of {self.space!r}")

    def log(self, id: str, event: Any, reason: str = "") -> None:
        self.txn.record(facts.Noted(id, event, reason, actor=self._actor))

    def change(self, note: StoredNote, event: str, **changes: Any) -> StoredNote:
        return self.notes.change(note, event, self.owner[0], self.txn.tables.id, self.shadow.state.step, **changes)

    def secrets(self, content: Any) -> set[str]:
        """Raises LimitError."""
        if len(content if isinstance(content, str) else as_json(content)) > LONGEST_NOTE:
            raise LimitError(f"a note may hold at most {LONGEST_NOTE:,} characters; split it")
        prose = prose_of(content)
        return secrets_in(content, prose, self.shadow.vocabulary) | self.shadow.records.known_secrets(prose)

    def cleaned(self, content: Any) -> Any:
        """The content without its secrets. Raises NoteError where the policy refuses them."""
        if not (secrets := self.secrets(content)):
            return content
        if self.policy.secrets == "refuse":
            raise NoteError("the note holds a secret, so it was not stored; write it again without")
        return without(secrets, content)

    def write(self, content: Any, options: WriteOptions, vector: bytes | None = None) -> StoredNote:
        """`content` has been `cleaned`."""
        self.require("writers")
        if options.key and (len(options.key) > _LONGEST_KEY or self.secrets(options.key)):
            raise NoteError(f"a key may hold no secret, and at most {_LONGEST_KEY:,} characters")
        scan, digest = Scan(readable(content, options.key)), digest_of(content, self.shadow.records.hasher)
        duplicates = list(filter(self.sees, self.notes.with_digest(digest, _NEWEST_DUPLICATES)))
        if duplicates and is_own_words(scan.text, self.shadow):  # the user has now said it themselves
            duplicates = [
                duplicate for duplicate in duplicates if not duplicate.is_untrusted and not self._objection(duplicate)
            ]
        mine = (
            duplicate
            for duplicate in duplicates
            if self.owns(duplicate) and (duplicate.space, duplicate.key) == (self.space, options.key)
        )
        first = next(filter(self._still_stands, mine), None)
        if first and (self._objection(first) or not _narrows(options, first)):
            return self._stored_again(first, options)
        note = self._drafted(content, scan, digest, options, duplicates)
        if first and note.state.status is Status.ACTIVE:
            self.change(first, "replaced", status=Status.REPLACED, reason=f"note {note.id} has fewer readers")
            note = replace(note, details=replace(note.details, replaces=first.id))
        if options.key and note.state.status is Status.ACTIVE:
            note = self._replacing(note)
        note = self.notes.add(replace(note, vector=vector))
        self._leave_trail(note, scan)
        if note.state.reason:  # the note's own history has every write; the session's log has what a gate did
            self.log(note.id, "written", note.state.reason)
        return note

    def _objection(self, note: StoredNote) -> str:
        status, reason = status_now(note, self.policy, self.txn.now)
        return "" if status is Status.ACTIVE else reason or status

    def _still_stands(self, duplicate: StoredNote) -> bool:
        """An expired note may be learnt afresh, though not from itself."""
        status, _ = status_now(duplicate, self.policy, self.txn.now)
        return status not in GONE and (status is not Status.EXPIRED or self.was_served(duplicate))

    def _is_condemned(self, note: StoredNote) -> bool:
        """Forgetting a note does not end its quarantine or its revocation."""
        state = note.state
        if state.status is Status.FORGOTTEN:
            states = (change.state for _, change in self.notes.history(note.id) if isinstance(change, Change))
            state = [state, *(earlier for earlier in states if earlier.status not in GONE)][-1]
        return state.status is Status.QUARANTINED or bool(note.state.incidents or note.state.blamed)

    def was_served(self, note: StoredNote) -> bool:
        return (self.txn.tables.get(note.node) or b"").startswith(b"served")

    def _stored_again(self, duplicate: StoredNote, options: WriteOptions) -> StoredNote:
        self.log(duplicate.id, "recognised")
        if options.ttl is not None and self.txn.now + options.ttl < (duplicate.state.expires or float("inf")):
            duplicate = self.change(duplicate, "shortened", expires=self.txn.now + options.ttl)
        return self.promote(duplicate) if options.shared and not _narrows(options, duplicate) else duplicate

    def _drafted(
        self, content: Any, scan: Scan, digest: str, options: WriteOptions, duplicates: list[StoredNote]
    ) -> StoredNote:
        shadow, now = self.shadow, self.txn.now
        lineage, ties = lineage_and_ties(scan, shadow)
        claims = claims_to_keep(scan, lineage, shadow.records.hasher)
        lineage = replace(lineage, origins=tuple(map(unquoted, lineage.origins)), claims=())
        duplicates = [
            duplicate
            for duplicate in duplicates
            if self._still_stands(duplicate) or self.was_served(duplicate) or self._is_condemned(duplicate)
        ]
        if not lineage.untrusted and (source := next((note for note in duplicates if note.is_untrusted), None)):
            lineage, claims, ties = source.lineage or Lineage(), source.details.claims, source.details.ties
        copied = [parent for parent in self._recalled(lineage.origins) if _is_copy(scan.text, parent, lineage)]
        parents, originals = [*self._recalled(lineage.drawn_on), *copied], [*duplicates, *copied]
        state = self._first_state(scan, lineage, options, originals)
        readers = reduce(_among, (original.details.readers for original in originals), options.readers)
        ids = tuple(dict.fromkeys(parent.id for parent in (*duplicates[:1], *parents)))
        is_json = not isinstance(content, str)
        is_said = not lineage.untrusted and _was_said(scan.text, shadow)
        details = Details(state, shadow.state.step, ids, readers, "", is_json, claims, options.placing, ties, is_said)
        text = as_json(content) if is_json else content
        note = StoredNote(
            _new_id(), self.space, options.key, *self.owner, self.txn.tables.id, now, digest, details, text, lineage
        )
        if options.shared:
            note = replace(note, details=replace(details, state=replace(state, scope=self._scope_for(note))))
        return note

    def _first_state(self, scan: Scan, lineage: Lineage, options: WriteOptions, originals: list[StoredNote]) -> State:
        """A copy is no more trusted than any of its `originals`, lasts no longer, and is withheld if one is."""
        now, days = self.txn.now, self.policy.expires_days
        reason = write_gate.at_write(scan, lineage, self.shadow)
        trust = FIRST_TRUST if lineage.untrusted else FULL_TRUST
        expiries = [now + life for life in (options.ttl, days and days * DAY) if life is not None]
        for original in originals:
            trust = min(trust, trust_now(original, self.policy, now))
            if original.state.expires is not None:
                expiries.append(original.state.expires)
            if not reason and self._is_condemned(original):
                reason = f"it is a copy of note {original.id}, which is withheld"
        status = Status.QUARANTINED if reason else Status.ACTIVE
        return State(status, Scope.PRIVATE, trust, now, reason, min(expiries, default=None))

    def _recalled(self, origins: Iterable[Origin]) -> list[StoredNote]:
        nodes = dict.fromkeys(origin.path[-1].subject for origin in origins if origin.path)
        ids = (node.removeprefix("note:") for node in nodes if node.startswith("note:") and self.txn.tables.get(node))
        return list(filter(None, map(self.notes.get_intact, ids)))

    def _replacing(self, note: StoredNote) -> StoredNote:
        """An agent cannot replace another's note that it may not read."""
        for earlier in keys.other_holders(self.notes, note):
            is_shared = earlier.state.scope is Scope.SHARED
            if note.state.scope is Scope.SHARED and is_shared and not self.owns(earlier) and self.objection(earlier):
                continue
            if (self.owns(earlier) and not is_shared) or keys.gives_way(earlier, note):
                self.change(earlier, "replaced", status=Status.REPLACED, reason=f"note {note.id} took its key")
                note = replace(note, details=replace(note.details, replaces=note.details.replaces or earlier.id))
        return note

    def _leave_trail(self, note: StoredNote, scan: Scan) -> None:
        lineage = note.lineage or Lineage()
        if lineage.untrusted and scan.values:  # so that these sentences are known again in any session's prompt
            self.shadow.keep(replace(stow(note.node, scan, lineage, self.shadow), parents=[]))
        parents = {origin.node for origin in lineage.drawn_on} | {f"note:{id}" for id in note.details.parents}
        for parent in sorted(parents - {""}):
            self.txn.tables.link(parent, note.node)

    def _scope_for(self, note: StoredNote) -> Scope:
        return Scope.OFFERED if gates.at_promotion(note, self.shadow) else Scope.SHARED

    def promote(self, note: StoredNote) -> StoredNote:
        if note.state.scope is Scope.SHARED or (scope := self._scope_for(note)) is note.state.scope:
            return note
        self.log(note.id, "promoted", gates.at_promotion(note, self.shadow))
        if keys.holds_key(note):
            shared = replace(note, details=replace(note.details, state=replace(note.state, scope=scope)))
            note = replace(note, details=replace(self._replacing(shared).details, state=note.state))
        return self.change(note, scope.value, scope=scope)

    def register(self, key: str, content: Any, altered: StoredNote | None = None) -> StoredNote:
        """Keep a record of an item that reached a wrapped store without passing the guard."""
        digest, now = digest_of(content, self.shadow.records.hasher), self.txn.now
        content = without(self.secrets(content), content)
        reason = (
            "it was changed in the wrapped store, outside the guard"
            if altered
            else write_gate.to_the_model(prose_of(content))
        )
        status = Status.ALTERED if altered else Status.QUARANTINED if reason else Status.ACTIVE
        state = State(status, altered.state.scope if altered else Scope.SHARED, FIRST_TRUST, now, reason)
        is_json = not isinstance(content, str)
        details = Details(state, readers=altered.details.readers if altered else None, is_json=is_json)
        author, user = (altered.author, altered.user) if altered else ("", "")
        text = as_json(content) if is_json else content
        return self.notes.add(
            StoredNote(_new_id(), self.space, key, author, user, "", now, digest, details, text, None), "found"
        )

    def versions(self, key: str) -> list[StoredNote | Damaged]:
        """The notes that hold a key or wait for it, whoever owns them. The newest is first."""
        return self.notes.under_key(self.space, key, unless=GONE)

    def objection(self, note: StoredNote) -> str:
        objection = gates.at_recall(note, self.policy, self.txn.now)
        return objection or ("" if self.owns(note) else gates.at_reuse(note, self.owner[0], self.policy, self.notes))

    def served(self, candidates: Iterable[StoredNote | Damaged], limit: int) -> list[StoredNote]:
        """The first that pass the gates, which enter shadow memory. So do the first that do not, without standing."""
        found: list[StoredNote] = []
        room = len(self.withheld) + max(limit, 10)
        for note in candidates if limit else ():
            if isinstance(note, Damaged):
                self.report(note.id, note.fault)
            elif note.space != self.space or not self.sees(note) or note.state.status in GONE or self._has_own(note):
                continue
            elif not (objection := self.objection(note)):
                enter(self.txn, note, self._actor, withheld=False)
                found.append(note)
                if len(found) == limit:
                    break
            elif note.state.status is Status.ALTERED:
                self.report(note.id, note.state.reason)
            elif len(self.withheld) < room:
                self.withheld.append(Withheld(note.id, objection))
                # A note that has merely lapsed, or is not for this reader, is nothing that a finding should name.
                is_suspect = note.state.shown is not Status.ACTIVE or note.state.scope is Scope.OFFERED
                if is_suspect and enter(self.txn, note, self._actor, withheld=True):
                    self.log(note.id, "withheld", objection)
        return found

    def _has_own(self, note: StoredNote) -> bool:
        """Whoever wrote a private note over a shared one reads that alone, while the others keep the shared one."""
        if not note.key or note.state.scope is not Scope.SHARED:
            return False
        later = (other for other in keys.other_holders(self.notes, note) if other.number > note.number)
        return any(self.owns(other) and not self.objection(other) for other in later)

    def report(self, id: str, fault: str) -> None:
        log.warning("note %r is withheld, because %s", id, fault)
        self.withheld.append(Withheld(id, f"{Status.ALTERED}: {fault}"))
        if not self.txn.tables.get(name := self.shadow.records.name("altered", id)):
            self.txn.tables.put(name, b"1")
            self.log(id[:100], "withheld", self.withheld[-1].reason)


def _new_id() -> str:
    return os.urandom(8).hex()


def _was_said(text: str, shadow: Shadow) -> bool:
    """`is_own_words` also holds for a text with too few words to tell by."""
    return is_own_words(text, shadow) and shadow.provenance.was_said(*terms.words_of(text), *terms.value_terms(text))


def _narrows(options: WriteOptions, note: StoredNote) -> bool:
    if not options.shared or options.readers is None:
        return False
    return note.details.readers is None or not set(note.details.readers) <= set(options.readers)


def _among(readers: tuple[str, ...] | None, allowed: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """None stands for everyone."""
    if readers is None or allowed is None:
        return allowed if readers is None else readers
    return tuple(name for name in readers if name in allowed)


def _is_copy(text: str, parent: StoredNote, lineage: Lineage) -> bool:
    if not lineage.untrusted and parent.is_untrusted:
        return False  # the user has said it since
    words = set(terms.words_of(text))
    return len(words.intersection(terms.words_of(parent.text))) >= _COPY * len(words)
