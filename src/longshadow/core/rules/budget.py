"""Calls, tokens, cost, time, spending or sub-agent depth pass a limit.

Budgets are off until they are set under [budget] in the policy. They count over the whole tree of agents in a
session. Tokens and cost count what the integration reports. The agent is reminded from nine tenths of a budget on.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Activity
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Budget, Policy
from longshadow.core.rules.wording import unread_amount
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import spend_of
from longshadow.core.shadow.state import State

name = "budget"
_REMIND_FROM = 0.9
_REMEDY = "Raise {} under [budget] in longshadow.toml."


def judge(call: Call, depth: int, policy: Policy) -> Iterator[Finding]:
    state, budget = call.state, policy.budget_of(call.state.agent)
    spends = spend_of(call.effect)
    delegates = any(action.activity is Activity.DELEGATE for action in call.effect.actions)
    if budget.spend is not None and (unread := unread_amount(call)) and unread[1] is Decision.ASK:
        yield Finding(name, f"{unread[0]} The session has a spend budget.", remedy="Approve it once.", subject="amount")
    for key, used, limit in _limited(state, budget, call.time, spends, depth + delegates):
        if _is_past(used, limit):
            yield denial(key, _figure(used), _figure(limit))
        elif key != "depth" and limit * _REMIND_FROM < used < limit:
            message = f"The session is near its {key} budget: {_figure(used)} of {_figure(limit)}. Wrap up."
            yield Finding(name, message, Decision.WARN, remedy=_REMEDY.format(key), subject=key)


def passed(state: State, budget: Budget, now: float, spends: float) -> list[tuple[str, str, str]]:
    """Each limit that the session's next call would pass, with its figures."""
    found = _limited(state, budget, now, spends, 0)
    return [(key, _figure(used), _figure(limit)) for key, used, limit in found if _is_past(used, limit)]


def denial(key: str, used: str, limit: str) -> Finding:
    message = f"This call is past the session's {key} budget: {used} of {limit}."
    return Finding(name, message, Decision.DENY, remedy=_REMEDY.format(key), subject=key)


def _limited(state: State, budget: Budget, now: float, spends: float, depth: int) -> list[tuple[str, float, float]]:
    figures = (
        ("calls", state.step + 1, budget.calls),
        ("tokens", state.tokens, budget.tokens),
        ("cost", state.cost, budget.cost),
        ("minutes", state.clock.after(now).minutes_since(state.started) if state.started else 0, budget.minutes),
        ("spend", state.spent + spends, budget.spend if spends else None),
        ("depth", depth, budget.depth),
    )
    return [(key, used, limit) for key, used, limit in figures if limit is not None]


def _is_past(used: float, limit: float) -> bool:
    return round(used, 6) > limit


def _figure(value: float) -> str:
    return f"{round(value, 2 if value >= 1 else 6):,}"
