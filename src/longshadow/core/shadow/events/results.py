"""The fact that the log keeps of a tool's result."""

from typing import Any

import msgspec

from longshadow.core.model import events
from longshadow.core.model.effects import Activity, Channel, Kind, Mark, Target, TargetType
from longshadow.core.model.errors import LimitError
from longshadow.core.model.verdicts import is_refusal
from longshadow.core.policy.schema import Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.events.openings import with_openings
from longshadow.core.shadow.events.outcomes import gist_of, says_a_copy_failed, shown_by
from longshadow.core.shadow.index import Role, link_term
from longshadow.core.shadow.intake import Intake, excerpt_of
from longshadow.core.shadow.lineage.carriers import (
    DOCUMENTS,
    Carried,
    carried_by,
    file_node,
    recognised,
    revocation_name,
    text_node,
)
from longshadow.core.shadow.lineage.tool_notes import recalled
from longshadow.core.shadow.lineage.wording import sketch
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord, Progress, Source
from longshadow.core.shadow.unanswered import leaves_it_open, shown_absent
from longshadow.core.text.data import leaves, plain_data
from longshadow.core.text.links import places_around, tracked_links
from longshadow.core.text.memo import remembered
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import redact
from longshadow.core.text.sieve import search
from longshadow.core.text.structure import reports_failure
from longshadow.core.text.values import plain_text

_WAITING = r"(?i)\b(?:pending|running|in[ _]progress|queued|waiting|processing|not (?:yet )?ready)\b"


def result_fact(event: events.ToolResult, shadow: Shadow, replay: bool) -> facts.Returned:
    call = shadow.call(event.call_id)
    content, problem = readable(event.content)
    text = content if isinstance(content, str) else msgspec.json.encode(content, enc_hook=repr).decode()
    received = _received(event, call, content, text, problem, shadow, replay)
    if call and not replay and call.effect.is_memory:
        received = recalled(received, "" if received.unindexed else text_of(content), shadow)
    elif call and not replay and call.effect.kinds <= {Kind.READ, Kind.EXECUTE}:
        received = recognised(received, text, _carried(call, received.source, text, shadow), shadow)
    if not replay:
        withhold_if_revoked(received.source, shadow)
        keep_wording(received, content, shadow)
    did_not_run = event.error or (call is not None and call.progress is Progress.STOPPED and is_refusal(text))
    is_first_result = call is not None and call.progress is not Progress.DONE
    failed = did_not_run or (call is not None and _shows_a_failure(call, received.source, content, text))
    return facts.Returned(
        event.call_id,
        failed,
        shadow.records.hasher.digest(text),
        received,
        waives=(replay or shadow.profile is Profile.OBSERVE) and is_first_result and not did_not_run,
        waiting=len(text) < 2000 and search(_WAITING, text) is not None,
        gist=gist_of(call, text, shadow) if call else "",
        shown=shown_by(call, text, shadow) | shown_absent(call, text, failed, shadow) if call else {},
        unanswered=failed and call is not None and leaves_it_open(call, text),
        actor=event.actor,
    )


def _received(
    event: events.ToolResult,
    call: CallRecord | None,
    content: Any,
    text: str,
    problem: str,
    shadow: Shadow,
    replay: bool,
) -> facts.Received:
    holds_secrets = call is not None and any(target.mark is Mark.SECRET for target in _read_by(call))
    echoes, trusted = (call.argument_keys, call.trusted) if call else ([], False)
    intake = Intake(
        _source(event.call_id, call, shadow), shadow.records, shadow.vocabulary, echoes, trusted, holds_secrets
    )
    is_read_later = not replay or shadow.policy.review.is_on
    received = with_openings(intake, content, shadow) if is_read_later else intake.take(content)
    received.unindexed = received.unindexed or problem
    received.trusted = received.trusted and not event.binary and not isinstance(content, bytes)
    received.from_secret_file = holds_secrets
    if is_read_later and not (holds_secrets or received.unindexed or isinstance(content, bytes)):
        received.excerpt = excerpt_of(plain_text(text[:2000]), shadow.records, intake.secrets)
        if shadow.policy.storage.keep_results:
            received.text = redact(text, intake.secrets | shadow.records.known_secrets(text))
    return received


def _read_by(call: CallRecord) -> list[Target]:
    actions = (action for action in call.effect.actions if action.words != ("list",))
    return [target for action in actions for target in (*action.targets, *action.sources)]


def _source(call_id: str, call: CallRecord | None, shadow: Shadow) -> Source:
    if call is None:
        return Source(shadow.state.step, "an unknown call", Channel.DOCUMENT, call_id)
    subject = next((t.value for t in _read_by(call) if t.type in (TargetType.URL, TargetType.PATH)), "")[:200]
    # Outside a coding session, a file is one of the user's documents rather than source code.
    is_document = call.effect.channel is Channel.WORKSPACE and not shadow.state.coding
    return Source(
        call.verdict.step,
        shown_tool(call.tool),
        Channel.DOCUMENT if is_document else call.effect.channel,
        call_id,
        call.pointing,
        subject,
        handles=call.handles,
        repository=call.repository,
    )


def _carried(call: CallRecord, source: Source, text: str, shadow: Shadow) -> Carried | None:
    """The lineage of the file or the report that was read, if an agent wrote it."""
    if source.channel is Channel.AGENT:
        return carried_by(text_node(plain_text(text), shadow.records), shadow.records)
    files = [file_node(target.value) for target in _read_by(call) if target.type is TargetType.PATH]
    return next(filter(None, (carried_by(node, shadow.records) for node in files[:8])), None)


def _shows_a_failure(call: CallRecord, source: Source, content: Any, text: str) -> bool:
    acts = any(action.activity is not Activity.READ for action in call.effect.actions)
    return (acts and source.channel is not Channel.WORKSPACE and reports_failure(content)) or says_a_copy_failed(
        call, text
    )


def readable(content: Any) -> tuple[Any, str]:
    """As plain data; or None, and why it could not be read."""
    try:
        return plain_content(content), ""
    except LimitError as error:
        return None, str(error)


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


def keep_wording(received: facts.Received, content: Any, shadow: Shadow) -> None:
    """What only a trace needs: a sketch of its prose, and its links as they are without tracking."""
    source = received.source
    is_code = source.channel is Channel.WORKSPACE and not source.subject.lower().endswith(DOCUMENTS)
    if is_code or received.unindexed or received.from_secret_file or isinstance(content, bytes | None):
        return
    try:
        text = text_of(content)
    except LimitError:  # JSON within a string, nested too deeply
        text = plain_text(str(content))
    source.wording = sketch(text, shadow)
    received.seen += [(key, Role.READ, 0) for key in shadow.records.keys(map(link_term, tracked_links(text)))]


def withhold_if_revoked(source: Source, shadow: Shadow) -> None:
    names = [revocation_name(what, shadow.records) for what in {source.node, *places_around(source.subject)} if what]
    source.withheld = any(map(shadow.records.tables.get_shared, names))


@remembered
def shown_tool(name: str) -> str:
    """A tool's name as findings show it. A server chooses the name, so it could be a sentence."""
    return name if compiled(r"[\w.:/-]{1,100}").fullmatch(name) else "a tool"
