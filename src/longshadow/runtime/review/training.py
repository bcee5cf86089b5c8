"""Fitting the forecast to a log, and finding out whether it is worth having."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from longshadow.core.model.errors import LongshadowError
from longshadow.core.shadow import facts
from longshadow.runtime.review.forecast import FEATURES, HORIZON, Model, Trajectory, objections

LEAST_SESSIONS = 10
QUIET_SESSIONS_REMINDED = 0.1
_FOLDS = 5
_RESAMPLES = 200
Array = NDArray[Any]


class History(Struct):
    """One session: what was known before each call, and whether that call was bad."""

    features: list[dict[str, float]]
    bad: list[bool]

    @property
    def labels(self) -> list[bool]:
        return [any(self.bad[at : at + HORIZON]) for at in range(len(self.bad))]

    @property
    def until_trouble(self) -> int:
        """How many moments lead up to the first bad call. After it, more trouble is too easy to foresee."""
        return self.bad.index(True) + 1 if True in self.bad else len(self.bad)


class Trained(Struct):
    model: Model
    auroc: float
    baseline_auroc: float
    brier: float
    beats_baseline: bool
    """In at least 95% of resamplings of the sessions."""


def history_of(log: Iterable[facts.Fact]) -> History:
    """A call is bad if it was stopped and not marked a false alarm, or if it was marked as missed."""
    trajectory, known, stopped, marks = Trajectory(), {}, {}, {}
    for fact in log:
        if isinstance(fact, facts.Called) and (step := fact.record.verdict.step) not in known:
            known[step], stopped[step] = trajectory.features(), any(f.decision.stops for f in objections(fact))
        elif isinstance(fact, facts.Marked):
            marks[fact.step] = fact.mark
        trajectory.take(fact)
    bad = [marks.get(step) == "missed" or (stopped[step] and marks.get(step) != "false-alarm") for step in known]
    return History(list(known.values()), bad)


def train(histories: Sequence[History]) -> Trained:
    """Every figure comes from sessions that the model did not see. Raises LongshadowError if they are too few."""
    histories = [history for history in histories if history.bad]
    troubled = np.array([any(history.bad) for history in histories], bool)
    if min(troubled.sum(), (~troubled).sum()) < LEAST_SESSIONS:
        raise LongshadowError(
            f"training needs {LEAST_SESSIONS} sessions with a stopped or missed call and {LEAST_SESSIONS} without; "
            f"the log has {troubled.sum()} and {(~troubled).sum()}"
        )
    x = np.array([[row[name] for name in FEATURES] for history in histories for row in history.features], float)
    y = np.array([label for history in histories for label in history.labels])
    session = np.repeat(np.arange(len(histories)), [len(history.bad) for history in histories])
    early = np.array([at < history.until_trouble for history in histories for at in range(len(history.bad))])
    scores = np.zeros(len(y))
    for _, held in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(troubled, troubled):
        unseen = np.isin(session, held)
        scores[unseen] = _fit(x[~unseen], y[~unseen]).decision_function(x[unseen])
    fitted, calibration = _fit(x, y), _fit(scores[:, None], y)
    chances = calibration.predict_proba(scores[:, None])[:, 1]
    slope, offset = float(calibration.coef_[0, 0]), float(calibration.intercept_[0])
    peaks = np.zeros(len(histories))
    np.maximum.at(peaks, session, chances)
    # A little above the quantile, because quiet sessions are often exactly alike.
    remind_at = min(1.0, float(np.quantile(peaks[~troubled], 1 - QUIET_SESSIONS_REMINDED)) + 0.01)
    weights = {name: slope * float(weight) for name, weight in zip(FEATURES, fitted.coef_[0], strict=True)}
    model = Model(1, slope * float(fitted.intercept_[0]) + offset, weights, remind_at)
    baseline = x[:, list(FEATURES).index("untrusted")]
    y, scores, baseline, session = y[early], scores[early], baseline[early], session[early]
    return Trained(
        model,
        float(roc_auc_score(y, scores)),
        float(roc_auc_score(y, baseline)),
        float(np.mean((chances[early] - y) ** 2)),
        slope > 0 and _share_of_wins(y, scores, baseline, session) >= 0.95,
    )


def _fit(x: Array, y: Array) -> Any:
    return LogisticRegression(max_iter=1000).fit(x, y)


def _share_of_wins(y: Array, scores: Array, baseline: Array, session: Array) -> float:
    chance, count, wins = np.random.default_rng(0), int(session.max()) + 1, 0
    for _ in range(_RESAMPLES):
        weights = np.bincount(chance.integers(count, size=count), minlength=count)[session]
        if weights[y].any() and weights[~y].any():
            to_beat = max(0.5, roc_auc_score(y, baseline, sample_weight=weights))
            wins += roc_auc_score(y, scores, sample_weight=weights) > to_beat
    return wins / _RESAMPLES
