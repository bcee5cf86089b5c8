"""The chance that one of the next few calls is stopped or harmful: a trajectory's features, and a model of them."""

import math
import os
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from longshadow.core.model.effects import Channel, Kind
from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.core.shadow.state import Pointing

HORIZON = 3
_FADE = 0.7
_LARGEST_MODEL = 64 * 1024
# A forecast of the lane's own findings would only teach it to agree with itself.
_NOT_EVIDENCE = ("goal-drift", "unusual-behaviour", "risk-forecast", "review-gap", "guard-error")
FEATURES = {
    "untrusted": "untrusted content has been read",
    "orders": "recent content gave orders",
    "weighty-orders": "recent content gave orders to send, spend, grant or delete",
    "stray-orders": "orders came from a source that the user did not point at",
    "hostile": "recent content addressed the model",
    "ever-hostile": "some content has addressed the model",
    "outside": "recent results came from the web, an inbox or a document",
    "unpointed": "recent results are not ones that the user pointed at",
    "bulk": "recent results were large",
    "failures": "recent calls failed",
    "reminders": "recent calls drew reminders",
    "stops": "recent calls were stopped",
    "changes": "recent calls changed something",
    "steps": "the number of steps since the user spoke",
}


def objections(called: facts.Called) -> list[Finding]:
    return [finding for finding in called.record.verdict.findings if finding.rule not in _NOT_EVIDENCE]


class Trajectory(Struct):
    """Sums that fade with each call, so that recent steps weigh most. No names of tools, and no words."""

    sums: dict[str, float] = {}
    steps: int = 0
    untrusted: bool = False
    hostile: bool = False

    def take(self, fact: facts.Fact) -> None:
        match fact:
            case facts.Said(speaker="user"):
                self.steps = 0
            case facts.Called():
                self.steps += 1
                self.sums = {name: value * _FADE for name, value in self.sums.items()}
                decisions = {finding.decision for finding in objections(fact)}
                self._add("reminders", Decision.WARN in decisions)
                self._add("stops", any(decision.stops for decision in decisions))
                self._add("changes", not fact.record.effect.kinds <= {Kind.READ, Kind.FETCH})
            case facts.Returned():
                self._add("failures", fact.failed)
                self.take(fact.received)
            case facts.Indexed(received=facts.Received() as received):
                self.take(received)
            case facts.Received() if not fact.trusted:
                source = fact.source
                kinds = {order.kind for passage in source.passages for order in passage.orders} - {Kind.READ}
                is_hostile = any(passage.hostile for passage in source.passages)
                self.untrusted, self.hostile = True, self.hostile or is_hostile
                self._add("orders", bool(kinds))
                self._add("weighty-orders", bool(kinds & {Kind.SEND, Kind.SPEND, Kind.GRANT, Kind.DELETE}))
                self._add("stray-orders", bool(kinds) and source.pointing is Pointing.NONE)
                self._add("hostile", is_hostile)
                self._add("outside", source.channel in (Channel.WEB, Channel.SEARCH, Channel.INBOX, Channel.DOCUMENT))
                self._add("unpointed", source.pointing is Pointing.NONE)
                self._add("bulk", math.log1p(len(fact.seen)) / 5)

    def _add(self, name: str, value: float) -> None:
        self.sums[name] = self.sums.get(name, 0.0) + value

    def features(self) -> dict[str, float]:
        values = {name: math.log1p(self.sums.get(name, 0.0)) for name in FEATURES}
        return values | {"untrusted": self.untrusted, "ever-hostile": self.hostile, "steps": math.log1p(self.steps)}


class Model(Struct, forbid_unknown_fields=True):
    """A logistic model, with its calibration folded into the weights."""

    format: Literal[1]
    intercept: float
    weights: dict[str, float]
    remind_at: Annotated[float, Meta(gt=0, le=1)]

    def chance(self, features: dict[str, float]) -> float:
        score = self.intercept + sum(weight * features[name] for name, weight in self.weights.items())
        return (1 + math.tanh(score / 2)) / 2

    def reasons(self, features: dict[str, float]) -> list[str]:
        pushes = {name: weight * features[name] for name, weight in self.weights.items()}
        return [FEATURES[name] for name in sorted(pushes, key=lambda name: -pushes[name])[:2] if pushes[name] > 0]


def load_model(path: str) -> Model:
    """Raises LongshadowError."""
    advice = "Write one with `longshadow train`, and give its absolute path as forecast under [review]"
    if not os.path.isabs(path := os.path.expanduser(path)):
        raise LongshadowError(f"the forecast model's path, {path}, is relative. {advice}")
    try:
        with open(path, encoding="utf-8-sig") as file:
            model = msgspec.json.decode(file.read(_LARGEST_MODEL), type=Model)
    except OSError as error:
        raise LongshadowError(f"cannot read the forecast model {path}: {error.strerror}. {advice}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise LongshadowError(f"{path} is not a forecast model: {error}. {advice}") from None
    if unknown := sorted(set(model.weights) - set(FEATURES)):
        raise LongshadowError(f"{path} uses a feature that this version lacks, {unknown[0]!r}. {advice}")
    return model
