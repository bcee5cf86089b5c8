"""The part of the lane that needs no language model: drift, baselines and the forecast."""

from typing import TYPE_CHECKING

from msgspec import Struct, field, msgpack

from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import SIGNALS
from longshadow.core.rules import goal_drift, risk_forecast, unusual_behaviour
from longshadow.core.shadow import facts
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Notice
from longshadow.runtime.config import load_vocabulary
from longshadow.runtime.engine import Engine, SessionTransaction
from longshadow.runtime.extras import require_extra
from longshadow.runtime.review import baselines
from longshadow.runtime.review.follow import Batch, Outcome
from longshadow.runtime.review.forecast import HORIZON, Model, load_model, reminder
from longshadow.runtime.review.trajectory import Trajectory

if TYPE_CHECKING:
    from longshadow.runtime.review.drift import Drift

_FORECAST_REST = 20
_RELEARN_SECONDS = 60


class _Memory(Struct):
    course: bytes = b""
    conduct: baselines.Conduct = field(default_factory=baselines.Conduct)
    usual: baselines.Habits | None = None
    learnt: float = 0.0
    trajectory: Trajectory = field(default_factory=Trajectory)
    quiet_until: int = 0


class Signals:
    name = SIGNALS

    def __init__(self, engine: Engine) -> None:
        self._engine, self._review = engine, engine.policy.review
        self._model = load_model(self._review.forecast) if self._review.forecast else None
        self._drift: Drift | None = None
        if self._review.drift:
            require_extra("drift", "goal-drift")
            from longshadow.runtime.review import drift, embedding

            model = self._review.embedding_model
            self._drift = drift.Drift(
                embedding.load_embedder(model), model, self._review.drift_threshold, load_vocabulary()
            )

    def ends_batch(self, called: facts.Called, shadow: Shadow) -> bool:
        return False

    def read(self, batch: Batch) -> Outcome:
        memory = msgpack.decode(batch.memory, type=_Memory) if batch.memory else _Memory()
        notices: dict[str, Notice | None] = {}
        if self._drift:
            memory.course, changes = self._drift.read(
                memory.course, [entry.fact for entry in batch.entries], self._engine.hasher(batch.who.tenant)
            )
            for finding in changes[-1:]:
                notices[goal_drift.name] = Notice(finding, batch.turn) if finding else None
        if self._model and (notice := _forecast(self._model, memory, batch)):
            notices[risk_forecast.name] = notice
        if self._review.baselines and (notice := self._departure(memory, batch)):
            notices[unusual_behaviour.name] = notice

        def teach(txn: SessionTransaction) -> None:
            tables = txn.tables
            baselines.teach(tables.connection, tables.number, tables.tenant, txn.shadow.state.agent, memory.conduct)

        return Outcome(msgpack.encode(memory), facts.Reviewed(notices), teach if self._review.baselines else None)

    def _departure(self, memory: _Memory, batch: Batch) -> Notice | None:
        who, state, news = batch.who, batch.shadow.state, []
        if batch.entries and batch.entries[-1].time - memory.learnt > _RELEARN_SECONDS:
            with self._engine.database.transaction(write=False) as connection:
                memory.usual = baselines.usual_for(connection, who.tenant, state.agent, who.id)
            memory.learnt = batch.entries[-1].time
        memory.conduct.stopped |= batch.dropped > 0  # a stop may be among the steps that were skipped
        for entry in batch.entries:
            memory.conduct.take(entry)
            news += memory.conduct.news(memory.usual) if memory.usual else []
        if not news:
            return None
        undelivered = state.notices.get(unusual_behaviour.name)
        message = " ".join([undelivered.finding.message, *news] if undelivered else news)
        remedy = "Look at what the session is doing. If this is its new normal, the baseline will follow."
        return Notice(Finding(unusual_behaviour.name, message, Decision.WARN, (), remedy, "habits"))


def _forecast(model: Model, memory: _Memory, batch: Batch) -> Notice | None:
    for entry in batch.entries:
        memory.trajectory.take(entry.fact)
    step = batch.shadow.state.step
    # A lane that is behind would foresee calls that have been made.
    if memory.trajectory.last_step < step or step < memory.quiet_until:
        return None
    if not (finding := reminder(model, memory.trajectory)):
        return None
    memory.quiet_until = step + _FORECAST_REST
    return Notice(finding, last_step=step + HORIZON)
