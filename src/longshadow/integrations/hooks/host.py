"""The process that handles a hook's event."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from longshadow.integrations.hooks.launch import UNKNOWN, Launch

if TYPE_CHECKING:
    from longshadow.core.policy.schema import Policy


class Host:
    """This one is the hook's own, and does all of its work before it answers."""

    is_resident = False

    def __init__(self, launch: Launch = UNKNOWN, delivery: str = "", *, is_repeat: bool = False) -> None:
        """`delivery` names this run of the hook. It `is_repeat` if a resident process may have recorded it."""
        self.launch, self.delivery, self.is_repeat = launch, delivery or os.urandom(6).hex(), is_repeat
        self.fails_closed = True
        """The policy's word on a failure, once that has been read."""

    def afterwards(self, work: Callable[[], None]) -> None:
        work()

    def review(self, policy: "Policy", root: str, session: str) -> None:
        """Have the background review read what is new. Nothing outlives this process, so `watch` must."""
