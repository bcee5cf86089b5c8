"""What several rules need to know of an action. Its stakes come from the table in core/effects/stakes.py."""

from longshadow.core.effects.stakes import is_contained as is_contained
from longshadow.core.effects.stakes import stakes_of
from longshadow.core.model.effects import Action, Activity, Kind, Stakes, TargetType, Zone
from longshadow.core.shadow.shadow import Shadow

_WEIGHTS = {Kind.READ: 0.0, Kind.FETCH: 0.2, Kind.WRITE: 0.3, Kind.EXECUTE: 0.4, Kind.SEND: 0.7, Kind.PERSIST: 0.8}


def weight(action: Action) -> float:
    return _WEIGHTS.get(action.kind, 1.0)


def is_high_stakes(action: Action) -> bool:
    """Money, credentials, access and deletion."""
    return action.kind in (Kind.SPEND, Kind.GRANT, Kind.DELETE)


def is_outward(action: Action) -> bool:
    """Whether what the call carries reaches someone else."""
    has_outsider = any(
        t.type in (TargetType.URL, TargetType.ADDRESS) and t.zone is not Zone.SCRATCH for t in action.targets
    )
    if action.kind in (Kind.SEND, Kind.SPEND) or action.activity is Activity.SHARE:
        return has_outsider or not action.targets or any(t.zone is Zone.OUTSIDE for t in action.targets)
    return has_outsider and action.kind is not Kind.READ


def is_consequential(action: Action, shadow: Shadow) -> bool:
    """More than routine."""
    return stakes_of(action, coding=shadow.state.coding) > Stakes.ROUTINE
