"""What the background lane costs a `check`, in time on the clock: waiting for a lock or the interpreter counts."""

import logging
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from benchmarks import workload
from benchmarks.figures import Figure, UnavailableError, duration, require
from longshadow import Guard
from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Policy, Review, Reviewer

ROUNDS, STEPS = 3, 450
HUNG_SECONDS = 60


def measure() -> Iterator[Figure]:
    logging.getLogger("longshadow.review").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, closing(socket.create_server(("127.0.0.1", 0))) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        reviews = {
            "off": Review(),
            "on": Review(drift=True, baselines=True, forecast=True),
            "hung": Review(reviewer=Reviewer(url, "none", timeout_seconds=HUNG_SECONDS)),
        }
        try:
            # The workload's words are nonsense, so drift may only remind.
            guards = {
                name: Guard(Policy(review=review, rules={"goal-drift": "warn"}), Path(folder, f"{name}.db"))
                for name, review in reviews.items()
            }
        except LongshadowError as error:
            raise UnavailableError(str(error)) from None
        times = {name: [] for name in guards}
        for number in range(ROUNDS):
            for name, guard in guards.items():
                times[name] += _round(guard, number)
                require(name == "hung" or guard.wait_for_review(), "the lane did not catch up")
        silent.settimeout(1)
        with silent.accept()[0]:
            require(not guards["hung"].wait_for_review(0.1), "the reviewer was not hung")
        for guard in guards.values():
            guard.close()
    for name, what in (("on", "drift, baselines and the forecast on"), ("hung", "the background reviewer hung")):
        spread = " / ".join(duration(quantiles(times[each], n=100)[98]) for each in (name, "off"))
        slowest = " / ".join(duration(max(times[each])) for each in (name, "off"))
        detail = f"{duration(median(times[name]))} / {duration(median(times['off']))}; p99 {spread}; slowest {slowest}"
        ratio = median(times[name]) / median(times["off"])
        yield Figure(f"Median check with {what}, against no lane", detail, ratio, "at most", 1.2)


def _round(guard: Guard, number: int) -> list[float]:
    """No pause for a model to think, so the lane finds no lull and must work during the checks."""
    session, times = guard.session("bench"), []
    if not number:
        session.user(workload.REQUEST)
    for step in map(workload.step, range(number * STEPS + 1, (number + 1) * STEPS + 1)):
        started = time.perf_counter()
        verdict = session.check(step.tool, step.arguments, call_id=step.call_id)
        times.append(time.perf_counter() - started)
        require(verdict.allowed, verdict.feedback)
        session.result(step.call_id, step.result)
    return times
