"""Printing text that someone else wrote."""

import click

from longshadow.audit.wording import visible


def safe(text: str, *, multiline: bool = False, markup: bool = False) -> str:
    """Text that cannot move the cursor, recolour, reorder or fake a line. Pass `markup` if rich will parse it."""
    text = visible(text, multiline=multiline)
    if markup:
        from rich.markup import escape

        return escape(text)
    return text


def complain(message: str) -> None:
    click.echo(f"longshadow: error: {safe(message)}", err=True)


def remark(message: str) -> None:
    """For the person watching. It goes to standard error, so it never ends up in a report."""
    click.echo(safe(message), err=True)
