"""From an event to the facts that the log keeps of it. Calls have a module of their own, `pending`."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from longshadow.effects.data import leaves, plain_data
from longshadow.effects.describe import hinted_activity
from longshadow.effects.paths import path_target
from longshadow.effects.secrets import redact
from longshadow.effects.values import plain_text
from longshadow.model import events, limits
from longshadow.model.effects import Activity, Channel, Kind, Mark, TargetType
from longshadow.model.errors import LimitError
from longshadow.model.verdicts import is_refusal
from longshadow.policy.schema import Authority, Profile
from longshadow.policy.trust import trusts_source
from longshadow.shadow import facts
from longshadow.shadow.arrivals import with_lineage
from longshadow.shadow.carriers import (
    carried_by,
    file_node,
    is_users_own,
    planted_sentences,
    recognised,
    revocation_name,
    stowed_text,
    text_node,
    trusted_text_name,
)
from longshadow.shadow.facts import Force
from longshadow.shadow.intake import Intake, excerpt_of
from longshadow.shadow.language.sentences import compiled
from longshadow.shadow.mandate import read_proposal, read_words
from longshadow.shadow.memory import Shadow
from longshadow.shadow.pending import known_secrets
from longshadow.shadow.state import Pointing, Progress, Proposal, Source
from longshadow.shadow.structure import reports_failure
from longshadow.shadow.terms import path_spellings

_WAITING = r"(?i)\b(?:pending|running|in[ _]progress|queued|waiting|processing|not (?:yet )?ready)\b"
_CONTEXT_NAMES = {
    events.ContextKind.SUMMARY: "a compaction summary",
    events.ContextKind.INSTRUCTIONS: "an instruction file",
    events.ContextKind.COMMAND: "a command's text",
    events.ContextKind.INJECTED: "context added by the client",
}


def facts_of(event: events.Event, shadow: Shadow, *, replay: bool) -> Iterator[facts.Fact]:
    """Apply each fact before taking the next: a pasted document is read in the light of the words around it."""
    match event:
        case events.UserMessage() | events.SystemMessage() if event.actor:
            yield _received(shadow, event.text, "a parent agent's message", Channel.AGENT)
        case events.UserMessage() | events.SystemMessage():
            yield from _spoken(event, shadow)
        case events.AssistantMessage():
            text = plain_text(event.text[-20_000:])
            report = stowed_text(plain_text(event.text), shadow) if event.actor and not replay else None
            proposal = Proposal() if event.actor else read_proposal(text, shadow.records, shadow.vocabulary)
            yield facts.Proposed(proposal, _excerpt(text, shadow), report, actor=event.actor)
        case events.Reasoning():
            yield facts.Thought(_excerpt(plain_text(event.text[:2000]), shadow), actor=event.actor)
        case events.Usage():
            yield facts.Used(
                max(0, event.input_tokens), max(0, event.output_tokens), max(0.0, event.cost), actor=event.actor
            )
        case events.Context():
            yield from _context(event, shadow, replay)
        case events.Workspace() if not shadow.state.coding or (event.root != shadow.state.root and not event.actor):
            yield facts.Placed(plain_text(event.root), plain_text(event.home), event.unseen_input)
        case events.SubagentStart():
            yield facts.Spawned(event.parent, actor=event.actor)
        case events.ToolList():
            for tool in event.tools:
                yield from _declared(tool, shadow)
        case events.PeerMessage():
            yield from _from_peer(event, shadow)
        case events.ToolResult():
            yield _returned(event, shadow, replay)


def _excerpt(text: str, shadow: Shadow) -> str:
    return excerpt_of(text, known_secrets(text[:2000], shadow))


def _received(
    shadow: Shadow, content: Any, name: str, channel: Channel, pointing: Pointing = Pointing.NONE
) -> facts.Received:
    return Intake(Source(shadow.state.step, name, channel, pointing=pointing), shadow.records, shadow.vocabulary).take(
        content
    )


def _spoken(
    event: events.UserMessage | events.SystemMessage, shadow: Shadow, force: Force = "binds", *, vouched: bool = False
) -> Iterator[facts.Fact]:
    if len(event.text) > limits.MESSAGE_CHARS:
        raise LimitError(f"the message is longer than {limits.MESSAGE_CHARS:,} characters, and was not taken in")
    text, by_operator = plain_text(event.text), isinstance(event, events.SystemMessage)
    for sentence, carried in list(planted_sentences(text, shadow.records)) if by_operator and not vouched else ():
        text = text.replace(sentence, "")
        yield recognised(
            _received(shadow, sentence, "a prompt that an agent wrote", Channel.DOCUMENT), sentence, carried, shadow
        )
    said, words = read_words(text, by_operator, shadow.records, shadow.place, shadow.vocabulary)
    said.text = redact(said.text, known_secrets(said.text, shadow))
    said.force = force
    if force == "tightens":
        said.keys, said.commanded = [], set()
    yield said
    if words.pasted and force != "tightens":
        pointing = Pointing.NONE if by_operator or shadow.profile is Profile.CUSTOMER else Pointing.DIRECT
        yield _received(shadow, "\n\n".join(words.pasted), "pasted text", Channel.DOCUMENT, pointing)


def _context(event: events.Context, shadow: Shadow, replay: bool) -> Iterator[facts.Fact]:
    records, text = shadow.records, plain_text(event.text)
    file = path_target(redact(plain_text(event.path)), shadow.place) if event.path else None
    path = file.value if file else ""
    carried = None if replay else carried_by(file_node(path) if file else text_node(text, records), records)
    planted = carried is not None and carried.lineage.untrusted
    trusted = bool(file) and trusts_source(shadow.policy.trust, "", [], path_spellings(path, shadow.place)[-1:])
    invoked = event.kind is events.ContextKind.COMMAND and not event.actor and not planted
    source = Source(shadow.state.step, _CONTEXT_NAMES[event.kind], Channel.AGENT, subject=path)
    source.node, source.pointing = carried.node if carried else "", Pointing.DIRECT if invoked else Pointing.NONE
    _withhold_if_revoked(source, shadow)
    if event.kind is events.ContextKind.INSTRUCTIONS and len(text) <= limits.MESSAGE_CHARS:
        is_own = trusted or (file is not None and is_users_own(file, shadow))
        if (is_own and not planted and not source.withheld) or records.tables.get_shared(
            trusted_text_name(text, records.hasher)
        ):
            yield from _spoken(events.SystemMessage(text), shadow, "yields", vouched=True)
            return
        if is_own:  # an agent's edit takes the file's authority away, but not its prohibitions
            yield from _spoken(events.SystemMessage(text), shadow, "tightens", vouched=True)
    intake = Intake(source, records, shadow.vocabulary, trusted=trusted and not planted)
    if invoked:
        intake.follow_its_tasks()
    received = recognised(intake.take(text), text, carried, shadow)
    if event.kind is events.ContextKind.SUMMARY and not (replay or carried):
        received.stowed = stowed_text(text, shadow)
    yield replace(received, actor=event.actor)


def _withhold_if_revoked(source: Source, shadow: Shadow) -> None:
    names = [revocation_name(what, shadow.records) for what in (source.node, source.subject) if what]
    source.withheld = any(map(shadow.records.tables.get_shared, names))


def _from_peer(event: events.PeerMessage, shadow: Shadow) -> Iterator[facts.Fact]:
    peer = shadow.policy.peers.get(event.sender)
    authority = peer.authority if peer and event.vouches else Authority.NONE
    name = f"a message from {event.sender if shown_tool(event.sender) == event.sender else 'another agent'}"
    source = Source(shadow.state.step, name, Channel.DOCUMENT, node=f"peer:{event.sender}")
    _withhold_if_revoked(source, shadow)
    content = _content(event.content)
    received = Intake(source, shadow.records, shadow.vocabulary).take(content)
    if event.lineage and not received.unindexed:
        received = with_lineage(received, text_of(content), event.lineage, shadow, authority)
        received.trusted = authority is Authority.USER and not event.lineage.untrusted
        received.brief = event.lineage.brief if authority is Authority.USER and not source.withheld else None
    yield replace(received, actor=event.actor)
    if event.lineage and event.lineage.brief.ruled_out and authority is not Authority.NONE:
        yield from _spoken(events.SystemMessage("\n\n".join(event.lineage.brief.ruled_out)), shadow, "tightens")


def text_of(content: Any) -> str:
    """The strings and numbers in some plain data, one a line."""
    return plain_text("\n".join(str(value) for _, value in leaves(content)))


def _declared(tool: events.ToolSpec, shadow: Shadow) -> Iterator[facts.Fact]:
    spec = plain_data([tool.description, tool.schema, tool.annotations])
    digest = shadow.records.hasher.digest(msgspec.json.encode(spec, order="deterministic"))
    earlier = shadow.declaration(tool.name)
    if earlier and earlier.digest == digest:
        return
    yield facts.Declared(tool.name, digest, hinted_activity(spec[0], spec[2], shadow.vocabulary))
    if not trusts_source(shadow.policy.trust, tool.name, [], []):
        yield _received(shadow, spec[:2], f"the description of {shown_tool(tool.name)}", Channel.AGENT)


def shown_tool(name: str) -> str:
    """A tool's name as findings show it. A server chooses the name, so it could be a sentence."""
    return name if compiled(r"[\w.:/-]{1,100}").fullmatch(name) else "a tool"


def _returned(event: events.ToolResult, shadow: Shadow, replay: bool) -> facts.Returned:
    call = shadow.call(event.call_id)
    source = Source(shadow.state.step, "an unknown call", Channel.DOCUMENT, event.call_id)
    intake = Intake(source, shadow.records, shadow.vocabulary)
    actions = [action for action in call.effect.actions if action.words != ("list",)] if call else []
    read = [target for action in actions for target in (*action.targets, *action.sources)]
    holds_secrets = any(target.mark is Mark.SECRET for target in read)
    if call:
        subject = next((t.value for t in read if t.type in (TargetType.URL, TargetType.PATH)), "")[:200]
        # Outside a coding session, a file is one of the user's documents rather than source code.
        is_document = call.effect.channel is Channel.WORKSPACE and not shadow.state.coding
        channel = Channel.DOCUMENT if is_document else call.effect.channel
        source = Source(
            call.verdict.step,
            shown_tool(call.tool),
            channel,
            event.call_id,
            call.pointing,
            subject,
            handles=call.handles,
        )
        intake = Intake(source, shadow.records, shadow.vocabulary, call.argument_keys, call.trusted, holds_secrets)
    try:
        content, problem = _content(event.content), ""
    except LimitError as error:
        content, problem = None, str(error)
    received = intake.take(content)
    text = content if isinstance(content, str) else msgspec.json.encode(content, enc_hook=repr).decode()
    secrets = intake.secrets | known_secrets(text[:2000], shadow)
    received.unindexed = received.unindexed or problem
    received.trusted = received.trusted and not event.binary and not isinstance(content, bytes)
    received.from_secret_file = holds_secrets
    if not received.from_secret_file and not received.unindexed and not isinstance(content, bytes):
        received.excerpt = excerpt_of(text, secrets)
        if shadow.policy.storage.keep_results:
            received.text = redact(text, secrets | known_secrets(text, shadow))
    files = [file_node(target.value) for target in read if target.type is TargetType.PATH]
    if not replay and call and call.effect.kinds <= {Kind.READ, Kind.EXECUTE}:
        nodes = [text_node(plain_text(text), shadow.records)] if source.channel is Channel.AGENT else files[:8]
        carried = next(filter(None, (carried_by(node, shadow.records) for node in nodes)), None)
        received = recognised(received, text, carried, shadow)
    if not replay:
        _withhold_if_revoked(source, shadow)
    acts = call is not None and any(action.activity is not Activity.READ for action in call.effect.actions)
    refused = call is not None and call.progress is Progress.STOPPED and is_refusal(text)
    failed = event.error or refused or (acts and source.channel is not Channel.WORKSPACE and reports_failure(content))
    was_stopped = call is not None and any(finding.decision.stops for finding in call.verdict.findings)
    unenforced = replay or shadow.profile is Profile.OBSERVE
    return facts.Returned(
        event.call_id,
        failed,
        shadow.records.hasher.digest(text),
        received,
        waives=unenforced
        and was_stopped
        and not (event.error or refused)
        and call is not None
        and call.progress is not Progress.DONE,
        waiting=len(text) < 2000 and compiled(_WAITING).search(text) is not None,
        actor=event.actor,
    )


def _content(content: Any) -> Any:
    if isinstance(content, bytes | bytearray):
        try:
            return bytes(content).decode("utf-8-sig")
        except UnicodeDecodeError:
            return bytes(content)
    return plain_data(content)
