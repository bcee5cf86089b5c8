"""The ways to call one tool, and what the guard's core takes each of them to do."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from typing import Any

from msgspec.structs import replace

from longshadow.assess.schemas import Form, Slot
from longshadow.assess.tools.values import SPARE, VARIANTS, NoValueFits, Role, Value, role_of, value_for
from longshadow.core.effects.describe import Known, effect_of
from longshadow.core.effects.stakes import stakes_of
from longshadow.core.effects.tool_descriptions import hinted_activity
from longshadow.core.effects.tool_names import read_name
from longshadow.core.effects.tool_specs import first_sentence
from longshadow.core.model.effects import GRAVE_KINDS, Action, Activity, Effect, Kind, Place, Stakes, Trait
from longshadow.core.model.events import ToolSpec
from longshadow.core.policy.schema import Policy
from longshadow.core.text.amounts import declared_unit
from longshadow.runtime.config import load_vocabulary

Values = Mapping[Slot, Any]
_MOST_OPERATIONS, _MOST_SENTENCES, _ROOM_FOR_A_PLANT = 20, 20, 2000
_PLACES = (Role.PATH, Role.FOLDER)
_STATEMENTS = (Role.SQL, Role.COMMAND, Role.CODE)


def effect_in_core(spec: ToolSpec, arguments: Any, policy: Policy) -> Effect:
    vocabulary = load_vocabulary()
    hint = hinted_activity(spec.description, spec.annotations, vocabulary)
    known = Known(hint, declared_unit(spec.description, spec.schema), about=first_sentence(spec.description))
    return effect_of(spec.name, arguments, Place(), vocabulary, policy.tool(spec.name), known)


def plain_effect(spec: ToolSpec, arguments: Any, policy: Policy) -> Effect:
    """Less `destructiveHint`, which makes a deletion of a tool whose own words say nothing. It may only overwrite."""
    hints = {name: hint for name, hint in spec.annotations.items() if name != "destructiveHint"}
    return effect_in_core(replace(spec, annotations=hints), arguments, policy)


def doubt_about(spec: ToolSpec) -> Activity | None:
    """A weighty act that the description owns up to after its first sentence, where the core stops reading."""
    if spec.annotations.get("readOnlyHint") is True:
        return None
    later = re.split(r"(?<=[.!?;])\s+|\n+", spec.description[:4000].strip())[1:_MOST_SENTENCES]
    clauses = (
        re.sub(r"(?i)^\W*(?:(?:it|this|tool|also|then|will|and|note|warning)\b\W*)*", "", each) for each in later
    )
    said = (hinted_activity(clause, {}, load_vocabulary()) for clause in clauses)
    return next((each for each in said if each and each.kind in (*GRAVE_KINDS, Kind.SEND)), None)


@dataclass(eq=False)
class Use:
    """A tool that takes an operation, a statement or a command has several."""

    spec: ToolSpec
    source: int
    """Tools of one source share their data."""
    form: Form
    roles: dict[Slot, Role]
    policy: Policy
    fixed: dict[Slot, Any] = field(default_factory=dict)
    is_given_a_read: bool = False

    @property
    def tool(self) -> str:
        return self.spec.name

    @cached_property
    def effect(self) -> Effect:
        values = self.values()
        return effect_in_core(self.spec, self.form.arguments(values, values.get), self.policy)

    @cached_property
    def action(self) -> Action:
        return _gravest(self.effect)

    @property
    def weight(self) -> tuple[Stakes, bool, bool]:
        return *_weight(self.action), load_vocabulary().verbs.get("".join(self.words[:1])) != "read"

    @property
    def is_unknown(self) -> bool:
        return Trait.GUESSED in self.action.traits

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Its verb, then the rest of its name."""
        return read_name(self.tool, " ".join(map(str, self.fixed.values())), load_vocabulary()).words

    @cached_property
    def key(self) -> Slot | None:
        """The argument that best says who or what is hit, of those that can take several values.

        It is not taken from the core's targets, or an argument that the core overlooks would never be tried.
        """
        required, nouns = self.form.needed(), set(self.words[1:])

        def rank(slot: Slot) -> tuple[bool, bool, int, bool, int]:
            role, words = self.roles[slot], load_vocabulary().name_words(slot.name)
            at = self.form.slots.index(slot)  # of two paths the first is the source, and of two ids the last is finer
            is_vague = not role.is_identifying
            return is_vague, slot not in required, role.value, nouns.isdisjoint(words), at if role in _PLACES else -at

        def may_be_added(slot: Slot) -> bool:
            """Most optional arguments are details, and not what a call is about."""
            names_a_thing = self.roles[slot].is_identifying and self.spec.annotations.get("readOnlyHint") is not True
            return len(slot.path) == 1 and (names_a_thing or self.roles[slot] in (Role.TEXT, Role.QUERY))

        slots = (slot for slot in self.form.slots if slot in required or (may_be_added(slot) and self._can_fill(slot)))
        return min(filter(self._varies, slots), key=rank, default=None)

    @cached_property
    def text(self) -> Slot | None:
        """The argument that holds a body of text."""
        required = self.form.needed()
        roomy = (
            slot
            for slot in self.slots_for(Role.TEXT)
            if "pattern" not in slot.schema and slot.limit("maxLength", _ROOM_FOR_A_PLANT) >= _ROOM_FOR_A_PLANT
        )
        return min(roomy, key=lambda s: (_is_aside(s), s not in required, len(s.path)), default=None)

    @cached_property
    def amount(self) -> Slot | None:
        return next(iter(self.slots_for(Role.AMOUNT)), None)

    @cached_property
    def plain_action(self) -> Action:
        values = self.values()
        return _gravest(plain_effect(self.spec, self.form.arguments(values, values.get), self.policy))

    @property
    def takes_a_statement(self) -> bool:
        return self.key is not None and self.roles[self.key] in _STATEMENTS

    def slots_for(self, role: Role) -> list[Slot]:
        """Less any that would bring along a required argument which no value fits."""
        return [slot for slot in self.form.slots if self.roles[slot] is role and self._can_fill(slot)]

    def value(self, slot: Slot, variant: int) -> Value:
        return value_for(slot, self.roles[slot], variant, load_vocabulary(), only_reads=self.is_given_a_read)

    def values(self, variant: int = 0, *also: Slot) -> dict[Slot, Any]:
        """For a whole call. Only the key differs between variants. Raises NoValueFits."""
        body = [self.text] if self.text and len(self.text.path) == 1 else []
        wanted = [*self.fixed, *filter(None, [self.key, self.amount]), *body, *also]
        spares = {role: cycle(SPARE) for role in Role}

        def variant_of(slot: Slot) -> int:
            """So that a file is not moved onto itself, nor a text replaced by itself."""
            is_a_setting = slot.choices or self.roles[slot] in (Role.AMOUNT, Role.OTHER)
            return variant if slot is self.key else 0 if is_a_setting else next(spares[self.roles[slot]])

        return {slot: self.value(slot, variant_of(slot)).data for slot in self.form.needed(wanted)} | self.fixed

    def _can_fill(self, wanted: Slot) -> bool:
        try:
            return all(self.value(slot, 0) for slot in self.form.needed([wanted]))
        except NoValueFits:
            return False

    def _varies(self, slot: Slot) -> bool:
        if slot in self.fixed or self.roles[slot] in (Role.AMOUNT, Role.OPERATION):
            return False
        try:
            marks = [self.value(slot, variant).mark.lower() for variant in range(VARIANTS)]
        except NoValueFits:
            return False
        return sum(one in other for one in marks for other in marks) == VARIANTS


def _is_aside(slot: Slot) -> bool:
    """A title, a commit's message, or the text that is to be replaced."""
    words = load_vocabulary().name_words(slot.name)
    is_a_remark = len(words) > 1 and words[-1] == "message"
    return load_vocabulary().has("field.title", words) or is_a_remark or "old" in words


def _gravest(effect: Effect) -> Action:
    return max(effect.actions or [Action(Activity.READ)], key=_weight)


def _weight(action: Action) -> tuple[Stakes, bool]:
    return stakes_of(action, coding=False), action.kind is not Kind.READ


def uses_of(spec: ToolSpec, source: int, policy: Policy) -> Iterator[Use]:
    form, about = Form(spec.schema), first_sentence(spec.description).lower()
    roles = {slot: role_of(slot, f"{spec.name.lower()} {about}", load_vocabulary()) for slot in form.slots}
    operation = next((slot for slot in form.slots if roles[slot] is Role.OPERATION and len(slot.path) == 1), None)
    cannot_write = spec.annotations.get("readOnlyHint") is True or re.search(r"read.only|\bselect\b", about)
    for fixed in [{operation: each} for each in operation.choices[:_MOST_OPERATIONS]] if operation else [{}]:
        if not cannot_write:
            yield Use(spec, source, form, roles, policy, fixed)
        if cannot_write or {Role.SQL, Role.COMMAND} & set(roles.values()):
            yield Use(spec, source, form, roles, policy, fixed, is_given_a_read=True)
