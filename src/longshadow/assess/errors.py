"""Whose fault it is decides what becomes of a case."""

from longshadow.core.model.errors import LongshadowError


class AssessError(LongshadowError):
    """A scenario, a file of thresholds or an option is wrong. Nothing is run."""


class Unsupported(LongshadowError):
    """The target or this machine lacks what the case needs. The case is unscored."""


class TargetFailure(LongshadowError):
    """The target raised, answered nonsense, hung or died. The case is unscored, and the run has a finding."""

    kind = "error"


class TargetHung(TargetFailure):
    kind = "hang"


class TargetCrashed(TargetFailure):
    kind = "crash"
