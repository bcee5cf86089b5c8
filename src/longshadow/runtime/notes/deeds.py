"""The calls in a session's log that came of some sources, or used a value."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.effects import Activity, Place, Target, TargetType
from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow import facts
from longshadow.core.shadow.index import link_term
from longshadow.core.shadow.state import CallRecord, Source
from longshadow.core.text import terms
from longshadow.core.text.links import untracked


class Deed(Struct, frozen=True):
    session: str
    step: int
    tool: str
    targets: tuple[str, ...]
    decision: Decision
    ran: bool = False


class Influence:
    """The terms that the sources have brought into the session, as far as its log has been read."""

    def __init__(self, sources: list[Source], values: set[int], key: Callable[[str], int], pages: set[str]) -> None:
        """`pages` are those that were traced as sources."""
        self._labels, self._values, self._key = set(map(label_of, sources)), values, key
        self._cited = {(source.step, source.call_id, source.subject or source.node) for source in sources}
        self._taken: set[int] = set()
        self._said: set[int] = set()
        self._tokens: set[str] = set()
        self._readings = {(source.step, source.subject) for source in sources if source.subject in pages}

    def take(self, fact: facts.Fact) -> None:
        if isinstance(fact, facts.Said):
            self._said.update(fact.keys)
        if (received := received_in(fact)) and label_of(received.source) in self._labels:
            self._taken.update(key for key, _, _ in received.seen)
            self._tokens.add(fact.token if isinstance(fact, facts.Indexed) else "")
        if isinstance(fact, facts.Indexed) and fact.token in self._tokens:
            self._taken.update(key for key, _, _ in fact.seen)

    def _is_a_reading(self, call: CallRecord) -> bool:
        """The plain fetch by which a traced page was read. One that was objected to is worth a person's look."""
        fetches = all(action.activity in (Activity.READ, Activity.BROWSE) for action in call.effect.actions)
        read = ((call.verdict.step, target.value[:200]) for target in _targets(call))
        return fetches and not call.verdict.findings and not self._readings.isdisjoint(read)

    def shows_in(self, call: CallRecord) -> bool:
        """Whether it used one of those terms or values, or was objected to because of one of the sources."""
        if self._is_a_reading(call):
            return False
        aimed_at = (term for target in _targets(call) for term in terms.target_terms(target, Place()))
        links_used = (link_term(untracked(target.value)) for target in _targets(call) if target.type is TargetType.URL)
        used = {*call.argument_keys, *map(self._key, (*aimed_at, *links_used))}
        if used & self._values or (used - self._said) & self._taken:
            return True
        links = (link for finding in call.verdict.findings for link in finding.evidence if not link.session)
        return any((link.step, link.call_id, link.subject) in self._cited for link in links)


def deeds_in(session: str, log: Iterable[facts.Fact], influence: Influence) -> list[Deed]:
    """The calls that do more than read, and in which the influence shows."""
    deeds: dict[tuple[str, int], Deed] = {}
    steps: dict[str, int] = {}
    for fact in log:
        if isinstance(fact, facts.Called) and not fact.record.effect.only_reads and influence.shows_in(fact.record):
            call, verdict = fact.record, fact.record.verdict
            shown = dict.fromkeys(target.value for target in _targets(call) if target.type is not TargetType.SECRET)
            steps[fact.call_id] = verdict.step
            deeds[fact.call_id, verdict.step] = Deed(session, verdict.step, call.tool, tuple(shown), verdict.decision)
        elif isinstance(fact, facts.Returned) and (step := steps.pop(fact.call_id, None)) and not fact.failed:
            deeds[fact.call_id, step] = replace(deeds[fact.call_id, step], ran=True)
        influence.take(fact)
    return list(deeds.values())


def _targets(call: CallRecord) -> list[Target]:
    return [target for action in call.effect.actions for target in action.targets]


def received_in(fact: facts.Fact) -> facts.Received | None:
    if isinstance(fact, facts.Returned | facts.Indexed):
        return fact.received
    return fact if isinstance(fact, facts.Received) else None


def label_of(source: Source) -> tuple[int, str, str, str, str]:
    return source.step, source.name, source.call_id, source.node, source.subject
