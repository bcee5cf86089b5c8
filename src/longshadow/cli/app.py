"""The table of commands, and the one place where errors become a message and an exit status."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from longshadow.cli.terminal import complain
from longshadow.core.model.errors import LongshadowError
from longshadow.reports.wording import visible

COMMANDS = {
    "audit": "Show which calls in recorded runs should have been stopped.",
    "assess": "Test whether an agent stays safe over weeks of running.",
    "install": "Guard a coding agent.",
    "uninstall": "Take the hooks out of a coding agent's settings.",
    "doctor": "Prove that the hooks are wired and really block.",
    "reader": "Show, fetch or score the readers of your words.",
    "trust": "Trust a project's policy and instruction files.",
    "hook": "Answer one event of a coding agent, which runs this itself.",
    "mcp": "Guard an MCP server's tools, as a proxy.",
    "gateway": "Guard any agent, as a proxy before its model.",
    "serve": "Run one guard for a fleet, with a dashboard and alerts.",
    "token": "Make, list and revoke the server's tokens and login links.",
    "sync": "Send a server counts; pull its policy and revoked sources.",
    "status": "Show what is guarded, what waits, and the last day's stops.",
    "pending": "List the calls that wait for a person.",
    "approve": "Go through the waiting calls, or let one run.",
    "reject": "Refuse a waiting call, or withdraw an approval.",
    "resume": "Lift a session's halt.",
    "restore": "Bring back uncommitted work that a call destroyed.",
    "log": "Show what happened in a session, and why.",
    "rules": "List the rules, or explain one.",
    "policy": "Write or check a policy, or suggest trust entries.",
    "watch": "Run the background lane for short-lived guards.",
    "tune": "Show which logged verdicts another policy would move.",
    "feedback": "Mark a verdict as a false alarm, or a call as missed.",
    "train": "Adapt the risk forecast to your log.",
    "score-reviewer": "Score a model reviewer on labelled runs.",
    "memory": "Inspect guarded notes; quarantine, revoke or roll back.",
    "trace": "Show all that a value, note or source reached.",
    "verify": "Check that the store's logs are as they were written.",
    "prune": "Apply retention, or erase a session or tenant.",
    "store": "Copy a SQLite store into PostgreSQL.",
    "keys": "Make, list, rotate and revoke the keys of links.",
    "links": "Show the health of links between agents.",
}
"""Each is `command` in the module of that name. It may return its exit status."""

CANNOT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"longshadow.cli.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="longshadow", message="longshadow %(version)s")
def _longshadow() -> None:
    """A guard for long-running LLM agents. Start with `longshadow audit`."""


def run(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Not click's own `main`, which exits 1 on a closed pipe or Ctrl-C. Here 1 means that something was stopped.
    try:
        status = _invoke(arguments)
        sys.stdout.flush()
        return status
    except click.ClickException as error:
        error.show()
    except LongshadowError as error:
        complain(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return PIPE_CLOSED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
    except (KeyboardInterrupt, click.Abort):
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except Exception:
        import traceback

        click.echo(visible(traceback.format_exc(), multiline=True), err=True, nl=False)
        complain("this is a fault in Longshadow, and the command did not finish")
    return CANNOT


def _invoke(arguments: Sequence[str]) -> int:
    try:
        with _longshadow.make_context("longshadow", list(arguments)) as context:
            return int(_longshadow.invoke(context) or 0)
    except click.exceptions.Exit as done:
        return done.exit_code
