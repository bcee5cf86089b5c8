"""What is counted from the log. The tallies, a machine's uploads, watches and /metrics all derive from `METRICS`."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.shadow.facts import Answered, Called, Fact, Returned, Used

RULE = "rule:"
"""Before a rule's name, the count of verdicts in which it warned or objected."""


class Exported(NamedTuple):
    """A counter in /metrics. Several metrics can share one, each as a value of its label."""

    name: str
    meaning: str
    label: str = ""


class Metric(NamedTuple):
    fact: type[Fact]
    value: Callable[[Any], float | None]
    """None if such a fact is no sample of it."""
    watched_as: str = ""
    exported_as: Exported | None = None
    unit: str = "count"


def objection_in(verdict: Verdict) -> Finding | None:
    """The strictest finding that stops the call, or would have if the session were not only being observed."""
    if not verdict.findings:  # as most have, and each is tallied
        return None
    stopping = (finding for finding in verdict.findings if finding.decision.stops)
    return max(stopping, key=lambda finding: finding.decision.severity, default=None)


def was_stopped(call: Called) -> bool:
    return call.enforced and not call.record.verdict.allowed


def _observed(call: Called) -> float | None:
    return 1 if objection_in(call.record.verdict) and not was_stopped(call) else None


def _verdicts(decision: Decision, watched_as: str = "") -> Metric:
    exported = Exported("verdicts", "Verdicts logged.", "decision")
    return Metric(Called, lambda call: 1 if call.record.verdict.decision is decision else None, watched_as, exported)


def _answers(watched_as: str, *, granted: bool) -> Metric:
    exported = Exported("answers", "People's answers to waiting calls.", "answer")
    return Metric(Answered, lambda each: 1 if each.complete and each.granted == granted else None, watched_as, exported)


METRICS = {
    "calls": Metric(Called, lambda call: 1, "calls"),
    "risk": Metric(Called, lambda call: call.record.verdict.risk, "risk", unit="fraction"),
    "allow": _verdicts(Decision.ALLOW),
    "warn": _verdicts(Decision.WARN, "warnings"),
    "ask": _verdicts(Decision.ASK, "asks"),
    "deny": _verdicts(Decision.DENY, "denials"),
    "halt": _verdicts(Decision.HALT, "halts"),
    "stopped": Metric(Called, lambda call: objection_in(call.record.verdict) is not None, "stopped", unit="fraction"),
    "observed": Metric(Called, _observed),
    "errors": Metric(
        Returned, lambda result: result.failed, "errors", Exported("tool_errors", "Tool calls that failed."), "fraction"
    ),
    "tokens": Metric(
        Used,
        lambda used: used.input_tokens + used.output_tokens,
        "tokens",
        Exported("model_tokens", "Model tokens that agents reported."),
    ),
    "cost": Metric(
        Used, lambda used: used.cost, "cost", Exported("model_cost", "Model cost that agents reported."), "currency"
    ),
    "approved": _answers("approvals", granted=True),
    "rejected": _answers("rejections", granted=False),
}
NAME_PATTERN = f"^({'|'.join(METRICS)}|{RULE}[a-z0-9_-]{{1,60}})$"
"""The name of a rule of one's own is the only text in an upload's count, so it must look like a name."""


@cache
def _measures_of(kind: type[Fact]) -> list[tuple[str, Callable[[Any], float | None]]]:
    return [(name, metric.value) for name, metric in METRICS.items() if metric.fact is kind]


def metrics_of(fact: Fact) -> Iterator[tuple[str, float]]:
    """What one logged event adds to the counts. Nothing here holds any text of the session."""
    for name, measure in _measures_of(type(fact)):
        if (value := measure(fact)) is not None:
            yield name, value
    if isinstance(fact, Called) and (findings := fact.record.verdict.findings):
        for rule in dict.fromkeys(f.rule for f in findings if f.decision is not Decision.ALLOW):
            yield RULE + rule, 1
