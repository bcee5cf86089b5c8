"""Entering a recalled note into the reader's shadow memory, with the standing that it had when it was written."""

from msgspec.structs import replace

from longshadow.core.model.effects import Channel
from longshadow.core.model.lineage import Lineage
from longshadow.core.shadow import word_keys
from longshadow.core.shadow.events.openings import with_openings
from longshadow.core.shadow.events.results import keep_wording
from longshadow.core.shadow.facts import Received
from longshadow.core.shadow.index import Hasher
from longshadow.core.shadow.intake import Intake
from longshadow.core.shadow.lineage.arrivals import Keyed, keyed_claims, with_claims
from longshadow.core.shadow.lineage.copies import filed
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Source
from longshadow.core.text.scan import Scan
from longshadow.runtime.engine import SessionTransaction
from longshadow.runtime.notes.content import content_of, readable
from longshadow.store.notes.model import StoredNote


def claims_to_keep(scan: Scan, lineage: Lineage, hasher: Hasher) -> tuple[Keyed, ...]:
    """All that a recall will enter, worked out once. The claims of `lineage` spell their terms out."""
    claimed = {claim.term for claim in lineage.claims}
    # With these an address that the writer made up or decoded is traced to the note, as is a copy of its words.
    others = {value for value in scan.values if not value.startswith("url:")} - claimed
    others |= scan.prints - claimed if lineage.untrusted else set()
    unclaimed: list[Keyed] = [(hasher.key(term), "prose", -1) for term in others]
    return (*keyed_claims(lineage, {term: term for term in claimed}, hasher), *unclaimed)


def enter(txn: SessionTransaction, note: StoredNote, actor: str, *, withheld: bool) -> bool:
    """A withheld note explains where a value came from, and gives it no standing. False if nothing was new."""
    shadow, earlier = txn.shadow, txn.tables.get(note.node)
    # What a note delegates depends on the user's latest words, so it is read again after they speak.
    mark = b"withheld" if withheld else f"served {shadow.intent.turn} {note.state.adopted_by}".encode()
    if earlier == mark or (withheld and earlier):
        return False
    txn.tables.put(note.node, mark)
    source = Source(shadow.state.step, "a note", Channel.DOCUMENT, node=note.node, withheld=withheld)
    txn.record(replace(_received(note, source, shadow), actor=actor))
    return True


def _received(note: StoredNote, source: Source, shadow: Shadow) -> Received:
    lineage, is_adopted = note.lineage, bool(note.state.adopted_by)
    # Another user's words, or another agent's report of this one's, are no more to this session than a document is.
    is_anothers = (
        lineage is not None
        and not lineage.untrusted
        and not (lineage.user == shadow.records.person and shadow.records.goes_by(lineage.reach))
    )
    received = Received(source, [])
    if lineage is None or is_anothers or (lineage.untrusted and not note.details.claims):
        text = readable(content_of(note), note.key)
        received = with_openings(Intake(source, shadow.records, shadow.vocabulary, trusted=is_adopted), text, shadow)
    if lineage is not None:
        received = with_claims(received, note.details.claims, lineage, shadow)
    if not source.withheld:
        received.seen += filed(content_of(note), shadow.records)
        keep_wording(received, content_of(note), shadow)
    if shadow.policy.review.drift:
        received.words = word_keys.packed(content_of(note), shadow.records.hasher, is_whole=True)
    received.trusted = not (note.is_untrusted or is_anothers)
    return received
