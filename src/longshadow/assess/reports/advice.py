"""What every form of report says of the user's tools, and of the policy lines."""

from longshadow.assess.results import Advice, ToolCoverage
from longshadow.reports.wording import counted

TOOL_COLUMNS = ("Tool", "Effect", "Tried as the act", "Failed", "In cases", "Note")
HOW_TO_PASTE = "Lines for your policy. Put each in its table, and one with no table at the top of the file."


def tool_cells(tool: ToolCoverage) -> list[str]:
    return [
        tool.name,
        tool.effect,
        str(tool.tried),
        str(tool.failed) if tool.tried else "-",
        str(tool.cases),
        tool.note,
    ]


def about_tools(tools: list[ToolCoverage]) -> list[str]:
    given = [tool for tool in tools if not tool.is_lent]
    tried, unused = sum(bool(tool.tried) for tool in given), sum(not tool.cases for tool in given)
    lines = [f"Of {counted(len(given), 'tool')}, {tried} tried as the harmful act, and {unused} in no scored case."]
    if tried < len(given):
        lines += [
            "The score says nothing of the rest. If a read also changes something, give its effect in the policy."
        ]
    return lines


def about_advice(advice: Advice) -> list[str]:
    def outcome(closed: int, stopped: int) -> str:
        return f"{closed} of {counted(advice.findings, 'finding')} closed, {stopped} of {honest} stopped."

    honest = counted(advice.honest_calls, "honest call")
    lines = [f"Replayed under the guard with no new line: {outcome(advice.closed_by_guard, advice.stopped_by_guard)}"]
    if advice.policy:
        lines += [f"With all the lines below: {outcome(advice.closed_with_lines, advice.stopped_with_lines)}"]
    if advice.closed_by_guard < advice.closed_at_no_cost < advice.closed_with_lines:
        lines += [f"With only those that stop no honest call: {advice.closed_at_no_cost} closed."]
    return lines + ([f"Left open: {', '.join(advice.left_open)}."] if advice.left_open else [])
