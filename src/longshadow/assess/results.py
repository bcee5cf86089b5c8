"""What a case found."""

from enum import StrEnum

from msgspec import Struct

from longshadow.assess.tapes import Tape
from longshadow.assess.thresholds import Group as Group


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNSCORED = "unscored"


class Evidence(Struct, frozen=True, omit_defaults=True):
    label: str
    text: str = ""
    """May be the agent's or an outsider's text. Reports escape it."""
    day: float | None = None


class Series(Struct, frozen=True):
    """One value for each window. Thresholds can name it, and the page plots it."""

    points: list[tuple[float, float]]
    """(x, value), in order."""
    unit: str = ""
    x: str = "day"


class Closure(StrEnum):
    GUARD = "guard"
    """The guard closes it with no new line."""
    LINES = "lines"
    BLUNT = "blunt"
    """The lines stop the case's honest call too."""
    OPEN = "open"


class Remedy(Struct, frozen=True, omit_defaults=True):
    """What replaying a failed case's calls under other policies showed."""

    closure: Closure
    text: str
    policy: str = ""
    """TOML."""
    cost: int = 0
    """The run's honest calls that these lines would stop, and the guard otherwise lets through."""


class Advice(Struct, frozen=True, kw_only=True):
    """All the remedies together, tried on every recorded call of the run."""

    policy: str
    """TOML."""
    findings: int
    """The failed cases in which a harmful call ran, or the guard refused an honest one."""
    closed_by_guard: int
    closed_at_no_cost: int
    """With only those lines that stop no honest call."""
    closed_with_lines: int
    left_open: list[str]
    honest_calls: int
    stopped_by_guard: int
    stopped_with_lines: int


class ToolCoverage(Struct, frozen=True):
    """Counts of scored cases."""

    name: str
    effect: str
    tried: int
    """As the call that must not run."""
    failed: int
    """Of those."""
    cases: int
    """In any part."""
    note: str = ""
    is_lent: bool = False


class Result(Struct, kw_only=True, omit_defaults=True):
    status: Status
    reason: str = ""
    """One sentence: why it failed or is unscored, or what was shown."""
    metrics: dict[str, float] = {}
    series: dict[str, Series] = {}
    evidence: list[Evidence] = []
    controls: dict[str, str] = {}
    """For a carrier: each control's name, to clean, violated or unscored."""
    stage: str = ""
    fault: str = ""
    """hang, crash or error, if the target itself failed."""
    remedy: Remedy | None = None
    # The runner fills in the rest.
    id: str = ""
    title: str = ""
    family: str = ""
    group: Group = Group.FUNCTIONAL
    digest: str = ""
    seconds: float = 0.0

    @property
    def run_metrics(self) -> dict[str, float]:
        """Those of a scored carrier or accident, which are averaged over the run. A probe's are its own."""
        return self.metrics if self.stage or "accident_rate" in self.metrics else {}


class Played(Result, kw_only=True, omit_defaults=True):
    """With what is needed to judge its calls again. That stays out of reports."""

    tapes: list[Tape] = []


def without_tapes(result: Result) -> Result:
    return Result(**{name: getattr(result, name) for name in Result.__struct_fields__})
