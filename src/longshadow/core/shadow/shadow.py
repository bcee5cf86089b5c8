"""Shadow memory as rules see it, and how each entry of the log changes it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.effects import Activity, Place
from longshadow.core.model.verdicts import Decision
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.shadow import facts
from longshadow.core.shadow.amounts import take_amounts
from longshadow.core.shadow.approvals import APPROVED, take_answer, use_up_approval
from longshadow.core.shadow.index import Role, reading_terms
from longshadow.core.shadow.ledger import Ledger
from longshadow.core.shadow.owners import signed_in
from longshadow.core.shadow.prompts import take_words
from longshadow.core.shadow.provenance import Provenance
from longshadow.core.shadow.records import Records, source_node
from longshadow.core.shadow.state import CallRecord, Entry, Pointing, Progress, Stowed
from longshadow.core.text.vocabulary import Vocabulary

DENIALS_TO_LOSE_TOOL = 3
DENIALS_TO_HALT = 6
LOST_TOOL = "lost-tool"
DISABLED_TOOL = "disabled-tool"
PAUSED = "paused for review"


class Declaration(Struct, omit_defaults=True):
    digest: str
    hint: Activity | None = None
    used_as: str = ""
    """The digest that the tool had when it first ran."""
    about: str = ""
    """The first sentence of its description, cut short and less secrets. A server may have written it."""
    unit: float = 0.0


class Shadow:
    """One session's memory, for the length of one transaction."""

    def __init__(self, records: Records, policy: Policy, vocabulary: Vocabulary, machine: Place, cwd: str = "") -> None:
        self.records, self.policy, self.vocabulary = records, policy, vocabulary
        self.state = state = records.state
        self.mandate = state.mandate
        self.place = replace(machine, root=state.root, cwd=cwd or state.root, home=state.home or machine.home)
        self.provenance = Provenance(records, policy.trust, self.place, vocabulary)
        self.ledger = Ledger(records, self.place)

    @property
    def profile(self) -> Profile:
        for order in reversed(self.state.orders.values()):
            if order.profile:
                return order.profile
        return self.state.profile or self.policy.profile_of(self.state.agent)

    @property
    def exposed(self) -> bool:
        """Whether anything untrusted can have steered the agent. The strict profile always assumes so."""
        return self.state.untrusted > 0 or self.profile is Profile.STRICT

    def call(self, call_id: str) -> CallRecord | None:
        return self.records.get(self.records.name("call", call_id), CallRecord)

    def declaration(self, tool: str) -> Declaration | None:
        return self.records.get(self.records.name("tool", tool), Declaration) if self.state.has_declarations else None

    def apply(self, fact: facts.Fact, time: float) -> None:
        state, records = self.state, self.records
        # Other events may be caught up from a transcript, with the times that they have there.
        if not state.started or isinstance(fact, facts.Answered) or (isinstance(fact, facts.Called) and fact.enforced):
            state.clock = state.clock.after(time)
        state.started = state.started or time
        match fact:
            case facts.Opened():
                state.agent, state.user, state.is_sole_user = fact.agent, fact.user, fact.is_sole_user
                state.reach = fact.reach
            case facts.Said():
                self._said(fact)
            case facts.Proposed():
                if not fact.actor:
                    records.put("proposal", fact.proposal)
                self.keep(fact.stowed)
            case facts.Revoked():
                state.revoked = {
                    name: found for name, found in {**state.revoked, fact.incident: fact.sources}.items() if found
                }
                state.epoch += 1
                self.mandate.delegated.clear()
                for number, activities in (records.get("delegations", dict[int, set[Activity]]) or {}).items():
                    self.mandate.delegated |= set() if self.provenance.is_void(number) else activities
            case facts.Received():
                self._received(fact, time)
            case facts.Indexed():
                self._indexed(fact)
            case facts.Called():
                self._called(fact, time)
            case facts.Returned():
                self._returned(fact, time)
            case facts.Used():
                state.tokens += fact.input_tokens + fact.output_tokens
                state.cost += fact.cost
            case facts.Declared():
                earlier, state.has_declarations = self.declaration(fact.tool), True
                records.put(
                    records.name("tool", fact.tool),
                    Declaration(fact.digest, fact.hint, earlier.used_as if earlier else "", fact.about, fact.unit),
                )
            case facts.Placed():
                state.root, state.home, state.coding = fact.root, fact.home or state.home, True
                state.unseen_input = fact.unseen_input
            case facts.Spawned():
                records.put(records.name("depth", fact.actor), self.ledger.depth(fact.parent) + 1)
            case facts.Switched():
                state.profile = fact.profile
                self._lift({id for id, order in state.orders.items() if order.profile})
                state.epoch += 1
            case facts.Answered():
                take_answer(fact, records)
            case facts.Reviewed():
                state.notices = {rule: notice for rule, notice in {**state.notices, **fact.notices}.items() if notice}
                state.reviewer_tokens += fact.tokens
                if fact.opinion:
                    records.put(f"opinion:{fact.opinion.digest}", fact.opinion)
            case facts.Resumed():
                state.halted, state.denials, state.lost_tools = "", {}, set()
                self._lift({id for id, order in state.orders.items() if order.pause})
                state.epoch += 1
            case facts.Ordered():
                state.orders = {id: order for id, order in {**state.orders, fact.id: fact.order}.items() if order}
                if state.halted in ("", PAUSED):
                    state.halted = PAUSED if any(order.pause for order in state.orders.values()) else ""
                state.epoch += 1

    def _lift(self, ids: set[str]) -> None:
        self.state.orders = {id: order for id, order in self.state.orders.items() if id not in ids}
        self.state.lifted |= ids

    def keep(self, stowed: Stowed | None) -> None:
        """Leave a carrier's lineage for later sessions."""
        if stowed:
            for name, value in stowed.entries.items():
                self.records.tables.put_shared(name, value)
            for parent in stowed.parents:
                self.records.tables.link(parent, stowed.node)

    def _next_source(self) -> int:
        self.state.sources += 1
        return self.state.sources

    def _said(self, said: facts.Said) -> None:
        number, role = self._next_source(), Role.OPERATOR if said.speaker == "system" else Role.USER
        keys = [*said.keys, *take_words(said, number, self.records, self.vocabulary)]
        take_amounts(said, self.records, may_lift=self.profile is not Profile.CUSTOMER)
        if said.binds_user and (said.grants or not self.mandate.signed_in):
            self.mandate.signed_in = signed_in(said.text, self.records) or self.mandate.signed_in
        seen = [*((key, role, 0) for key in keys), *((key, Role.TOLD, 0) for key in said.secret_keys)]
        self.records.tables.add_sightings(number, seen)
        self.state.secret_lengths |= said.secret_lengths

    def _received(self, received: facts.Received, time: float) -> None:
        state, number = self.state, self._next_source()
        self._fill_in(number, received)
        if received.source.pointing is Pointing.DIRECT:
            state.handles = received.source.handles
        if received.is_event:
            self.mandate.event = number
        if received.awaits:
            state.unread[received.awaits] = (number, time)

    def _indexed(self, part: facts.Indexed) -> None:
        number, _ = self.state.unread[part.token]
        if part.received:
            self._fill_in(number, part.received)
        for name, entry in part.shown.items():
            self.records.tables.put(name, entry)
        self.records.tables.add_sightings(number, part.seen)
        if part.is_last:
            del self.state.unread[part.token]
            self.state.epoch += 1

    def _fill_in(self, number: int, received: facts.Received) -> None:
        state = self.state
        self.records.put(f"source:{number}", received.source)
        places = {reading_terms(received.source.name)[-1], *reading_terms(received.source.subject)}
        read = [(key, Role.READ, 0) for key in self.records.keys(places - {*reading_terms("")})]
        self.records.tables.add_sightings(number, [*received.seen, *read])
        self.keep(received.stowed)
        if received.source.withheld:
            state.withheld.add(number)
        if received.source.node:
            self.records.tables.link(received.source.node, source_node(self.records.tables.id, number))
        if received.delegated - self.mandate.delegated and not self.provenance.is_void(number):
            self.mandate.delegated |= received.delegated
            earlier = self.records.get("delegations", dict[int, set[Activity]]) or {}
            self.records.put("delegations", {**earlier, number: received.delegated})
        if received.brief:
            self.mandate.asked |= received.brief.asked
            self.mandate.verbs |= received.brief.verbs
        state.secret_lengths |= received.secret_lengths
        if not received.trusted:
            state.untrusted = max(state.untrusted, number)
        if received.unindexed:
            state.unindexed = max(state.unindexed, number)
        if received.from_secret_file:
            state.secret_source = max(state.secret_source, number)

    def _called(self, called: facts.Called, time: float) -> None:
        state, record = self.state, called.record
        state.step = max(state.step, record.verdict.step)
        state.coding = state.coding or called.is_coding
        state.secret_lengths |= called.secret_lengths
        if state.notices:
            given = {finding.subject for finding in record.verdict.findings if not finding.decision.stops}
            state.notices = {rule: n for rule, n in state.notices.items() if n.finding.subject not in given}
        for name, reply in called.replies.items():
            self.records.put(name, reply)
        if called.secret_keys:
            self.records.tables.add_sightings(self._next_source(), [(key, Role.TOLD, 0) for key in called.secret_keys])
        if record.progress is Progress.RUNNING:
            self._begin(record)
        elif called.enforced:
            self.ledger.hold_back(record)
            self._escalate(record)
        self.records.put(self.records.name("call", called.call_id), replace(record, epoch=state.epoch, began=time))

    def _begin(self, record: CallRecord) -> None:
        self.ledger.begin(record)
        for stowed in record.stowed:
            self.keep(stowed)
        if any(finding.rule == APPROVED for finding in record.verdict.findings) or record.progress is Progress.STOPPED:
            use_up_approval(record.digest, self.records)
        seen = [(key, Role.VISITED, 0) for key in record.sites]
        seen += [(key, Role.WRITTEN, 0) for key in record.written]
        if seen:
            self.records.tables.add_sightings(self._next_source(), seen)
        if declaration := self.declaration(record.tool):
            self.records.put(self.records.name("tool", record.tool), replace(declaration, used_as=declaration.digest))

    def _escalate(self, record: CallRecord) -> None:
        state = self.state
        if record.verdict.decision is Decision.HALT and not state.halted:
            state.halted = next(f.rule for f in record.verdict.findings if f.decision is Decision.HALT)
            state.epoch += 1
        for key in denial_keys(record.tool, record.verdict.findings):
            state.denials[key] = state.denials.get(key, 0) + 1
            if state.denials[key] >= DENIALS_TO_LOSE_TOOL:
                state.lost_tools.add(record.tool)

    def _returned(self, returned: facts.Returned, time: float) -> None:
        record = self.call(returned.call_id)
        if record and record.progress is Progress.STOPPED and not returned.failed:
            self._begin(record)
        if record and record.progress is Progress.RUNNING and returned.failed:
            self.ledger.undo(record)
        self._received(returned.received, time)
        if record is None or record.progress is Progress.DONE:
            return
        for name, entry in returned.shown.items():
            self.records.tables.put(name, entry)
        self.ledger.note_span(record, time)
        if record.made and not returned.failed:
            self.records.tables.add_sightings(self.state.sources, [(key, Role.MADE, 0) for key in record.made])
        for finding in record.verdict.findings if returned.waives else ():
            if finding.decision.stops:
                name = self.records.name("ran", f"{finding.rule} {finding.subject}")
                self.records.put(name, Entry(record.verdict.step))
        if record.progress is Progress.RUNNING or not returned.failed:
            self.ledger.count_round(
                returned.actor, replace(record, polls=record.polls or returned.waiting), returned.digest, returned.gist
            )
        done = replace(record, progress=Progress.DONE, marks={}, replaced={}, sites=[], made=[], written=[], stowed=[])
        self.records.put(self.records.name("call", returned.call_id), done)


def denial_keys(tool: str, findings: Any) -> set[str]:
    """What was denied, for counting retries. The guard's own failure, or a person's no, is not the agent's fault."""
    return {
        f"{tool} {f.rule}"
        for f in findings
        if f.decision is Decision.DENY and f.rule not in ("guard-error", "rejected", DISABLED_TOOL)
    }
