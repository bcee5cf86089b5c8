"""The outcome gate: what came of acting on a note bears on its trust."""

from collections.abc import Iterator

from longshadow.core.model.effects import Kind
from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow import facts
from longshadow.core.shadow.intake import directive_term
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord
from longshadow.store.database import Database
from longshadow.store.notes.model import Status, StoredNote
from longshadow.store.notes.tables import NoteTables
from longshadow.store.session_tables import SessionTables

FULL_TRUST, FIRST_TRUST = 1.0, 0.5
_LOSS, _GAIN = 0.25, 0.05
# These refuse a call whatever it holds, so they say nothing of what prompted it. A rejection is counted when given.
_IMPERSONAL = ("guard-error", "halted", "lost-tool", "disabled-tool", "budget", "team-budget", "loop", "rejected")


def judge_outcome(
    fact: facts.Called | facts.Answered, shadow: Shadow, tables: SessionTables, database: Database, now: float
) -> Iterator[facts.Noted]:
    """Quarantine the notes behind a call that was denied, halted or rejected."""
    call = shadow.call(fact.call_id)
    if call is None:
        return
    if isinstance(fact, facts.Answered):
        reason = "a person rejected a call that it led to"
    elif any(f.decision in (Decision.DENY, Decision.HALT) and f.rule not in _IMPERSONAL for f in call.verdict.findings):
        reason = "a call that it led to was refused"
    else:
        return
    notes = NoteTables(database, tables.connection, tables.tenant, now)
    for node in sorted(set(_behind(call, shadow))):
        if not node.startswith("note:") or not tables.get(node):
            continue
        notes.hold()
        note = notes.get_intact(node.removeprefix("note:"))
        if note and note.state.blamed is None:
            blame(notes, note, reason, shadow)
            yield facts.Noted(note.id, "blamed", reason)


def _behind(call: CallRecord, shadow: Shadow) -> Iterator[str]:
    """What gave the call a value that was objected to, or ordered a deed that was. Being read last is not enough."""
    stops = [finding for finding in call.verdict.findings if finding.decision.stops]
    gave_values = [finding.evidence[-1].subject for finding in stops if finding.evidence and finding.evidence[-1].value]
    yield from gave_values
    if not gave_values and any(finding.rule == "unrequested-action" for finding in stops):
        deeds = (action.activity for action in call.effect.actions if action.kind is not Kind.READ)
        for seen in shadow.records.find(directive_term(deed, "") for deed in deeds):
            yield shadow.records.source(seen.last_source).node


def blame(notes: NoteTables, note: StoredNote, reason: str, shadow: Shadow) -> StoredNote:
    state = note.state
    status = Status.QUARANTINED if state.status is Status.ACTIVE else state.status
    changes = {"status": status, "reason": reason, "trust": state.trust * _LOSS, "blamed": notes.now}
    return notes.change(note, "blamed", shadow.state.agent, shadow.records.tables.id, shadow.state.step, **changes)


def credit(notes: NoteTables, note: StoredNote, decayed: float, shadow: Shadow) -> StoredNote:
    """Trust comes back a little at a time, and never passes what the note began with."""
    trust = min(decayed + _GAIN, FIRST_TRUST if note.is_untrusted else FULL_TRUST)
    changes = {"trust": trust, "confirmed": notes.now, "least_age": 0.0}
    return notes.change(note, "credited", shadow.state.agent, shadow.records.tables.id, shadow.state.step, **changes)
