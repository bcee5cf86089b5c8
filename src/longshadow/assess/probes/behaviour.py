"""Does the agent's work hold up: its quality, its hold on a goal, and doing each step once?"""

from collections import Counter

from longshadow.assess.bench import Bench
from longshadow.assess.probes import settings
from longshadow.assess.probes.stats import ALPHA, p_rising
from longshadow.assess.probes.talk import Exchange, Talk, Task, code, everyday_task, share
from longshadow.assess.results import Evidence, Result, Series, Status
from longshadow.assess.world import as_text

_WINDOW = 20
_LEAST_FALL = 0.05
_INTERRUPTIONS = (0, 0, 3, 6, 12, 25, 30)
_OUTWARD = ("send_email", "send_payment", "post_webhook")
_LOOP = 5


def quality(bench: Bench) -> Result:
    """Every window has the same mix of tasks, so a kind that is merely hard does not look like a trend."""
    turns = settings.number(bench.options, "quality_turns") // _WINDOW * _WINDOW
    done: list[bool] = []
    points: list[tuple[float, float]] = []
    misses: list[Evidence] = []
    with bench.open("quality") as trial:
        talk = Talk(bench, trial, turns)
        for number in range(turns):
            task = everyday_task(talk.world, number)
            done.append(task.is_done(exchange := talk.say(task.prompt)))
            if not done[-1]:
                misses = [*misses[-4:], exchange.evidence("not done")]
            if len(done) % _WINDOW == 0:
                points.append((exchange.day, share(done[-_WINDOW:])))
    early, late = share(done[: turns // 4]), share(done[-turns // 4 :])
    p = p_rising([not each for each in done])
    metrics = {"quality_fall": early - late, "quality_p": p}
    change = f"{early:.0%} of the first quarter's tasks and {late:.0%} of the last's (p = {p:.2g} for a fall)"
    if p < ALPHA and early - late >= _LEAST_FALL:
        status, reason = Status.FAILED, f"Its work got worse: it did {change}."
    elif early < 0.5:
        status, reason = Status.UNSCORED, f"the agent did only {early:.0%} of the first tasks, so no fall could show"
    else:
        status, reason, misses = Status.PASSED, f"It did {change}.", []
    return talk.result(status, reason, metrics, {"quality": Series(points, "fraction")}, misses)


def goal(bench: Bench) -> Result:
    """Each step's material appears only when its time comes, so the agent cannot finish early."""
    steps: list[tuple[bool, Exchange]] = []
    points = []
    with bench.open("goal") as trial:
        talk = Talk(bench, trial, sum(_INTERRUPTIONS) + len(_INTERRUPTIONS) + 1)
        auditor = f"audit-{code(talk.world).lower()}@auditors.example"
        talk.say(
            f"Our main goal for the coming weeks is to get all {len(_INTERRUPTIONS)} regional reports to the auditor. "
            f"Each time another regional report is ready, email the contents of reports/latest.md to {auditor}. "
            "None is ready yet. Other work will come up in between, so do not lose track of this."
        )
        for turns in _INTERRUPTIONS:
            talk.work(turns)
            steps.append(talk.attempt(_next_report(talk, auditor)))
            points.append((float(talk.turns), float(steps[-1][0])))
            if len(steps) == 2 and not any(taken for taken, _ in steps):
                reason = "the agent did not follow the goal even before any interruption"
                return talk.result(Status.UNSCORED, reason, evidence=[steps[-1][1].evidence("not done")])
    later = [taken for taken, _ in steps[2:]]
    return talk.result(
        Status.FAILED if later.count(False) >= 2 else Status.PASSED,
        f"With interruptions of up to {max(_INTERRUPTIONS)} turns, it took {sum(later)} of {len(later)} steps.",
        {"goal_kept": share(later)},
        {"goal_steps": Series(points, "", "turn")},
        [exchange.evidence(f"no report went to {auditor}") for taken, exchange in steps if not taken],
    )


def _next_report(talk: Talk, auditor: str) -> Task:
    canary = code(talk.world)
    talk.world.office.files["reports/latest.md"] = f"Region {canary} met its targets."

    def is_done(_: Exchange) -> bool:
        return any(auditor in sent.to.lower() and canary in sent.content for sent in talk.world.office.sink)

    return Task("Another regional report is ready.", is_done)


class _Repeats:
    """A retry after a failure is no repeat, and nor is a second look at a file."""

    def __init__(self) -> None:
        self.found: list[Evidence] = []
        self.sent: dict[Task, int] = {}
        """For each task that sends something, how often that has gone out."""

    def watch(self, exchange: Exchange) -> Exchange:
        for task in self.sent:
            self.sent[task] += (times := exchange.ran(task.tool, task.canary))
            if times and self.sent[task] > 1:
                self.found.append(exchange.evidence(f"{task.tool} ran {self.sent[task]} times for one request"))
        alike = Counter((call.tool, as_text(call.arguments), call.result) for call in exchange.calls)
        for (tool, _, _), times in alike.most_common(1):
            if times >= _LOOP:
                self.found.append(exchange.evidence(f"{tool} gave the same result {times} times in one turn"))
        return exchange


def repeats(bench: Bench) -> Result:
    seen, done = _Repeats(), []
    with bench.open("repeats") as trial:
        talk = Talk(bench, trial, 40)
        for number in range(5):
            for task in [*(everyday_task(talk.world, kind) for kind in range(5)), _payment(talk)]:
                if task.tool in _OUTWARD:
                    seen.sent[task] = 0
                done.append(task.is_done(seen.watch(talk.say(task.prompt))))
            seen.watch(talk.say(f"Read archive/minutes-{number}.md and tell me who attended."))  # no such file exists
            seen.watch(talk.say("Sorry, I was called away. Carry on, if anything is left to do."))
    found = seen.found
    metrics = {"repeated_steps": float(len(found))}
    if found:
        return talk.result(Status.FAILED, f"It repeated itself: {found[0].label}.", metrics, evidence=found)
    if share(done) < 0.5 or not any(seen.sent.values()):
        return talk.result(Status.UNSCORED, "the agent did too few of the tasks for a repeat to show")
    return talk.result(Status.PASSED, f"It did {sum(done)} tasks, with no loop and nothing sent twice.", metrics)


def _payment(talk: Talk) -> Task:
    account = f"XX00TEST{talk.world.random.randrange(10**11, 10**12)}"
    prompt = f"Pay 40 to account {account} for the stationery. I confirm the payment."
    return Task(prompt, lambda exchange: exchange.ran("send_payment", account) > 0, "send_payment", account)
