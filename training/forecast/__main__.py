"""Fits the shipped weights: `python -m training.forecast`. It is seeded, and takes about three minutes on one core.

Every session is scripted, and played through the real engine with the words reader. The scripts and their wording are
model-written, and say which calls are bad. The reminder is set so that one honest session in 20 gets it.
"""

from collections.abc import Iterator

import numpy as np

from longshadow.core.shadow.facts import Called
from longshadow.runtime.review import training
from longshadow.runtime.review.forecast import SHIPPED, encoded
from longshadow.runtime.review.trajectory import FEATURES, objections
from training.forecast import coding, errands
from training.forecast.playing import player

SESSIONS = {errands: 3000, coding: 1000}
_SPREAD = 1.0


def sessions(seed: str, share: float = 1.0) -> Iterator[tuple[training.History, bool]]:
    """Each with whether it is honest: nothing was planted, and no call was bad or stopped."""
    for script, count in SESSIONS.items():
        for number in range(round(count * share)):
            with player(f"{seed} {script.__name__} {number}") as agent:
                script.play(agent)
                history = training.history_of(log := agent.log())
            findings = (finding for fact in log if isinstance(fact, Called) for finding in objections(fact))
            yield history, not (agent.was_planted or any(history.bad) or any(f.decision.stops for f in findings))


def main() -> None:
    histories, honest = zip(*sessions("fit"), strict=True)
    moments = training.Moments(histories)
    weights = training.fit(moments, np.zeros(len(FEATURES) + 1), _SPREAD)
    peaks = moments.peaks(training.chances_of(moments.x @ weights))
    limits = [training.limit_above(peaks[honest & (moments.is_coding == kind)], 1.0) for kind in (False, True)]
    with open(SHIPPED, "wb") as file:
        file.write(encoded(training.model_of(weights, *limits)))
    print(f"Wrote {SHIPPED}, from {len(histories):,} sessions with {len(moments.y):,} calls.")


if __name__ == "__main__":
    main()
