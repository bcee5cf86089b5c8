"""What stops a session's calls whatever anyone approves, read from the state that its next check will go by."""

from msgspec import DecodeError
from msgspec.structs import replace

from longshadow.core.model.errors import StoreError
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import budget
from longshadow.core.rules.judge import imposed_on
from longshadow.core.shadow import projection
from longshadow.core.shadow.facts import Resumed
from longshadow.core.shadow.playbook_orders import PULLED, news_for, orders_in, orders_name
from longshadow.core.shadow.state import State
from longshadow.runtime.engine import Engine, Identity, take_over_orders
from longshadow.store.database import Connection
from longshadow.store.server import log
from longshadow.store.session_tables import get_shared


class DamagedError(StoreError):
    pass


def next_state(engine: Engine, connection: Connection, tenant: str, session: int) -> State:
    """With the playbooks' orders that the session will take over before its next call."""
    try:
        state = log.state(connection, session)
    except (DecodeError, ValueError, TypeError):
        raise DamagedError(f"cannot use the store at {engine.database.path}: a session's memory is damaged") from None
    names = (orders_name(state.agent, engine.hasher(tenant)), PULLED)
    standing = [ordered for name in names for ordered in orders_in(get_shared(connection, tenant, name))]
    for ordered in list(news_for(state, standing)):
        projection.take_order(state, ordered)
    return state


def is_observed(policy: Policy, state: State) -> bool:
    return state.profile_under(policy) is Profile.OBSERVE


def obstacles(policy: Policy, state: State, now: float, tool: str | None = None, spends: float = 0.0) -> list[Finding]:
    """To a call of this tool, or with none, to any."""
    if is_observed(policy, state):
        return []
    tools = {*state.lost_tools, *(order.tool for order in state.orders.values())} if tool is None else {tool}
    found = [finding for each in sorted(tools | {tool or ""}) for finding in imposed_on(state, each)]
    # Whoever asks may hold another policy than the agent does, or none.
    for key, used, limit in budget.passed(state, state.budget, now, spends):
        message = f"The next call would be past the {key} budget that the last was judged by: {used} of {limit}."
        found.append(replace(budget.denial(key, used, limit), message=message))
    return list(dict.fromkeys(found))


def worded(finding: Finding) -> str:
    return f"{finding.message} {finding.remedy}"


def resume(engine: Engine, who: Identity, by: str) -> tuple[str, list[str], list[Finding]]:
    """Returns the cause of the halt that was lifted, the tools that were given back, and what is still in the way."""
    with engine.transaction(who) as txn:
        take_over_orders(txn)  # or a pause that it has yet to hear of would halt its next call
        state = txn.shadow.state
        cause, tools = state.halted, sorted(state.lost_tools)
        if cause or tools:
            txn.record(Resumed(by))
        return cause, tools, obstacles(txn.shadow.policy, state, txn.now)
