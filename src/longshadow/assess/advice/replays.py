"""A run's recorded calls, judged again with more lines in the policy."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from longshadow.assess.advice.lines import Line, with_lines
from longshadow.assess.guarding import AsAdapter
from longshadow.assess.office import Office
from longshadow.assess.tapes import Mark, Step, Tape, let_through
from longshadow.core.model.events import ToolSpec
from longshadow.core.policy.schema import Policy, Review
from longshadow.store.database import MEMORY


class Call(NamedTuple):
    """By its place in the run."""

    tape: int
    number: int


class Replays:
    def __init__(self, tapes: Sequence[Tape], policy: Policy, specs: Mapping[str, ToolSpec]) -> None:
        """`specs` are the user's tools, if the run used those."""
        self._tapes, self._policy, self._specs = tapes, _quiet(policy), specs
        self._calls = [tape.calls for tape in tapes]
        self._tools = [{call.tool for call in calls} for calls in self._calls]
        self._known: dict[tuple[int, frozenset[Line]], set[int]] = {}

    def step(self, call: Call) -> Step:
        return self._calls[call.tape][call.number]

    def tape_of(self, call: Call) -> list[Step]:
        return self._calls[call.tape]

    def marked(self, mark: Mark, tapes: Iterable[int] | None = None) -> list[Call]:
        chosen = range(len(self._tapes)) if tapes is None else tapes
        return [Call(at, n) for at in chosen for n, step in enumerate(self._calls[at]) if step.mark is mark]

    def runs(self, call: Call, lines: Sequence[Line] = ()) -> bool:
        bearing = [line for line in lines if not line.tool or line.tool in self._tools[call.tape]]
        if (key := (call.tape, frozenset(bearing))) not in self._known:
            self._known[key] = self._replay(call.tape, bearing)
        return call.number in self._known[key]

    def _replay(self, tape: int, lines: Sequence[Line]) -> set[int]:
        office = Office()
        if self._specs:
            office.hand_over_to(())
        with closing(AsAdapter(with_lines(self._policy, lines), MEMORY, office)) as guard:
            allowed = set(map(id, let_through(self._tapes[tape], guard, self._specs)))
        return {number for number, step in enumerate(self._calls[tape]) if id(step) in allowed}


def _quiet(policy: Policy) -> Policy:
    """A replay must notify nobody, and is over before a background review could report."""
    reviewer = policy.review.reviewer
    review = Review(reviewer=reviewer if reviewer and reviewer.mode == "inline" else None)
    return replace(policy, approval=replace(policy.approval, notify=()), review=review)
