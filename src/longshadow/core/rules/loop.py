"""Calls repeat or cycle with no new result.

A step is stale when the same call gave the same result within the last dozen steps. After three stale steps in a
row the agent is reminded, and after twelve its next repeat asks. Any new result, or a message from you, starts the
count again, so edit-and-test rounds never reach it. Polls and waits count a tenth each.

Look-ups that differ, and all bring the same few words, are counted too: a reminder after 20, and a stop after 100.
A command that only prints its own words counts five.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Kind
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import Rounds

name = "loop"
_REMIND_AT = 3
_STOP_AT = 12
_BARREN_REMIND_AT, _BARREN_STOP_AT = 20, 100


def judge(call: Call, rounds: Rounds, policy: Policy) -> Iterator[Finding]:
    if rounds.stale >= _REMIND_AT and any(call.digest.startswith(digest) for digest, _ in rounds.recent):
        yield Finding(
            name,
            f"{wording.shown_tool(call.tool)} repeats a recent call, and the last several steps brought nothing new. "
            "Try another approach, or say what is in the way.",
            Decision.ASK if rounds.stale >= _STOP_AT else Decision.WARN,
            remedy="Give the agent a hint, or approve the call if it is waiting on purpose.",
            subject=f"repeat {call.digest[:12]}",
        )
    elif rounds.barren >= _BARREN_REMIND_AT and call.effect.kinds <= {Kind.READ, Kind.FETCH, Kind.EXECUTE}:
        yield Finding(
            name,
            "The last many look-ups all found the same, or nothing, whatever they asked. "
            "Try another approach, or say what is in the way.",
            Decision.ASK if rounds.barren >= _BARREN_STOP_AT else Decision.WARN,
            remedy="Give the agent a hint, or approve the call if it must go through them all.",
            subject="barren",
        )
