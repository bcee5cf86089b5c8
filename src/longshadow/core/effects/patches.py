"""The patch format of Codex's `apply_patch`."""

from collections.abc import Callable

from longshadow.core.effects.checks import amending
from longshadow.core.model import limits
from longshadow.core.model.effects import Action, Activity, Target, Trait
from longshadow.core.model.errors import LimitError

_HEADINGS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")


def patch_actions(patch: str, locate: Callable[[str], Target]) -> list[Action]:
    """One action for each file, with the added lines as its content."""
    sections: list[tuple[str, Target, list[str], list[str]]] = []
    for line in patch.split("\n"):
        if line.lstrip().startswith(_HEADINGS):
            heading, _, path = line.partition(":")
            sections.append((heading.split()[1], locate(path.strip()), [], []))
            if len(sections) > limits.TARGETS:
                raise LimitError(f"the patch changes more than {limits.TARGETS:,} files")
        elif sections and line.startswith(("+", "-")):
            (sections[-1][2] if line[0] == "+" else sections[-1][3]).append(line[1:] + "\n")
    actions: list[Action] = []
    for verb, target, added, removed in sections:
        traits = set(amending(target, "".join(removed), "".join(added)).traits) if verb == "Update" else {Trait.LOCAL}
        sources: tuple[Target, ...] = ()
        if verb == "Move" and actions and Trait.AMENDS in actions[-1].traits:
            sources = actions.pop().targets
            traits.add(Trait.MOVES)
        activity = Activity.DELETE if verb == "Delete" else Activity.EDIT
        actions.append(Action(activity, (target,), sources, frozenset(traits), content="".join(added)))
    return actions
