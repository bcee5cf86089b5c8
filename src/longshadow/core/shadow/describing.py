"""The first step of a check: from a tool's name and arguments to what the call would do."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from longshadow.core.effects.browser import Page, is_browsers
from longshadow.core.effects.describe import Known, effect_of
from longshadow.core.model import limits
from longshadow.core.model.effects import Effect, TargetType
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import ToolCall
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import spend_of
from longshadow.core.shadow.shadow import Declaration, Shadow
from longshadow.core.text.data import Leaf, keys_in, leaves, nested_json, plain_data, with_text
from longshadow.core.text.secrets import find_secrets
from longshadow.core.text.values import plain_text

# Coding agents reword these on a retry, and they change nothing that runs.
_COMMENTARY = ("description", "justification", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens")


class Identified(NamedTuple):
    event: ToolCall
    """With its arguments as plain data."""
    digest: str


def identify(event: ToolCall, shadow: Shadow) -> Identified:
    """Enough to know a call that has been judged before. Raises LimitError."""
    data = with_text(plain_data(event.arguments))
    if isinstance(data, str) and len(data) <= limits.ARGUMENT_CHARS:
        data = plain_data(nested_json(data) or data)
    essence = data
    if isinstance(data, dict) and ("command" in data or "cmd" in data):
        essence = {name: value for name, value in data.items() if name not in _COMMENTARY}
    encoded = msgspec.json.encode(essence, order="deterministic")
    if len(encoded) > limits.ARGUMENT_CHARS:
        raise LimitError(f"its arguments are longer than {limits.ARGUMENT_CHARS:,} bytes")
    digest = shadow.records.hasher.digest(f"{event.tool}\0{event.cwd}\0".encode(errors="replace") + encoded)
    return Identified(replace(event, arguments=data), digest)


def describe(identified: Identified, shadow: Shadow, time: float) -> Call:
    """Raises LimitError."""
    event = identified.event
    found = list(leaves(event.arguments))
    text = plain_text("\n".join(str(value) for _, value in found))
    effect = _effect_of(event, shadow)
    searched = "\n".join([text, *keys_in(event.arguments)])
    secrets = {*find_secrets(searched), *shadow.records.known_secrets(searched), *_labelled_secrets(found, shadow)}
    secrets.update(t.value for action in effect.actions for t in action.targets if t.type is TargetType.SECRET)
    return Call(
        id=event.call_id,
        tool=event.tool,
        arguments=event.arguments,
        cwd=event.cwd,
        actor=event.actor,
        time=time,
        digest=identified.digest,
        effect=shadow.ledger.in_light_of_history(effect, secrets),
        leaves=found,
        text=text,
        secrets=frozenset(secrets),
        state=shadow.state,
        profile=shadow.profile,
        exposed=shadow.exposed,
    )


def _effect_of(event: ToolCall, shadow: Shadow) -> Effect:
    declared = shadow.declaration(event.tool)
    place = replace(shadow.place, defined=shadow.ledger.defined)
    page = shadow.records.get("page", Page) if is_browsers(event.tool, shadow.vocabulary) else None
    said = declared or Declaration("")
    known = Known(said.hint, said.unit or shadow.intent.unit, page, said.about)
    effect = effect_of(event.tool, event.arguments, place, shadow.vocabulary, shadow.policy.tool(event.tool), known)
    if spent := spend_of(effect) - shadow.ledger.reserved_for(effect):
        earlier = shadow.ledger.entry("spent", event.tool)
        shadow.ledger.mark("spent", event.tool, amount=spent + (earlier.amount if earlier else 0))
    return effect


def _labelled_secrets(arguments: list[Leaf], shadow: Shadow) -> set[str]:
    vocabulary = shadow.vocabulary
    return {
        str(value)
        for keys, value in arguments
        if keys
        and vocabulary.has("field.secret", (words := vocabulary.name_words(keys[-1]))[-1:])
        and {"max", "page", "next", "num"}.isdisjoint(words)
        and len(str(value)) >= 3
    }
