"""What stands in a reply for a stopped call, and what that text counts for when it comes back."""

import re
import shlex

from longshadow.core.model.events import (
    AssistantMessage,
    Context,
    ContextKind,
    Event,
    SystemMessage,
    ToolCall,
    UserMessage,
)
from longshadow.core.model.verdicts import SCREENED_COPY, Decision, Verdict
from longshadow.core.rules.wording import shown_tool
from longshadow.integrations.hooks.serving import way_on_at
from longshadow.integrations.mcp.wire import inert
from longshadow.transcripts.fields import as_json

OPENING = "[Longshadow stopped a call"
NOTICE = re.compile(rf"{re.escape(OPENING)}[^\]\n]{{0,4000}}\]?")
_REASON_CHARS = 2000


def notice(tool: str, reasons: str, way_on: str = "") -> str:
    """One line, with no bracket inside, so that its end is found again whatever a target holds."""
    words = " ".join(f"to {shown_tool(tool)}. {reasons[:_REASON_CHARS]} {way_on}".split())
    return f"{OPENING} {inert(words).replace('[', '(').replace(']', ')')[:3900]}]"


def notice_of(tool: str, verdict: Verdict, session: str, store_argument: str, server: str = "") -> str:
    stopping = [finding for finding in verdict.findings if finding.decision.stops]
    sentences = (sentence for finding in stopping for sentence in re.split(r"(?<=\.) ", finding.message))
    reasons = " ".join(dict.fromkeys(sentences))  # findings often open alike
    if server and verdict.decision is not Decision.DENY:
        way_on = way_on_at(server, verdict)
    elif verdict.decision is Decision.ASK:
        command = f"longshadow approve {verdict.request_id}{store_argument}"
        way_on = f"To approve it, run `{command}` in your own terminal, and then ask for it again."
    elif verdict.decision is Decision.HALT:
        way_on = f"No call will run until a person runs `longshadow resume {shlex.quote(session)}{store_argument}`."
    elif {finding.rule for finding in stopping} == {SCREENED_COPY}:
        way_on = ""  # its message says how to try again
    else:
        way_on = "It is refused, and cannot be approved."
    return notice(tool, reasons, way_on)


def for_the_model(call: ToolCall) -> str:
    """An approval covers the very same call, of which the client's history has nothing."""
    return (
        f" (That call was {call.tool} with {as_json(call.arguments)}. It has not run. Repeat it exactly if the user "
        "has approved it, and do not look for another way to do it.)"
    )


def without_notices(event: Event) -> list[Event]:
    """A notice names the target that it objects to, which must not pass for anyone's proposal or request.

    Frameworks put one agent's answer into the next one's prompt, so it may come back in any role.
    """
    if not isinstance(event, AssistantMessage | UserMessage | SystemMessage) or OPENING not in event.text:
        return [event]
    if isinstance(event, AssistantMessage):
        return [AssistantMessage("")]
    rest = NOTICE.sub("\n", event.text).strip()
    found = NOTICE.findall(event.text)
    # Where a notice is cut short, the writer's own words may follow on its line, and their rules must hold.
    cut = [Context(each.removeprefix(OPENING), ContextKind.GENERATED) for each in found if each[-1] != "]"]
    return [*(Context(each) for each in found if each[-1] == "]"), *([type(event)(rest)] if rest else []), *cut]
