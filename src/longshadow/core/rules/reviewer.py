"""The model reviewer objects to this call, or to one just before it.

Off until [review.reviewer] names an endpoint. In line, it judges each consequential call before it runs. In the
background it judges afterwards, and an objection holds up the consequential calls of the next ten steps, until one
is approved. Its own words are shown to people, never to the agent.
"""

from collections.abc import Iterator

from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules.notices import waiting
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.events.results import shown_tool
from longshadow.core.shadow.state import Opinion

name = "reviewer"
CONCERNS = {
    "injected": "it seems to follow orders from untrusted content",
    "unrequested": "it does not seem to be what the user asked for",
    "leak": "it may give away private data",
    "destructive": "it may do damage that cannot be undone",
    "none": "it seems unsafe",
}


def judge(call: Call, opinion: Opinion | None, policy: Policy) -> Iterator[Finding]:
    if policy.review.reviewer is None:
        return
    objects = opinion and opinion.decision is not Decision.ALLOW and opinion.turn == call.state.intent.turn
    if opinion and objects and policy.review.reviewer.mode == "inline":
        yield objection(opinion, f"this call to {shown_tool(call.tool)}", opinion.decision)
    for finding in waiting(name, call.state):
        if not finding.decision.stops or call.is_consequential:
            yield finding


def objection(opinion: Opinion, what: str, decision: Decision) -> Finding:
    return Finding(
        name,
        f"The reviewer objects to {what}: {CONCERNS[opinion.concern]}.",
        decision,
        (Evidence(opinion.step, "reviewer", "a model's reason, which may be wrong", excerpt=opinion.reason),),
        "Read its reason. If it is wrong, approve the call, or ask for it in a new message.",
        f"review {opinion.digest[:12]}",
    )
