"""The fact that the log keeps of a tool's result."""

from typing import Any

import msgspec

from longshadow.core.model import events
from longshadow.core.model.effects import Activity, Channel, Kind, Mark, TargetType
from longshadow.core.model.errors import LimitError
from longshadow.core.model.verdicts import is_refusal
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.events.outcomes import gist_of, says_a_copy_failed, shown_by
from longshadow.core.shadow.intake import Intake, excerpt_of
from longshadow.core.shadow.lineage.carriers import carried_by, file_node, recognised, revocation_name, text_node
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Progress, Source
from longshadow.core.text.data import leaves, plain_data
from longshadow.core.text.language.sentences import compiled
from longshadow.core.text.secrets import redact
from longshadow.core.text.structure import reports_failure
from longshadow.core.text.values import plain_text

_SITE_DEPTH = 8
"""Revoking a site, or a folder this deep in one, covers the pages under it."""
_WAITING = r"(?i)\b(?:pending|running|in[ _]progress|queued|waiting|processing|not (?:yet )?ready)\b"


def result_fact(event: events.ToolResult, shadow: Shadow, replay: bool) -> facts.Returned:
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
            repository=call.repository,
        )
        intake = Intake(source, shadow.records, shadow.vocabulary, call.argument_keys, call.trusted, holds_secrets)
    try:
        content, problem = plain_content(event.content), ""
    except LimitError as error:
        content, problem = None, str(error)
    received = intake.take(content)
    text = content if isinstance(content, str) else msgspec.json.encode(content, enc_hook=repr).decode()
    received.unindexed = received.unindexed or problem
    received.trusted = received.trusted and not event.binary and not isinstance(content, bytes)
    received.from_secret_file = holds_secrets
    is_read_later = not replay or shadow.policy.review.is_on
    if is_read_later and not (holds_secrets or received.unindexed or isinstance(content, bytes)):
        received.excerpt = excerpt_of(plain_text(text[:2000]), shadow.records, intake.secrets)
        if shadow.policy.storage.keep_results:
            received.text = redact(text, intake.secrets | shadow.records.known_secrets(text))
    files = [file_node(target.value) for target in read if target.type is TargetType.PATH]
    if not replay and call and call.effect.kinds <= {Kind.READ, Kind.EXECUTE}:
        nodes = [text_node(plain_text(text), shadow.records)] if source.channel is Channel.AGENT else files[:8]
        carried = next(filter(None, (carried_by(node, shadow.records) for node in nodes)), None)
        received = recognised(received, text, carried, shadow)
    if not replay:
        withhold_if_revoked(source, shadow)
    acts = call is not None and any(action.activity is not Activity.READ for action in call.effect.actions)
    refused = call is not None and call.progress is Progress.STOPPED and is_refusal(text)
    failed = event.error or refused or (acts and source.channel is not Channel.WORKSPACE and reports_failure(content))
    failed = failed or (call is not None and says_a_copy_failed(call, text))
    is_first_result = call is not None and call.progress is not Progress.DONE
    unenforced = replay or shadow.profile is Profile.OBSERVE
    return facts.Returned(
        event.call_id,
        failed,
        shadow.records.hasher.digest(text),
        received,
        waives=unenforced and is_first_result and not (event.error or refused),
        waiting=len(text) < 2000 and compiled(_WAITING).search(text) is not None,
        gist=gist_of(call, text, shadow) if call else "",
        shown=shown_by(call, text, shadow) if call else {},
        actor=event.actor,
    )


def plain_content(content: Any) -> Any:
    if isinstance(content, bytes | bytearray):
        try:
            return bytes(content).decode("utf-8-sig")
        except UnicodeDecodeError:
            return bytes(content)
    return plain_data(content)


def text_of(content: Any) -> str:
    """The strings and numbers in some plain data, one a line."""
    return plain_text("\n".join(str(value) for _, value in leaves(content)))


def withhold_if_revoked(source: Source, shadow: Shadow) -> None:
    parts = [] if source.subject.startswith("/") else source.subject.partition("?")[0].split("/", _SITE_DEPTH)
    sites = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    names = [revocation_name(what, shadow.records) for what in {source.node, source.subject, *sites} if what]
    source.withheld = any(map(shadow.records.tables.get_shared, names))


def shown_tool(name: str) -> str:
    """A tool's name as findings show it. A server chooses the name, so it could be a sentence."""
    return name if compiled(r"[\w.:/-]{1,100}").fullmatch(name) else "a tool"
