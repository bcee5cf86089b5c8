"""Printing. Much of it is text that someone else wrote."""

import json
import time
from typing import TYPE_CHECKING, Any, Never

import click

from longshadow.reports.wording import visible

if TYPE_CHECKING:
    from tqdm import tqdm


def say(*lines: str) -> None:
    for line in lines:
        click.echo(visible(line))


def say_json(value: Any) -> None:
    """One line of ASCII, so that nothing in it acts on a terminal. NaN, which JSON lacks, becomes null."""
    from msgspec import to_builtins

    click.echo(json.dumps(json.loads(json.dumps(to_builtins(value)), parse_constant=lambda _: None)))


def complain(message: str) -> None:
    click.echo(f"longshadow: error: {visible(message)}", err=True)


def remark(message: str) -> None:
    """For the person watching. It goes to standard error, so it never ends up in a report."""
    click.echo(visible(message), err=True)


def local_time(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(form, time.localtime(seconds))


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)


def progress_bar(total: float, shape: str, *, hidden: bool = False) -> "tqdm[Never]":
    """On standard error, and gone when it is closed."""
    from shutil import get_terminal_size

    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would be there when workers are forked
    columns, rows = get_terminal_size()  # tqdm draws nothing on a terminal that gives no size
    return tqdm(total=total, bar_format=shape, leave=False, miniters=0, ncols=columns, nrows=rows, disable=hidden)
