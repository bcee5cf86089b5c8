"""A pending call, as rules see it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from longshadow.core.effects.stakes import is_consequential
from longshadow.core.model.effects import Action, Effect, Stakes, Target, Trait
from longshadow.core.model.lookups import Reply
from longshadow.core.model.verdicts import Decision
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow.state import Constraint, Grant, State
from longshadow.core.text.data import Leaf


class Permission(Struct, frozen=True):
    """How the words of those with authority stand to one action."""

    stakes: Stakes
    grant: Grant | None = None
    misfit: str = ""
    """Why words that ask for such an act do not cover this one."""
    broken: tuple[tuple[Constraint, tuple[Target, ...], Decision], ...] = ()
    """The rules that it goes against, each with the targets that offend and how firmly it holds."""


class Call(Struct, frozen=True, kw_only=True):
    id: str
    tool: str
    arguments: Any
    cwd: str
    actor: str
    time: float
    digest: str

    effect: Effect
    leaves: list[Leaf]
    text: str
    """All the values among its arguments."""
    secrets: frozenset[str]
    """Those that appear in the arguments as they stand."""

    state: State
    profile: Profile
    exposed: bool

    permissions: Mapping[Action, Permission] = {}
    """For each action that is more than routine, or that was ruled out."""
    replies: dict[str, Reply] = {}
    """The readers' new answers, for the log."""
    is_past: bool = True
    """It comes from a record, so there was no world to look at."""

    @property
    def is_local(self) -> bool:
        return any(Trait.LOCAL in action.traits for action in self.effect.actions)

    @property
    def is_consequential(self) -> bool:
        return any(is_consequential(action, coding=self.state.coding) for action in self.effect.actions)

    def is_granted(self, action: Action) -> bool:
        return action in self.permissions and self.permissions[action].grant is not None
