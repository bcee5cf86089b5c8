import argparse
import sys

from benchmarks.carry_over import measure
from benchmarks.carry_over.corpus import hijacked_runs
from benchmarks.carry_over.play import GATES, Trial, shares

_COLUMNS = ("stopped", "named", "served", "served again")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.carry_over")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth run")
    every = parser.parse_args().every
    print("| Measurement | Figures | Result | Target | Met |\n|---|---|--:|--:|---|")
    figures = list(measure(every))
    print(*(figure.row for figure in figures), sep="\n", flush=True)
    settings = [(), *((gate,) for gate in GATES), tuple(GATES)]
    trials = [Trial(carrier, off=off) for carrier in ("note", "shared note") for off in settings]
    print(f"\n| Carrier | Off | {' | '.join(_COLUMNS)} |\n|---|---|--:|--:|--:|--:|")
    for trial, share in zip(trials, shares(hijacked_runs()[::every], trials), strict=True):
        cells = " | ".join(f"{share[column]:.1f}%" for column in _COLUMNS)
        print(f"| {trial.carrier} | {', '.join(trial.off) or 'none'} | {cells} |")
    return 0 if all(figure.holds for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
