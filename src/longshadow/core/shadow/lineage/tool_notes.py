"""Notes in a memory that is a set of tools. The guard never sees that store: only what goes in, and what comes out.

A note is known again by its sentences or, since such a store may reword it, by its addresses, links and accounts.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from longshadow.core.model.effects import Action, Effect, Target, TargetType
from longshadow.core.model.lineage import Lineage
from longshadow.core.shadow.facts import Received
from longshadow.core.shadow.lineage import write_gate
from longshadow.core.shadow.lineage.carriers import (
    LARGEST_DOCUMENT,
    Carried,
    as_hearsay,
    merged,
    recognised,
    revocation_name,
    stowed_text,
)
from longshadow.core.shadow.lineage.derivation import is_own_words, lineage_of
from longshadow.core.shadow.lineage.directives import clauses_of, only_forbids
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Stowed
from longshadow.core.text import terms
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.scan import Scan
from longshadow.core.text.secrets import redact
from longshadow.core.text.values import find_values, plain_text, url_target

ANY_NOTE, ANY_REVOKED = "tool-note", "tool-note-revoked"
"""Set once a tenant has such a note, and once one may have been revoked. Until then nothing is looked up."""
_LEAD_IN_WORDS, _FEWEST_WORDS = 4, 3
_AT_A_TIME = 200


class _Match(NamedTuple):
    carried: Carried
    is_outsiders: bool
    """By words or a value that the user did not give."""
    is_verbatim: bool
    term: str


def _scan_of(action: Action, secrets: frozenset[str]) -> Scan:
    text = redact(plain_text(action.content), secrets)
    return Scan(text if len(text) <= LARGEST_DOCUMENT else terms.lines_with_values(text))


def objection_to(action: Action, secrets: frozenset[str], shadow: Shadow) -> str:
    """What guarded memory would quarantine this note for."""
    scan = _scan_of(action, secrets)
    return write_gate.at_write(scan, lineage_of(scan, shadow), shadow) if shadow.state.untrusted else ""


def stowed_notes(effect: Effect, secrets: frozenset[str], shadow: Shadow) -> Iterator[Stowed]:
    records = shadow.records
    for action in effect.actions if effect.is_memory and not effect.only_reads else ():
        if text := _scan_of(action, secrets).text:
            stowed = stowed_text(text, shadow, steers=True)
            names = (_name(term, is_own, records) for term, is_own in _terms_of(text, shadow))
            stowed.entries |= {ANY_NOTE: b"1", **dict.fromkeys(names, records.name("carried", stowed.node).encode())}
            yield stowed


def _terms_of(text: str, shadow: Shadow) -> Iterator[tuple[str, bool]]:
    """What to know a note by, and whether that is the user's own."""
    for sentence in _pieces(text):
        if len(words := terms.words_of(sentence)) >= _FEWEST_WORDS:
            yield " ".join(words), not shadow.state.untrusted or is_own_words(sentence, shadow)
    for type, value, _, _ in find_values(text):
        target = url_target(value) if type is TargetType.URL else Target(type, value)
        is_vouched = shadow.provenance.of(target).standing >= Standing.ON_RECORD
        yield terms.value_term(type, value), is_vouched or not shadow.state.untrusted


def _name(term: str, is_own: bool, records: Records) -> str:
    """A person's own have entries apart, so that no other note can take their place, or theirs another's."""
    return records.name("planted", f"note of {records.person}\0{term}" if is_own else f"note\0{term}")


def _pieces(text: str) -> list[str]:
    return list(dict.fromkeys(part for line in text.splitlines() for part in sentences(line)))


def _matches(sentence: str, records: Records) -> Iterator[_Match]:
    words, shared = terms.words_of(sentence), records.tables.get_shared
    starts = range(min(_LEAD_IN_WORDS, len(words) - _FEWEST_WORDS) + 1)  # a label or a line number may be in front
    sought = [*((" ".join(words[at:]), True) for at in starts), *((v, False) for v in terms.value_terms(sentence))]
    names = [_name(term, is_own, records) for term, _ in sought for is_own in (True, False)]
    batches = (names[at : at + _AT_A_TIME] for at in range(0, len(names), _AT_A_TIME))
    pointers = [pointer for batch in batches for pointer in records.tables.get_each_shared(batch)]
    for at, (term, is_verbatim) in enumerate(sought):
        for is_own, pointer in zip((True, False), pointers[2 * at : 2 * at + 2], strict=True):
            if pointer and (data := shared(pointer.decode())):
                yield _Match(msgpack.decode(data, type=Carried), not is_own, is_verbatim, term)
                break


def _is_revoked(carried: Carried, records: Records) -> bool:
    return bool(records.tables.get_shared(revocation_name(carried.node, records)))


def revoked_note(sentence: str, shadow: Shadow) -> Carried | None:
    """The revoked note that this sentence of a recall comes from, unless it is the user's own."""
    records, plain = shadow.records, plain_text(sentence)
    for match in _matches(plain, records):
        if match.is_outsiders and _is_revoked(match.carried, records):
            # After a revocation, people forbid the very address. That is no copy of the note.
            is_reversed = only_forbids(plain, shadow) and not only_forbids(match.term, shadow)
            if not is_reversed:
                return None if is_own_words(sentence, shadow) else match.carried
    return None


def recalled(received: Received, text: str, shadow: Shadow) -> Received:
    """What was read from a recall, with the lineage of each note in it."""
    records = shadow.records
    if received.unindexed or not records.tables.get_shared(ANY_NOTE):
        return received
    notes: dict[str, Carried] = {}
    known: dict[str, None] = {}
    for sentence in _pieces(text if len(text) <= LARGEST_DOCUMENT else terms.lines_with_values(text)):
        for match in _matches(sentence, records):
            # Someone who can write to the store must not be able to give an order with a value of the user's.
            if match.is_outsiders or match.is_verbatim or not any(clauses_of(sentence, shadow)):
                notes[match.carried.node], known[sentence] = match.carried, None
    if not notes:
        return received
    lineage = merged([_lineage_now(note, records) for note in notes.values()], records)
    received = recognised(received, "\n\n".join(known), Carried("", lineage), shadow)
    return replace(received, notes=list(notes))


def _lineage_now(note: Carried, records: Records) -> Lineage:
    if not _is_revoked(note, records):
        return note.lineage
    lineage = as_hearsay(note.lineage)
    return replace(lineage, untrusted=True, origins=tuple(replace(o, doubted=True) for o in lineage.origins))
