"""Calls, tokens, cost, time, spending or sub-agent depth pass a limit.

Budgets are off until they are set under [budget] in the policy. They count over the whole tree of agents in a
session. Tokens and cost count what the integration reports. The agent is reminded from nine tenths of a budget on.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Activity
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.wording import unread_amount
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import spend_of

name = "budget"
_REMIND_FROM = 0.9


def judge(call: Call, depth: int, policy: Policy) -> Iterator[Finding]:
    state, budget = call.state, policy.budget_of(call.state.agent)
    spends = spend_of(call.effect)
    delegates = any(action.activity is Activity.DELEGATE for action in call.effect.actions)
    if budget.spend is not None and (unread := unread_amount(call)) and unread[1] is Decision.ASK:
        yield Finding(name, f"{unread[0]} The session has a spend budget.", remedy="Approve it once.", subject="amount")
    for key, limit, used in (
        ("calls", budget.calls, state.step + 1),
        ("tokens", budget.tokens, state.tokens),
        ("cost", budget.cost, state.cost),
        ("minutes", budget.minutes, state.clock.after(call.time).minutes_since(state.started) if state.started else 0),
        ("spend", budget.spend if spends else None, state.spent + spends),
        ("depth", budget.depth, depth + delegates),
    ):
        if limit is None:
            continue
        remedy = f"Raise {key} under [budget] in longshadow.toml."
        figures = f"{key} budget: {round(used, 2):,} of {limit:,}."
        if round(used, 6) > limit:
            yield Finding(name, f"This call is past the session's {figures}", Decision.DENY, remedy=remedy, subject=key)
        elif key != "depth" and limit * _REMIND_FROM < used < limit:
            yield Finding(
                name, f"The session is near its {figures} Wrap up.", Decision.WARN, remedy=remedy, subject=key
            )
