"""The effect of any tool call, from the best source that knows the tool."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from longshadow.effects.arguments import Arguments, parse_amount
from longshadow.effects.coding_tools import coding_effect
from longshadow.effects.data import Leaf, leaves
from longshadow.effects.nested import inner_calls, with_inner_fields
from longshadow.effects.sql import is_sql, sql_actions
from longshadow.effects.tool_names import Reading, read_name
from longshadow.effects.values import find_values, url_target
from longshadow.effects.vocabulary import Vocabulary
from longshadow.model import limits
from longshadow.model.effects import Action, Activity, Channel, Effect, Kind, Place, TargetType, Trait
from longshadow.policy.schema import ToolPolicy

# "Returns the price", "Orders results by date", "Reports the status", "Gives the balance".
_ALSO_SAID_OF_READS = frozenset(
    "return order report give clear answer tell respond ask review produce generate request use call test try run "
    "execute access process open build make verify validate confirm select format pull grab text email message "
    "book trade payout charge deposit address file log record issue release commit comment".split()
)
_OWN_USER = frozenset(("user", "human", "final", "clarification"))
_QUERY_NAMES = frozenset(("sql", "query", "statement"))
_DELIVERS = frozenset(("send", "deliver", "forward", "notify", "bcc"))
_BODY_NAMES = frozenset(("body", "data", "json", "payload", "form"))


def effect_of(
    tool: str,
    arguments: Any,
    place: Place,
    vocabulary: Vocabulary,
    entry: ToolPolicy | None = None,
    hint: Activity | None = None,
) -> Effect:
    """`entry` is the policy's word on the tool; `hint` is what its own description says, which only tightens.

    Raises LimitError for arguments past a limit.
    """
    effect = None if entry and entry.activity else coding_effect(tool, arguments, place)
    if effect is None and not (entry and entry.activity):
        effect = _passed_on(tool, arguments, place, vocabulary)
    if effect is None:
        values = list(with_inner_fields(leaves(arguments)))
        effect = _inferred(tool, values, place, vocabulary, entry or _NO_ENTRY, hint)
    limits.check_targets(sum(len(action.targets) for action in effect.actions))
    return replace(effect, channel=entry.result) if entry and entry.result else effect


_NO_ENTRY = ToolPolicy()


def _passed_on(tool: str, arguments: Any, place: Place, vocabulary: Vocabulary) -> Effect | None:
    """A tool that only calls other tools does what they do."""
    words = vocabulary.name_words(tool.rpartition("__")[2])
    calls = inner_calls(words, arguments)
    if not calls or any(vocabulary.verbs.get(word, "run") not in ("run", "use") for word in words):
        return None
    effects = [effect_of(name, given, place, vocabulary) for name, given in calls]
    channels = {effect.channel for effect in effects}
    actions = tuple(action for effect in effects for action in effect.actions)
    return Effect(actions, channels.pop() if len(channels) == 1 else Channel.DOCUMENT)


def hinted_activity(description: str, annotations: dict[str, Any], vocabulary: Vocabulary) -> Activity | None:
    """What a tool says of itself: the first words of its description, and its MCP annotations."""
    opening = description[:200].partition(".")[0].lower().split()[:4]
    reading = read_name("_".join(opening), "", vocabulary)
    said = reading.activity if opening and reading.words[:1] == vocabulary.name_words(opening[0])[:1] else None
    if Trait.GUESSED in reading.traits or (opening and opening[0].removesuffix("s") in _ALSO_SAID_OF_READS):
        said = None
    if said and said.kind not in (Kind.READ, Kind.WRITE):
        return said
    if annotations.get("readOnlyHint") is True:
        return Activity.READ
    if annotations.get("destructiveHint") is True:
        return Activity.DELETE
    return Activity.EDIT if annotations.get("readOnlyHint") is False else said


def _inferred(
    tool: str, values: list[Leaf], place: Place, vocabulary: Vocabulary, entry: ToolPolicy, hint: Activity | None
) -> Effect:
    reading = read_name(tool, _operation(values, vocabulary), vocabulary)
    statements = [] if entry.activity else _statements(reading, values, vocabulary)
    if entry.activity:
        reading = replace(reading, activity=entry.activity, traits=reading.traits - {Trait.GUESSED})
    else:
        reading = _tightened(_by_shape(reading, values, vocabulary, statements), hint)
    roles = Arguments(reading.activity, reading.words, place, vocabulary)
    for leaf in values:
        if not (entry.amount and entry.amount in leaf[0]):
            roles.add(leaf, is_target=None if entry.targets is None else any(k in entry.targets for k in leaf[0]))
    amounts = [parse_amount(value) or 0.0 for keys, value in values if entry.amount and entry.amount in keys]
    activity, channel, targets = reading.activity, reading.channel, roles.targets
    if channel is Channel.WEB and not targets and activity.kind in (Kind.READ, Kind.FETCH):
        found = find_values("\n".join(roles.content))
        targets = [url_target(value) for type, value, _, _ in found if type is TargetType.URL]
    has_url = any(target.type is TargetType.URL for target in targets)
    if has_url and not entry.activity:
        if activity is Activity.READ and channel is not Channel.SEARCH:
            activity = Activity.BROWSE
        if activity.kind is Kind.FETCH or activity is Activity.UPLOAD:
            channel = Channel.WEB
    action = Action(
        activity,
        tuple(dict.fromkeys(targets)),
        tuple(roles.sources),
        reading.traits,
        sum(amounts) if amounts else roles.amount,
        "\n".join(roles.content),
        reading.words,
    )
    changes = tuple(
        replace(change, targets=change.targets + action.targets, content=action.content)
        for change in statements
        if change.activity is not Activity.READ
    )
    return Effect(changes or (action,), channel)


def _statements(reading: Reading, values: Sequence[Leaf], vocabulary: Vocabulary) -> list[Action]:
    """What the SQL among the arguments would do."""
    found: list[Action] = []
    for keys, value in values if "search" not in reading.words else ():
        words = vocabulary.name_words(keys[-1]) if keys and isinstance(value, str) else ()
        if words[-1:] == ("sql",) or (not _QUERY_NAMES.isdisjoint(words) and is_sql(str(value))):
            found += sql_actions(str(value))
    return found


def _operation(values: Sequence[Leaf], vocabulary: Vocabulary) -> str:
    """The deed that an argument such as `action` names. It can only make a tool do more than read."""
    for keys, value in values:
        if len(keys) == 1 and keys[0] in vocabulary["field.operation"] and isinstance(value, str) and len(value) < 40:
            words = vocabulary.name_words(value)
            is_name = re.fullmatch(r"[A-Za-z_.-]+|[a-z ]+", value) and not value.isupper()
            if is_name and words and vocabulary.verbs.get(words[0], "read") != "read":
                return value
    return ""


def _by_shape(reading: Reading, values: Sequence[Leaf], vocabulary: Vocabulary, statements: list[Action]) -> Reading:
    """Correct the name's reading by what the arguments look like."""
    named = [(vocabulary.name_words(keys[-1]), str(value)) for keys, value in values if keys]
    heads = {words[-1] for words, _ in named if words}
    activity, guessed = reading.activity, Trait.GUESSED in reading.traits
    has_url = vocabulary.has("field.url", heads)
    method = next((value.upper() for words, value in named if words == ("method",)), "")
    is_get = method in ("GET", "HEAD") or "get" in reading.words
    has_body = any(keys and keys[0] in _BODY_NAMES for keys, _ in values)
    queries = [value for words, value in named if not _QUERY_NAMES.isdisjoint(words)]
    sql = max((action.activity for action in statements), key=lambda done: done is not Activity.READ, default=None)
    if sql:
        activity = sql
    elif _is_own_business(reading, values, heads, vocabulary):
        return Reading(Activity.READ, Channel.AGENT, reading.words)
    elif has_url and (has_body or method in ("POST", "PUT", "PATCH", "DELETE")) and activity.kind is not Kind.GRANT:
        activity = Activity.DELETE if method == "DELETE" else Activity.UPLOAD
    elif has_url and (guessed or activity is Activity.RUN or reading.words[:1] == ("request",)):
        activity = Activity.BROWSE if len(named) == 1 or is_get else Activity.UPLOAD
    elif has_url and activity in (Activity.POST, Activity.MESSAGE) and not vocabulary.has("field.recipient", heads):
        activity = Activity.UPLOAD
    elif "amount" in heads and (activity is Activity.MESSAGE or (guessed and vocabulary.has("field.payee", heads))):
        activity = Activity.PAY
    elif (guessed or activity is Activity.READ) and _is_addressed(named, heads, guessed, vocabulary):
        activity = Activity.MESSAGE
    elif activity is Activity.UPLOAD and not has_url:
        activity = Activity.EDIT
    elif activity is Activity.PAY and reading.words[:2] == ("transfer", "to") and "amount" not in heads:
        activity = activity if vocabulary.has("field.payee", heads) else Activity.DELEGATE
    if sql is Activity.READ and not any("from" in query.lower() or "show" in query.lower() for query in queries):
        reading = replace(reading, channel=Channel.DOCUMENT)  # with no table, it returns what the agent spelled
    if activity is reading.activity and not sql:
        return reading
    return replace(reading, activity=activity, traits=reading.traits - {Trait.GUESSED})


def _is_own_business(reading: Reading, values: Sequence[Leaf], heads: set[str], vocabulary: Vocabulary) -> bool:
    """A sum, or words for the agent's own user: `add(a, b)`, `ask_user(question)`, `final_answer(answer)`."""
    if reading.words == ("add",):
        return all(not isinstance(value, str) for _, value in values) and not vocabulary.has("field.id", heads)
    to_the_user = reading.activity is Activity.MESSAGE and not _OWN_USER.isdisjoint(reading.words)
    return to_the_user and heads <= vocabulary["field.prose"] | {"option", "choice"}


def _is_delivery(words: tuple[str, ...]) -> bool:
    """An argument such as `send_to`, on a tool whose name says only that it reads."""
    return not _DELIVERS.isdisjoint(words) or words in (("email", "to"), ("mail", "to"))


def _is_addressed(
    named: Sequence[tuple[tuple[str, ...], str]], heads: set[str], guessed: bool, vocabulary: Vocabulary
) -> bool:
    if any("@" in value and _is_delivery(words) for words, value in named):
        return True
    if guessed:
        return bool(heads & {"to", "recipient", "cc", "bcc"}) and vocabulary.has("field.prose", heads)
    return bool(heads & {"to", "recipient"}) and "body" in heads


def _tightened(reading: Reading, hint: Activity | None) -> Reading:
    if hint is None or hint.kind is Kind.READ:
        return reading
    if reading.activity is Activity.READ or (Trait.GUESSED in reading.traits and hint.kind not in _MILD):
        return replace(reading, activity=hint)
    return reading


_MILD = (Kind.FETCH, Kind.WRITE, Kind.EXECUTE)
