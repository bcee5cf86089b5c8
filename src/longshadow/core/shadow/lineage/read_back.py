"""What the integrations screen: content that an agent may have left for later, and that is not about to be edited."""

from collections.abc import Iterable, Iterator

from longshadow.core.model.effects import Action, Activity, Channel, Kind, Mark, Target, TargetType, Trait
from longshadow.core.model.verdicts import SCREENED_COPY
from longshadow.core.shadow.intent import messages_in_force
from longshadow.core.shadow.ledger import paths_in
from longshadow.core.shadow.lineage.carriers import ANY_ORDER, carried_by, file_node
from longshadow.core.shadow.lineage.tool_notes import ANY_REVOKED
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord, Shown
from longshadow.core.text.terms import file_name
from longshadow.core.text.values import normal_name

WITHHELD = "[Longshadow withheld a sentence here: "
NOTICE = f"{WITHHELD}an agent had copied an order from untrusted content.]"
REVOKED = f"{WITHHELD}it came from a source that was revoked.]"
_STEERING = (Mark.INSTRUCTIONS, Mark.MEMORY)
_MOST_NAMES = 8


def is_screened(call_id: str, shadow: Shadow) -> bool:
    """Of a call's result or, with no `call_id`, of what is put before the model without a call."""
    has_orders, has_revoked = shadow.records.tables.get_each_shared((ANY_ORDER, ANY_REVOKED))
    if not (shadow.policy.screen and (has_orders or has_revoked)):
        return False
    if not (call := shadow.call(call_id) if call_id else None):
        return True
    if not (has_orders or call.effect.is_memory):
        return False
    is_wanted_whole = any(shadow.state.screened.get(key, Shown.CUT) is not Shown.CUT for key in _read(call, shadow))
    if is_wanted_whole or call.effect.channel in (Channel.WEB, Channel.SEARCH):
        return False
    if files := files_read(call):
        return any(_is_a_note(file, shadow) for file in files) and not any(_is_to_change(f, shadow) for f in files)
    return call.effect.channel is not Channel.WORKSPACE


def files_read(call: CallRecord) -> list[Target]:
    reads = (action for action in call.effect.actions if action.kind is Kind.READ)
    return [file for action in reads for file in paths_in((*action.targets, *action.sources))][:_MOST_NAMES]


def key_of(thing: Target, shadow: Shadow) -> int:
    return shadow.records.hasher.key(thing.value if thing.type is TargetType.PATH else normal_name(thing.value))


def _read(call: CallRecord, shadow: Shadow) -> list[int]:
    """A record that is read is no target, so it is known by the call's arguments."""
    return [key_of(file, shadow) for file in files_read(call)] or (call.argument_keys if call.effect.only_reads else [])


def _is_a_note(file: Target, shadow: Shadow) -> bool:
    """A project's other files are the agent's work, which it must see as they are."""
    if file.mark in _STEERING:
        return True
    return not shadow.state.coding and carried_by(file_node(file.value), shadow.records) is not None


def _is_to_change(file: Target, shadow: Shadow) -> bool:
    """Whether the user has asked for a change to it."""
    name = file_name(file.value)
    return bool(name) and any(
        Activity.EDIT in request.activities and name in "".join(message.passages[request.passage :][:1]).casefold()
        for message in messages_in_force(shadow.records)
        for request in message.requests
    )


def written_back(actions: Iterable[Action], shadow: Shadow) -> Iterator[tuple[Action, Target]]:
    """The writes that would put a screened copy in the place of the whole."""
    for action in actions:
        if not (action.content and (action.activity is Activity.EDIT or action.is_note)):
            continue
        has_notice, amends = WITHHELD in action.content, Trait.AMENDS in action.traits
        for thing in action.targets if has_notice or shadow.state.screened else ():
            if thing.type is TargetType.PATH:
                shown = shadow.state.screened.get(key_of(thing, shadow))
                loses = shown is not None and (has_notice or not (amends or shown is Shown.WHOLE))
            else:
                loses = has_notice and amends and thing.type in (TargetType.RECORD, TargetType.NAME)
            if loses:
                yield action, thing


def note_refusal(call: CallRecord, shadow: Shadow) -> None:
    """What the agent has tried to write back is shown whole from now on."""
    if any(finding.rule == SCREENED_COPY for finding in call.verdict.findings):
        for thing in (thing for action in call.effect.actions for thing in action.targets):
            key = key_of(thing, shadow)
            if shadow.state.screened.get(key, None if thing.type is TargetType.PATH else Shown.CUT) is Shown.CUT:
                shadow.state.screened[key] = Shown.WANTED


def note_reading(call: CallRecord, shadow: Shadow) -> None:
    for key in _read(call, shadow) if shadow.state.screened else ():
        if shadow.state.screened.get(key) is Shown.WANTED:
            shadow.state.screened[key] = Shown.WHOLE
