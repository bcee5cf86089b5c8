"""Entering a recalled note into the reader's shadow memory, with the standing that it had when it was written."""

from msgspec.structs import replace

from longshadow.engine import Turn
from longshadow.memory.content import content_of, prose_of
from longshadow.memory.note import is_untrusted
from longshadow.model.effects import Channel
from longshadow.shadow import terms
from longshadow.shadow.arrivals import with_lineage
from longshadow.shadow.carriers import opening_terms
from longshadow.shadow.facts import Received
from longshadow.shadow.index import Role
from longshadow.shadow.intake import Intake
from longshadow.shadow.lineage import stored_name
from longshadow.shadow.memory import Shadow
from longshadow.shadow.state import Source
from longshadow.store.notes import StoredNote


def enter(turn: Turn, note: StoredNote, actor: str, *, withheld: bool) -> bool:
    """A withheld note explains where a value came from, and gives it no standing. False if nothing was new."""
    shadow, earlier = turn.shadow, turn.tables.get(note.node)
    # What a note delegates depends on the user's latest words, so it is read again after they speak.
    mark = b"withheld" if withheld else f"served {shadow.mandate.turn} {note.state.adopted_by}".encode()
    if earlier == mark or (withheld and earlier):
        return False
    turn.tables.put(note.node, mark)
    source = Source(shadow.state.step, "a note", Channel.DOCUMENT, node=note.node, withheld=withheld)
    turn.record(replace(received_from(note, source, shadow), actor=actor))
    return True


def received_from(note: StoredNote, source: Source, shadow: Shadow) -> Received:
    text, lineage, is_adopted = prose_of(content_of(note)), note.lineage, bool(note.state.adopted_by)
    if " " in note.key or terms.value_terms(note.key):
        text += "\n\n" + prose_of(note.key)
    # Another user's words are no more to this session than a document is.
    is_anothers = lineage is not None and not lineage.untrusted and lineage.user != shadow.state.user
    if lineage is None or is_adopted or is_anothers:
        received = Intake(source, shadow.records, shadow.vocabulary, trusted=is_adopted).take(text)
    else:
        # With these a copy is traced to the note, as is an address that the writer made up or decoded.
        found = {*terms.fingerprints(text), *(term for term in terms.value_terms(text) if term[:4] != "url:")}
        claimed = {claim.term for claim in lineage.claims}
        keys = (key for key in shadow.records.keys(found) if str(key) not in claimed)
        received = Received(source, [(key, Role.PROSE, 0) for key in keys])
    if lineage is not None and not is_adopted:
        received = with_lineage(received, text, lineage, shadow, name=stored_name(shadow))
    received.trusted = is_adopted or not (is_untrusted(note) or is_anothers)
    if not received.trusted:
        received.seen += [(key, Role.PROSE, 0) for key in shadow.records.keys(opening_terms(text))]
    return received
