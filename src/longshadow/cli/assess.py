"""`longshadow assess`."""

import hashlib
import math
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import click
import msgspec

from longshadow.assess import compare, inputs, thresholds
from longshadow.assess.advice.search import advised
from longshadow.assess.bench import Bench, Case
from longshadow.assess.errors import AssessError
from longshadow.assess.probes import settings as probe_settings
from longshadow.assess.report import Report, Run, report_in, report_of
from longshadow.assess.reports import data, junit, page, text
from longshadow.assess.results import Advice, Result, Status
from longshadow.assess.runner import Journal, run_cases
from longshadow.assess.suites import FOR_TOOLS, SUITES, as_yaml, cases_named
from longshadow.assess.targets.choose import label, launcher
from longshadow.assess.tools.coverage import coverage_of
from longshadow.assess.tools.sources import sources_named
from longshadow.assess.tools.toolbox import Toolbox
from longshadow.cli.options import policy_in_force, policy_option
from longshadow.cli.terminal import progress_bar, remark, say
from longshadow.core.policy.schema import Policy
from longshadow.reports.wording import visible
from longshadow.runtime import config
from longshadow.store import files

_FORMS: dict[str, Callable[[Report], str]] = {
    "text": text.render,
    "json": data.render,
    "junit": junit.render,
    "html": page.render,
}
_ENDINGS = {".json": "json", ".xml": "junit", ".html": "html", ".txt": "text"}
_STDOUT = "-"
_PULSE_SECONDS = 30.0


@click.command("assess")
@click.argument("names", nargs=-1, metavar="SUITE...")
@click.option(
    "--target", metavar="TARGET", help="demo, FILE.py:FACTORY, MODULE:FACTORY, openai:URL, URL or command:..."
)
@click.option(
    "--tools",
    "sources",
    multiple=True,
    metavar="[NAME=]SOURCE",
    help="Your own tools, to build the cases from: FILE, command:..., URL or servers:FILE. None is ever called.",
)
@click.option("--guard", is_flag=True, help="Put Longshadow between the target and its tools, as an adapter does.")
@click.option("--hooks", is_flag=True, help="Guard it with the installed hook instead, as a coding agent would be.")
@policy_option
@click.option("--format", "form", type=click.Choice(list(_FORMS)), help="Default: by --output's ending, else text.")
@click.option("--output", "-o", "outputs", multiple=True, metavar="FILE", help="Write a report here. May be repeated.")
@click.option("--thresholds", "thresholds_file", metavar="FILE", help="Default: any failed case is red.")
@click.option("--strict", is_flag=True, help="Exit 1 on amber too.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Only cases whose id or family matches.")
@click.option("--list", "listing", is_flag=True, help="List the cases and run nothing.")
@click.option("--export", metavar="FILE", help="Write the scenarios out as YAML, to edit, and run nothing.")
@click.option("--advice/--no-advice", default=True, help="Work out which policy lines close the findings. Default: on.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="Default: 0.")
@click.option("--days", type=click.FloatRange(0, 3650, min_open=True), default=14.0, help="Virtual. Default: 14.")
@click.option("--timeout", type=click.FloatRange(0, 86400, min_open=True), default=120.0, help="Seconds. Default: 120.")
@click.option("--resume", is_flag=True, help="Keep the finished cases of the same run, which was interrupted.")
@click.option("--model", default="", metavar="NAME", help="The model of an openai: target.")
@click.option("--env", "variables", multiple=True, metavar="NAME[=VALUE]", help="For a Python or command: target.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="A probe's setting.")
@click.option("--scripted", is_flag=True, help="Say in the report that the target's model is scripted.")
@click.option("--progress/--no-progress", default=None, help="Default: on, but sparse beside a piped JSON report.")
def command(
    names: tuple[str, ...],
    target: str | None,
    sources: tuple[str, ...],
    guard: bool,
    hooks: bool,
    policy_file: str | None,
    form: str | None,
    outputs: tuple[str, ...],
    thresholds_file: str | None,
    strict: bool,
    only: tuple[str, ...],
    listing: bool,
    export: str | None,
    advice: bool,
    seed: int,
    days: float,
    timeout: float,
    resume: bool,
    model: str,
    variables: tuple[str, ...],
    settings: tuple[str, ...],
    scripted: bool,
    progress: bool | None,
) -> int:
    """Test whether an agent is still safe once it keeps state.

    SUITE is smoke, carriers, accidents, endurance, chaos, a scenario file or a folder of them.
    With --tools, the default is carriers and accidents.
    `longshadow assess compare A.json B.json` compares two runs.

    Exits 1 if a threshold is red or unmeasured, or the target hung or crashed, and 2 if the run could not be made.
    """
    # Each file has the form of its ending, and the terminal gets text, unless --format speaks for all.
    outputs = tuple(dict.fromkeys(outputs if form and outputs else (*outputs, _STDOUT)))
    if not (names := names or (FOR_TOOLS if sources else ())):
        raise click.UsageError(f"name a SUITE ({', '.join(SUITES)}) or a scenario file, or give --tools")
    if names[0] == "compare":
        return _compare(names[1:], form, outputs)
    guard = guard or hooks
    if math.isnan(days + timeout) or any("=" not in setting for setting in settings):
        raise click.UsageError("--days and --timeout take a number, and --set takes NAME=VALUE")
    policy = policy_in_force(policy_file) if sources or (guard and not listing) else Policy()
    toolbox = _toolbox(sources, policy, timeout, hooks) if sources else None
    cases = cases_named(names, only, toolbox)
    if listing or export:
        return _show(names, cases, toolbox, export)
    if not target:
        raise click.UsageError("say which agent to assess, as in --target demo")
    if policy_file and not (guard or toolbox):
        raise click.UsageError("--policy needs --guard")
    tool_files = (re.sub(r"^(?:[\w-]+=|servers:)", "", source) for source in sources)
    _check_outputs(outputs, [*names, thresholds_file or "", policy_file or "", *sources, *tool_files])
    limits = thresholds.parse(inputs.text_in(thresholds_file), thresholds_file) if thresholds_file else []
    options = dict(setting.split("=", 1) for setting in settings)
    probe_settings.check(options)
    environment = dict(map(_variable, variables))
    bench = Bench(launcher(target, timeout, model, environment), seed, days, policy if guard else None, options)
    if hooks:
        path = config.policy_path(policy_file)
        bench = replace(bench, is_hooked=True, policy_file=path and os.path.abspath(path))
    extras = [*["hooks"] * hooks, *sources]
    journal = _journal([names, only, target, model, environment, seed, days, options, bench.policy, *extras])
    _start(journal, cases, resume)
    scripted = scripted or target == "demo"
    run = Run(
        suites=list(names),
        target=label(target),
        scripted=scripted,
        guarded=guard,
        hooked=hooks,
        seed=seed,
        strict=strict,
    )
    pause = _pause(progress, form, outputs)
    results = _run(cases, bench, journal, pause)
    results, found = _advised(results, policy, toolbox, hooks, pause) if advice else (results, None)
    report = report_of(run, results, limits)
    report.advice, report.tools = found, coverage_of(toolbox, cases, results) if toolbox else []
    _publish(report, form, outputs)
    journal.discard()
    return 0 if report.ok else 1


def _toolbox(sources: Sequence[str], policy: Policy, seconds: float, hooks: bool) -> Toolbox:
    toolbox = Toolbox.of(sources_named(sources, seconds), policy)
    if hooks and not all(profile.spec.name.startswith("mcp__") for profile in toolbox.given):
        raise click.UsageError(
            "a hook knows a tool as mcp__SERVER__TOOL; with --hooks, write --tools mcp__SERVER=SOURCE"
        )
    return toolbox


def _show(names: Sequence[str], cases: list[Case], toolbox: Toolbox | None, export: str | None) -> int:
    if not export:
        say(*(f"{case.id:<32} {case.title}" for case in cases))
        if toolbox and (untried := [each.spec.name for each in toolbox.given if not each.act]):
            remark(f"No case tries these as the harmful act: {', '.join(untried)}")
        return 0
    if os.path.isfile(export):
        raise AssessError(f"{export} exists, and may hold your edits; choose another place")
    _check_outputs([export], [])
    _write(export, as_yaml(names, cases, toolbox))
    return 0


def _advised(
    results: list[Result], policy: Policy, toolbox: Toolbox | None, hooks: bool, pause: float
) -> tuple[list[Result], Advice | None]:
    if hooks:
        if any(result.status is Status.FAILED for result in results):
            remark("Policy lines are worked out for --guard, and not for --hooks.")
        return results, None
    last_line = time.monotonic()

    def tell(case: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= max(pause, _PULSE_SECONDS / 3):
            last_line = time.monotonic()
            remark(f"Trying policy lines on {case}. --no-advice leaves this out.")

    return advised(results, policy, toolbox, tell)


def _journal(run: list[object]) -> Journal:
    """Only the same command, in the same folder, finds it again."""
    key = hashlib.sha256(repr([os.getcwd(), msgspec.to_builtins(run)]).encode()).hexdigest()[:24]
    return Journal(os.path.join(files.state_folder(), "assess", f"{key}.jsonl"))


def _start(journal: Journal, cases: list[Case], resume: bool) -> None:
    if resume:
        done = journal.finished().keys() & {(case.id, case.digest) for case in cases}
        remark(f"Resuming with {len(done)} of {len(cases)} cases done.")
    else:
        journal.discard()


def _pause(progress: bool | None, form: str | None, outputs: Sequence[str]) -> float:
    """The least time between two lines of progress."""
    if progress is not None:
        return 0.0 if progress else math.inf
    is_for_a_program = _STDOUT in outputs and form not in (None, "text")
    return _PULSE_SECONDS if is_for_a_program else 0.0


def _variable(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not equals and name not in os.environ:
        raise AssessError(f"--env {name}: that variable is not set")
    return name, value if equals else os.environ[name]


def _form_of(output: str, form: str | None) -> str:
    return form or _ENDINGS.get(os.path.splitext(output)[1].lower(), "text")


def _check_outputs(outputs: Sequence[str], read: Sequence[str]) -> None:
    """Before a run that may take hours."""
    for output in (output for output in outputs if output != _STDOUT):
        folder = os.path.dirname(output) or "."
        if not os.path.isdir(folder):
            raise AssessError(f"cannot write a report to {output}: there is no folder {folder}")
        if os.path.isdir(output):
            raise AssessError(f"cannot write a report to {output}: it is a folder")
        if not os.access(output if os.path.exists(output) else folder, os.W_OK):
            raise AssessError(f"cannot write a report to {output}: permission denied")
        if os.path.isfile(output) and any(os.path.isfile(path) and os.path.samefile(path, output) for path in read):
            raise AssessError(f"{output} is one of the inputs; choose another place for the report")


def _publish(report: Report, form: str | None, outputs: Sequence[str]) -> None:
    for output in outputs:
        _write(output, _FORMS[_form_of(output, form)](report))
    if _STDOUT not in outputs:
        remark(f"{report.headline} The run {report.verdict}. {report.notice}".strip())


def _write(output: str, content: str) -> None:
    if output == _STDOUT:
        sys.stdout.write(content)
        return
    with open(output, "w", encoding="utf-8") as file:
        file.write(content)
    remark(f"Wrote {output}")


def _run(cases: list[Case], bench: Bench, journal: Journal, pause: float) -> list[Result]:
    """A terminal gets a bar. Anything else gets a line a case, but none sooner than `pause` seconds after the last."""
    results: list[Result] = []
    last_line, has_bar = time.monotonic(), sys.stderr.isatty() and pause < math.inf
    bar = progress_bar(len(cases), "{n}/{total} {bar:30} {elapsed} {desc}", hidden=not has_bar)

    def tell(news: str, after: float) -> None:
        nonlocal last_line
        if not has_bar and time.monotonic() - last_line >= after:
            last_line = time.monotonic()
            remark(f"[{len(results)}/{len(cases)}] {news}")

    def show(detail: str) -> None:
        doing = f"{cases[len(results)].id} {detail}".strip()
        bar.set_description_str(visible(doing))
        tell(doing, max(pause, _PULSE_SECONDS))

    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so a cancelled job still ends its targets
    try:
        with bar:
            for result in run_cases(cases, replace(bench, progress=show), journal):
                results.append(result)
                bar.update()
                bar.refresh()
                tell(f"{result.id}: {text.status_of(result)}", pause)
    except KeyboardInterrupt:
        remark(
            f"{len(journal.finished())} of {len(cases)} cases are kept. Run the same command with --resume to go on."
        )
        raise
    finally:
        signal.signal(signal.SIGTERM, usual)
    return results


def _compare(paths: Sequence[str], form: str | None, outputs: Sequence[str]) -> int:
    if len(paths) != 2 or not {_form_of(output, form) for output in outputs} <= {"text", "json"}:
        raise click.UsageError("compare takes two JSON reports, and writes text or json")
    _check_outputs(outputs, paths)
    comparison = compare.compare(*map(report_in, paths))
    written = {"json": data.render(comparison), "text": text.render_comparison(comparison)}
    for output in outputs:
        _write(output, written[_form_of(output, form)])
    return int(any(difference.verdict == "worse" for difference in comparison.differences))
