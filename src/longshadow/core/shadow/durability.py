"""Which facts must be on the disk before the guard answers. Any other is synced with the next of these."""

from longshadow.core.effects.stakes import stakes_of
from longshadow.core.model.effects import Stakes
from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow import facts
from longshadow.core.shadow.approvals import APPROVED

_PEOPLES_WORD = (facts.Said, facts.Answered, facts.Ordered, facts.Resumed, facts.Switched, facts.Revoked)


def must_last(fact: facts.Fact, *, coding: bool) -> bool:
    if not isinstance(fact, facts.Called):
        return isinstance(fact, _PEOPLES_WORD)
    verdict = fact.record.verdict
    return fact.enforced and (
        verdict.decision is Decision.HALT
        or any(finding.rule == APPROVED for finding in verdict.findings)  # or the approval could be used again
        or any(stakes_of(action, coding=coding) is Stakes.GRAVE for action in fact.record.effect.actions)
    )
