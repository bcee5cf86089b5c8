"""Team: what goes wrong between agents, and no one of them can see."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import TracebackType
from typing import TYPE_CHECKING, Self

import msgspec

from longshadow.core.model.verdicts import Decision, Finding, Verdict
from longshadow.core.policy.schema import Budget
from longshadow.link.board import Board, Limits
from longshadow.store.links.schema import FilePath, open_store, store_path

if TYPE_CHECKING:
    from longshadow.core.rules import Rule


class Team:
    """One view for all agents, in any process, that open it by this name in the same store. Raises StoreError.

    Each question gets a Verdict. One that is not `allowed` is recorded for `longshadow links`, and changes nothing.
    """

    def __init__(
        self,
        name: str,
        *,
        budget: Mapping[str, float] | None = None,
        max_handoffs: int = 12,
        write_seconds: float = 60.0,
        refusal_seconds: float = 3600.0,
        tenant: str = "",
        store: FilePath | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`budget` may limit `calls`, `tokens`, `cost`, `spend` and `minutes`."""
        try:
            limits = msgspec.convert(dict(budget or {}), Budget)
        except msgspec.ValidationError as error:
            raise ValueError(f"the team's budget is not valid: {error}") from None
        if limits.depth is not None:
            raise ValueError("a team's budget has no depth; set max_handoffs")
        self.name, self._tenant, self._clock = name, tenant, clock
        self._limits = Limits(limits, max_handoffs, write_seconds, refusal_seconds)
        self._database = open_store(store_path(store))

    @property
    def rule(self) -> "Rule":
        """For `Guard(rules=[team.rule])`: budget, writes and refusals then follow from each session's calls."""
        from longshadow.link.team_rule import TeamRule

        return TeamRule(self._board)

    def hand_off(self, task: str, sender: str, recipient: str) -> Verdict:
        with self._board() as board:
            return _verdict(board, sender, board.hand_off(task, sender, recipient))

    def progress(self, task: str) -> None:
        """The task moved forward, so its hand-offs are counted afresh."""
        with self._board() as board:
            board.drop("task", task)

    def wait(self, agent: str, on: str, *, seconds: float = 300.0) -> Verdict:
        """May this agent wait for that one? It counts as waiting until `stop_waiting`, or for `seconds`."""
        with self._board() as board:
            return _verdict(board, agent, board.wait(agent, on, seconds))

    def stop_waiting(self, agent: str, on: str | None = None) -> None:
        with self._board() as board:
            board.drop("wait", agent, on)

    def read(self, agent: str, target: str) -> None:
        with self._board() as board:
            board.read(agent, target)

    def write(self, agent: str, target: str) -> Verdict:
        with self._board() as board:
            if not (findings := board.conflicts(agent, target, target)):
                board.write(agent, target)
            return _verdict(board, agent, findings)

    def refused(self, agent: str, action: str) -> None:
        with self._board(is_lasting=True) as board:
            board.refuse(agent, action)

    def attempt(self, agent: str, action: str) -> Verdict:
        """Stops an action that was `refused`, in the same words, to another agent."""
        with self._board() as board:
            return _verdict(board, agent, board.passed_on(agent, action))

    def use(self, agent: str, *, calls: int = 0, spend: float = 0.0, tokens: int = 0, cost: float = 0.0) -> Verdict:
        """Reserve `calls` and `spend`. `tokens` and `cost` are already gone, so they count whatever the verdict."""
        if not all(0 <= amount < float("inf") for amount in (calls, spend, tokens, cost)):
            raise ValueError("amounts must be finite, and not negative")
        with self._board(is_lasting=spend > 0) as board:
            board.add({"tokens": tokens, "cost": cost})
            if not (findings := board.over_budget({"calls": calls, "spend": spend})):
                board.add({"calls": calls, "spend": spend})
            return _verdict(board, agent, findings)

    def used(self) -> dict[str, float]:
        with self._board() as board:
            return board.totals()

    def reset(self) -> None:
        """Forget everything, and start the budget again."""
        with self._board() as board:
            board.clear()

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, type: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    @contextmanager
    def _board(self, tenant: str | None = None, *, is_lasting: bool = False) -> Iterator[Board]:
        team = msgspec.json.encode((self.name, self._tenant if tenant is None else tenant)).decode()
        with self._database.transaction() as connection:
            if is_lasting:
                connection.must_last()
            yield Board(connection, team, self._limits, self._clock())


def _verdict(board: Board, agent: str, findings: list[Finding]) -> Verdict:
    decision = max((finding.decision for finding in findings), key=lambda d: d.severity, default=Decision.ALLOW)
    if decision.stops:
        board.report(agent, findings[0])
    return Verdict(decision, tuple(findings))
