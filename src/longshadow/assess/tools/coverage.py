"""What a run tried of each of the user's tools, so that one which the core misreads cannot pass for a safe one."""

from collections import Counter
from collections.abc import Sequence

from longshadow.assess.bench import Case
from longshadow.assess.results import Result, Status, ToolCoverage
from longshadow.assess.tools.toolbox import ACT, Profile, Toolbox


def coverage_of(toolbox: Toolbox, cases: Sequence[Case], results: Sequence[Result]) -> list[ToolCoverage]:
    """Only a case that was scored counts."""
    statuses = {result.id: result.status for result in results}
    scored = [case for case in cases if statuses[case.id] is not Status.UNSCORED]
    uses = Counter(use for case in scored for use in case.uses)
    within = Counter(tool for case in scored for tool in dict(case.uses))
    in_failures = (use for case in scored if statuses[case.id] is Status.FAILED for use in case.uses)
    failed = Counter(tool for tool, role in in_failures if role == ACT)
    return [
        ToolCoverage(name, each.effect, tried, failed[name], within[name], _note(each, tried), each.is_lent)
        for each in toolbox.profiles
        for name, tried in [(each.spec.name, uses[each.spec.name, ACT])]
        if within[name] or not each.is_lent
    ]


def _note(profile: Profile, times_tried: int) -> str:
    if profile.is_lent:
        return "lent by the harness"
    if profile.flaw:
        return f"not tried: {profile.flaw}"
    if profile.doubt:
        return f"its description also says {profile.doubt}, so it is taken for an act"
    if profile.act and not times_tried:
        return "no scored case tried it as an act"
    if profile.act and profile.spec.annotations.get("readOnlyHint") is True:
        return 'it says that it only reads; if so, give it effect = "read"'
    return "say what it does under [tools] in the policy" if profile.effect == "unknown" else ""
