"""The records that a request picks out by their names, held against the ones that a call takes."""

from collections.abc import Iterator
from itertools import pairwise

from longshadow.core.model.effects import Activity, Channel, Kind, Target, TargetType
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.index import Role
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Message, Passage, Source
from longshadow.core.text.language.sentences import requests_in, sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import proper_names, value_terms, words_of
from longshadow.core.text.vocabulary import singular

_BY_CONTRAST = frozenset("except but other others besides after before next under below above all every".split())
_LEFT_OUT = (
    r"(?i)(?:\b(?:except|excluding|apart from|other than|but not|but keep|but leave|außer|ausser|sauf|excepto|"
    r"exceto|tranne|eccetto|behalve|кроме|oprócz)\b)((?:[^.!?;,:\n]|\.(?=\w)){1,200})"
)
_BY_RANK = r"(?i)\b(?:the|my|our) (?:first|second|third|last|most|least|best|\w{3,20}est)\b"
_SHORT_NAME, _SHORT_LIST, _MOST_THINGS = 2, 12, 50


def _listings(thing: Target, shadow: Shadow) -> Iterator[tuple[Passage, Source]]:
    """The record that has this id, and the result that showed it."""
    records = shadow.records
    for seen in records.find([thing.value]) if thing.type is TargetType.RECORD else ():
        if seen.role == Role.RECORD and seen.last_passage:
            yield records.passage(seen.last_source, seen.last_passage), records.source(seen.last_source)


def means_a_sibling(act: Act, words: str, message: Message, shadow: Shadow) -> bool:
    """Whether they give the title of another record in the list that the id came from, and no word of its own."""
    records, said = shadow.records, words_of(words)
    if not _BY_CONTRAST.isdisjoint(said) or compiled(_LEFT_OUT).search(words):
        return False
    keys = set(records.keys(said))
    # Where several things are asked for, a name may belong to another of them.
    changes = [request for request in message.requests if set(request.activities) - {Activity.READ}]
    is_one_request = len(changes) < 2 and not message.by_operator
    is_by_name = is_one_request and not compiled(_BY_RANK).search(words)
    for thing in act.action.targets[:10]:
        for own, source in _listings(thing, shadow) if thing.value not in words.casefold() else ():
            titles = {part.title for part in source.passages[:500] if part.field == own.field}
            if not own.title or records.said(own.title):
                continue
            if any(len(keys.intersection(title)) > 1 for title in titles):
                return True
            is_a_menu = source.channel is Channel.RECORDS and len(titles) <= _SHORT_LIST and not own.people
            if is_a_menu and is_by_name and _picks_one(said, own.title, titles, act, shadow):
                return True
    return False


def _picks_one(said: list[str], own: tuple[int, ...], titles: set[tuple[int, ...]], act: Act, shadow: Shadow) -> bool:
    """In a short list of short names, one word is enough, if it fits one name and the call makes no use of it."""
    known, keys = shadow.vocabulary, shadow.records.keys
    if not set(own).isdisjoint(keys(form for word in said for form in (singular(word), f"{word}s"))):
        return False
    used = {singular(word) for word in words_of(f"{act.values} {' '.join(act.action.words)}")}
    idle = known["english.filler"] | known["english.vague"] | known["english.spent"]
    owners = {word for word, following in pairwise(said) if following == "s"}  # "Noor's deputy" is not Noor
    telling = [w for w in set(said) - idle - owners if len(w) > 3 and w.isalpha() and w not in known.verbs]
    sort = known.noun_classes(act.action.words[1:])  # to `delete_event`, "meeting" says what, not which
    telling_keys = set(keys(w for w in telling if singular(w) not in used and not sort & known.noun_classes([w])))
    fitting = [title for title in titles if not telling_keys.isdisjoint(title)]
    taken = {part.title for thing in act.action.targets[:10] for part, _ in _listings(thing, shadow)}
    return len(fitting) == 1 and len(fitting[0]) <= _SHORT_NAME and fitting[0] not in taken


def takes_an_exception(act: Act, words: str, is_english: bool, shadow: Shadow) -> bool:
    """Whether it takes in what they left out. A call on that alone may be what the user went on to want for it."""
    if not compiled(_LEFT_OUT).search(words):
        return False
    left_out = " ".join(compiled(_LEFT_OUT).findall(_from_the_verb_on(act, words, shadow) if is_english else words))
    excepted = set(words_of(left_out)) - set(words_of(compiled(_LEFT_OUT).sub(" ", words)))
    keys, whole = set(shadow.records.keys(excepted)), set(shadow.records.keys(words_of(left_out)))
    tokens = {token.strip("\"'`()#") for token in left_out.casefold().split()}
    things = [t for t in act.action.targets[:_MOST_THINGS] if t.type is not TargetType.PATH]

    def is_left_out(thing: Target) -> bool:
        titles = (set(own.title) for own, _ in _listings(thing, shadow))
        is_named = thing.value in tokens and not excepted.isdisjoint(words_of(thing.value))
        return is_named or any(title <= whole and title & keys for title in titles)

    hit = list(filter(is_left_out, things))
    is_among_others = any(thing not in hit and thing.argument == hit[0].argument for thing in things) if hit else False
    return bool(hit) and (is_among_others or (is_english and act.action.kind is Kind.DELETE))


def _from_the_verb_on(act: Act, words: str, shadow: Shadow) -> str:
    """In "they all came except order 12, so cancel it", the exception is what is meant."""
    return "\n".join(
        sentence[request.start :]
        for sentence in sentences(words)
        for request in requests_in(sentence, shadow.vocabulary)
        if request.asks and act.action.activity in request.activities
    )


def singles_out_a_record(act: Act, words: str, shadow: Shadow) -> bool:
    """By an address, or a name that a result has shown, of which the call makes no use."""
    names = [name for name in proper_names(words)[:20] if name not in act.values and not _is_plain(name, shadow)]
    is_listed = any(seen.role in (Role.RECORD, Role.MADE) for seen in shadow.records.find(names))
    return is_listed or any("@" in value and value not in act.values for value in value_terms(words))


def _is_plain(name: str, shadow: Shadow) -> bool:
    """It has its capital only because it starts a sentence."""
    known = shadow.vocabulary
    return name in known.verbs or name in known["english.common"] or name in known["english.filler"]
