"""Looking at the machine that a call would run on. Nothing from the repository is run."""

from longshadow.model.lookups import Probe, Sight


def look(probe: Probe) -> Sight:
    """Never raises."""
    return Sight(failed=True)
