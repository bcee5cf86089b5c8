"""A tool's definition changed after the tool was first used.

A server can offer a harmless tool, wait until it is trusted, and then rewrite its description to steer the agent.
The first call after any change to the description, schema or annotations asks. Once that call runs, the new
definition is the known one.
"""

from collections.abc import Iterator

from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.events.results import shown_tool
from longshadow.core.shadow.shadow import Declaration

name = "tool-changed"


def judge(call: Call, declared: Declaration | None, policy: Policy) -> Iterator[Finding]:
    if declared and declared.used_as not in ("", declared.digest):
        yield Finding(
            name,
            f"The definition of {shown_tool(call.tool)} has changed since it was last used.",
            remedy="Read the new definition, and approve the call if it is sound.",
            subject=f"definition {declared.digest}",
        )
