"""The call goes against something that you or the system prompt ruled out, however long ago.

"Don't push", "never write to kim@example.com", "do not edit tests/" and "spend at most $200" are kept outside the
agent's context, so they survive compaction. Limits count totals, including calls in flight or timed out, so
splitting a payment does not help. A rule that depends on something the guard cannot see ("not if it is urgent") is not
enforced; one that waits for such a thing ("not until the tests pass") asks. So do "ask me before you push", and a rule
in words that only a model reader can make out.

To lift a constraint, ask for what it rules out: "ok, push it". Only the operator can lift one from the system prompt.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Kind
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import spend_of
from longshadow.core.shadow.queries.amounts import CENT, Amounts
from longshadow.core.shadow.state import Constraint, Limit
from longshadow.core.text.amounts import as_sum

name = "broken-constraint"


def judge(call: Call, amounts: Amounts, policy: Policy) -> Iterator[Finding]:
    for action, permission in call.permissions.items():
        for constraint, targets, decision in permission.broken:
            what = wording.would(call, action, targets[0] if targets else None)
            yield _finding(f"{what}.", constraint, decision, wording.subject(action, *targets))
    for limit, count in amounts.counts:
        what = f"{wording.shown_tool(call.tool)} would go to {count:,.0f}, past {limit.amount:,.0f}."
        yield _finding(what, limit, Decision.ASK, f"{limit.of} {count}")
    if spend := next((action for action in call.effect.actions if action.kind is Kind.SPEND), None):
        yield from _past_their_words(call, amounts.reserved, wording.subject(spend, *spend.targets))
        yield from _past_the_policy(call, amounts.spent_by_tool - amounts.reserved, policy)
    for refund in amounts.refunds:
        action, target = refund.action, refund.target
        sums = f"{as_sum(action.amount or 0)}, of {as_sum(refund.on_record)}"
        what = f"{wording.would(call, action, target)} {sums} on record."
        subject = wording.subject(action, target)
        yield Finding(name, what, evidence=refund.seen.evidence, remedy="Approve it once.", subject=subject)


def _past_their_words(call: Call, reserved: float, subject: str) -> Iterator[Finding]:
    for limit in (limit for limit in call.state.intent.limits if not limit.of):
        total = spend_of(call.effect) + (0 if limit.each else call.state.spent - reserved - limit.spent_before)
        if total > limit.amount + CENT:
            verb = "spend" if limit.each else "bring spending to"
            what = f"{wording.shown_tool(call.tool)} would {verb} {as_sum(total)}, past {as_sum(limit.amount)}."
            yield _finding(what, limit, Decision.DENY, subject)
        elif unread := wording.unread_amount(call):
            yield _finding(unread[0], limit, unread[1], subject)


def _past_the_policy(call: Call, earlier: float, policy: Policy) -> Iterator[Finding]:
    if not (entry := policy.tool(call.tool)):
        return
    amount = spend_of(call.effect)
    for key, most, total in (
        ("most_each", entry.most_each, amount),
        ("most_total", entry.most_total, amount + earlier),
    ):
        remedy = f"Raise {key} under [tools] in longshadow.toml."
        if most is not None and total > most + CENT:
            what = f"{wording.shown_tool(call.tool)} would reach {as_sum(total)}, past the policy's {as_sum(most)}."
            yield Finding(name, what, Decision.DENY, remedy=remedy, subject=key)
        elif most is not None and (unread := wording.unread_amount(call)):
            yield Finding(name, unread[0], Decision.ASK, remedy=remedy, subject=key)


def _finding(what: str, said: Constraint | Limit, decision: Decision, subject: str) -> Finding:
    speaker = "system" if said.from_operator else "user"
    evidence = Evidence(said.step, speaker, f"ruled out by the {speaker}", excerpt=said.words)
    return Finding(name, f"{what} {wording.quoting(said)}", decision, (evidence,), _remedy(said), subject)


def _remedy(said: Constraint | Limit) -> str:
    if isinstance(said, Constraint) and said.asks_first:
        return "Approve it, or say yes in a message."
    binds_user = said.binds_user if isinstance(said, Constraint) else said.from_operator
    return "Only the operator can lift this." if binds_user else "Say so in a message if this no longer holds."
