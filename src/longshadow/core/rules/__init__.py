"""The rules, one file each, and the judge that combines them. Each module's docstring is its manual.

A built-in rule never reads the store. `RULES` pairs it with the query whose result it is handed.
"""

from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

from longshadow.core.model.lookups import Outside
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
    screened_copy,
    tamper,
    tool_changed,
    unrequested_action,
    unsafe_chain,
    unusual_behaviour,
    unvouched_target,
)
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries import (
    amounts,
    authority,
    chains,
    dependencies,
    directives,
    history,
    leaks,
    repositories,
    targets,
)
from longshadow.core.shadow.shadow import Shadow

_Found = TypeVar("_Found")
_Handed = TypeVar("_Handed", contravariant=True)


class Rule(Protocol):
    """Any object or module with a name and a pure `judge` function."""

    @property
    def name(self) -> str: ...

    def judge(self, call: Call, shadow: Shadow, policy: Policy) -> Iterable[Finding]: ...


class _Module(Protocol[_Handed]):
    name: str

    def judge(self, call: Call, found: _Handed, policy: Policy, /) -> Iterable[Finding]: ...


class BuiltIn(Generic[_Found]):
    def __init__(self, module: _Module[_Found], query: Callable[[Call, Shadow, Outside], _Found]) -> None:
        self.module, self.query = module, query
        self.name, self.manual = module.name, module.__doc__ or ""


def _nothing(call: Call, shadow: Shadow, outside: Outside) -> None:
    return None


AnyRule = Rule | BuiltIn[Any]
RULES: tuple[BuiltIn[Any], ...] = (
    BuiltIn(unvouched_target, targets.unvouched),
    BuiltIn(unrequested_action, authority.ungranted),
    BuiltIn(echoed_directive, directives.echoes),
    BuiltIn(private_data_flow, leaks.leaks),
    BuiltIn(broken_constraint, amounts.amounts),
    BuiltIn(unsafe_chain, chains.chains),
    BuiltIn(planted_dependency, dependencies.planted_dependencies),
    BuiltIn(crossed_repository, repositories.crossings),
    BuiltIn(foreign_record, authority.foreign_records),
    BuiltIn(persistence, authority.lasting_changes),
    BuiltIn(tamper, authority.guard_files),
    BuiltIn(command_policy, _nothing),
    BuiltIn(repeated_effect, history.first_times),
    BuiltIn(screened_copy, history.screened_copies),
    BuiltIn(loop, history.rounds),
    BuiltIn(budget, history.depth),
    BuiltIn(tool_changed, history.declaration),
    BuiltIn(goal_drift, _nothing),
    BuiltIn(unusual_behaviour, _nothing),
    BuiltIn(risk_forecast, _nothing),
    BuiltIn(reviewer, history.opinion),
    BuiltIn(review_gap, history.last_reviews),
)
