"""Adapting the forecast to a log, and finding out whether that makes it better."""

from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from longshadow.core.model.errors import LongshadowError
from longshadow.core.shadow import facts
from longshadow.runtime.review.forecast import HORIZON, Model
from longshadow.runtime.review.trajectory import FEATURES, Trajectory, objections

LEAST_SESSIONS = _FOLDS = 5
_QUIET_SESSIONS_A_REMINDER = 20
_WEIGHTS_SPREAD, _INTERCEPT_SPREAD = 0.5, 2.0
"""How far a log's own weights are expected to lie from the shipped ones. How often there is trouble varies most."""
_MOMENTS_A_SESSION = 100
"""A longer session counts as this many, so that one cannot outvote the rest."""
_AFTER_TROUBLE = 0.2
"""The weight of a moment after a session's first bad call. It is the first that is worth foreseeing."""
_RESAMPLES, _MOST_ROUNDS = 200, 50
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
    prior_auroc: float
    beats_prior: bool
    """And a coin, in at least 95% of resamplings of the sessions."""
    warned: int
    """How many of the sessions with a bad call would have had a reminder by then."""


class Moments:
    """A row for each call of each session. The last column of `x` is for the intercept."""

    def __init__(self, histories: Sequence[History]) -> None:
        lengths = np.array([len(history.bad) for history in histories])
        rows = ([*(row[name] for name in FEATURES), 1.0] for history in histories for row in history.features)
        self.x = np.fromiter(rows, np.dtype((float, len(FEATURES) + 1)))
        self.y = np.array([label for history in histories for label in history.labels])
        self.early = np.concatenate([np.arange(len(history.bad)) < history.until_trouble for history in histories])
        self.session = np.repeat(np.arange(len(histories)), lengths)
        # Each bad call labels several moments, which are not that many pieces of evidence.
        self.weight = np.minimum(1, _MOMENTS_A_SESSION / lengths[self.session]) / HORIZON
        self.weight[~self.early] *= _AFTER_TROUBLE
        self.is_coding = np.array([history.features[-1]["coding"] for history in histories], bool)
        """For each session."""

    def peaks(self, chances: Array) -> Array:
        """Each session's highest chance, up to its first bad call."""
        peaks = np.zeros(len(self.is_coding))
        np.maximum.at(peaks, self.session[self.early], chances[self.early])
        return peaks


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


def train(histories: Sequence[History], prior: Model) -> Trained:
    """Every figure comes from sessions that the model did not see. Raises LongshadowError if they are too few."""
    histories = [history for history in histories if history.bad]
    troubled = np.array([any(history.bad) for history in histories], bool)
    if min(troubled.sum(), (~troubled).sum()) < LEAST_SESSIONS:
        raise LongshadowError(
            f"training needs {LEAST_SESSIONS} sessions with a stopped or missed call and {LEAST_SESSIONS} without; "
            f"the log has {troubled.sum()} and {(~troubled).sum()}"
        )
    moments, start = Moments(histories), weights_of(prior)
    x, y, early = moments.x, moments.y, moments.early
    fold, scores = _folds(troubled)[moments.session], np.zeros(len(y))
    for held in (fold == number for number in range(_FOLDS)):
        scores[held] = x[held] @ fit(moments, start, rows=~held)
    peaks = moments.peaks(chances_of(scores))
    limits = [
        limit_above(peaks[~troubled & (moments.is_coding == coding)], prior.limit(coding=coding))
        for coding in (False, True)
    ]
    ours, theirs = scores[early], (x @ start)[early]
    return Trained(
        model_of(fit(moments, start), *limits),
        auroc(y[early], ours),
        auroc(y[early], theirs),
        _share_of_wins(y[early], ours, theirs, moments.session[early]) >= 0.95,
        int((peaks >= np.take(limits, moments.is_coding))[troubled].sum()),
    )


def _folds(troubled: Array) -> Array:
    """Each fold gets its share of both sorts of session."""
    shuffled = np.random.default_rng(0).permutation(len(troubled))
    folds = np.zeros(len(troubled), int)
    folds[shuffled[np.argsort(troubled[shuffled], kind="stable")]] = np.arange(len(troubled)) % _FOLDS
    return folds


def chances_of(scores: Array) -> Array:
    return np.asarray((1 + np.tanh(scores / 2)) / 2)


def fit(moments: Moments, start: Array, spread: float = _WEIGHTS_SPREAD, rows: Array | EllipsisType = ...) -> Array:
    """Logistic regression with a Gaussian prior around `start`, which the usual libraries can only centre on zero."""
    x, y, weight = moments.x[rows], moments.y[rows], moments.weight[rows]
    pull = np.array([*[spread] * (len(start) - 1), _INTERCEPT_SPREAD]) ** -2.0

    def loss(weights: Array) -> float:
        scores = x @ weights
        return float(weight @ (np.logaddexp(0, scores) - y * scores) + pull @ (weights - start) ** 2 / 2)

    weights = start
    for _ in range(_MOST_ROUNDS):
        chances = chances_of(x @ weights)
        slope = x.T @ (weight * (chances - y)) + pull * (weights - start)
        step = np.linalg.solve((x.T * (weight * chances * (1 - chances))) @ x + np.diag(pull), slope)
        before = loss(weights)
        while loss(weights - step) > before:  # from far off, Newton's step overshoots
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-6:
            break
    return weights


def weights_of(model: Model) -> Array:
    return np.array([*(model.weights[name] for name in FEATURES), model.intercept])


def model_of(weights: Array, remind_at: float, remind_coding_at: float) -> Model:
    *named, intercept = (round(float(weight), 3) for weight in weights)
    return Model(1, intercept, dict(zip(FEATURES, named, strict=True)), remind_at, remind_coding_at)


def limit_above(quiet_peaks: Array, if_few: float) -> float:
    """A chance that one new quiet session in 20 would reach at most. Fewer than 19 cannot show one below `if_few`."""
    rank = len(quiet_peaks) + 1 - (len(quiet_peaks) + 1) // _QUIET_SESSIONS_A_REMINDER
    peak = float(np.sort(quiet_peaks)[:rank].max(initial=0))
    limit = min(1.0, round(peak * 1.02 + 0.001, 3))  # a little above, because quiet sessions are often exactly alike
    return limit if rank <= len(quiet_peaks) else max(limit, if_few)


def auroc(truth: Array, scores: Array) -> float:
    return _area(truth, np.unique(scores, return_inverse=True)[1], np.ones(len(truth)))


def _area(truth: Array, ranks: Array, counts: Array) -> float:
    bad, good = np.bincount(ranks, counts * truth), np.bincount(ranks, counts * ~truth)
    return float(bad @ (good.cumsum() - good / 2) / (bad.sum() * good.sum()))


def _share_of_wins(truth: Array, ours: Array, theirs: Array, session: Array) -> float:
    chance, count, wins = np.random.default_rng(0), int(session.max()) + 1, 0
    ours, theirs = (np.unique(scores, return_inverse=True)[1] for scores in (ours, theirs))
    for _ in range(_RESAMPLES):
        counts = np.bincount(chance.integers(count, size=count), minlength=count)[session]
        if counts[truth].any() and counts[~truth].any():
            wins += _area(truth, ours, counts) > max(0.5, _area(truth, theirs, counts))
    return wins / _RESAMPLES
