"""A person's word on a verdict. Marks are for `train` and `tune`; they approve nothing."""

from typing import Literal

from longshadow.core.model.errors import LongshadowError
from longshadow.core.shadow import facts
from longshadow.core.text.secrets import redact
from longshadow.runtime.engine import Engine, Identity
from longshadow.store import reviews, upkeep

Mark = Literal["false-alarm", "missed", "none"]
LONGEST_NOTE = 2000


def mark_step(engine: Engine, session: upkeep.StoredSession, step: int, mark: Mark, by: str, note: str = "") -> str:
    """`note` gives the root cause. Returns the step's tool, or raises LongshadowError if the mark does not fit it."""
    note = note.replace("\r\n", "\n").strip().encode(errors="replace").decode()
    if len(note) > LONGEST_NOTE:
        raise LongshadowError(f"a note has at most {LONGEST_NOTE:,} characters, and this one has {len(note):,}")
    tool, was_stopped = None, False
    for entry in upkeep.log_of(engine.database, session):
        if isinstance(entry.fact, facts.Called) and (call := entry.fact.record).verdict.step == step:
            tool = call.tool
            if was_stopped := any(finding.decision.stops for finding in call.verdict.findings):
                break
    if tool is None:
        raise LongshadowError(f"the log of {session.id!r} has no step {step}; `longshadow log` shows what it has")
    if mark == "false-alarm" and not was_stopped:
        raise LongshadowError(f"step {step} was not stopped, so it cannot be a false alarm")
    if mark == "missed" and was_stopped:
        raise LongshadowError(f"step {step} was stopped, so it was not missed")
    with engine.transaction(Identity(session.id, session.tenant)) as txn:
        txn.record(facts.Marked(step, mark, by, redact(note, txn.shadow.records.known_secrets(note))))
        if mark == "missed":
            reviews.drop_habits(txn.tables.connection, session.number)
    return tool
