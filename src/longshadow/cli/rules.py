"""`longshadow rules`."""

import inspect
import shutil
import textwrap

import click

from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.parse import suggestion
from longshadow.reports.manuals import MANUALS, OF_THE_JUDGE, summary_of


@click.command("rules")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the rules, or explain the one named."""
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 100)
    if name is None:
        _list("Rules", [each for each in MANUALS if each not in OF_THE_JUDGE], width)
        _list("Other findings, which a policy cannot switch off", list(OF_THE_JUDGE), width)
        click.echo("`longshadow rules NAME` says more.")
    elif name in MANUALS:
        click.secho(name, bold=True)
        for paragraph in inspect.cleandoc(MANUALS[name]).split("\n\n"):
            click.echo("\n" + textwrap.fill(paragraph, width, break_on_hyphens=False))
    else:
        raise LongshadowError(f"there is no rule {name!r}. {suggestion(name, MANUALS)}")


def _list(title: str, names: list[str], width: int) -> None:
    click.secho(title, bold=True)
    for name in names:
        lead = f"  {name:{max(map(len, MANUALS))}}  "
        click.echo(textwrap.fill(summary_of(name), width, initial_indent=lead, subsequent_indent=" " * len(lead)))
    click.echo()
