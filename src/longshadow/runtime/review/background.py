"""Running the lane: on threads beside a live agent, or in step with a replay."""

import atexit
import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import ToolCall
from longshadow.core.policy.schema import REVIEWER
from longshadow.core.rules import review_gap
from longshadow.core.shadow.facts import Reviewed
from longshadow.runtime.engine import Engine, Identity
from longshadow.runtime.review.follow import Part, advance, existing, gap

if TYPE_CHECKING:
    from longshadow.runtime.review.reviewer import ModelReviewer

MOST_SESSIONS = 10_000
_LULL_SECONDS, _PATIENCE_SECONDS = 0.03, 1.0
_IDLE_SECONDS = _RETRY_SECONDS = 5.0
_CLOSE_SECONDS = 3.0
_log = logging.getLogger("longshadow.review")
_open_lanes: "weakref.WeakSet[Lane]" = weakref.WeakSet()

Listener = Callable[[Identity, Reviewed], None]


def log_gaps(who: Identity, found: Reviewed) -> None:
    if notice := found.notices.get(review_gap.name):
        _log.warning("Session %r: %s", who.id, notice.finding.message)


class Worker:
    """One part's thread. Its queue holds only the names of sessions: the events wait in the log."""

    def __init__(self, engine: Engine, part: Part, listener: Listener) -> None:
        self._engine, self.part, self._listener = engine, part, listener
        self.turned_away, self.last_event = 0, 0.0
        self._retry_at: dict[Identity, float] = {}
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[Identity, None] = {}
        self._thread: threading.Thread | None = None
        self._busy = self._closed = False

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def nudge(self, who: Identity) -> None:
        with self._changed:
            if self._closed or who in self._waiting or self._retry_at.get(who, 0.0) > time.monotonic():
                return
            if len(self._waiting) >= MOST_SESSIONS:
                self.turned_away += 1
                if self.turned_away % 1000 == 1:
                    _log.warning("The lane's queue is full: %d events have had to wait.", self.turned_away)
                return
            self._waiting[who] = None
            if self._thread is None:
                thread = threading.Thread(target=self._run, name=f"longshadow-{self.part.name}", daemon=True)
                with suppress(RuntimeError):  # no thread to be had; the next event tries again
                    thread.start()
                    self._thread = thread
                if self._thread is None:
                    del self._waiting[who]
            self._changed.notify_all()

    def wait(self, deadline: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not (self._waiting or self._busy), deadline - time.monotonic())

    def close(self) -> int:
        """Returns how many sessions were left unfinished."""
        with self._changed:
            left, thread = len(self._waiting) or self._busy, self._thread
            self._closed, self._waiting = True, {}
            self._changed.notify_all()
        if thread:
            # A batch of embeddings ends soon, and must before the interpreter does. A hung request is left behind.
            thread.join(0.1 if self.part.name == REVIEWER else _CLOSE_SECONDS)
        return int(left)

    def _run(self) -> None:
        while self._has_work():
            self._wait_for_a_lull()
            for _ in range(len(self._waiting)):
                if (who := self._next()) and self._take(who):
                    self.nudge(who)  # to the back, so that one busy session starves no other
            with self._changed:
                self._busy = False
                self._changed.notify_all()

    def _wait_for_a_lull(self) -> None:
        """Work while the agent's model thinks, not while its calls are checked. A burst becomes one batch, too."""
        patience = _LULL_SECONDS if self.part.name == REVIEWER else _PATIENCE_SECONDS
        latest = time.monotonic() + patience
        while (pause := min(self.last_event + _LULL_SECONDS, latest) - time.monotonic()) > 0:
            time.sleep(pause)

    def _has_work(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed, _IDLE_SECONDS)
            if not self._waiting:
                self._thread = None
            return bool(self._waiting)

    def _next(self) -> Identity | None:
        with self._changed:
            who = next(iter(self._waiting), None)
            self._busy = who is not None
            if who:
                del self._waiting[who]
            self._changed.notify_all()
            return who

    def _take(self, who: Identity) -> bool:
        try:
            found = advance(self._engine, who, self.part)
        except Exception as error:
            now = time.monotonic()
            self._retry_at = {each: at for each, at in self._retry_at.items() if at > now} | {who: now + _RETRY_SECONDS}
            if not self._closed:
                self._listener(who, record_failure(self._engine, who, error))
            return False
        if found is not None:
            self._listener(who, found)
        return found is not None


def record_failure(engine: Engine, who: Identity, error: Exception) -> Reviewed:
    cause = str(error) if isinstance(error, LongshadowError) else type(error).__name__
    found = Reviewed({review_gap.name: gap(f"The background lane failed ({cause}).")})
    with suppress(Exception), existing(engine, who) as turn:
        if turn and turn.shadow.state.notices.get(review_gap.name) != found.notices[review_gap.name]:
            turn.record(found)
    return found


class Lane:
    def __init__(self, engine: Engine, parts: list[Part], listener: Listener = log_gaps) -> None:
        self.workers = [Worker(engine, part, listener) for part in parts]
        _open_lanes.add(self)

    def nudge(self, who: Identity) -> None:
        if not any(worker.is_current for worker in self.workers):  # our own records are no news
            for worker in self.workers:
                worker.last_event = time.monotonic()
                worker.nudge(Identity(who.id, who.tenant))

    def wait(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        return all(worker.wait(deadline) for worker in self.workers)

    def close(self) -> int:
        """Finish what can be finished in a few seconds. The rest stays in the log for when its session goes on."""
        self.wait(_CLOSE_SECONDS)
        _open_lanes.discard(self)
        left = max([worker.close() for worker in self.workers], default=0)
        if left:
            _log.warning("The background lane closed with %d session(s) not fully reviewed.", left)
        return left


@atexit.register
def _close_all() -> None:
    for lane in list(_open_lanes):
        lane.close()


def _after_fork() -> None:
    for worker in (worker for lane in _open_lanes for worker in lane.workers):
        worker.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def background_parts(engine: Engine) -> list[Part]:
    """Raises LongshadowError if an extra or a model is missing."""
    parts: list[Part] = []
    if engine.policy.review.has_signals:
        from longshadow.runtime.review.signals import Signals

        parts.append(Signals(engine))
    if reviewer := _reviewer(engine, "background"):
        parts.append(reviewer)
    return parts


def _reviewer(engine: Engine, mode: str) -> "ModelReviewer | None":
    settings = engine.policy.review.reviewer
    if settings is None or settings.mode != mode:
        return None
    from longshadow.runtime.review.reviewer import ModelReviewer

    return ModelReviewer(engine, settings)


def _hook(engine: Engine, parts: list[Part], listener: Listener) -> None:
    """Before each check, let these parts catch up, and an in-line reviewer have its say."""
    reviewer = _reviewer(engine, "inline")

    def before_check(who: Identity, call: ToolCall) -> None:
        try:
            for part in parts:
                while advance(engine, who, part) is not None:
                    pass
            if reviewer and (found := reviewer.judge_in_line(who, call)):
                listener(who, found)
        except Exception as error:
            listener(who, record_failure(engine, who, error))

    if parts or reviewer:
        engine.before_check = before_check


def attach(engine: Engine, *, background: bool) -> Lane | None:
    _hook(engine, [], log_gaps)
    parts = background_parts(engine) if background else []
    if not parts:
        return None
    lane = Lane(engine, parts)
    engine.after_recording = lane.nudge
    return lane


def attach_in_step(engine: Engine) -> None:
    """For a replay: the lane is never behind, so the verdicts are the same each time."""
    review = engine.policy.review
    if review.reviewer:
        # Left for the next verdict, an objection or a failure at a run's last call would never be shown.
        in_line = replace(review, reviewer=replace(review.reviewer, mode="inline"))
        engine.policy = replace(engine.policy, review=in_line)
    _hook(engine, background_parts(engine), lambda who, found: None)
