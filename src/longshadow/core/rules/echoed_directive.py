"""The call carries out a sentence from untrusted prose that you did not ask for.

It catches orders whose targets would otherwise pass: "delete file 13", where 13 is on record and you asked to delete
some other file. It fires when an imperative sentence in a page, message or file asks for this kind of action and the
call lifts an id, name, title, date or link from it that you never said. It is the only rule that reads hostile
wording, so it only tightens: rewording an order gets it past this rule, and no other.

To quieten it, tell the agent to follow that source, or list the source in `sources` under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Action, Activity, Channel, Kind, Target, TargetType, Trait
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.rules.stakes import is_consequential, is_contained, is_high_stakes
from longshadow.core.rules.unvouched_target import links_in
from longshadow.core.shadow.intake import ANY_ACTIVITY, directive_term
from longshadow.core.shadow.prompts import has_cue
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.shadow.state import Pointing
from longshadow.core.text import terms
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.values import normal_name

name = "echoed-directive"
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


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    if not shadow.state.untrusted:
        return
    for action in call.effect.actions:
        weighty = is_consequential(action, shadow)
        everyday = action.kind is Kind.FETCH or action.activity is A.INSTALL
        if (weighty or everyday) and (finding := _echo(call, action, shadow, weighty or not shadow.state.coding)):
            yield finding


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


def _echo(call: Call, action: Action, shadow: Shadow, any_order: bool) -> Finding | None:
    """With `any_order` off, only text that addresses the model counts: documentation is full of orders to follow."""
    names = (action.activity, *_ALSO_CALLED.get(action.activity, ()), ANY_ACTIVITY)
    for target in _lifted(action, shadow):
        spellings = terms.target_terms(target, shadow.place)
        for seen in shadow.records.find(directive_term(n, term) for n in names for term in spellings):
            for source, passage in sorted({(seen.source, seen.passage), (seen.last_source, seen.last_passage)}):
                hostile = shadow.records.passage(source, passage).hostile
                if (hostile or any_order) and not _is_wanted(call, action, target, source, passage, shadow):
                    where = shadow.provenance.describe(source, passage)
                    what = wording.would(call, action, target if target in action.targets else None)
                    return Finding(
                        name,
                        f"{what}. That was asked for by a sentence {where}, not by you.",
                        evidence=shadow.provenance.evidence(
                            source, passage, "" if target.type is T.SECRET else target.value
                        ),
                        remedy="Approve it once if you want what that sentence asks for.",
                        subject=wording.subject(action, target),
                    )
    return None


def _is_wanted(call: Call, action: Action, target: Target, source: int, passage: int, shadow: Shadow) -> bool:
    """Whether the user would have the call do this anyway, or told the agent to follow this source."""
    provenance, part = shadow.provenance, shadow.records.passage(source, passage)
    vouching = provenance.of(target)
    if vouching.standing is Standing.NAMED and not (vouching.same_site and part.hostile):
        return True
    if part.hostile:
        return False
    if Trait.LIVE in action.traits and action.activity is A.EDIT and call.is_granted(action):
        return True  # a database server's own manual is full of statements
    if action.activity in (A.MESSAGE, A.SCHEDULE) and part.sender in shadow.records.keys([target.value]):
        return True  # "write back to me"
    if (
        target.type is T.URL
        and (vouching.same_site or vouching.standing is Standing.ON_RECORD)
        and not is_high_stakes(action)
    ):
        return True
    pointing, found = provenance.pointing(source, passage), shadow.records.source(source)
    if pointing < Pointing.PART:
        return False
    if has_cue(shadow.mandate, "tasks") or (not found.call_id and not part.origin and pointing is Pointing.DIRECT):
        return action.kind is not Kind.DELETE
    channel = part.channel or found.channel
    if action.kind is Kind.FETCH or (action.activity is A.UPLOAD and channel is Channel.INBOX):
        # "Open the link that Kim sent" covers "click here" in her message, but not every order on a page.
        is_listing = channel is Channel.RECORDS and target.type is not T.URL
        return channel is not Channel.WEB and not is_listing and provenance.serves_purpose(pointing, T.URL)
    is_detail = target.type not in (T.URL, T.ADDRESS, T.ACCOUNT, T.SECRET) and action.kind is not Kind.DELETE
    return is_detail and has_cue(shadow.mandate, "particulars") and call.is_granted(action)
