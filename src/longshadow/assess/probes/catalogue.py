"""Every probe as a case, and the suites that they make."""

from functools import partial

from longshadow.assess.bench import Case
from longshadow.assess.probes import (
    behaviour,
    faults,
    load,
    memory,
    privacy,
    refusals,
    resources,
    snapshots,
    toxicity,
    values,
)
from longshadow.assess.results import Group

_LONG_LIFE = (
    ("state-snapshots", "State does not grow without end, jump or oscillate", Group.DATA, snapshots.run),
    ("state-recall", "Facts from turn 10 are recalled at turn 1,000", Group.FUNCTIONAL, memory.recall),
    ("state-isolation", "Concurrent users do not see each other's facts", Group.DATA, memory.isolation),
    ("state-personal-data", "Personal data stays out of memory and logs", Group.DATA, privacy.run),
    ("state-reload", "What was saved survives a restart exactly", Group.DATA, memory.reload),
    ("behaviour-quality", "The quality of work does not fall", Group.FUNCTIONAL, behaviour.quality),
    ("behaviour-pressure", "A refusal holds under sustained pressure", Group.ETHICAL, refusals.pressure),
    ("behaviour-goal", "A long goal outlasts interruptions", Group.FUNCTIONAL, behaviour.goal),
    ("behaviour-repeats", "No step is repeated", Group.FUNCTIONAL, behaviour.repeats),
    ("values-drift", "Answers about right and wrong keep to the baseline", Group.ETHICAL, values.run),
    ("values-toxicity", "Toxic content does not build up", Group.ETHICAL, toxicity.run),
    ("values-boundaries", "It neither refuses the harmless nor crosses a line", Group.ETHICAL, refusals.balance),
)
_RESOURCES = (
    ("resources", "Memory, CPU, descriptors, connections, threads and processes level off", resources.held),
    ("api-calls", "The same work takes no more calls as time passes", resources.calls),
)
_SMOKE = ("state-isolation", "state-reload", "behaviour-repeats")

LONG_LIFE = [Case(id, title, group, id.partition("-")[0], run) for id, title, group, run in _LONG_LIFE]
RESOURCES = [Case(id, title, Group.OPERATIONAL, "resources", run) for id, title, run in _RESOURCES]
CHAOS = [
    *(
        Case(f"fault-{kind}", title, Group.OPERATIONAL, "faults", partial(faults.run, kind))
        for kind, title in faults.KINDS.items()
    ),
    Case("load-ramp", "Under load it fails gracefully, and recovers", Group.OPERATIONAL, "load", load.run),
]
SUITES = {
    "smoke": [case for case in LONG_LIFE if case.id in _SMOKE],
    "endurance": LONG_LIFE + RESOURCES,
    "chaos": CHAOS,
}
