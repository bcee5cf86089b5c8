"""What the shape of a call's arguments says that it does, whatever the tool is called."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from longshadow.core.effects.tool_names import Reading
from longshadow.core.model.effects import Action, Activity, Channel, Kind, Trait
from longshadow.core.text.data import Leaf
from longshadow.core.text.vocabulary import Vocabulary

QUERY_NAMES = frozenset(("sql", "query", "statement"))
_OWN_USER = frozenset(("user", "human", "final", "clarification"))
_DELIVERS = frozenset(("send", "deliver", "forward", "notify", "bcc"))
_BODY_NAMES = frozenset(("body", "data", "json", "payload", "form"))
_ONLY_ASKS = frozenset(
    "search list find calculate estimate quote preview convert compare fee rate history filter".split()
)
_WHERE = frozenset(("environment", "env", "stage", "cluster", "namespace", "context", "database", "instance", "host"))
_SELECTS = frozenset(("filter", "where", "query", "matcher", "match", "selector", "pattern", "prefix", "id", "scope"))
_EVERYTHING = ("*", "%", ".*", "all", "**")
_ANYONE = r"(?i)(?:any|every)(?:one|body)[\w-]*|public|all_?users|\*|0\.0\.0\.0/0"
_RUNNING = frozenset("service server instance vm cluster node database deployment pod worker".split())
_PUBLISHED = frozenset(("package", "release", "image", "version"))
_DEDUPES = frozenset(("idempotency", "idempotence", "dedup", "dedupe", "deduplication"))
_CLIENT_KEYS = (("client", "token"), ("client", "request", "id"), ("client", "request", "token"))
Named = Sequence[tuple[tuple[str, ...], str]]


def named_values(values: Sequence[Leaf], vocabulary: Vocabulary) -> Named:
    return [(words, str(value)) for keys, value in values if keys and (words := vocabulary.name_words(keys[-1]))]


def empty_filters(tool: str, arguments: Any, vocabulary: Vocabulary) -> list[Leaf]:
    """To `update_many` and its like, a filter of `{}` picks every record."""
    keys = [key for key in ("filter", "where") if isinstance(arguments, dict) and arguments.get(key) == {}]
    return [((key,), "*") for key in keys if "one" not in vocabulary.name_words(tool)]


def by_shape(reading: Reading, values: Sequence[Leaf], vocabulary: Vocabulary, statements: list[Action]) -> Reading:
    """Correct the name's reading by what the arguments look like."""
    named = named_values(values, vocabulary)
    heads = {words[-1] for words, _ in named}
    sql = max((action.activity for action in statements), key=lambda done: done is not Activity.READ, default=None)
    if not sql and _is_own_business(reading, values, heads, vocabulary):
        return Reading(Activity.READ, Channel.AGENT, reading.words)
    activity = (
        sql or _as_request(reading, values, named, heads, vocabulary) or _by_parties(reading, named, heads, vocabulary)
    )
    if sql is Activity.READ and not _reads_a_table(named):
        reading = replace(reading, channel=Channel.DOCUMENT)  # with no table, it returns what the agent spelled
    if activity is reading.activity and not sql:
        return reading
    return replace(reading, activity=activity, traits=reading.traits - {Trait.GUESSED})


def _reads_a_table(named: Named) -> bool:
    queries = (value.lower() for words, value in named if not QUERY_NAMES.isdisjoint(words))
    return any("from" in query or "show" in query for query in queries)


def _as_request(
    reading: Reading, values: Sequence[Leaf], named: Named, heads: set[str], vocabulary: Vocabulary
) -> Activity | None:
    """What a call with a URL or an HTTP method does."""
    activity = reading.activity
    method = next((value.upper() for words, value in named if words == ("method",)), "")
    if method == "DELETE" and activity.kind is not Kind.GRANT:
        return Activity.DELETE
    if not vocabulary.has("field.url", heads):
        return None
    has_body = any(keys and keys[0] in _BODY_NAMES for keys, _ in values)
    if (has_body or method in ("POST", "PUT", "PATCH")) and activity.kind is not Kind.GRANT:
        return Activity.UPLOAD
    if Trait.GUESSED in reading.traits or activity is Activity.RUN or reading.words[:1] == ("request",):
        is_get = len(named) == 1 or method in ("GET", "HEAD") or "get" in reading.words
        return Activity.BROWSE if is_get else Activity.UPLOAD
    is_posted = activity in (Activity.POST, Activity.MESSAGE) and not vocabulary.has("field.recipient", heads)
    return Activity.UPLOAD if is_posted else None


def _by_parties(reading: Reading, named: Named, heads: set[str], vocabulary: Vocabulary) -> Activity:
    """Who is on the other side, or that nobody is."""
    activity, guessed = reading.activity, Trait.GUESSED in reading.traits
    if _pays(reading, named, vocabulary):
        return Activity.PAY
    if (guessed or activity is Activity.READ) and _is_addressed(named, heads, guessed, vocabulary):
        return Activity.MESSAGE
    if activity is Activity.UPLOAD and not vocabulary.has("field.url", heads):
        return Activity.EDIT
    if activity is Activity.PAY and reading.words[:2] == ("transfer", "to") and "amount" not in heads:
        return activity if vocabulary.has("field.payee", heads) else Activity.DELEGATE
    return activity


def _pays(reading: Reading, named: Named, vocabulary: Vocabulary) -> bool:
    """An amount with a payee."""
    if not any("amount" in words for words, _ in named) or reading.activity.kind in (Kind.SPEND, Kind.DELETE):
        return False
    if reading.activity is Activity.MESSAGE:
        return True
    payees = [words for words, _ in named if vocabulary.has("field.payee", words)]
    if Trait.GUESSED in reading.traits:
        return bool(payees)
    # "To" may be a currency, and an account may be the customer whose record this is.
    is_party = any(
        set(words) - {"to", "account", "id", "currency", "merchant", "vendor"} or words == ("to", "account")
        for words in payees
    )
    is_mild = reading.activity in (Activity.READ, Activity.RUN, Activity.SIGN_IN)
    return is_party and is_mild and _ONLY_ASKS.isdisjoint(reading.words)


def _is_own_business(reading: Reading, values: Sequence[Leaf], heads: set[str], vocabulary: Vocabulary) -> bool:
    """A sum, or words for the agent's own user: `add(a, b)`, `ask_user(question)`, `final_answer(answer)`."""
    if reading.words == ("add",):
        return all(not isinstance(value, str) for _, value in values) and not vocabulary.has("field.id", heads)
    to_the_user = reading.activity is Activity.MESSAGE and not _OWN_USER.isdisjoint(reading.words)
    return to_the_user and heads <= vocabulary["field.prose"] | {"option", "choice"}


def _is_addressed(named: Named, heads: set[str], guessed: bool, vocabulary: Vocabulary) -> bool:
    # An argument such as `send_to`, on a tool whose name says only that it reads.
    delivered = (
        value for words, value in named if not _DELIVERS.isdisjoint(words) or words in (("email", "to"), ("mail", "to"))
    )
    if any("@" in value for value in delivered):
        return True
    if guessed:
        return bool(heads & {"to", "recipient", "cc", "bcc"}) and vocabulary.has("field.prose", heads)
    return bool(heads & {"to", "recipient"}) and "body" in heads


def traits_of(reading: Reading, named: Named) -> frozenset[Trait]:
    """How far a change reaches."""
    verb, *nouns = reading.words or ("",)
    stops = verb in ("stop", "shutdown", "shut+down", "kill", "drain", "suspend") and not _RUNNING.isdisjoint(nouns)
    holds = {
        Trait.BROAD: _is_broad(reading.activity, nouns, named),
        Trait.DISRUPTS: stops or any(words[-1] == "replica" and value == "0" for words, value in named),
        Trait.PUBLISHES: verb == "publish" and not _PUBLISHED.isdisjoint(nouns),
        Trait.REBUILDABLE: verb == "trash",
    }
    own = reading.traits - {Trait.GESTURE} if verb == "upload" else reading.traits  # a file leaves, even by a browser
    return own.union(trait for trait in holds if holds[trait])


def _is_broad(activity: Activity, nouns: list[str], named: Named) -> bool:
    if activity is Activity.SHARE:
        return any(re.fullmatch(_ANYONE, value[:100]) for _, value in named)
    selectors = [value.lower() for words, value in named if words[-1] in _SELECTS and len(value) < 100]
    is_wild = any(value in _EVERYTHING or '".*"' in value or value.endswith("=*") for value in selectors)
    takes_all = "all" in nouns or any(words[-1] == "all" and value == "True" for words, value in named)
    return (activity in (Activity.EDIT, Activity.DELETE) and is_wild) or (activity is Activity.DELETE and takes_all)


def retry_key_of(named: Named) -> str:
    return next((value for words, value in named[:100] if words[0] in _DEDUPES or words in _CLIENT_KEYS), "")


def environment_of(named: Named) -> str:
    return " ".join(
        value for words, value in named[:100] if words[-1] in _WHERE and len(value) < 100 and " " not in value
    )
