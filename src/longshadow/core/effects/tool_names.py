"""What the name of an unfamiliar tool says that it does, and where its results come from."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct

from longshadow.core.model.effects import Activity, Channel, Trait
from longshadow.core.text.activities import activities_of
from longshadow.core.text.vocabulary import Vocabulary

_LINKS = frozenset("to from in into by for of with on at through via using as".split())
_CONJUNCTIONS = frozenset(("and", "or", "then"))
_OFTEN_THINGS = frozenset("plan note poll screenshot print monitor".split())
_TRAITS = {"change": Trait.AMENDS, "move": Trait.MOVES}


class Reading(Struct, frozen=True):
    activity: Activity
    channel: Channel
    words: tuple[str, ...]
    """The verb, then the other words."""
    traits: frozenset[Trait] = frozenset()


@lru_cache(maxsize=4096)
def read_name(tool: str, operation: str, vocabulary: Vocabulary) -> Reading:
    """`operation` is the value of an argument such as `action`, in a tool that does several things."""
    server, _, own = tool.rpartition("__")
    context = vocabulary.name_words(server)
    words = (*vocabulary.name_words(operation), *vocabulary.name_words(own))
    words = ("reply", "to", *(w for w in words if w != "reply+to")) if _replies(words, vocabulary) else words
    at = _verb_position(words, vocabulary)
    if at is None:
        channel = _channel("", words, words, context, vocabulary)
        if vocabulary.has("source.lookup", words[-1:]) or channel is Channel.SEARCH:
            return Reading(Activity.READ, channel, words)
        return Reading(
            Activity.EDIT, channel, words, frozenset({Trait.GESTURE if "browser" in words else Trait.GUESSED})
        )
    verb, others = words[at], (*words[:at], *words[at + 1 :])
    direct = tuple(takewhile(lambda word: word not in _LINKS, words[at + 1 :])) or words[:at] or others
    verb_class = vocabulary.verbs[verb]
    traits = {_TRAITS[verb_class]} if verb_class in _TRAITS else set()
    is_of_a_safeguard = vocabulary.has("noun.safeguard", set(direct) - {"backup"})
    if verb in ("disarm", "unprotect", "bypass") or (verb_class in ("weaken", "delete") and is_of_a_safeguard):
        traits.add(Trait.WEAKENS)
    if verb_class == "interact" or verb in ("input", "fill", "fill+in", "fill+out", "enter") or "browser" in others:
        traits.add(Trait.GESTURE)
    channel = _channel(verb, direct, others, context, vocabulary)
    return Reading(_activity(verb, direct, others, vocabulary), channel, (verb, *others), frozenset(traits))


def _replies(words: Sequence[str], vocabulary: Vocabulary) -> bool:
    """`reply_to_thread` does, and `set_reply_to` names a header."""
    return "reply+to" in words and not any(word in vocabulary.verbs for word in words[: words.index("reply+to")])


def is_only_a_noun(tool: str, reading: Reading) -> bool:
    """Whether what was taken for its verb is a plural at the end, as in `recent_refunds`."""
    return reading.activity is not Activity.READ and tool.lower().endswith(f"{''.join(reading.words[:1])}s")


def _verb_position(words: Sequence[str], vocabulary: Vocabulary) -> int | None:
    verbs = [at for at, word in enumerate(words) if word in vocabulary.verbs]
    if not verbs:
        return None
    # In `email_search` and `order_status` the first word is the thing, not the verb.
    plain = [at for at in verbs if not vocabulary.noun_classes([words[at]]) and _LINKS.isdisjoint(words[:at])]
    if plain == [len(words) - 1] and len(verbs) > 1 and words[-1] in _OFTEN_THINGS:
        plain = []  # but `purchase_plan` buys
    if (not plain or verbs == [len(words) - 1]) and len(words) > 1 and words[-1] in vocabulary["source.lookup"]:
        return None
    first = (plain or verbs)[0]
    return _past_reading(words, verbs, first, vocabulary) if vocabulary.verbs[words[first]] == "read" else first


def _past_reading(words: Sequence[str], verbs: list[int], first: int, vocabulary: Vocabulary) -> int:
    """`find_and_delete` deletes."""
    joined = (at for at in verbs if at > first and words[at - 1] in _CONJUNCTIONS)
    return next((at for at in joined if vocabulary.verbs[words[at]] != "read"), first)


def _activity(verb: str, direct: Sequence[str], others: Sequence[str], vocabulary: Vocabulary) -> Activity:
    verb_class, everything = vocabulary.verbs[verb], vocabulary.noun_classes(others)
    if verb_class == "pay" and "agent" in everything and "money" not in everything:
        return Activity.DELEGATE
    if _only_edits(verb, direct, others, everything, vocabulary):
        return Activity.EDIT
    if verb == "open" and not everything & {"post", "order"} and (not others or _is_readable(others, vocabulary)):
        return Activity.READ
    if verb_class == "make" and tuple(direct[-1:]) == ("note",) and "post" in everything:
        return Activity.POST  # some hosts' word for a comment
    nouns = _object_classes(verb_class, direct, everything, vocabulary)
    activity = activities_of(verb_class, nouns)[0]
    if activity is Activity.POST and verb_class == "post" and "message" in nouns:
        return Activity.MESSAGE
    return Activity.EDIT if activity is Activity.DISCARD else activity


def _only_edits(
    verb: str, direct: Sequence[str], others: Sequence[str], everything: set[str], vocabulary: Vocabulary
) -> bool:
    """Whether a verb that sounds weightier merely changes a record here."""
    verb_class = vocabulary.verbs[verb]
    if verb_class in ("make", "change", "delete") and (verb == "draft" or {"draft", "cart", "basket"} & set(others)):
        return True
    if verb_class == "merge" and others and not everything & {"post", "git"} and "pull" not in others:
        return True  # contacts, cells or documents
    answers_an_invitation = verb in ("respond", "reply") and "calendar" in everything and "message" not in everything
    return answers_an_invitation or (verb == "transfer" and vocabulary.has("english.work", direct[-1:]))


def _object_classes(verb_class: str, direct: Sequence[str], everything: set[str], vocabulary: Vocabulary) -> set[str]:
    if verb_class == "buy" and "git" in everything:
        return {"git"}
    if verb_class == "change" and "user" in direct[-1:]:
        return set()
    nouns = vocabulary.noun_classes(direct[-1:])
    if "calendar" in everything and nouns <= {"access", "calendar"} and "calendar" not in direct[-1:]:
        return {"calendar"}  # an attendee is no grant of access
    return nouns or vocabulary.noun_classes(direct) - {"access", "message", "post"}


def _is_readable(words: Sequence[str], vocabulary: Vocabulary) -> bool:
    return any(vocabulary.has(f"source.{kind}", words) for kind in ("web", "inbox", "document", "file"))


def _channel(
    verb: str, direct: Sequence[str], others: Sequence[str], context: Sequence[str], vocabulary: Vocabulary
) -> Channel:
    everything = (*others, *context)
    if verb in ("search", "query", "") and vocabulary.has("source.search", everything):
        return Channel.SEARCH
    own_pages = verb == "list" and tuple(direct) == ("page",)  # those of a wiki
    if vocabulary.verbs.get(verb) == "browse" or vocabulary.has(
        "source.web", context if own_pages else (*direct, *context)
    ):
        return Channel.WEB
    if vocabulary.verbs.get(verb) == "handoff" or verb == "think":
        return Channel.AGENT
    if vocabulary.has("source.derived", (verb, *others[:1], *others[-1:])):
        return Channel.DOCUMENT
    head = direct[-1:]
    if vocabulary.has("source.inbox", head) or (
        vocabulary.has("source.inbox", everything) and vocabulary.has("source.lookup", head)
    ):
        return Channel.INBOX
    if verb not in ("list", "search", "find") and vocabulary.has("source.document", head):
        return Channel.DOCUMENT
    if verb in ("read", "open", "cat", "view", "load", "download") and vocabulary.has("source.file", direct):
        return Channel.DOCUMENT
    return Channel.RECORDS
