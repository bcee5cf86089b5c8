"""What the rules need to know of a call. Each query reads shadow memory, and yields plain data."""

from msgspec import Struct

from longshadow.core.model.effects import Action, Target
from longshadow.core.shadow.provenance import Citation
from longshadow.core.shadow.shadow import Shadow


class Traced(Struct, frozen=True):
    """A value in a call, and where it came from."""

    action: Action
    target: Target
    seen: Citation = Citation()


def traced(action: Action, target: Target, shadow: Shadow) -> Traced:
    vouching = shadow.provenance.of(target)
    return Traced(action, target, shadow.provenance.cite(vouching.source, vouching.passage, target.value))
