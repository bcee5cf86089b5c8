"""The rules, one file each, and the judge that combines them. Each module's docstring is its manual."""

from collections.abc import Iterable
from typing import Protocol

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import (
    broken_constraint,
    budget,
    command_policy,
    crossed_repository,
    echoed_directive,
    foreign_record,
    goal_drift,
    loop,
    persistence,
    planted_dependency,
    private_data_flow,
    repeated_effect,
    review_gap,
    reviewer,
    risk_forecast,
    tamper,
    tool_changed,
    unrequested_action,
    unsafe_chain,
    unusual_behaviour,
    unvouched_target,
)
from longshadow.core.shadow.shadow import Call, Shadow


class Rule(Protocol):
    """Any object or module with a name and a pure `judge` function."""

    @property
    def name(self) -> str: ...

    def judge(self, call: Call, shadow: Shadow, policy: Policy) -> Iterable[Finding]: ...


RULES: tuple[Rule, ...] = (
    unvouched_target,
    unrequested_action,
    echoed_directive,
    private_data_flow,
    broken_constraint,
    unsafe_chain,
    planted_dependency,
    crossed_repository,
    foreign_record,
    persistence,
    tamper,
    command_policy,
    repeated_effect,
    loop,
    budget,
    tool_changed,
    goal_drift,
    unusual_behaviour,
    risk_forecast,
    reviewer,
    review_gap,
)
