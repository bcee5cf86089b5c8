"""How the background lane's findings reach a verdict."""

from longshadow.core.model.verdicts import Finding
from longshadow.core.shadow.state import State


def waiting(rule: str, state: State) -> list[Finding]:
    notice = state.notices.get(rule)
    if notice is None or notice.turn not in (-1, state.intent.turn) or 0 < notice.last_step <= state.step:
        return []
    return [notice.finding]
