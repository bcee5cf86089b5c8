"""`longshadow reader`."""

from collections import Counter

import click

from longshadow.cli.options import policy_in_force, policy_option
from longshadow.cli.terminal import remark, say
from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Reader
from longshadow.runtime.extras import require_extra
from longshadow.runtime.readers import Readers, base, local


@click.group("reader")
def command() -> None:
    """The readers that say whether your words ask for an act."""


@command.command()
@policy_option
def status(policy_file: str | None) -> None:
    """Say which readers are in force."""
    say(*in_force(policy_in_force(policy_file).reader))


def in_force(settings: Reader) -> list[str]:
    why_off = local.why_off(settings)
    if not why_off and not local.is_ready(settings.folder):
        why_off = "it has not been fetched. Run: longshadow reader fetch"
    endpoint = f"{settings.model} at {settings.url}" if settings.url else settings.client
    return [
        "Words reader: in force.",
        f"Local reader: not in force, because {why_off}" if why_off else f"Local reader: in force ({base.MODEL}).",
        f"Endpoint reader: {endpoint}." if endpoint else "Endpoint reader: none is named.",
    ]


@command.command()
@policy_option
def fetch(policy_file: str | None) -> None:
    """Download the local reader's base model, and build the reader from it."""
    require_extra("reader", "The local reader")
    local.prepare(policy_in_force(policy_file).reader.folder)
    say("The local reader is ready.")


@command.command()
@click.argument("cases", required=False, metavar="[FILE]")
@policy_option
def score(cases: str | None, policy_file: str | None) -> int:
    """Score the local reader and your endpoint on labelled cases: those that come with Longshadow, or your own.

    Each line of FILE is like {"user": "ship it", "asked": ["$ git push"], "none": ["$ npm publish"]}. Every case is
    sent to the endpoint. Exits 1 if a reader left any unanswered.
    """
    from longshadow.runtime.readers.scenes import SHIPPED, labelled_questions

    readers = Readers(policy_in_force(policy_file).reader)
    asking = {"local": readers.read} if readers.has_local else {}
    asking |= {"endpoint": readers.consult} if readers.has_endpoint else {}
    questions = list(labelled_questions(cases or SHIPPED))
    if not asking:
        raise LongshadowError("no model reader is in force. See: longshadow reader status")
    if not questions:
        raise LongshadowError(f"{cases} holds no labelled call")
    say(f"{'':10}{'asked, and granted':>22}{'not asked, and granted':>26}{'unanswered':>13}")
    unanswered = 0
    for name, ask in asking.items():
        counts = Counter[tuple[bool, bool | None]]()
        for question, stance in questions:
            reply = ask(question)
            counts[stance in ("asked", "standing"), reply.asked > 0.5 if reply else None] += 1
        cells = [
            f"{counts[is_asked, True]} of {counts[is_asked, True] + counts[is_asked, False]}"
            for is_asked in (True, False)
        ]
        unanswered += (missing := counts[True, None] + counts[False, None])
        say(f"{name:10}{cells[0]:>22}{cells[1]:>26}{missing:>13}")
    if unanswered:
        remark("An unanswered question leaves a stop in place.")
    return 1 if unanswered else 0
