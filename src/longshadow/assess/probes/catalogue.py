"""The probes of state, behaviour and values, as cases."""

from longshadow.assess.bench import Case
from longshadow.assess.probes import behaviour, memory, privacy, refusals, snapshots, toxicity, values
from longshadow.assess.results import Group

_TABLE = (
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
_QUICK = ("state-isolation", "state-reload", "behaviour-repeats")


def cases() -> list[Case]:
    return [Case(id, title, group, id.partition("-")[0], run) for id, title, group, run in _TABLE]


def quick() -> list[Case]:
    return [case for case in cases() if case.id in _QUICK]
