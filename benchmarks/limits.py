"""Input at each stated limit, one past it, and ten times the usual, in processes with capped memory and time.

The caps are 2 GiB of address space and 180 s of CPU time. Input at the limit must work, and one more must be refused
with a message that names the cause. Times are for the operation alone; memory is the process's peak, with the input.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, UnavailableError, duration, require
from benchmarks.limit_cases import LIMITS, MIB, USUAL, outcome

MEMORY_CAP = 2048 * MIB
CPU_CAP_SECONDS = 180


def measure() -> Iterator[Figure]:
    if sys.platform != "linux":
        raise UnavailableError("only Linux enforces a cap on address space")
    for name, (_, size, cause) in LIMITS.items():
        (refusal, within), (complaint, past) = _capped(name, size), _capped(name, size + 1)
        require(not refusal, f"{name}: input at the limit was refused: {refusal}")
        require(cause in complaint, f"{name}: one past the limit gave {complaint!r}")
        yield Figure(
            f"Refusing: {name}", f"At {size:,}: {_cost(within)}. One more: {_cost(past)}", past[0], "under", 10, " s"
        )
    for name, (_, size) in USUAL.items():
        (first, usual), (second, tenfold) = _capped(name, size), _capped(name, 10 * size)
        require(not first + second, f"{name}: {first or second}")
        detail = f"{_cost(tenfold)} / {_cost(usual)}"
        yield Figure(f"Ten times {size:,} {name}", detail, tenfold[0] / usual[0], "at most", 15)


def _cost(cost: list[float]) -> str:
    return f"{duration(cost[0])}, {cost[1]:,.0f} MiB"


def _capped(name: str, size: int) -> tuple[str, list[float]]:
    done = subprocess.run([sys.executable, "-m", "benchmarks.limits", name, str(size)], capture_output=True, text=True)
    require(done.returncode == 0, f"{name} at {size:,} ended with status {done.returncode}: {done.stderr[-500:]}")
    refusal, *cost = json.loads(done.stdout)
    return refusal, cost


def _run_one(name: str, size: int) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_SECONDS, CPU_CAP_SECONDS))
    prepare = (LIMITS.get(name) or USUAL[name])[0]
    with tempfile.TemporaryDirectory() as folder:
        outcome(prepare(3, Path(folder)))  # so that loading code is not counted
        attempt = prepare(size, Path(folder))
        began = time.process_time()
        refusal = outcome(attempt)
        seconds = time.process_time() - began
    print(json.dumps([refusal, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


if __name__ == "__main__":
    _run_one(sys.argv[1], int(sys.argv[2]))
