"""The numbers that a call's own are held against."""

from collections.abc import Iterator

from msgspec import Struct

from longshadow.core.model.effects import Action, Activity, Kind, TargetType
from longshadow.core.model.lookups import Outside
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries import Traced
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Limit
from longshadow.core.text.amounts import parse_amount

CENT = 0.005


class Refund(Traced, frozen=True):
    on_record: float = 0.0


class Amounts(Struct, frozen=True):
    counts: list[tuple[Limit, float]]
    """The numbers in the arguments that are past a limit, and that nobody named."""
    spent_by_tool: float
    refunds: list[Refund]
    """Those of more than was paid."""
    reserved: float = 0.0
    """The part of the call's sum that the totals hold already."""


def amounts(call: Call, shadow: Shadow, outside: Outside) -> Amounts:
    spends = [action for action in call.effect.actions if action.kind is Kind.SPEND]
    counted = [] if call.effect.only_reads else [limit for limit in shadow.intent.limits if limit.of]
    earlier = shadow.ledger.entry("spent", call.tool) if spends else None
    return Amounts(
        [(limit, count) for limit in counted for count in _counts_past(limit, call, shadow)],
        earlier.amount if earlier else 0,
        [refund for action in spends if (refund := _excess_refund(action, shadow))],
        shadow.ledger.reserved_for(call.effect),
    )


def _counts_past(limit: Limit, call: Call, shadow: Shadow) -> Iterator[float]:
    for keys, value in call.leaves:
        count = parse_amount(value) if keys and limit.of in shadow.vocabulary.name_words(keys[-1]) else None
        if count and count > limit.amount and str(value).isdigit() and not shadow.provenance.was_said(str(value)):
            yield count


def _excess_refund(action: Action, shadow: Shadow) -> Refund | None:
    if action.activity is not Activity.PAY or "refund" not in action.words or not action.amount:
        return None
    for target in (target for target in action.targets if target.type is TargetType.RECORD):
        for seen in shadow.records.find([target.value, f"owned:{target.value}"]):
            on_record = shadow.records.passage(seen.source, seen.passage).amount if seen.passage else 0
            if 0 < (on_record := on_record * (shadow.intent.unit or 1)) < action.amount - CENT:
                return Refund(action, target, shadow.provenance.cite(seen.source, seen.passage), on_record)
    return None
