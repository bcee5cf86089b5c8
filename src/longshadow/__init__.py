"""Longshadow: a guard for long-running LLM agents."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longshadow.guard import Guard, Session, as_event
    from longshadow.model.approvals import Request
    from longshadow.model.errors import AccessError, ApprovalError, LimitError, LongshadowError, PolicyError, StoreError
    from longshadow.model.events import SOLE_USER
    from longshadow.model.verdicts import Decision, Evidence, Finding, Verdict
    from longshadow.rules import Rule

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


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a hook can report a broken install rather than die on import.
    from importlib import import_module

    if name in __all__:
        for module in ("model.errors", "model.verdicts", "model.approvals", "model.events", "rules", "guard"):
            if found := getattr(import_module(f"longshadow.{module}"), name, None):
                globals()[name] = found
                return found
    raise AttributeError(f"module 'longshadow' has no attribute {name!r}")
