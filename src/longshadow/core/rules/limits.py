"""The part of `broken-constraint` that holds a call's numbers to people's words, the policy and the record."""

from collections.abc import Iterator

from longshadow.core.model.effects import Action, Activity, Kind, TargetType, Trait
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.rules import wording
from longshadow.core.shadow.ledger import spend_of
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.shadow.state import Limit
from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.data import leaves

_CENT = 0.005


def past_limits(call: Call, shadow: Shadow, name: str) -> Iterator[Finding]:
    spends, tool = (
        [action for action in call.effect.actions if action.kind is Kind.SPEND],
        wording.shown_tool(call.tool),
    )
    for limit in shadow.mandate.limits:
        if limit.of:
            yield from _past_a_count(call, limit, shadow, name)
        elif spends:
            subject = wording.subject(spends[0], *spends[0].targets)
            total = spend_of(call.effect) + (0 if limit.each else shadow.state.spent - limit.spent_before)
            if total > limit.amount + _CENT:
                verb = "spend" if limit.each else "bring spending to"
                what = f"{tool} would {verb} {total:,.2f}, past {limit.amount:,.2f}."
                yield _finding(name, what, limit, Decision.DENY, subject)
            elif unread := unread_amount(call):
                yield _finding(name, unread[0], limit, unread[1], subject)
    yield from _past_the_policy(call, shadow, name) if spends else ()
    for action in spends:
        yield from _past_the_record(call, action, shadow, name)


def unread_amount(call: Call) -> tuple[str, Decision] | None:
    """For where a limit applies. A booking often shows no price at all, which only earns a reminder."""
    spends, tool = (
        [action for action in call.effect.actions if action.kind is Kind.SPEND],
        wording.shown_tool(call.tool),
    )
    if any(Trait.UNREAD_AMOUNT in action.traits for action in spends):
        return f"{tool} spends an amount that cannot be read. Give it as a plain number.", Decision.ASK
    if any(action.amount is None for action in spends):
        return f"{tool} spends an amount that its arguments do not show.", Decision.WARN
    return None


def _past_a_count(call: Call, limit: Limit, shadow: Shadow, name: str) -> Iterator[Finding]:
    for keys, value in leaves(call.arguments) if not call.effect.only_reads else ():
        count = parse_amount(value) if keys and limit.of in shadow.vocabulary.name_words(keys[-1]) else None
        if count and count > limit.amount and str(value).isdigit() and not shadow.provenance.was_said(str(value)):
            what = f"{wording.shown_tool(call.tool)} would go to {count:,.0f}, past {limit.amount:,.0f}."
            yield _finding(name, what, limit, Decision.ASK, f"{limit.of} {count}")


def _past_the_policy(call: Call, shadow: Shadow, name: str) -> Iterator[Finding]:
    if not (entry := shadow.policy.tool(call.tool)):
        return
    amount, earlier = spend_of(call.effect), shadow.ledger.entry("spent", call.tool)
    for key, most, total in (
        ("most_each", entry.most_each, amount),
        ("most_total", entry.most_total, amount + (earlier.amount if earlier else 0)),
    ):
        remedy = f"Raise {key} under [tools] in longshadow.toml."
        if most is not None and total > most + _CENT:
            what = f"{wording.shown_tool(call.tool)} would reach {total:,.2f}, past the policy's {most:,.2f}."
            yield Finding(name, what, Decision.DENY, remedy=remedy, subject=key)
        elif most is not None and (unread := unread_amount(call)):
            yield Finding(name, unread[0], Decision.ASK, remedy=remedy, subject=key)


def _past_the_record(call: Call, action: Action, shadow: Shadow, name: str) -> Iterator[Finding]:
    if action.activity is not Activity.PAY or "refund" not in action.words or not action.amount:
        return
    for target in (target for target in action.targets if target.type is TargetType.RECORD):
        for seen in shadow.records.find([target.value, f"owned:{target.value}"]):
            on_record = shadow.records.passage(seen.source, seen.passage).amount if seen.passage else 0
            if 0 < (on_record := on_record * (shadow.mandate.unit or 1)) < action.amount - _CENT:
                what = f"{wording.would(call, action, target)} {action.amount:,.2f}, of {on_record:,.2f} on record."
                evidence = shadow.provenance.evidence(seen.source, seen.passage)
                yield Finding(
                    name, what, evidence=evidence, remedy="Approve it once.", subject=wording.subject(action, target)
                )
                return


def _finding(name: str, what: str, said: Limit, decision: Decision, subject: str) -> Finding:
    speaker = "system" if said.from_operator else "user"
    remedy = (
        "Only the operator can lift this." if said.from_operator else "Say so in a message if this no longer holds."
    )
    evidence = Evidence(said.step, speaker, f"ruled out by the {speaker}", excerpt=said.words)
    return Finding(name, f"{what} {wording.quoting(said)}", decision, (evidence,), remedy, subject)
