"""Runs the benchmarks named, or all, and prints one Markdown table. Exits 1 if a target is missed."""

import argparse
import os
import platform
import sys
from importlib import import_module

from benchmarks.figures import Figure, UnavailableError

BENCHMARKS = (
    "long_session",
    "judging_cost",
    "against_invariant",
    "large_result",
    "audit_speed",
    "audit_memory",
    "hook_process",
    "hook_kills",
    "limits",
    "store_cost",
    "memory_cost",
    "postgres_store",
    "carry_over",
    "revocation",
    "link_cost",
    "link_faults",
    "lane",
    "drift",
    "forecast",
    "server",
    "gateway",
    "routing",
    "dashboard",
    "probes",
    "assess",
)
"""Each module has a function `measure` that yields figures."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    figures: list[Figure] = []
    skipped = []
    print("| Measurement | Figures | Result | Target | Met |\n|---|---|--:|--:|---|", flush=True)
    for name in names:
        try:
            for figure in import_module(f"benchmarks.{name}").measure():
                figures.append(figure)
                print(figure.row, flush=True)
        except UnavailableError as error:
            skipped.append(f"Not measured: {name}, because {error}.")
    print(f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    for line in skipped:
        print(line)
    return 0 if figures and all(figure.holds for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
