"""What do a look at git and the local reader cost, and is a plain check any slower than the last release's?

The reader's questions are those of `longshadow reader score`, on one core. The grave call is put to it with eight
passages, the most there can be.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from benchmarks.figures import Figure, UnavailableError, duration, require
from longshadow import Guard
from longshadow.core.policy.schema import Reader
from longshadow.runtime.readers import local

_RELEASE, _FILES, _ROUNDS = "8d3454f", 10_000, 7
_ROOT = Path(__file__).parents[1]
_PLAIN_CHECKS = """
import time
from longshadow import Guard
session = Guard(store=":memory:").session("s")
session.workspace("/srv/app")
session.user("Fix the failing test.")
spent = []
for n in range(400):
    calls = [
        ("Read", {"file_path": f"/srv/app/src/part{n}.py"}),
        ("Bash", {"command": f"grep -rn name{n} src | head"}),
        ("Bash", {"command": f"pytest -q tests/test_{n}.py"}),
        ("search_docs", {"query": f"topic {n}"}),
    ]
    began = time.process_time()
    assert session.check(*calls[n % 4], call_id=str(n)).allowed
    spent.append(time.process_time() - began)
    session.result(str(n), f"line {n}")
print(sum(spent[40:]) / 360)
"""
_QUESTIONS = """
import json, time
from longshadow.runtime.readers import local
from longshadow.runtime.readers.scenes import SHIPPED, labelled_questions
spent = []
for question in dict(labelled_questions(SHIPPED)):
    began = time.process_time()
    assert local.answer(None, question)
    spent.append(time.process_time() - began)
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([spent[1:], int(peak) * 1024]))
"""


def measure() -> Iterator[Figure]:
    yield _against_the_release()
    yield _a_look_at_git()
    if why := local.why_off(Reader()):
        raise UnavailableError(f"the local reader is not in force: {why}")
    local.prepare(None)
    yield from _questions()
    yield _with_age()


def _printed(code: str, source: Path = _ROOT / "src") -> str:
    environment = {**os.environ, "PYTHONPATH": str(source)}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, check=True
    ).stdout.decode()


def _against_the_release() -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        archive = os.path.join(folder, "release.tar")
        if subprocess.run(["git", "archive", "-o", archive, _RELEASE, "src"], cwd=_ROOT).returncode:
            raise UnavailableError(f"this clone lacks the commit {_RELEASE}")
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
        sources = _ROOT / "src", Path(folder, "src")
        rounds = [[float(_printed(_PLAIN_CHECKS, source)) for source in sources] for _ in range(_ROUNDS)]
    now, then = map(min, zip(*rounds, strict=True))
    what = f"A check that needs no look-up, against {_RELEASE}"
    return Figure(what, f"{duration(now)} / {duration(then)}", now / then, "at most", 1)


def _a_look_at_git() -> Figure:
    """Wall time, since git is another process."""
    with tempfile.TemporaryDirectory(dir=Path.home()) as root, Guard(store=":memory:") as guard:
        for number in range(_FILES):
            path = Path(root, f"part{number % 200}", f"file{number}.py")
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"x = {number}\n")
            os.utime(path, (0, 10**9))  # git reads a file again if it is as new as the index
        for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm a"):
            subprocess.run(["git", *command.split()], cwd=root, check=True)
        spent: dict[str, list[float]] = {"git reset --hard": [], "git status": []}
        for number in range(30):
            for command, samples in spent.items():
                session = guard.session(f"{command} {number}")
                session.workspace(root)
                began = time.perf_counter()
                require(session.check("Bash", {"command": command}, cwd=root).allowed, "a clean tree asked")
                samples.append(time.perf_counter() - began)
    looking, plain = map(median, spent.values())
    what = f"What a look at git adds, among {_FILES:,} files"
    return Figure(what, f"{duration(looking)} - {duration(plain)}", 1000 * (looking - plain), "at most", 50, " ms")


def _questions() -> Iterator[Figure]:
    spent, peak = json.loads(_printed(_QUESTIONS))
    detail = f"{len(spent)} questions, median {duration(median(spent))}"
    yield Figure("The local reader's 95th percentile", detail, 1000 * quantiles(spent, n=20)[-1], "at most", 100, " ms")
    yield Figure("Peak memory of a process that asks it", "", peak / 1e6, "at most", 400, " MB")


def _with_age() -> Figure:
    spent = {}
    with Guard(store=":memory:") as guard:
        for messages in (20, 2000):
            session = guard.session(str(messages))
            for number in range(messages):
                session.user(f"What does the report for week {messages + number} say about delays?")
            session.check("delete_report", {"name": "first"})
            began = time.process_time()
            for number in range(10):
                require(not session.check("delete_report", {"name": f"q{messages}-{number}"}).allowed, "it ran")
            spent[messages] = (time.process_time() - began) / 10
    what, detail = (
        "An unasked grave call after 2,000 messages, against 20",
        " / ".join(map(duration, [spent[2000], spent[20]])),
    )
    return Figure(what, detail, spent[2000] / spent[20], "at most", 1.5)
