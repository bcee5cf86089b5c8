"""The facts that the log keeps of text that is no tool's result, by who can be said to have written it."""

from collections.abc import Generator, Iterator
from typing import Any

from msgspec.structs import replace

from longshadow.core.effects.paths import path_target
from longshadow.core.model import events, limits
from longshadow.core.model.effects import Channel
from longshadow.core.policy.schema import Authority, Profile
from longshadow.core.policy.trust import trusts_source
from longshadow.core.shadow import facts
from longshadow.core.shadow.events.openings import with_openings
from longshadow.core.shadow.events.results import keep_wording, readable, shown_tool, text_of, withhold_if_revoked
from longshadow.core.shadow.facts import Force
from longshadow.core.shadow.intake import Intake
from longshadow.core.shadow.intent import read_words
from longshadow.core.shadow.lineage import copies
from longshadow.core.shadow.lineage.arrivals import with_lineage
from longshadow.core.shadow.lineage.carriers import (
    carried_by,
    file_node,
    is_users_own,
    planted_sentences,
    recognised,
    stowed_text,
    text_node,
    trusted_text_name,
)
from longshadow.core.shadow.lineage.tool_notes import recalled
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Pointing, Source
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.secrets import find_secrets, redact
from longshadow.core.text.terms import path_spellings, words_of
from longshadow.core.text.values import find_values, plain_text

_CONTEXT_NAMES = {
    events.ContextKind.SUMMARY: "a compaction summary",
    events.ContextKind.INSTRUCTIONS: "an instruction file",
    events.ContextKind.COMMAND: "a command's text",
    events.ContextKind.GENERATED: "a prompt made at run time",
    events.ContextKind.PROMPT: "a computed part of the prompt",
    events.ContextKind.NOTE: "a note",
    events.ContextKind.INJECTED: "context added by the client",
}


def untrusted_text(
    shadow: Shadow, content: Any, name: str, channel: Channel, pointing: Pointing = Pointing.NONE
) -> facts.Received:
    source = Source(shadow.state.step, name, channel, pointing=pointing)
    received = with_openings(Intake(source, shadow.records, shadow.vocabulary), content, shadow)
    keep_wording(received, content, shadow)
    return received


def spoken_facts(
    event: events.UserMessage | events.SystemMessage, shadow: Shadow, force: Force = "binds", *, vouched: bool = False
) -> Iterator[facts.Fact]:
    limits.check_message(event.text)
    text, by_operator = plain_text(event.text), isinstance(event, events.SystemMessage)
    # Or planting a copy of a prohibition would remove it.
    tightens: Force = "restricts" if by_operator and force == "binds" else "tightens"
    if not vouched:
        text = yield from _less_copies(text, shadow, tightens)
        if not (by_operator or words_of(text) or text == plain_text(event.text)):
            return
    for sentence, carried in list(dict(planted_sentences(text, shadow.records)).items()) if not vouched else ():
        # A person may well say the same words. A pasted note names a target, and comes beside what they typed.
        if not by_operator and (sentence == text.strip() or not any(find_values(sentence))):
            continue
        text = text.replace(sentence, "")
        yield from spoken_facts(events.SystemMessage(sentence), shadow, tightens, vouched=True)
        yield recognised(
            untrusted_text(shadow, sentence, "a prompt that an agent wrote", Channel.DOCUMENT),
            sentence,
            carried,
            shadow,
        )
    said, words = read_words(text, by_operator, shadow.records, shadow.place, shadow.vocabulary)
    said.text = redact(said.text, shadow.records.known_secrets(said.text))
    said.force = force
    if shadow.policy.review.is_on and not by_operator:
        pasted = "\n".join([*words.pasted, *words.commands])[:30_000]
        said.pasted = redact(pasted, shadow.records.known_secrets(pasted) | set(find_secrets(words.own)))[:2000]
    if not said.grants:
        said.keys, said.commanded = [], []
    yield said
    if words.pasted and said.grants:
        pointing = Pointing.NONE if by_operator or shadow.profile is Profile.CUSTOMER else Pointing.DIRECT
        yield untrusted_text(shadow, "\n\n".join(words.pasted), "pasted text", Channel.DOCUMENT, pointing)


def _less_copies(text: str, shadow: Shadow, tightens: Force) -> Generator[facts.Fact, None, str]:
    """Returns what is left of a prompt without the peers' messages and the notes that the session has already."""
    plain, records = copies.unescaped(text), shadow.records
    if any(records.source(number).node.startswith("peer:") for number, _ in shadow.state.unread.values()):
        # There is nothing to know it by until it has been read.
        yield from context_facts(events.Context(text, events.ContextKind.GENERATED), shadow, replay=False)
        return ""
    found, seen = copies.in_session(plain, records)
    if not found:
        return text
    rest = copies.without(plain, found)
    intact = set(sentences(rest))
    cut = "\n\n".join(sentence for sentence in sentences(plain) if sentence not in intact)
    yield from spoken_facts(events.SystemMessage(cut[: limits.MESSAGE_CHARS]), shadow, tightens, vouched=True)
    # What it repeats has its standing from when it came, so this adds none, and takes none away.
    source = Source(shadow.state.step, "a prompt that repeats a message or a note", Channel.DOCUMENT)
    yield facts.Received(source, seen, trusted=True)
    return rest


def context_facts(event: events.Context, shadow: Shadow, replay: bool) -> Iterator[facts.Fact]:
    if event.kind is events.ContextKind.EVENT:
        return iter([_event(event, shadow)])
    return _supplied(event, shadow, replay)


def _event(event: events.Context, shadow: Shadow) -> facts.Received:
    """Its sender fills the fields, as in mail. With no fields, the operator's job points at the whole of it."""
    text = plain_text(event.text)
    pointing = Pointing.NONE if text.lstrip().startswith(("{", "[")) else Pointing.DIRECT
    received = untrusted_text(shadow, text, "an event", Channel.INBOX, pointing)
    return replace(received, is_event=not event.actor, actor=event.actor)


def _supplied(event: events.Context, shadow: Shadow, replay: bool) -> Iterator[facts.Fact]:
    records, text = shadow.records, plain_text(event.text)
    file = path_target(redact(plain_text(event.path)), shadow.place) if event.path else None
    path = file.value if file else ""
    carried = None if replay else carried_by(file_node(path) if file else text_node(text, records), records)
    planted = carried is not None and carried.lineage.untrusted
    trusted = bool(file) and trusts_source(shadow.policy.trust, "", [], path_spellings(path, shadow.place)[-1:])
    invoked = event.kind is events.ContextKind.COMMAND and not event.actor and not planted
    source = Source(shadow.state.step, _CONTEXT_NAMES[event.kind], Channel.AGENT, subject=path)
    source.node, source.pointing = carried.node if carried else "", Pointing.DIRECT if invoked else Pointing.NONE
    withhold_if_revoked(source, shadow)
    is_own = event.kind is events.ContextKind.INSTRUCTIONS and (
        trusted or (file is not None and is_users_own(file, shadow))
    )
    if force := _force_of(event, text, is_own, planted or source.withheld, records):
        yield from spoken_facts(events.SystemMessage(text), shadow, force, vouched=True)
    if force == "yields":
        return
    intake = Intake(source, records, shadow.vocabulary, trusted=trusted and not planted)
    if invoked:
        intake.follow_its_tasks()
    received = with_openings(intake, text, shadow)
    if event.kind is events.ContextKind.NOTE and not (carried or replay):
        received = recalled(received, text, shadow)
    received = received if received.notes else recognised(received, text, carried, shadow)
    if not replay:
        keep_wording(received, text, shadow)
    yield _to_be_known_again(received, event, text, shadow, is_new=not (replay or carried))


def _to_be_known_again(
    received: facts.Received, event: events.Context, text: str, shadow: Shadow, *, is_new: bool
) -> facts.Received:
    if event.kind is events.ContextKind.NOTE and not received.unindexed:
        received.seen += copies.filed(text, shadow.records)
    if event.kind is events.ContextKind.SUMMARY and is_new:
        received.stowed = stowed_text(text, shadow)
    return replace(received, actor=event.actor)


def _force_of(event: events.Context, text: str, is_own: bool, is_spoilt: bool, records: Records) -> Force | None:
    """How far some context counts as the operator's words."""
    if event.kind is events.ContextKind.PROMPT and not event.actor:
        return "restricts"
    if len(text) > limits.MESSAGE_CHARS:
        return None
    if event.kind is events.ContextKind.INSTRUCTIONS:
        if (is_own and not is_spoilt) or records.tables.get_shared(trusted_text_name(text, records.hasher)):
            return "yields"
        return "tightens" if is_own else None  # an agent's edit takes a file's authority away, but not its prohibitions
    return "tightens" if event.kind is events.ContextKind.GENERATED and not event.actor else None


def peer_facts(event: events.PeerMessage, shadow: Shadow) -> Iterator[facts.Fact]:
    peer = shadow.policy.peers.get(event.sender)
    authority = peer.authority if peer and event.vouches else Authority.NONE
    name = f"a message from {event.sender if shown_tool(event.sender) == event.sender else 'another agent'}"
    source = Source(shadow.state.step, name, Channel.DOCUMENT, node=f"peer:{event.sender}")
    withhold_if_revoked(source, shadow)
    content, problem = readable(event.content)
    received = with_openings(Intake(source, shadow.records, shadow.vocabulary), content, shadow)
    received.unindexed = received.unindexed or problem
    if event.lineage and not received.unindexed:
        received = with_lineage(received, text_of(content), event.lineage, shadow, authority)
        received.trusted = authority is Authority.USER and not event.lineage.untrusted
        received.brief = event.lineage.brief if authority is Authority.USER and not source.withheld else None
    if not received.unindexed:
        received.seen += copies.filed(content, shadow.records)
    keep_wording(received, content, shadow)
    yield replace(received, actor=event.actor)
    # Constraints only tighten, so they hold even when the message is advisory.
    if event.lineage and event.lineage.brief.ruled_out and peer and peer.authority is not Authority.NONE:
        yield from spoken_facts(events.SystemMessage("\n\n".join(event.lineage.brief.ruled_out)), shadow, "tightens")
