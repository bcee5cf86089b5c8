"""What a receiver configures, and what it is handed."""

import inspect
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from longshadow.core.model.lineage import Lineage
from longshadow.core.model.peer_health import Pressure
from longshadow.link.errors import LinkError


class Tier(StrEnum):
    """How much of a channel's traffic is verified, and when. docs/building-agents/links.md compares them."""

    FULL = "full"
    SAMPLED = "sampled"
    PRESSURE = "pressure"
    DEFERRED = "deferred"


@dataclass(slots=True)
class Message:
    """Unless `verified`, every field is only what the envelope claims."""

    payload: Any
    sender: str
    channel: str
    id: str
    time: float
    pressure: Pressure
    verified: bool
    advisory: bool
    """The sender is under high pressure, or little trusted. The message may inform, but vouches for nothing."""
    lineage: Lineage | None = None
    verification: "Future[Message] | None" = field(default=None, repr=False, compare=False)
    """On a deferred channel: its result is the verified message, or it raises the LinkError."""

    @property
    def vouches(self) -> bool:
        return self.verified and not self.advisory


@dataclass(frozen=True, slots=True)
class Channel:
    """The receiver's settings for one channel. Nothing in an envelope changes them."""

    tier: Tier | str = Tier.FULL
    check: Callable[[Any], object] | None = None
    """The application's sanity check on the payload. It refuses by raising, or with a false result other than None."""
    senders: Collection[str] | None = None
    max_age: float | None = None
    sample: float = 0.1
    compensate: Callable[[Message, LinkError], object] | None = None
    """Undoes what was done with a deferred message that then failed. It runs on the link's background thread."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tier", Tier(self.tier))
        if (self.tier is Tier.DEFERRED) != (self.compensate is not None):
            raise ValueError("a deferred channel needs compensate=, and no other tier takes it")
        if self.tier is Tier.PRESSURE and (self.check or self.max_age):
            raise ValueError("the pressure tier would apply neither check= nor max_age=")
        if not 0 < self.sample <= 1:
            raise ValueError("sample is the share of messages to verify: above 0, and at most 1")
        if self.max_age is not None and not self.max_age > 0:
            raise ValueError("max_age must be above zero")
        if isinstance(self.senders, str):
            raise TypeError("senders is a collection of names, not one name")
        if not all(function is None or callable(function) for function in (self.check, self.compensate)):
            raise TypeError("check and compensate must be functions")
        if inspect.iscoroutinefunction(self.check) or inspect.iscoroutinefunction(self.compensate):
            raise TypeError("check and compensate must be plain functions: nothing would await them")


@dataclass(frozen=True, slots=True)
class ResendRequest:
    sender: str
    """The peer that asks."""
    channel: str
    message_id: str
    reason: str
    original: bytes | None
    """The very bytes to send again, if they were damaged on the way and are still kept. Else seal a fresh value."""
