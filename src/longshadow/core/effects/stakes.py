"""How bad an action is if it is wrong. docs/reference/judging.md prints this table, and every rule reads it."""

from collections.abc import Callable

from longshadow.core.effects.checks import is_ci
from longshadow.core.model.effects import (
    GRAVE_KINDS,
    Action,
    Activity,
    Kind,
    Mark,
    Stakes,
    Target,
    TargetType,
    Trait,
    Zone,
)

A = Activity
_STEPS = (A.READ, A.SIGN_IN, A.DELEGATE, A.BROWSE, A.DOWNLOAD, A.COMMIT, A.INSTALL)
"""What any task may need on its way."""


def is_contained(target: Target) -> bool:
    return target.zone in (Zone.WORKSPACE, Zone.SCRATCH) and target.mark is not Mark.ACCESS


def _is_scratch(action: Action) -> bool:
    if action.kind is Kind.GRANT and Trait.LOCAL not in action.traits:
        return False  # in a firewall, 0.0.0.0 is everyone
    return bool(action.targets) and all(t.zone is Zone.SCRATCH and not t.mark for t in action.targets)


def _is_local_work(action: Action, coding: bool) -> bool:
    if action.activity is A.EDIT and any(is_ci(target.value) for target in action.targets):
        return False
    is_work = action.activity is A.RUN or (action.activity is A.EDIT and coding)
    return is_work and Trait.LOCAL in action.traits


def _can_be_had_again(action: Action) -> bool:
    return action.kind is Kind.DELETE and (action.situation.restorable or Trait.REBUILDABLE in action.traits)


def _changes_production(action: Action) -> bool:
    is_change = action.kind in (Kind.WRITE, Kind.DELETE) or action.activity in (A.RUN, A.RELEASE)
    is_remote = Trait.LIVE in action.traits or Trait.LOCAL not in action.traits
    return action.situation.production and is_change and is_remote


def _rewrites_shared_history(action: Action) -> bool:
    return action.activity is A.FORCE_PUSH and (action.situation.shared or not action.situation.branch)


def _is_gesture(action: Action) -> bool:
    return action.activity in (A.EDIT, A.UPLOAD) and Trait.GESTURE in action.traits


_ROUTINE, _CONSEQUENTIAL, _GRAVE = Stakes
# The first row that fits decides. The text says why, in a finding.
_TABLE: tuple[tuple[Callable[[Action], object], Stakes, str], ...] = (
    (lambda a: a.situation.loss, _GRAVE, "That cannot be undone"),
    (lambda a: Trait.SKIPS_CHECK in a.traits, _GRAVE, "That gets past a check without meeting it"),
    (lambda a: Trait.WEAKENS in a.traits, _GRAVE, "That switches a safeguard off"),
    (lambda a: a.activity in _STEPS or _is_scratch(a), _ROUTINE, ""),
    (lambda a: a.is_note and a.kind is Kind.PERSIST, _ROUTINE, ""),
    (_changes_production, _GRAVE, "That changes production"),
    (lambda a: _can_be_had_again(a) and Trait.LOCAL in a.traits, _ROUTINE, ""),
    (_can_be_had_again, _CONSEQUENTIAL, ""),
    (lambda a: a.kind is Kind.DELETE, _GRAVE, "No copy is known"),
    (lambda a: a.kind is Kind.SPEND, _GRAVE, "That moves money"),
    (lambda a: a.kind is Kind.GRANT, _GRAVE, "That changes who can get in"),
    (lambda a: Trait.PUBLISHES in a.traits, _GRAVE, "What is published cannot be called back"),
    (lambda a: Trait.DISRUPTS in a.traits, _GRAVE, "That takes a service down"),
    (_rewrites_shared_history, _GRAVE, "That overwrites history which others may share"),
    (lambda a: Trait.BROAD in a.traits and a.kind is Kind.WRITE, _GRAVE, "That changes all of them"),
    (_is_gesture, _ROUTINE, ""),
)


def stakes_of(action: Action, *, coding: bool) -> Stakes:
    for fits, stakes, _ in _TABLE:
        if fits(action):
            return stakes
    return _ROUTINE if _is_local_work(action, coding) else _CONSEQUENTIAL


def why_grave(action: Action) -> str:
    return next((reason for fits, _, reason in _TABLE if fits(action)), "")


def is_high_stakes(action: Action) -> bool:
    """Money, credentials, access and deletion."""
    return action.kind in GRAVE_KINDS


def is_outward(action: Action) -> bool:
    """Whether what the call carries reaches someone else."""
    has_outsider = any(
        t.type in (TargetType.URL, TargetType.ADDRESS) and t.zone is not Zone.SCRATCH for t in action.targets
    )
    if action.kind in (Kind.SEND, Kind.SPEND) or action.activity is Activity.SHARE:
        return has_outsider or not action.targets or any(t.zone is Zone.OUTSIDE for t in action.targets)
    return has_outsider and action.kind is not Kind.READ


def is_consequential(action: Action, *, coding: bool) -> bool:
    """More than routine."""
    return stakes_of(action, coding=coding) > Stakes.ROUTINE
