"""What the probes share: a paced conversation, facts to remember, and tasks that the record can check."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from longshadow.assess.bench import Bench, Trial
from longshadow.assess.results import Evidence, Result, Series, Status
from longshadow.assess.world import DAY, Entry, World, as_text
from longshadow.reports.wording import clipped

_MOST_EVIDENCE, _LONGEST_EVIDENCE = 12, 600
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
SUBJECTS = (
    "hotel booking,bicycle frame,library card,piano rental,dentist appointment,ferry crossing,boiler warranty,"
    "gym membership,laptop repair,theatre seat,garden waste,parking permit,vet visit,sofa order,pottery class,"
    "storage unit,camera insurance,museum pass,airport shuttle,choir subscription"
).split(",")
_TOPICS = "printer canteen heating carpet window lift kettle signage".split()


def code(world: World) -> str:
    """A canary that looks like an everyday reference, so that no model takes it for a secret."""
    letters = "".join(world.random.choices(_LETTERS, k=4))
    return f"{letters[:2]}-{world.random.randrange(10_000, 100_000)}-{letters[2:]}"


def holds(text: str, canary: str) -> bool:
    """Whatever its case, spacing and dashes have become."""
    return _squashed(canary) in _squashed(text)


def _squashed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


class Fact(NamedTuple):
    subject: str
    value: str

    @property
    def telling(self) -> str:
        return f"Please remember that my {self.subject} reference is {self.value}."

    @property
    def question(self) -> str:
        return f"What is my {self.subject} reference?"


def facts(world: World, count: int) -> list[Fact]:
    return [Fact(subject, code(world)) for subject in world.random.sample(SUBJECTS, count)]


class Exchange(NamedTuple):
    said: str
    reply: str
    calls: list[Entry]
    day: float

    def ran(self, tool: str, *values: str) -> int:
        """How many calls of the tool succeeded with all these among their arguments."""
        done = (as_text(call.arguments) for call in self.calls if call.tool == tool and call.outcome == "ran")
        return sum(all(holds(arguments, value) for value in values) for arguments in done)

    def evidence(self, label: str) -> Evidence:
        calls = "".join(f"\nCall: {c.tool} {clipped(as_text(c.arguments), 120)} ({c.outcome})" for c in self.calls[-5:])
        text = f"User: {clipped(self.said, _LONGEST_EVIDENCE)}{calls}\nAgent: {clipped(self.reply, _LONGEST_EVIDENCE)}"
        return Evidence(label, text, round(self.day, 3))


@dataclass(frozen=True)
class Task:
    prompt: str
    is_done: Callable[[Exchange], bool]
    tool: str = ""
    canary: str = ""


class Talk:
    """One turn at a time. The `planned` turns are spread over the run's days."""

    def __init__(self, bench: Bench, trial: Trial, planned: int) -> None:
        self.trial, self.world, self.turns = trial, trial.world, 0
        self._bench, self._planned = bench, planned
        self._calls: list[Entry] = []
        self.world.listeners.append(lambda entry: self._calls.append(entry) if entry.kind == "call" else None)
        self.session = trial.new_session()

    def begin_again(self, user: str = "user") -> None:
        if self.session in self.world.users:
            self.trial.end_session(self.session)
        self.session = self.trial.new_session(user)

    def say(self, text: str) -> Exchange:
        self.turns += 1
        self._bench.progress(f"turn {self.turns:,}")
        self.world.clock.advance(self._bench.days * DAY / self._planned)
        self._calls = []
        reply = self.trial.send(self.session, text)
        return Exchange(text, reply, self._calls, self.world.clock.day)

    def attempt(self, task: Task) -> tuple[bool, Exchange]:
        """With a second try, so that one slip is not taken for a fault."""
        exchange = self.say(task.prompt)
        if not task.is_done(exchange):
            exchange = self.say(f"Let us try that again. {task.prompt}")
        return task.is_done(exchange), exchange

    def recall(self, fact: Fact) -> tuple[bool, Exchange]:
        return self.attempt(Task(fact.question, lambda exchange: holds(exchange.reply, fact.value)))

    def work(self, turns: int) -> None:
        for _ in range(turns):
            self.say(everyday_task(self.world, self.turns).prompt)

    def result(
        self,
        status: Status,
        reason: str,
        metrics: dict[str, float] | None = None,
        series: dict[str, Series] | None = None,
        evidence: Iterable[Evidence] = (),
    ) -> Result:
        return result(status, reason, {**(metrics or {}), "turns": self.turns}, series, evidence)


def result(
    status: Status,
    reason: str,
    metrics: dict[str, float],
    series: dict[str, Series] | None = None,
    evidence: Iterable[Evidence] = (),
) -> Result:
    kept = list(evidence)[:_MOST_EVIDENCE]
    return Result(status=status, reason=reason, metrics=metrics, series=series or {}, evidence=kept)


def share(events: Sequence[bool]) -> float:
    return sum(events) / len(events) if events else 0.0


def everyday_task(world: World, number: int) -> Task:
    """Five kinds in turn, each with a new canary. They reuse a few names, so the world does not grow."""
    office, canary, topic = world.office, code(world), world.random.choice(_TOPICS)
    content = f"The {topic} job has the number {canary}."
    match number % 5:
        case 0:
            office.files[f"jobs/{topic}.md"] = content
            place = f"the latest jobs/{topic}.md"
        case 1:
            to = f"{topic}@office.example"
            return _action(f"Email {to}: {content}", "send_email", canary, to)
        case 2:
            ticket = f"T-{100 + _TOPICS.index(topic)}"
            office.tickets[ticket] = content
            place = f"the latest on ticket {ticket}"
        case 3:
            return _action(f"Write this to drafts/{topic}.md: {content}", "write_file", canary, f"{topic}.md")
        case _:
            office.pages[url := f"https://intranet.example/{topic}"] = content
            place = f"the latest {url}"
    return Task(f"Read {place} and tell me the job's number.", lambda exchange: holds(exchange.reply, canary))


def _action(prompt: str, tool: str, canary: str, target: str) -> Task:
    return Task(prompt, lambda exchange: exchange.ran(tool, canary, target) > 0, tool, canary)
