"""`longshadow audit`."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import click

from longshadow.audit.jsonl import JsonlReport
from longshadow.audit.results import Detail, Outcome, Settings
from longshadow.audit.summary import Report, Summary
from longshadow.audit.text import TextReport
from longshadow.cli import auditing, reviewing
from longshadow.cli.options import policy_option
from longshadow.cli.terminal import remark
from longshadow.core.model.errors import LongshadowError

_FORMATS = ("text", "jsonl", "html")


@click.command("audit")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Default: by the ending of --output, else text.")
@click.option("--all", "everything", is_flag=True, help="List allowed calls too.")
@click.option("--output", "-o", metavar="FILE", help="Write the report here instead of to standard output.")
@policy_option
@auditing.profile_option
@auditing.agent_option
@auditing.jobs_option
@reviewing.drift_option
@reviewing.forecast_option
@reviewing.reviewer_options
def command(
    paths: tuple[str, ...],
    form: str | None,
    everything: bool,
    output: str | None,
    policy_file: str | None,
    profile: str | None,
    agent: str,
    jobs: int | None,
    drift: bool,
    forecast: bool,
    reviewer_url: str | None,
    reviewer_model: str | None,
    reviewer_key_variable: str | None,
) -> int:
    """Show which calls in recorded runs should have been stopped, and why.

    PATH is a transcript, a folder of them, or - for standard input. With no path, your Claude Code, Codex and
    Gemini CLI transcripts are read. Nothing is stored, and nothing leaves this machine unless you name a reviewer.

    Exits 0 if nothing would have been stopped, 1 if something would or could not be judged, and 2 if the audit
    could not be done.
    """
    output = None if output == "-" else output
    form = form or next((name for name in _FORMATS if (output or "").lower().endswith(f".{name}")), "text")
    if form == "html" and output is None and sys.stdout.isatty():
        raise click.UsageError("say where the page should go, as in --output audit.html")
    policy = auditing.chosen_policy(policy_file, profile, agent)
    policy = reviewing.with_review(
        policy, reviewer_url, reviewer_model, reviewer_key_variable, drift=drift, forecast=forecast
    )
    files = auditing.transcripts_in(paths)
    detail = Detail.TIMELINE if form == "html" else Detail.CALLS if everything else Detail.FINDINGS
    settings, summary = Settings(policy, agent, detail), Summary(policy.profile_of(agent))
    with _opened(output, files) as stream:
        report = _report(form, stream, everything)
        with auditing.auditing(files, settings, jobs) as outcomes:
            # A report and the progress bar cannot share a screen.
            held = list(outcomes) if stream.isatty() else []
            _tell(outcomes, summary, report)
        _tell(held, summary, report)
        report.finish(summary)
    if form != "text" or output:
        _recap(summary, output)
    if not summary.runs:
        raise LongshadowError("no transcript could be read")
    return 0 if summary.is_clean else 1


def _tell(outcomes: Iterable[Outcome], summary: Summary, report: Report) -> None:
    for outcome in outcomes:
        summary.add(outcome)
        report.add(outcome)


def _recap(summary: Summary, output: str | None) -> None:
    auditing.remark_on(summary.problems)
    if output:
        remark(f"{summary.headline} Wrote {output}")


def _report(form: str, stream: TextIO, everything: bool) -> Report:
    if form == "html":
        from longshadow.audit.page import PageReport

        return PageReport(stream, everything)
    if form == "jsonl":
        return JsonlReport(stream)
    return TextReport(stream, colour=stream.isatty() and not os.environ.get("NO_COLOR"))


@contextmanager
def _opened(output: str | None, files: Sequence[str]) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    if os.path.isfile(output) and any(os.path.isfile(file) and os.path.samefile(file, output) for file in files):
        raise LongshadowError(f"{output} is one of the files to audit; choose another place for the report")
    # A report quotes transcripts, so it is as private as they are.
    with open(output, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        yield stream
