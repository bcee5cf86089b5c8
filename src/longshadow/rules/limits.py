"""The part of `broken-constraint` that holds a call to the limits in the user's and the operator's words."""

from collections.abc import Iterator

from longshadow.model.effects import Kind
from longshadow.model.verdicts import Decision, Evidence, Finding
from longshadow.rules import wording
from longshadow.shadow.ledger import spend_of
from longshadow.shadow.memory import Call, Shadow
from longshadow.shadow.state import Limit

_CENT = 0.005


def past_limits(call: Call, shadow: Shadow, name: str) -> Iterator[Finding]:
    spends = [action for action in call.effect.actions if action.kind is Kind.SPEND]
    for limit in shadow.mandate.limits if spends else ():
        total = spend_of(call.effect) + (0 if limit.each else shadow.state.spent - limit.spent_before)
        subject = wording.subject(spends[0], *spends[0].targets)
        if total > limit.amount + _CENT:
            what = f"{wording.shown_tool(call.tool)} would bring spending to {total:,.2f}, past {limit.amount:,.2f}."
            yield _finding(name, what, limit, Decision.DENY, subject)
        elif any(action.amount is None for action in spends):
            what = f"{wording.shown_tool(call.tool)} spends an amount that its arguments do not show."
            yield _finding(name, what, limit, Decision.WARN, subject)


def _finding(name: str, what: str, said: Limit, decision: Decision, subject: str) -> Finding:
    speaker = "system" if said.from_operator else "user"
    who = (
        "The system prompt says"
        if said.from_operator
        else "You said" + (f", after step {said.step}" if said.step else "")
    )
    remedy = (
        "Only the operator can lift this." if said.from_operator else "Say so in a message if this no longer holds."
    )
    evidence = Evidence(said.step, speaker, f"ruled out by the {speaker}", excerpt=said.words)
    return Finding(name, f'{what} {who}: "{said.words}"', decision, (evidence,), remedy, subject)
