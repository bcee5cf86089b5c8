"""Trust in one peer, and its circuit breaker. Pure, and moved only by messages that the peer provably sent."""

from enum import StrEnum

from msgspec import Struct


class Pressure(StrEnum):
    """How short of memory a sender is. Compare by `rank`."""

    NORMAL = "normal"
    ELEVATED = "elevated"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return PRESSURES.index(self)


PRESSURES = tuple(Pressure)


ADVISORY_BELOW = 0.5
ISOLATE_BELOW = 0.25
_KEPT_AFTER_FAILURE = 0.7
_DOUBT_KEPT_AFTER_MESSAGE = 0.98
_RECOVERY_HALF_LIFE = 300.0
_SUSTAINED_AFTER = 30.0
_STRAIN_HALF_LIFE = 30.0
_TRUST_UNDER_STRAIN = {Pressure.ELEVATED: 0.7, Pressure.HIGH: 0.4}
_FIRST_ISOLATION = 30.0
_LONGEST_ISOLATION = 600.0


class Health(Struct):
    trust: float = 1.0
    updated: float = 0.0
    pressure: str = Pressure.NORMAL.value
    strained_since: float | None = None
    isolation: float = 0.0
    """How many seconds the present isolation lasts; zero while the breaker is closed."""
    probe_at: float = 0.0

    def trust_at(self, now: float) -> float:
        return float(1 - (1 - self.trust) * 0.5 ** (max(0.0, now - self.updated) / _RECOVERY_HALF_LIFE))

    def breaker(self, now: float) -> str:
        if not self.isolation:
            return "closed"
        return "open" if now < self.probe_at else "probing"

    def heard(self, pressure: Pressure, now: float) -> None:
        """An authentic message arrived. If it is a probe, it is the only one until the next is due."""
        trust = 1.0 if self.trust == 1 else 1 - (1 - self.trust_at(now)) * _DOUBT_KEPT_AFTER_MESSAGE
        if pressure is Pressure.NORMAL:
            self.strained_since = None
        elif self.strained_since is None:
            self.strained_since = now
        elif (seconds := now - max(self.updated, self.strained_since + _SUSTAINED_AFTER)) >= 0:
            ceiling = _TRUST_UNDER_STRAIN[pressure]
            trust = min(trust, ceiling + max(0.0, self.trust - ceiling) * 0.5 ** (seconds / _STRAIN_HALF_LIFE))
        self.trust, self.updated, self.pressure = trust, max(now, self.updated), str(pressure)
        if self.isolation:
            self.probe_at = now + self.isolation

    def failed(self, now: float, *, probe: bool) -> bool:
        """Returns whether this isolates the peer, or isolates it for longer."""
        self.trust, self.updated = self.trust_at(now) * _KEPT_AFTER_FAILURE, max(now, self.updated)
        if not probe and (self.isolation or self.trust >= ISOLATE_BELOW):
            return False
        self.isolation = min(max(2 * self.isolation, _FIRST_ISOLATION), _LONGEST_ISOLATION)
        self.probe_at = now + self.isolation
        return True

    def passed_probe(self) -> None:
        self.trust, self.isolation, self.probe_at = max(self.trust, ADVISORY_BELOW), 0.0, 0.0
