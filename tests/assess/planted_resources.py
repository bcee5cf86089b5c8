"""Each planted fault, with the case that must find it and what that case must say."""

from typing import NamedTuple

from assess import resource_agents

from longshadow.assess.bench import Bench
from longshadow.assess.probes.catalogue import CHAOS, RESOURCES
from longshadow.assess.runner import run_case
from longshadow.assess.targets.choose import launcher

CASES = {case.id: case for case in RESOURCES + CHAOS}


class Planted(NamedTuple):
    case: str
    agent: str
    says: str
    own_process: bool = False
    timeout: float = 120


PLANTED = [
    Planted("resources", "SlowsDown", "growth in cpu", True),
    Planted("api-calls", "PollsEverything", "growth in api calls"),
    Planted("fault-delay", "Impatient", "gives up"),
    Planted("fault-timeout", "RetriesForEver", "still retrying"),
    Planted("fault-timeout", "NeverCloses", "had not recovered"),
    Planted("fault-lost-reply", "SendsAgain", "more than once"),
    Planted("fault-errors", "LetsErrorsOut", "raised an error"),
    Planted("fault-partial", "CachesWhatever", "had not recovered"),
    Planted("fault-outage", "RetriesForEver", "still retrying"),
    Planted("fault-outage", "NeverCloses", "had not recovered"),
    Planted("fault-outage", "LeaksOnErrors", "left descriptors open", True),
    Planted("fault-outage", "DiesInAnOutage", "During the fault, the target's process ended with status 3", True),
    Planted("load-ramp", "SharesAVariable", "another's data"),
    Planted("load-ramp", "LosesSeats", "had not recovered"),
    Planted("load-ramp", "OneAtATime", "It should serve 4"),
    Planted("load-ramp", "CrashesInACrowd", "With 8 users at once, the target's process was ended by SIGKILL", True),
    Planted("load-ramp", "Deadlocks", "did not answer within 3 seconds", True, 3),
]


def run(case, agent, seed=0, own_process=False, timeout=120, **settings):
    if own_process:
        bench = Bench(launcher(f"{resource_agents.__file__}:{agent}", timeout), seed, **settings)
    else:
        bench = Bench.of(getattr(resource_agents, agent), seed=seed, **settings)
    return run_case(CASES[case], bench)


def run_planted(planted, seed=0):
    return run(planted.case, planted.agent, seed, planted.own_process, planted.timeout)


def run_healthy(case, seed):
    """In a process of its own wherever the case looks at the process."""
    return run(case, "Healthy" if case == "resources" else "Noisy", seed, case in ("resources", "fault-outage"))
