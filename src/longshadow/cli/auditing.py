"""What `audit` and `policy suggest` share: choosing the transcripts and the policy, and showing progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import click
from msgspec.structs import replace

from longshadow.audit.results import Outcome, Settings
from longshadow.audit.workers import audit_files
from longshadow.cli.options import policy_in_force
from longshadow.cli.terminal import progress_bar, remark
from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Policy, Profile
from longshadow.reports.wording import place
from longshadow.runtime.replay import replay
from longshadow.transcripts import Problem, default_folders, find

profile_option = click.option(
    "--profile", type=click.Choice([p.value for p in Profile]), help="Judge under this profile, whatever the policy's."
)
agent_option = click.option("--agent", default="", metavar="NAME", help="Use the policy's [agents.NAME] table.")
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Processes to use. Default: one for each core."
)


def chosen_policy(policy_file: str | None, profile: str | None, agent: str) -> Policy:
    policy = policy_in_force(policy_file)
    if agent and agent not in policy.agents:
        remark(f"note: the policy has no [agents.{agent}] table, so its general settings apply")
    if profile is None:
        return policy
    agents = {name: replace(entry, profile=None) for name, entry in policy.agents.items()}
    return replace(policy, profile=Profile(profile), agents=agents)


def transcripts_in(paths: Sequence[str]) -> list[str]:
    """With no path, this user's coding-agent transcripts. Raises LongshadowError if there are none."""
    if not paths:
        home = os.path.expanduser("~")
        paths = default_folders(home, os.environ)
        if not paths:
            raise LongshadowError(
                f"no transcript found. Looked for .claude/projects, .codex/sessions and .gemini/tmp in {home}, or "
                "where CLAUDE_CONFIG_DIR, CODEX_HOME and GEMINI_CLI_HOME point. Name a file or folder to read."
            )
        remark(f"Looking in {', '.join(paths)}")
    if files := find(paths):
        return files
    raise LongshadowError(f"no transcript found in {', '.join(paths)}: no .json, .jsonl or .ndjson file")


@contextmanager
def auditing(files: Sequence[str], settings: Settings, jobs: int | None) -> Iterator[Iterator[Outcome]]:
    list(replay((), settings.policy))  # an unfit SQLite, or a missing extra or model, is one error, not one a run
    with _progress_bar() as progress, closing(audit_files(files, settings, jobs or _cores(), progress)) as outcomes:
        yield outcomes


def remark_on(problems: Iterable[Problem]) -> None:
    for problem in problems:
        remark(f"{place(problem.source, problem.line)}: error: {problem.message}")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _progress_bar() -> Iterator[Callable[[float], None]]:
    """Nothing else may be printed while it shows."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    with progress_bar(1.0, "Auditing {bar:40} {percentage:3.0f}% {elapsed}") as bar:

        def show(share: float) -> None:
            bar.update(share - bar.n)

        yield show
