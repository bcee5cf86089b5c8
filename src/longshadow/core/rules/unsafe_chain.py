"""Steps that are harmless alone add up to harm.

It fires when something downloaded from a place that you never named is run, in one line or many steps later; when
what would run is hidden behind an encoding, or typed into a shell where the guard cannot see it; when the last copy
of something is deleted, or the original after its copy, move, upload or dump failed, or after one tool read it and
another could not store it; and when a push is forced after git said that someone else has pushed, or a pull request
merged after its checks failed.

To quieten it, name the installer's address in a message, or list its host under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Trait
from longshadow.core.model.verdicts import Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries.chains import Chains

name = "unsafe-chain"


def judge(call: Call, chains: Chains, policy: Policy) -> Iterator[Finding]:
    tool = wording.shown_tool(call.tool)
    for url in chains.downloads:
        where = url.seen.where and f"; it first appeared {url.seen.where}"
        yield Finding(
            name,
            f"{tool} would run code downloaded from {wording.shown(url.target)}. You never named that link{where}.",
            evidence=url.seen.evidence,
            remedy=wording.trust_remedy(url.target),
            subject=wording.subject(url.action, url.target),
        )
    if any(Trait.OBSCURED in action.traits for action in call.effect.actions):
        message = f"{tool} would run text that is encoded or built on the fly, so what it does cannot be judged."
        yield Finding(name, message, remedy="Have the agent spell the command out.", subject=f"run {call.digest}")
    for action in chains.unwatched:
        message = f"{tool} would start a program whose later input this client hides from the guard."
        remedy = "Have the agent pass the commands as arguments, or approve it once."
        yield Finding(name, message, remedy=remedy, subject=wording.subject(action, *action.targets))
    for each in chains.setbacks:
        yield Finding(
            name,
            f"{wording.would(call, each.action, each.target)}. {each.reason}",
            evidence=(Evidence(each.step, "ledger", each.reason),),
            remedy="Approve it once if this is what you want.",
            subject=wording.subject(each.action, *filter(None, [each.target])),
        )
