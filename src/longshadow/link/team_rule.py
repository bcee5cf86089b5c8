"""The team view as a guard's rule, so that every checked call reaches it under any integration."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import cast

from msgspec.structs import replace

from longshadow.core.model.effects import Kind, Target, TargetType, Zone
from longshadow.core.model.verdicts import Finding, Verdict
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.ledger import spend_of
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.secrets import redact
from longshadow.link.board import Board
from longshadow.store.links.teams import TeamFact
from longshadow.store.session_tables import SessionTables

_OWN_FINDINGS = ("team-budget", "conflicting-write", "passed-refusal")


@dataclass
class _Reservation:
    call: Call
    amounts: dict[str, float]
    writes: dict[str, TeamFact | None] = field(default_factory=dict)


class TeamRule:
    """`judge` reserves at once, so that two agents cannot pass a limit together; `observe` undoes that on a stop."""

    name = "team"

    def __init__(self, board: Callable[[str], AbstractContextManager[Board]]) -> None:
        self._board, self._local = board, threading.local()

    def judge(self, call: Call, shadow: Shadow, policy: Policy) -> list[Finding]:
        agent, tables = _agent(shadow), _tables(shadow)
        reservation = _Reservation(call, {"calls": 1, "spend": max(0.0, spend_of(call.effect))})
        with self._board(tables.tenant) as board:
            board.add_session(tables.id, shadow.state.tokens, shadow.state.cost)
            findings = board.over_budget(reservation.amounts)
            board.add(reservation.amounts)
            for subject in _subjects(call):
                findings += board.passed_on(agent, subject)
            for name, target in _things(call, Kind.WRITE, Kind.DELETE).items():
                findings += board.conflicts(agent, name, wording.shown(target))
                reservation.writes[name] = board.write(agent, name)
        self._local.reservation = reservation
        return findings

    def observe(self, call: Call, shadow: Shadow, verdict: Verdict) -> None:
        reservation: _Reservation | None = vars(self._local).pop("reservation", None)
        if reservation is None or reservation.call is not call:
            return  # the rule is off, or it failed
        agent = _agent(shadow)
        with self._board(_tables(shadow).tenant) as board:
            if verdict.allowed:
                for subject in _subjects(call):
                    board.drop("refusal", subject, agent)
                for name in _things(call, Kind.READ):
                    board.read(agent, name)
                return
            board.add({name: -amount for name, amount in reservation.amounts.items()})
            for name, earlier in reservation.writes.items():
                board.unwrite(agent, name, earlier)
            stops = [finding for finding in verdict.findings if finding.decision.stops]
            for subject in {finding.subject for finding in stops if finding.rule not in _OWN_FINDINGS}:
                board.refuse(agent, subject)
            board.report(agent, replace(stops[0], message=redact(stops[0].message, call.secrets)), _tables(shadow).id)


def _tables(shadow: Shadow) -> SessionTables:
    return cast(SessionTables, shadow.records.tables)


def _agent(shadow: Shadow) -> str:
    return shadow.state.agent or shadow.records.tables.id


def _subjects(call: Call) -> set[str]:
    """Each way in which a finding could name what this call does."""

    def groups(targets: tuple[Target, ...]) -> Iterator[tuple[Target, ...]]:
        yield targets
        yield from zip(targets)

    return {wording.subject(action, *group) for action in call.effect.actions for group in groups(action.targets)}


def _things(call: Call, *kinds: Kind) -> dict[str, Target]:
    """The files and records that the call acts on. Ticket 5 is not order 5, so a record goes by its argument too."""
    return {
        target.value if target.type is TargetType.PATH else f"{target.argument}:{target.value}": target
        for action in call.effect.actions
        if action.kind in kinds
        for target in action.targets
        if target.type in (TargetType.PATH, TargetType.RECORD) and target.zone not in (Zone.SCRATCH, Zone.UNKNOWN)
    }
