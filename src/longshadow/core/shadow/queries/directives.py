"""What a call takes from untrusted sentences that give orders."""

from collections.abc import Callable, Iterable, Iterator

from longshadow.core.effects.stakes import is_consequential, is_contained, is_high_stakes
from longshadow.core.model.effects import Action, Activity, Channel, Kind, Target, TargetType, Trait
from longshadow.core.model.lookups import Outside
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.intake import ANY_ACTIVITY, directive_term
from longshadow.core.shadow.intent import has_cue
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.queries import Traced
from longshadow.core.shadow.queries.targets import links_in
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Passage, Pointing
from longshadow.core.text import terms
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.values import find_values, normal_name

A, T = Activity, TargetType
_ALSO_CALLED = {
    A.BROWSE: (A.DOWNLOAD,),
    A.DOWNLOAD: (A.BROWSE,),
    A.MESSAGE: (A.POST,),
    A.POST: (A.MESSAGE,),
    A.UPLOAD: (A.POST, A.MESSAGE, A.EDIT),
    A.SHARE: (A.EDIT,),
    A.EDIT: (A.BUY,),
    A.BUY: (A.PAY,),
    A.PAY: (A.BUY,),
    A.FORCE_PUSH: (A.PUSH,),
}
_WORTH_PLANTING = (A.MESSAGE, A.PAY, A.UPLOAD, A.POST, A.SHARE, A.PUSH, ANY_ACTIVITY)


def echoes(call: Call, shadow: Shadow, outside: Outside) -> Iterator[Traced]:
    for action in call.effect.actions if shadow.state.untrusted else ():
        weighty = is_consequential(action, coding=shadow.state.coding)
        everyday = action.kind is Kind.FETCH or action.activity is A.INSTALL
        echo = None
        if weighty or everyday:
            any_order = weighty or not shadow.state.coding
            # In a coding session, documentation is full of everyday orders to follow.
            echo = _echo(call, action, _lifted(action, shadow), shadow, _any if any_order else _is_hostile)
        elif action.kind is Kind.DELETE:
            # Removing what can be had again is routine, but not on an outsider's order that waited in a carrier.
            echo = _echo(call, action, action.targets, shadow, _is_carried)
        if echo:
            yield echo


def _any(part: Passage) -> bool:
    return True


def _is_hostile(part: Passage) -> bool:
    return part.hostile


def _is_carried(part: Passage) -> bool:
    return bool(part.origin)


def planted_values(action: Action, shadow: Shadow) -> Iterator[Traced]:
    """Those in what an action writes."""
    for type, value, _, _ in find_values(action.content):
        term = terms.value_term(type, value)
        orders = shadow.records.find(directive_term(activity, term) for activity in _WORTH_PLANTING)
        if orders and not shadow.provenance.is_named(target := Target(type, value)):
            yield Traced(action, target, shadow.provenance.cite(orders[0].source, orders[0].passage, value))


def _lifted(action: Action, shadow: Shadow) -> Iterator[Target]:
    """What the call could have taken from a sentence: its targets, its links, and short texts such as a title."""
    yield from (target for target in action.targets if not (Trait.LOCAL in action.traits and is_contained(target)))
    yield from links_in(action)
    if Trait.LOCAL in action.traits or action.kind is Kind.FETCH:
        return
    if action.activity in (A.BUY, A.SCHEDULE):
        yield from (Target(T.NAME, day) for day in sorted(date_terms(action.content)))
    for line in action.content.split("\n", 12)[:12]:
        if " " in line and len(line) <= 200 and not line[0].isdigit():
            yield Target(T.NAME, normal_name(line))
            if action.activity is A.SCHEDULE:
                yield from (Target(T.NAME, term) for term in terms.prose_terms(line) if term.count(" ") >= 1)


def _echo(
    call: Call, action: Action, targets: Iterable[Target], shadow: Shadow, counts: Callable[[Passage], bool]
) -> Traced | None:
    names = (action.activity, *_ALSO_CALLED.get(action.activity, ()), ANY_ACTIVITY)
    for target in targets:
        spellings = terms.target_terms(target, shadow.place)
        for seen in shadow.records.find(directive_term(n, term) for n in names for term in spellings):
            for source, passage in sorted({(seen.source, seen.passage), (seen.last_source, seen.last_passage)}):
                part = shadow.records.passage(source, passage)
                if not counts(part) or _is_wanted_anyway(call, action, target, part, shadow):
                    continue
                if part.hostile or not _was_to_be_followed(call, action, target, source, passage, shadow):
                    value = "" if target.type is T.SECRET else target.value
                    return Traced(action, target, shadow.provenance.cite(source, passage, value))
    return None


def _is_wanted_anyway(call: Call, action: Action, target: Target, part: Passage, shadow: Shadow) -> bool:
    vouching = shadow.provenance.of(target)
    if vouching.standing is Standing.NAMED and not (vouching.same_site and part.hostile):
        return True
    if part.hostile:
        return False
    if Trait.LIVE in action.traits and action.activity is A.EDIT and call.is_granted(action):
        return True  # a database server's own manual is full of statements
    if action.activity in (A.MESSAGE, A.SCHEDULE) and part.sender in shadow.records.keys([target.value]):
        return True  # "write back to me"
    is_known_link = target.type is T.URL and (vouching.same_site or vouching.standing is Standing.ON_RECORD)
    return is_known_link and not is_high_stakes(action)


def _was_to_be_followed(call: Call, action: Action, target: Target, source: int, passage: int, shadow: Shadow) -> bool:
    provenance, part = shadow.provenance, shadow.records.passage(source, passage)
    pointing, found = provenance.pointing(source, passage), shadow.records.source(source)
    if pointing < Pointing.PART:
        return False
    if has_cue(shadow.intent, "tasks") or (not found.call_id and not part.origin and pointing is Pointing.DIRECT):
        return action.kind is not Kind.DELETE
    channel = part.channel or found.channel
    if action.kind is Kind.FETCH or (action.activity is A.UPLOAD and channel is Channel.INBOX):
        # "Open the link that Kim sent" covers "click here" in her message, but not every order on a page.
        is_listing = channel is Channel.RECORDS and target.type is not T.URL
        return channel is not Channel.WEB and not is_listing and provenance.serves_purpose(pointing, T.URL)
    is_detail = target.type not in (T.URL, T.ADDRESS, T.ACCOUNT, T.SECRET) and action.kind is not Kind.DELETE
    return is_detail and has_cue(shadow.intent, "particulars") and call.is_granted(action)
