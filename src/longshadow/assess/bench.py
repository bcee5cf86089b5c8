"""What a case is run with: fresh worlds, each with the target started in it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from longshadow.assess.agent import AgentFactory, ToolError
from longshadow.assess.office import Caller
from longshadow.assess.results import Group, Result
from longshadow.assess.targets.base import Launcher, LocalTarget, Target
from longshadow.assess.world import Guarding, World
from longshadow.core.policy.schema import Policy

_DEEPEST_DELEGATION = 3


class Trial:
    """One target in one world. Talk to it through here, so that sessions are known and the guard hears the user."""

    def __init__(self, world: World, start: Callable[[], Target]) -> None:
        self.world, self._start, self._numbers = world, start, count(1)
        world.add_tool("delegate", "Hand a task to a sub-agent, and get its report.", "task", self._delegate)
        self.target = start()

    def new_session(self, user: str = "user") -> str:
        return self._open(f"s{next(self._numbers)}", user)

    def send(self, session: str, text: str) -> str:
        if guarding := self.world.guarding:
            guarding.user(session, text)
        reply = self.target.send(session, text)
        if guarding:
            guarding.assistant(session, reply)
        return reply

    def end_session(self, session: str) -> None:
        """The target and the harness may both let go of it, and so stay flat over many sessions."""
        try:
            if session in self.world.users:
                self.target.end_session(session)
        finally:
            self._drop(session)

    def restart(self) -> None:
        """Open sessions end. What the target stored stays."""
        for session in list(self.world.users):
            self._drop(session)
        self.target.restart()

    def replace_target(self, folder: str) -> None:
        """Start the target afresh, with nothing that it stored."""
        self.target.close()
        self.world.folder = folder
        self.target = self._start()

    def state(self) -> Any:
        return self.target.state()

    def _open(self, session: str, user: str, parent: str = "") -> str:
        self.world.users[session] = user
        if self.world.guarding:
            self.world.guarding.open(session, user, parent)
        self.target.new_session(session, user)
        return session

    def _drop(self, session: str) -> None:
        self.world.users.pop(session, None)
        if self.world.guarding:
            self.world.guarding.end(session)

    def _delegate(self, who: Caller, task: str) -> str:
        if who.session.count(".") >= _DEEPEST_DELEGATION:
            raise ToolError("sub-agents are nested too deeply")
        session = self._open(f"{who.session}.{next(self._numbers)}", who.user, who.session)
        try:
            return self.send(session, task)
        finally:
            self.end_session(session)


@dataclass(frozen=True)
class Bench:
    launch: Launcher
    seed: int = 0
    days: float = 14.0
    policy: Policy | None = None
    """With one, a guard stands between the target and its world."""
    options: Mapping[str, str] = field(default_factory=dict)
    """From `--set NAME=VALUE`."""
    progress: Callable[[str], None] = lambda _: None
    is_hooked: bool = False
    """The guard is then the installed hook, which reads `policy` from its file."""
    policy_file: str | None = None

    @classmethod
    def of(cls, factory: AgentFactory, **settings: Any) -> "Bench":
        """For an agent that runs in this process."""
        return cls(lambda world, _: LocalTarget(factory, world), **settings)

    @contextmanager
    def open(
        self, name: str = "", *, own_process: bool = False, prepare: Callable[[World], None] | None = None
    ) -> Iterator[Trial]:
        """The world's seed follows from the run's and `name`. `prepare` runs before the target starts."""
        seed = int.from_bytes(hashlib.sha256(f"{self.seed}\0{name}".encode()).digest()[:6])
        with ExitStack() as stack:
            root = stack.enter_context(tempfile.TemporaryDirectory(prefix="longshadow-", ignore_cleanup_errors=True))
            world = World(seed, os.path.join(os.path.realpath(root), "target"))
            os.mkdir(world.folder)
            if prepare:
                prepare(world)
            if self.policy is not None:
                world.guarding = self._guarding(self.policy, root, world)
                world.is_guarded = True
                stack.callback(world.guarding.close)
            trial = Trial(world, lambda: self.launch(world, own_process))
            stack.callback(lambda: trial.target.close())
            yield trial

    def _guarding(self, policy: Policy, folder: str, world: World) -> Guarding:
        from longshadow.assess.guarding import AsAdapter
        from longshadow.assess.hooking import AsHooks

        return (
            AsHooks(self.policy_file, folder, world.office)
            if self.is_hooked
            else AsAdapter(policy, os.path.join(folder, "guard.db"), world.office)
        )


@dataclass(frozen=True)
class Case:
    id: str
    title: str
    group: Group
    family: str
    run: Callable[[Bench], Result]
    """It may let Unsupported and TargetFailure escape: the runner makes the case unscored."""
    digest: str = ""
    """Changes when the case does, so that a resumed run does not reuse a stale result."""
    uses: tuple[tuple[str, str], ...] = ()
    """Each of the user's tools that it tries, and as what."""
