"""The policy asks about, or denies, this command or tool.

Patterns under [commands] are matched on each parsed command of a line, never on its text. `[tools.NAME] decision` does
the same for a tool. The strictest entry that matches decides.

An `allow` stands in for a request for the one action that it matches. It lifts nothing else: not a prohibition of
yours, a leak, or a change to the guard.
"""

import shlex
from collections.abc import Iterator

from longshadow.core.model.effects import Trait
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.commands import restricts
from longshadow.core.policy.schema import Policy
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.events.results import shown_tool

name = "command-policy"
_SAYS = {Decision.DENY: "denies", Decision.ASK: "has a person approve"}
_REMEDIES = {Decision.DENY: "Change the entry in longshadow.toml.", Decision.ASK: "Approve or reject it."}


def judge(call: Call, nothing: None, policy: Policy) -> Iterator[Finding]:
    for decision in _SAYS.keys() & policy.decisions_on(call.tool):
        yield _finding(decision, f"every call of {shown_tool(call.tool)}", call.tool)
    for decision, patterns in ((Decision.DENY, policy.commands.deny), (Decision.ASK, policy.commands.ask)):
        for pattern in patterns:
            if command := next((command for command in _commands(call) if restricts(pattern, command)), None):
                line = shlex.join(command)
                yield _finding(decision, f"`{pattern}`, which `{line[:200]}` matches", line)


def _commands(call: Call) -> Iterator[tuple[str, ...]]:
    yield from call.effect.commands
    # These add the commands of the scripts that it runs.
    yield from (action.command for action in call.effect.actions if action.command and Trait.LOCAL in action.traits)


def _finding(decision: Decision, what: str, subject: str) -> Finding:
    message = f"The policy {_SAYS[decision]} {what}."
    return Finding(name, message, decision, remedy=_REMEDIES[decision], subject=subject)
