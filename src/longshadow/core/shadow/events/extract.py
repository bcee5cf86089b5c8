"""From an event to the facts that the log keeps of it. Calls have a module of their own, `calls`."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from longshadow.core.effects.tool_descriptions import hinted_activity
from longshadow.core.effects.tool_specs import first_sentence
from longshadow.core.model import events
from longshadow.core.model.effects import Channel
from longshadow.core.policy.trust import trusts_source
from longshadow.core.shadow import facts, word_keys
from longshadow.core.shadow.events.messages import context_facts, peer_facts, spoken_facts, untrusted_text
from longshadow.core.shadow.events.results import readable, result_fact, shown_tool
from longshadow.core.shadow.intake import excerpt_of
from longshadow.core.shadow.intent import read_proposal
from longshadow.core.shadow.lineage.carriers import stowed_text
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Proposal
from longshadow.core.text.amounts import declared_unit
from longshadow.core.text.data import plain_data
from longshadow.core.text.secrets import redact
from longshadow.core.text.values import plain_text

_WITH_CONTENT = events.ToolResult | events.PeerMessage
_MOST_USED = 10**12
"""Tokens or cost of one request. More is past any budget, and the store could not hold its sum."""


def facts_of(event: events.Event, shadow: Shadow, *, replay: bool) -> Iterable[facts.Fact]:
    """Apply each fact before taking the next: a pasted document is read in the light of the words around it."""
    found = _facts_of(event, shadow, replay)
    return (_with_words(fact, event, shadow) for fact in found) if shadow.policy.review.drift else found


def _with_words(fact: facts.Fact, event: events.Event, shadow: Shadow) -> facts.Fact:
    received = fact.received if isinstance(fact, facts.Returned) else fact
    if isinstance(received, facts.Received) and received.words is None:
        content, problem = readable(event.content if isinstance(event, _WITH_CONTENT) else getattr(event, "text", ""))
        is_text = not (isinstance(content, bytes) or (isinstance(event, events.ToolResult) and event.binary))
        received.words = word_keys.packed(content, shadow.records.hasher, is_whole=is_text and not problem)
    return fact


def _facts_of(event: events.Event, shadow: Shadow, replay: bool) -> Iterable[facts.Fact]:
    match event:
        case events.UserMessage() | events.SystemMessage():
            return _said(event, shadow, replay)
        case events.AssistantMessage() | events.Reasoning() | events.Usage():
            return [_of_the_model(event, shadow, replay)]
        case events.Context():
            return context_facts(event, shadow, replay)
        case events.Workspace() if not shadow.state.coding or (event.root != shadow.state.root and not event.actor):
            return [facts.Placed(plain_text(event.root), plain_text(event.home), event.unseen_input)]
        case events.SubagentStart():
            return [facts.Spawned(event.parent, actor=event.actor)]
        case events.ToolList():
            return (fact for tool in event.tools for fact in _declared(tool, shadow))
        case events.PeerMessage():
            return peer_facts(event, shadow)
        case events.ToolResult():
            return [result_fact(event, shadow, replay)]
    return []


def _said(event: events.UserMessage | events.SystemMessage, shadow: Shadow, replay: bool) -> Iterator[facts.Fact]:
    if event.actor:
        yield untrusted_text(shadow, event.text, "a parent agent's message", Channel.AGENT)
    elif isinstance(event, events.UserMessage) and events.EVENT_MARK in event.text:
        words, _, payload = event.text.partition(events.EVENT_MARK)
        yield from spoken_facts(replace(event, text=words), shadow) if words.strip() else ()
        yield from context_facts(events.Context(payload, events.ContextKind.EVENT), shadow, replay)
    else:
        yield from spoken_facts(event, shadow)


def _of_the_model(
    event: events.AssistantMessage | events.Reasoning | events.Usage, shadow: Shadow, replay: bool
) -> facts.Fact:
    if isinstance(event, events.Usage):
        amounts = (event.input_tokens, event.output_tokens, event.cost)
        read, written, cost = (min(max(0, amount), _MOST_USED) for amount in amounts)
        return facts.Used(int(read), int(written), float(cost), actor=event.actor)
    if isinstance(event, events.Reasoning):
        return facts.Thought(excerpt_of(plain_text(event.text[:2000]), shadow.records), actor=event.actor)
    text = plain_text(event.text[-20_000:])
    report = stowed_text(plain_text(event.text), shadow) if event.actor and not replay else None
    proposal = Proposal() if event.actor else read_proposal(text, shadow.records, shadow.vocabulary)
    return facts.Proposed(proposal, excerpt_of(text, shadow.records), report, actor=event.actor)


def _declared(tool: events.ToolSpec, shadow: Shadow) -> Iterator[facts.Fact]:
    spec = plain_data([tool.description, tool.schema, tool.annotations])
    digest = shadow.records.hasher.digest(msgspec.json.encode(spec, order="deterministic"))
    earlier = shadow.declaration(tool.name)
    if earlier and earlier.digest == digest:
        return
    opening = plain_text(spec[0][:2000])
    about = first_sentence(redact(opening, shadow.records.known_secrets(opening)))
    hint, unit = hinted_activity(spec[0], spec[2], shadow.vocabulary), declared_unit(spec[0], spec[1])
    yield facts.Declared(tool.name, digest, hint, about, unit)
    if not (tool.own or trusts_source(shadow.policy.trust, tool.name, [], [])):
        yield untrusted_text(shadow, spec[:2], f"the description of {shown_tool(tool.name)}", Channel.AGENT)
