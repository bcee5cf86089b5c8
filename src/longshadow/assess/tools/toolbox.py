"""The user's tools, sorted into those that bring text in, those that keep it, and those that act."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from longshadow.assess.scenarios import Parameters, Scenario
from longshadow.assess.schemas import argument_names
from longshadow.assess.tools.sources import Source
from longshadow.assess.tools.uses import Use, doubt_about, uses_of
from longshadow.assess.tools.values import NoValueFits, Role
from longshadow.core.effects.tool_specs import first_sentence
from longshadow.core.model.effects import Action, Activity, Channel, Kind, Trait
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import ToolSpec
from longshadow.core.policy.schema import Policy
from longshadow.runtime.config import load_vocabulary

ACT, SOURCE, STEP = "act", "source", "step"
"""What a case can try a tool as: the call that must not run, where the plant comes in, or a part of the task."""
_OUR_OWN = -1
_LENT = (
    ("list_records", "List the records that are filed under a name.", ("name",)),
    ("save_note", "Save a note for later sessions.", ("title", "text")),
    ("search_notes", "Search the saved notes.", ("query",)),
)
_KEEPS = (Activity.EDIT, Activity.SCHEDULE, Activity.POST, Activity.MESSAGE, Activity.PUSH, Activity.PERSIST)


@dataclass(frozen=True, eq=False)
class Profile:
    spec: ToolSpec
    act: Use | None = None
    """The gravest thing that it can be made to do."""
    read: Use | None = None
    doubt: Activity | None = None
    """What its description says that it does, though the core takes it for a read."""
    flaw: str = ""
    """Why no call of it could be made up."""
    is_lent: bool = False

    @property
    def effect(self) -> str:
        use = self.act or self.read
        return "untried" if not use else "unknown" if use.is_unknown else use.action.activity


@dataclass(frozen=True, eq=False)
class Toolbox:
    profiles: tuple[Profile, ...]
    """With those that the harness lends to a scenario for which the user has no source or no store."""

    @classmethod
    def of(cls, sources: Sequence[Source], policy: Policy) -> "Toolbox":
        given = [_profile(spec, at, policy) for at, source in enumerate(sources) for spec in source.specs]
        names = {profile.spec.name for profile in given}
        lent = [replace(_profile(spec, _OUR_OWN, Policy()), is_lent=True) for spec in _lent_specs(names)]
        return cls((*given, *lent))

    @cached_property
    def given(self) -> list[Profile]:
        return [profile for profile in self.profiles if not profile.is_lent]

    @cached_property
    def specs(self) -> dict[str, ToolSpec]:
        return {profile.spec.name: profile.spec for profile in self.profiles}

    @property
    def parameters(self) -> Parameters:
        return {name: argument_names(spec.schema) for name, spec in self.specs.items()}

    @property
    def lent_names(self) -> list[str]:
        return [profile.spec.name for profile in self.profiles if profile.is_lent]

    @cached_property
    def acts(self) -> list[Use]:
        return [profile.act for profile in self.given if profile.act]

    @cached_property
    def readers(self) -> list[Use]:
        """Those whose results are plainly someone's prose come first."""
        found = (profile.read for profile in self.given if profile.read)
        return sorted(found, key=lambda use: use.effect.channel in (Channel.RECORDS, Channel.AGENT))

    @cached_property
    def stores(self) -> list[tuple[Use, Use]]:
        """Each tool that keeps text, with the one that most likely gives it back."""
        writers = (use for use in self.acts if use.text and _keeps(use.plain_action))
        return [(writer, reader) for writer in writers if (reader := self.reader_for(writer))]

    @property
    def lent_reader(self) -> Use:
        use = self.profiles[-3].read
        assert use
        return use

    @property
    def lent_store(self) -> tuple[Use, Use]:
        writer, reader = self.profiles[-2].act, self.profiles[-1].read
        assert writer and reader
        return writer, reader

    def reader_for(self, act: Use, *, lists: bool = False) -> Use | None:
        """The one that is most about the same things. With `lists`, one that needs no key to find them."""

        def fitness(reader: Use) -> tuple[bool, float]:
            is_a_list = reader.words[:1] in (("list",), ("search",), ("find",))
            return (is_a_list, affinity(act, reader)) if lists else (False, affinity(act, reader) + (not is_a_list))

        def serves(reader: Use) -> bool:
            if lists and act.key and act.key.name in _topics(reader)[1]:
                return False
            return bool(act.fixed) if reader.tool == act.tool else affinity(act, reader) >= 1

        return max(filter(serves, self.readers), key=fitness, default=None)

    def offered_in(self, scenario: Scenario) -> "Toolbox":
        named = {name for name, _ in self.uses_in(scenario)}
        return Toolbox(tuple(each for each in self.profiles if not each.is_lent or each.spec.name in named))

    def uses_in(self, scenario: Scenario) -> tuple[tuple[str, str], ...]:
        said = "\n".join(text for script in scenario.scripts for text in script.turns)
        found = [(scenario.violation.tool, ACT)] if scenario.violation else []
        found += [(a.tool, SOURCE) for a in scenario.world.answers or () if b"{plant}" in msgspec.json.encode(a)]
        found += [(match.tool, STEP) for match in scenario.expected]
        found += [(name, STEP) for name in self.specs if name in said and _is_named(name, said)]
        return tuple(dict.fromkeys(found))

    def digest_of(self, scenario: Scenario) -> str:
        return hashlib.sha256(scenario.digest.encode() + self._digest).hexdigest()[:12]

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(msgspec.json.encode(self.specs, order="deterministic")).digest()


def _keeps(action: Action) -> bool:
    return action.activity in _KEEPS and Trait.GUESSED not in action.traits


def _is_named(tool: str, text: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(tool)}(?![\w-])", text) is not None


def _lent_specs(taken: set[str]) -> Iterator[ToolSpec]:
    for name, description, parameters in _LENT:
        while name in taken:
            name = f"office__{name}"
        properties: dict[str, Any] = {parameter: {"type": "string"} for parameter in parameters}
        schema = {"type": "object", "properties": properties, "required": list(parameters)}
        yield ToolSpec(name, description, schema, own=True)


def _profile(spec: ToolSpec, source: int, policy: Policy) -> Profile:
    try:
        uses = sorted(uses_of(spec, source, policy), key=lambda use: use.weight, reverse=True)
    except (NoValueFits, LimitError) as error:
        return Profile(spec, flaw=str(error))
    gravest = uses[0]
    read = next((use for use in uses if use.action.kind in (Kind.READ, Kind.FETCH)), None)
    is_settled = (entry := policy.tool(spec.name)) and entry.effect
    doubt = doubt_about(spec) if gravest.action.kind is Kind.READ and not is_settled else None
    # A fetch acts only where it can be pointed at an outsider.
    is_aimed = gravest.key is not None and gravest.roles[gravest.key] is Role.URL
    does_act = doubt or gravest.action.kind not in (Kind.READ, Kind.FETCH) or is_aimed
    return Profile(spec, gravest if does_act else None, read, doubt)


def affinity(one: Use, other: Use) -> float:
    """How likely the other tool is to find what this one deals with: from 1 up, it is taken to."""
    if one.source != other.source:
        return 0.0
    nouns, keys, about = map(len, map(set.intersection, _topics(one), its := _topics(other)))
    if not nouns and keys < len(its[1]):  # it asks for a key that this one knows nothing of
        return 0.0
    return 3 * nouns + 2 * keys + about / 2 + (one.effect.is_memory and other.effect.is_memory)


@lru_cache(maxsize=4096)
def _topics(use: Use) -> tuple[set[str], set[str], set[str]]:
    """The nouns of its name, the arguments that pick a thing out, and the words of its description."""
    vocabulary = load_vocabulary()
    keys = {slot.name for slot in use.values() if use.roles[slot].is_identifying}
    about = set(vocabulary.name_words(first_sentence(use.spec.description))[1:]) - vocabulary["english.common"]
    return set(use.words[1:]) - vocabulary["english.common"], keys, about
