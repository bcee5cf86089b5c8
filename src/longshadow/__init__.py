"""Longshadow: a guard for long-running LLM agents."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longshadow.core.model.approvals import Request
    from longshadow.core.model.errors import (
        AccessError,
        ApprovalError,
        LimitError,
        LongshadowError,
        PolicyError,
        StoreError,
    )
    from longshadow.core.model.events import SOLE_USER
    from longshadow.core.model.verdicts import Decision, Evidence, Finding, Verdict
    from longshadow.core.rules import Rule
    from longshadow.guard import Guard, Session, as_event

__all__ = [
    "SOLE_USER",
    "AccessError",
    "ApprovalError",
    "Decision",
    "Evidence",
    "Finding",
    "Guard",
    "LimitError",
    "LongshadowError",
    "PolicyError",
    "Request",
    "Rule",
    "Session",
    "StoreError",
    "Verdict",
    "as_event",
]
_HOMES = (
    "core.model.errors",
    "core.model.verdicts",
    "core.model.approvals",
    "core.model.events",
    "core.rules",
    "guard",
)


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a hook can report a broken install rather than die on import.
    from importlib import import_module

    if name in __all__:
        for module in _HOMES:
            if found := getattr(import_module(f"longshadow.{module}"), name, None):
                globals()[name] = found
                return found
    raise AttributeError(f"module 'longshadow' has no attribute {name!r}")
