"""Each action's situation, from a look at the world and from the ledger."""

from longshadow.model.effects import Effect
from longshadow.model.lookups import Outside
from longshadow.shadow.memory import Shadow


def situated(effect: Effect, shadow: Shadow, outside: Outside) -> Effect:
    return effect
