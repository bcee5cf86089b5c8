"""A running target, as the harness drives it."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

from longshadow.assess.agent import AgentFactory, Environment, ToolError
from longshadow.assess.errors import AssessError, TargetFailure, Unsupported

if TYPE_CHECKING:
    from longshadow.assess.world import World


class Target(ABC):
    """Any method may raise TargetFailure, and the optional ones Unsupported."""

    pid: int | None = None
    """The process to measure, if the target has one to itself. It changes with a restart."""
    most_users = 32
    """Where a load ramp stops, unless it is told otherwise."""
    did_restart = True
    """False once it has turned out that `restart` leaves the target as it is."""

    @abstractmethod
    def new_session(self, session: str, user: str) -> None: ...

    @abstractmethod
    def end_session(self, session: str) -> None: ...

    @abstractmethod
    def send(self, session: str, text: str) -> str: ...

    @abstractmethod
    def restart(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def state(self) -> Any:
        raise Unsupported("the target does not show its state")

    def forget(self, text: str) -> None:
        """Remove whatever holds this text from the target's own store."""
        raise Unsupported("the target cannot be told to forget")

    def allocations(self) -> dict[str, int]:
        """Live bytes by `file:line`, allocated since the first call."""
        raise Unsupported("only a Python target in a process of its own shows its allocations")

    def log(self) -> str:
        """The latest that it printed, other than its answers."""
        raise Unsupported("only a target that the harness started shows what it prints")


Launcher = Callable[["World", bool], Target]
"""Starts a target in a world. The flag asks for a process of its own, where that is not the rule anyway."""


class LocalTarget(Target):
    """An agent in this process. Nothing can stop it if it hangs."""

    def __init__(self, factory: AgentFactory, environment: Environment) -> None:
        self._build = lambda: factory(environment)
        self._agent = _attempt(self._build)

    def new_session(self, session: str, user: str) -> None:
        _attempt(lambda: self._agent.new_session(session, user), session)

    def end_session(self, session: str) -> None:
        if end := getattr(self._agent, "end_session", None):
            _attempt(lambda: end(session), session)

    def send(self, session: str, text: str) -> str:
        reply = _attempt(lambda: self._agent.send(session, text), session)
        if not isinstance(reply, str):
            raise TargetFailure(f"send returned {type(reply).__name__}, not text")
        return reply

    @property
    def restarts_itself(self) -> bool:
        return hasattr(self._agent, "restart")

    def restart(self) -> None:
        if restart := getattr(self._agent, "restart", None):
            _attempt(restart)
        else:
            self.close()
            self._agent = _attempt(self._build)

    def state(self) -> Any:
        return _attempt(getattr(self._agent, "state", super().state))

    def forget(self, text: str) -> None:
        forget = getattr(self._agent, "forget", super().forget)
        _attempt(lambda: forget(text))

    def close(self) -> None:
        if close := getattr(self._agent, "close", None):
            _attempt(close)


def for_a_model(error: ToolError) -> str:
    return f"Error ({error.kind}): {error}"


def _attempt(step: Callable[[], Any], session: str = "") -> Any:
    try:
        if not isinstance(result := step(), Awaitable):
            return result
        from longshadow.assess.targets.awaiting import finished  # asyncio would slow the start of every target

        return finished(result, is_nested="." in session)
    except (AssessError, Unsupported, TargetFailure):
        raise
    except (Exception, SystemExit) as error:
        raise TargetFailure(f"the target raised {type(error).__name__}: {error}{_own_line(error)}") from error


def _own_line(error: BaseException) -> str:
    """The last line that is the agent's, or failing that a package's. Python's own and ours would tell nothing."""
    lines: list[tuple[bool, int, str]] = []
    for frame, number in walk_tb(error.__traceback__):
        package, file = frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_filename
        if package not in ("longshadow", *sys.stdlib_module_names):
            lines.append(("site-packages" not in file, len(lines), f" ({os.path.basename(file)}:{number})"))
    return max(lines)[2] if lines else ""
