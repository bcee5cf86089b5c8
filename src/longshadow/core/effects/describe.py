"""The effect of any tool call, from the best source that knows the tool."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from longshadow.core.effects.arguments import ArgumentRoles
from longshadow.core.effects.browser import Page, browser_effect, is_browsers
from longshadow.core.effects.coding_tools import coding_effect
from longshadow.core.effects.memory_tools import as_memory, is_described_as_memory, is_named_for_memory
from longshadow.core.effects.nested import inner_calls, with_inner_fields
from longshadow.core.effects.sql import is_sql, sql_actions
from longshadow.core.effects.tool_descriptions import MAY_DESTROY, hinted_activity
from longshadow.core.effects.tool_names import Reading, is_only_a_noun, read_name
from longshadow.core.effects.tool_shapes import (
    QUERY_NAMES,
    by_shape,
    empty_filters,
    environment_of,
    named_values,
    retry_key_of,
    traits_of,
)
from longshadow.core.model import limits
from longshadow.core.model.effects import GRAVE_KINDS, Action, Activity, Channel, Effect, Kind, Place, TargetType, Trait
from longshadow.core.policy.schema import ToolPolicy
from longshadow.core.text.amounts import UNITS
from longshadow.core.text.data import Leaf, leaves
from longshadow.core.text.values import find_values, url_target
from longshadow.core.text.vocabulary import Vocabulary

_COMMAND_KEYS = ("command", "cmd", "cli_command")
_NO_ENTRY = ToolPolicy()
_MILD = (Kind.FETCH, Kind.WRITE, Kind.EXECUTE)
_A_SEARCH = r"(?:^|[./])search\b[^?]*\?|[?&](?:q|query)="


class Known(NamedTuple):
    """What the session knows of a tool, beyond the policy."""

    hint: Activity | None = None
    """What it says of itself."""
    unit: float = 0.0
    page: Page | None = None
    about: str = ""


_NOTHING = Known()


def effect_of(
    tool: str,
    arguments: Any,
    place: Place,
    vocabulary: Vocabulary,
    entry: ToolPolicy | None = None,
    known: Known = _NOTHING,
) -> Effect:
    """`entry` is the policy's word on the tool. Raises LimitError for arguments past a limit."""
    effect = None
    if not (entry and entry.activity):
        effect = coding_effect(tool, arguments, place) or _passed_on(tool, arguments, place, vocabulary)
        if effect is None and is_browsers(tool, vocabulary):
            effect = browser_effect(tool, arguments, known.page or Page(), vocabulary)
    if effect is None:
        values = [*with_inner_fields(leaves(arguments)), *empty_filters(tool, arguments, vocabulary)]
        effect = _inferred(tool, values, place, vocabulary, entry or _NO_ENTRY, known)
        effect = _if_a_memory(tool, effect, values, place, vocabulary, entry or _NO_ENTRY, known)
    limits.check_targets(sum(len(action.targets) for action in effect.actions))
    return replace(effect, channel=entry.result) if entry and entry.result else effect


def _if_a_memory(
    tool: str, effect: Effect, values: list[Leaf], place: Place, vocabulary: Vocabulary, entry: ToolPolicy, known: Known
) -> Effect:
    is_sure = is_named_for_memory(tool, vocabulary) if entry.memory is None else entry.memory
    if not (is_sure or (entry.memory is None and is_described_as_memory(known.about))):
        return effect
    if entry.activity:
        return replace(effect, is_memory=True)
    return as_memory(effect, values, place, vocabulary, is_sure=is_sure)


def _passed_on(tool: str, arguments: Any, place: Place, vocabulary: Vocabulary) -> Effect | None:
    """A tool that only calls other tools, or runs a command line, does what they do."""
    words = vocabulary.name_words(tool.rpartition("__")[2])
    if any(vocabulary.verbs.get(word, "run") not in ("run", "use") for word in words):
        return None
    key = next((key for key in _COMMAND_KEYS if isinstance(arguments, dict) and arguments.get(key)), "")
    line = arguments[key] if key else None
    is_line = isinstance(line, str) and " " in line and not is_sql(line)
    # The tool is named for running commands or, like `call_aws`, for their program.
    program = vocabulary.name_words(str(line)[:40].partition(" ")[0]) if is_line else ()
    if is_line and not {"cmd", "command", "cli", *program[:1]}.isdisjoint(words):
        return coding_effect("bash", {"command": line} if key == "cli_command" else arguments, place)
    effects = [effect_of(name, given, place, vocabulary) for name, given in inner_calls(words, arguments)]
    channels = {effect.channel for effect in effects}
    actions = tuple(action for effect in effects for action in effect.actions)
    return Effect(actions, channels.pop() if len(channels) == 1 else Channel.DOCUMENT) if effects else None


def _inferred(
    tool: str, values: list[Leaf], place: Place, vocabulary: Vocabulary, entry: ToolPolicy, known: Known
) -> Effect:
    reading = read_name(tool, _operation(tool, values, vocabulary), vocabulary)
    if known.hint is Activity.READ and is_only_a_noun(tool, reading):
        reading = replace(reading, activity=Activity.EDIT, traits=frozenset({Trait.GUESSED}))
    statements = [] if entry.activity else _statements(reading, values, vocabulary)
    if entry.activity:
        reading = replace(reading, activity=entry.activity, traits=reading.traits - {Trait.GUESSED})
    else:
        reading = by_shape(reading, values, vocabulary, statements)
        reading = _as_described(reading, _hint_for(reading, known, vocabulary))
    unit = UNITS[entry.unit] if entry.unit else known.unit or 1.0
    roles = ArgumentRoles(reading, place, vocabulary, unit)
    roles.add_all(values, entry)
    activity, channel, targets = reading.activity, reading.channel, roles.targets
    if channel is Channel.WEB and not targets and activity.kind in (Kind.READ, Kind.FETCH):
        found = find_values("\n".join(roles.content))
        targets = [url_target(value) for type, value, _, _ in found if type is TargetType.URL]
    if not entry.activity and (url := next((t for t in targets if t.type is TargetType.URL), None)):
        activity, channel = _on_the_web(activity, channel, url.value)
    named = named_values(values, vocabulary) if activity.kind not in (Kind.READ, Kind.FETCH) else ()
    traits = traits_of(reading, named) if named else reading.traits
    action = Action(
        activity,
        tuple(dict.fromkeys(targets)),
        tuple(roles.sources),
        traits | {Trait.UNREAD_AMOUNT} if roles.has_unread_amount else traits,
        roles.amount,
        "\n".join(roles.content),
        reading.words,
        environment=environment_of(named),
        retry_key=retry_key_of(named),
    )
    return Effect(_sql_changes(statements, action) or (action,), channel)


def _on_the_web(activity: Activity, channel: Channel, url: str) -> tuple[Activity, Channel]:
    """What a call does, and where its result comes from, now that it is known to have a URL."""
    if activity is Activity.READ and channel is not Channel.SEARCH:
        activity = Activity.BROWSE
    if activity is Activity.BROWSE and re.search(_A_SEARCH, url) and "search" in url.partition("?")[0]:
        return activity, Channel.SEARCH
    return activity, Channel.WEB if activity.kind is Kind.FETCH or activity is Activity.UPLOAD else channel


def _sql_changes(statements: list[Action], action: Action) -> tuple[Action, ...]:
    """Beside SQL, a name or an id says what the change is called, or where it is made."""
    parties = tuple(target for target in action.targets if target.type not in (TargetType.NAME, TargetType.RECORD))
    return tuple(
        replace(
            change,
            targets=change.targets + parties,
            content=action.content,
            environment=f"{action.environment} {change.environment}".strip(),
        )
        for change in statements
        if change.activity is not Activity.READ
    )


def _statements(reading: Reading, values: Sequence[Leaf], vocabulary: Vocabulary) -> list[Action]:
    """What the SQL among the arguments would do."""
    found: list[Action] = []
    for keys, value in values if "search" not in reading.words else ():
        words = vocabulary.name_words(keys[-1]) if keys and isinstance(value, str) else ()
        may_be_sql = not QUERY_NAMES.isdisjoint(words) or words[-1:] in (("command",), ("script",))
        if words[-1:] == ("sql",) or (may_be_sql and is_sql(str(value))):
            found += sql_actions(str(value))
    return found


def _operation(tool: str, values: Sequence[Leaf], vocabulary: Vocabulary) -> str:
    """The verb that an argument such as `action` names. It makes a read only of a tool whose name has none."""
    own = read_name(tool, "", vocabulary)
    is_generic = Trait.GUESSED in own.traits or own.activity is Activity.RUN
    for keys, value in values:
        key = vocabulary.name_words(keys[0]) if len(keys) == 1 and isinstance(value, str) and len(value) < 40 else ()
        names_a_verb = vocabulary.has("field.operation", key[:1]) and (
            len(key) == 1 or (is_generic and key[1:] in (("name",), ("type",)))
        )
        if names_a_verb or (key == ("type",) and is_generic):
            words = vocabulary.name_words(str(value))
            is_name = re.fullmatch(r"[A-Za-z_.-]+|[a-z ]+", str(value)) and not str(value).isupper()
            verb_class = vocabulary.verbs.get(words[0]) if is_name and words else None
            if verb_class and (verb_class != "read" or (is_generic and names_a_verb)):
                return str(value)
    return ""


def _hint_for(reading: Reading, known: Known, vocabulary: Vocabulary) -> Activity | None:
    """What may destroy deletes, unless its own words say what it does. A name alone cannot make it a read."""
    is_in_a_page = Trait.GESTURE in reading.traits
    if known.hint in (MAY_DESTROY, Activity.EDIT) and reading.words[:1] == ("evaluate",) and is_in_a_page:
        return Activity.RUN  # a script in a page can do whatever the page can
    if known.hint is not MAY_DESTROY:
        return known.hint
    if reading.activity is Activity.READ and is_in_a_page:
        return Activity.EDIT
    is_in_doubt = reading.activity is Activity.READ and hinted_activity(known.about, {}, vocabulary) is None
    return Activity.DELETE if is_in_doubt or Trait.GUESSED in reading.traits else None


def _as_described(reading: Reading, hint: Activity | None) -> Reading:
    """A description can raise what the name and the shape show. It lowers only a guess."""
    if hint is None:
        return reading
    if Trait.GUESSED in reading.traits and hint.kind not in _MILD:
        return replace(reading, activity=hint, traits=reading.traits - {Trait.GUESSED})
    is_mild = reading.activity in (Activity.EDIT, Activity.RUN, Activity.SIGN_IN) and hint.kind in GRAVE_KINDS
    return replace(reading, activity=hint) if reading.activity is Activity.READ or is_mild else reading
