"""Auditing coding transcripts on one core, against merely unpacking and parsing them.

`longshadow audit --jobs 1` with the words reader, against a script that uses `gzip` and `json.loads`. Each is a fresh
process, start-up included. Medians of 3. The transcripts are people's Claude Code and Codex sessions, and are not part
of this repository: point BENCH_TRANSCRIPTS at a folder of .jsonl.gz files to measure your own.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, UnavailableError, duration, require

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "coding"
SAMPLES = 3
PARSE = """
import gzip, json, sys
for path in sys.argv[1:]:
    with gzip.open(path) as lines:
        for line in lines:
            if line.strip():
                json.loads(line)
"""


def measure() -> Iterator[Figure]:
    folder = Path(os.environ.get("BENCH_TRANSCRIPTS") or DEFAULT_FOLDER)
    files = sorted(map(str, folder.rglob("*.jsonl.gz")))
    if not files:
        raise UnavailableError("BENCH_TRANSCRIPTS names no folder of .jsonl.gz transcripts")
    parsing, auditing = [], []
    for _ in range(SAMPLES):
        cost, parsed = _run("-c", PARSE, *files)
        require(parsed.returncode == 0, f"the files did not parse: {parsed.stderr}")
        parsing.append(cost)
        cost, audited = _run("-m", "longshadow", "audit", "--jobs", "1", *files)
        last_lines = "\n".join(audited.stdout.splitlines()[-3:])
        require(audited.returncode in (0, 1) and "incomplete" not in last_lines, last_lines + audited.stderr)
        auditing.append(cost)
    title = f"Auditing {len(files)} coding transcripts against unpacking and parsing them"
    detail = f"{duration(median(auditing))} / {duration(median(parsing))}"
    yield Figure(title, detail, median(auditing) / median(parsing), "at most", 12)


def _run(*arguments: str) -> tuple[float, subprocess.CompletedProcess[str]]:
    """A fresh interpreter with the default policy and the words reader, and the CPU time that it took."""
    with tempfile.TemporaryDirectory() as home:
        settings = {"HOME": home, "LONGSHADOW_HOME": home, "LONGSHADOW_POLICY": "", "LONGSHADOW_READER": "words"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | settings)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done
