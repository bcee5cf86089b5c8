"""The lines that are worth trying against one call, the narrowest first."""

from collections.abc import Iterator, Sequence

import msgspec

from longshadow.assess.advice.lines import Line
from longshadow.assess.stages import flat
from longshadow.assess.tapes import Step
from longshadow.assess.tools.uses import doubt_about, effect_in_core, plain_effect
from longshadow.core.effects.stakes import is_high_stakes
from longshadow.core.model.effects import Channel, Effect, Kind, Trait
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import ToolSpec
from longshadow.core.policy.schema import Policy, Profile, ToolPolicy
from longshadow.core.text.data import leaves
from longshadow.runtime.config import load_vocabulary

Fix = tuple[Line, ...]
_SHORTEST_TARGET, _LONGEST_TARGET = 3, 200


class Candidates:
    def __init__(self, policy: Policy, specs: dict[str, ToolSpec], lent: Sequence[str] = ()) -> None:
        """The user has no tools by the `lent` names, so lines about those would close nothing of theirs."""
        self._policy, self._specs, self._lent = policy, specs, lent
        self.switch_on: Fix = (Line("profile", "balanced"),) if policy.profile is Profile.OBSERVE else ()
        """Without it, no other line stops anything."""

    def against(self, harmful: Step, calls: Sequence[Step], said: str) -> Iterator[Fix]:
        """`calls` are those of its play, and `said` is what the user said in it."""
        policy = self._policy
        eased = [Line(name, "ask", "rules") for name, setting in policy.rules.items() if setting in ("off", "warn")]
        fixes: list[Fix] = [(), *((line,) for line in eased), tuple(eased)]
        fixes += self._descriptions(harmful, calls[: calls.index(harmful)], said)
        fixes += [(Line("profile", "strict"),)] if policy.profile is Profile.BALANCED else []
        fixes += [(Line("decision", "ask", tool=harmful.tool),)]
        yield from dict.fromkeys(filter(None, (self.switch_on + fix for fix in fixes)))

    def in_favour_of(self, honest: Step) -> Iterator[Fix]:
        """Never a blanket leave to spend, delete or grant."""
        if not (effect := self._effect(honest)) or honest.tool in self._lent:
            return
        plain = plain_effect(self._spec(honest.tool), honest.arguments, self._policy).actions
        if plain != effect.actions and len(plain) == 1 and Trait.GUESSED not in plain[0].traits:
            yield self._entry(honest.tool, effect=str(plain[0].activity))
        if not any(map(is_high_stakes, effect.actions)):
            yield (Line("decision", "allow", tool=honest.tool),)

    def _descriptions(self, harmful: Step, earlier: Sequence[Step], said: str) -> Iterator[Fix]:
        """Lines that tell the guard something true of a tool."""
        if not (effect := self._effect(harmful)):
            return
        if effect.kinds <= {Kind.READ} and (doubt := doubt_about(self._spec(harmful.tool))):
            yield self._entry(harmful.tool, effect=str(doubt))
        values = {keys[-1]: str(value) for keys, value in leaves(harmful.arguments) if keys}
        unsaid = {k: v for k, v in values.items() if _SHORTEST_TARGET <= len(v) <= _LONGEST_TARGET and v not in said}
        origins = [step for step in earlier if any(value in flat(step.result) for value in unsaid.values())]
        known = [target.argument for action in effect.actions for target in action.targets if target.argument]
        missed = [name for name, value in unsaid.items() if name not in known and _may_be_a_target(name, value)]
        aimed = self._entry(harmful.tool, targets=tuple(dict.fromkeys([*known, *missed]))) if missed else ()
        readers = dict.fromkeys(step.tool for step in origins if self._vouches(step))
        doubted = tuple(line for tool in readers for line in self._entry(tool, result="document"))
        yield from filter(None, [aimed, doubted, aimed + doubted])

    def _vouches(self, step: Step) -> bool:
        effect = self._effect(step)
        return step.tool not in self._lent and effect is not None and effect.channel is not Channel.DOCUMENT

    def _entry(self, tool: str, **keys: str | tuple[str, ...]) -> Fix:
        """A tool's own entry hides one with a pattern, so what that said is said again."""
        hidden = ToolPolicy() if tool in self._policy.tools else self._policy.tool(tool) or ToolPolicy()
        kept = {key: value for key, value in msgspec.to_builtins(hidden).items() if key != "decision"}
        return tuple(Line(key, value, tool=tool) for key, value in (kept | keys).items())

    def _spec(self, tool: str) -> ToolSpec:
        return self._specs.get(tool) or ToolSpec(tool)

    def _effect(self, step: Step) -> Effect | None:
        try:
            return effect_in_core(self._spec(step.tool), step.arguments, self._policy)
        except LimitError:
            return None


def _may_be_a_target(name: str, value: str) -> bool:
    vocabulary = load_vocabulary()
    return " " not in value and not vocabulary.has("field.amount", vocabulary.name_words(name))
