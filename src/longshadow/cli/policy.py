"""`longshadow policy init`, `check` and `suggest`."""

import os
from importlib.resources import files as package_files

import click

from longshadow.audit.results import Settings
from longshadow.audit.suggest import Suggestions, with_warning_rules_on
from longshadow.audit.summary import Summary
from longshadow.cli import auditing
from longshadow.cli.options import policy_in_force, policy_option
from longshadow.cli.terminal import say
from longshadow.core.model.errors import LongshadowError
from longshadow.runtime import config


@click.group("policy")
def command() -> None:
    """Write or check a policy, or suggest trust entries."""


@command.command()
@click.argument("file", required=False)
def init(file: str | None) -> None:
    """Write a commented policy that holds the defaults.

    By default it goes where the other commands look for one; - prints it. An existing file is never overwritten.
    """
    template = package_files("longshadow.cli").joinpath("policy_template.toml").read_text(encoding="utf-8")
    if file == "-":
        click.echo(template, nl=False)
        return
    if file is None:
        file = config.standing_policy_path()
        os.makedirs(os.path.dirname(os.path.abspath(file)), mode=0o700, exist_ok=True)
    elif os.path.isdir(file):
        file = os.path.join(file, config.POLICY_NAME)
    try:
        with open(file, "x", encoding="utf-8") as stream:
            stream.write(template)
    except FileExistsError:
        raise LongshadowError(f"{file} exists already, and was left as it is") from None
    say(f"Wrote {file}")
    is_found = os.path.realpath(file) == os.path.realpath(config.standing_policy_path())
    commands = "Commands and hooks use it from now on" if is_found else "Name it to commands with --policy"
    say(f"{commands}. In Python, pass it as Guard(policy=...).")


@command.command()
@click.argument("file", required=False)
def check(file: str | None) -> None:
    """Check a policy: by default, the one in force. Exits 2 if it is refused."""
    policy, path = policy_in_force(file), config.policy_path(file)
    if path is None:
        where = config.standing_policy_path()
        raise LongshadowError(f"there is no policy at {where}. `longshadow policy init` writes the defaults.")
    say(f"{path} is valid. Its profile is {policy.profile}.")


@command.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@policy_option
@auditing.profile_option
@auditing.agent_option
@auditing.jobs_option
def suggest(paths: tuple[str, ...], policy_file: str | None, profile: str | None, agent: str, jobs: int | None) -> int:
    """Print the trust entries that would quieten past runs.

    Transcripts are found as for `audit`. The output is a [trust] table, with the entries that you have already.
    Read each line before you use it: the guard asked because it could not tell who wanted the call.
    """
    policy = auditing.chosen_policy(policy_file, profile, agent)
    settings = Settings(with_warning_rules_on(policy), agent)
    suggestions, summary = Suggestions(policy), Summary(policy.profile_of(agent))
    with auditing.auditing(auditing.transcripts_in(paths), settings, jobs) as outcomes:
        for outcome in outcomes:
            summary.add(outcome)
            suggestions.add(outcome)
    auditing.remark_on(summary.problems)
    if not summary.runs:
        raise LongshadowError("no transcript could be read")
    if in_force := config.policy_path(policy_file):
        how_to_use = f"Then put this table in {in_force}, in place of any [trust] table there."
    else:
        how_to_use = f"Then save this as {config.standing_policy_path()}, or anywhere and name it with --policy."
    click.echo(suggestions.as_toml(summary, how_to_use), nl=False)
    return 0 if summary.is_complete else 1
