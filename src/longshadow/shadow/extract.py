"""From an event to the facts that the log keeps of it. Calls have a module of their own, `pending`."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from longshadow.effects.data import plain_data
from longshadow.effects.describe import hinted_activity
from longshadow.effects.secrets import redact
from longshadow.effects.values import plain_text
from longshadow.model import events, limits
from longshadow.model.effects import Activity, Channel, Mark, TargetType
from longshadow.model.errors import LimitError
from longshadow.model.verdicts import is_refusal
from longshadow.policy.schema import Profile
from longshadow.policy.trust import trusts_source
from longshadow.shadow import facts
from longshadow.shadow.intake import Intake, excerpt_of
from longshadow.shadow.language.sentences import compiled
from longshadow.shadow.mandate import read_proposal, read_words
from longshadow.shadow.memory import Shadow
from longshadow.shadow.pending import known_secrets
from longshadow.shadow.state import Pointing, Progress, Source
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
            yield facts.Proposed(
                read_proposal(text, shadow.records, shadow.vocabulary), _excerpt(text, shadow), actor=event.actor
            )
        case events.Reasoning():
            yield facts.Thought(_excerpt(plain_text(event.text[:2000]), shadow), actor=event.actor)
        case events.Usage():
            yield facts.Used(
                max(0, event.input_tokens), max(0, event.output_tokens), max(0.0, event.cost), actor=event.actor
            )
        case events.Context():
            yield _context(event, shadow)
        case events.Workspace() if (event.root, True) != (shadow.state.root, shadow.state.coding):
            yield facts.Placed(plain_text(event.root), plain_text(event.home))
        case events.SubagentStart():
            yield facts.Spawned(event.parent, actor=event.actor)
        case events.ToolList():
            for tool in event.tools:
                yield from _declared(tool, shadow)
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


def _spoken(event: events.UserMessage | events.SystemMessage, shadow: Shadow) -> Iterator[facts.Fact]:
    if len(event.text) > limits.MESSAGE_CHARS:
        raise LimitError(f"the message is longer than {limits.MESSAGE_CHARS:,} characters, and was not taken in")
    text, by_operator = plain_text(event.text), isinstance(event, events.SystemMessage)
    said, words = read_words(text, by_operator, shadow.records, shadow.place, shadow.vocabulary)
    said.text = redact(said.text, known_secrets(said.text, shadow))
    yield said
    if words.pasted:
        pointing = Pointing.NONE if by_operator or shadow.profile is Profile.CUSTOMER else Pointing.DIRECT
        yield _received(shadow, "\n\n".join(words.pasted), "pasted text", Channel.DOCUMENT, pointing)


def _context(event: events.Context, shadow: Shadow) -> facts.Received:
    invoked = event.kind is events.ContextKind.COMMAND and not event.actor
    path = redact(plain_text(event.path))
    trusted = bool(path) and trusts_source(shadow.policy.trust, "", [], path_spellings(path, shadow.place)[-1:])
    pointing = Pointing.DIRECT if invoked else Pointing.NONE
    source = Source(shadow.state.step, _CONTEXT_NAMES[event.kind], Channel.AGENT, pointing=pointing, subject=path)
    intake = Intake(source, shadow.records, shadow.vocabulary, trusted=trusted)
    if invoked:
        intake.follow_its_tasks()
    return replace(intake.take(event.text), actor=event.actor)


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
        source = Source(call.verdict.step, shown_tool(call.tool), channel, event.call_id, call.pointing, subject)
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
