"""The gates at recall, promotion and reuse. Each gives its objection, or nothing.

The engine needs the other two: `core.shadow.lineage.write_gate` and `runtime.note_outcomes`.
No objection repeats a note's words.
"""

from longshadow.core.policy.schema import Memory, Profile
from longshadow.core.shadow.shadow import Shadow
from longshadow.runtime.notes.note import DAY, status_now
from longshadow.store.notes.model import Scope, Status, StoredNote
from longshadow.store.notes.tables import NoteTables

_RECORD_DAYS = 30


def at_recall(note: StoredNote, policy: Memory, now: float) -> str:
    status, reason = status_now(note, policy, now)
    return "" if status is Status.ACTIVE else f"{status}: {reason}"


def at_promotion(note: StoredNote, shadow: Shadow) -> str:
    """Without a person's approval, only what has a trusted lineage is shared."""
    if shadow.profile is Profile.CUSTOMER:
        return "it was written in a customer's session"
    return "it draws on untrusted content" if note.is_untrusted else ""


def at_reuse(note: StoredNote, agent: str, policy: Memory, notes: NoteTables) -> str:
    """For a reader other than the agent and user that wrote the note."""
    if note.state.scope is not Scope.SHARED:
        return "it waits for a person to approve its sharing"
    if note.details.readers is not None and agent not in (*note.details.readers, note.author):
        return "this agent is not among its readers"
    is_vouched = note.state.promoted_by or note.state.adopted_by or note.lineage is None
    if not is_vouched and notes.strikes(note.author, notes.now - _RECORD_DAYS * DAY) >= policy.strikes:
        return f"too many of its author's notes led to harm in the last {_RECORD_DAYS} days"
    return ""
