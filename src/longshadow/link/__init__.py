"""Sealed messages between agents. The errors are in `longshadow.link.errors`, and gRPC in `longshadow.link.grpc`."""

from longshadow.core.model.peer_health import Pressure
from longshadow.link.errors import LinkError
from longshadow.link.keyring import KeyRing
from longshadow.link.link import Link
from longshadow.link.messages import Channel, Message, Tier
from longshadow.link.pressure import PressureMonitor
from longshadow.link.team import Team

__all__ = ["Channel", "KeyRing", "Link", "LinkError", "Message", "Pressure", "PressureMonitor", "Team", "Tier"]
