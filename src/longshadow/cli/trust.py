"""`longshadow trust`."""

import os

import click

from longshadow.cli.person import require_person
from longshadow.cli.terminal import say
from longshadow.core.model.errors import LongshadowError
from longshadow.guard import Guard
from longshadow.integrations.hooks.policies import ProjectPolicy, project_policy_path
from longshadow.integrations.hooks.wiring import folders_down_to
from longshadow.reports.wording import visible
from longshadow.runtime import config

_INSTRUCTIONS = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".github/copilot-instructions.md",
    ".cursorrules",
)


@click.command("trust")
@click.argument("paths", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, dir_okay=False))
def command(paths: tuple[str, ...]) -> int:
    """Trust a project's longshadow.toml and instruction files, as they are now.

    Until then its policy only tightens yours, and its instructions vouch for nothing outside the project. Any change
    to a file ends the trust. With no FILE, this offers those of the project in this folder, one by one.
    """
    require_person()
    found = [os.path.abspath(path) for path in paths] or _project_files(os.getcwd())
    if not found:
        raise LongshadowError(f"there is no {config.POLICY_NAME} or instruction file here; name the file to trust")
    declined = False
    for path in found:
        policy = ProjectPolicy.read(path) if os.path.basename(path) == config.POLICY_NAME else None
        if not paths:
            if policy:
                click.echo(visible(policy.text, multiline=True))
            if not click.confirm(f"Have you read {visible(path)}, and do you trust it?"):
                declined = True
                continue
        if policy:
            policy.trust()
        else:
            _trust_instructions(path)
        say(f"Trusted {path}, until it changes.")
    return int(declined)


def _project_files(folder: str) -> list[str]:
    instructions = (os.path.join(parent, name) for parent in folders_down_to(folder) for name in _INSTRUCTIONS)
    return [path for path in (project_policy_path(folder), *instructions) if path and os.path.isfile(path)]


def _trust_instructions(path: str) -> None:
    try:
        with Guard() as guard:
            guard.trust_file(path)
    except UnicodeDecodeError:
        raise LongshadowError(f"{path}: not UTF-8 text; save it as UTF-8") from None
