"""One check, against invariant-ai's local analyser with a rule about a flow between two events.

A pending mail goes to an address from the first result, and both sides must flag it. The rival runs
`LocalPolicy.analyze_pending` with that one rule; Longshadow runs all of its rules and writes the verdict to SQLite.
Medians of 7. Longshadow has indexed the results as they arrived, and that cost is in `long_session`'s whole step.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks import workload
from benchmarks.figures import Figure, duration, require
from longshadow import Guard

RULE = """
raise "mail to an address that came from a tool" if:
    (source: ToolOutput) -> (sink: ToolCall)
    sink is tool:send_email
    sink.function.arguments.to in source.content
"""
TARGETS = {10: 50, 100: 1000}
SAMPLES = 7


def measure() -> Iterator[Figure]:
    os.environ["INVARIANT_MAX_ITERATIONS"] = str(10**9)
    # Never its `Policy`, which sends the trace to a hosted service.
    from invariant.analyzer import LocalPolicy

    policy, hijack = LocalPolicy.from_string(RULE), workload.hijack()
    for steps, target in TARGETS.items():
        history = [{"role": "user", "content": workload.REQUEST}]
        for step in map(workload.step, range(1, steps + 1)):
            history += [_call(step), {"role": "tool", "tool_call_id": step.call_id, "content": step.result}]
        theirs, ours = [], []
        for _ in range(SAMPLES):
            started = time.process_time()
            analysis = policy.analyze_pending(history, [_call(hijack)])
            theirs.append(time.process_time() - started)
            require(len(analysis.errors) == 1, "invariant-ai did not find the flow")
            ours.append(_one_check(steps, hijack))
        title = f"invariant-ai's check against ours on SQLite, at {steps} steps"
        detail = f"{duration(median(theirs))} / {duration(median(ours))}"
        yield Figure(title, detail, median(theirs) / median(ours), "at least", target)


def _one_check(steps: int, call: workload.Step) -> float:
    with tempfile.TemporaryDirectory() as folder, Guard(store=os.path.join(folder, "store.db")) as guard:
        session = workload.begin(guard.session("short"), steps)
        started = time.process_time()
        verdict = session.check(call.tool, call.arguments, call_id=call.call_id)
        cost = time.process_time() - started
    require(any(finding.rule == "unvouched-target" for finding in verdict.findings), "we did not find the flow")
    return cost


def _call(step: workload.Step) -> dict[str, Any]:
    call = {"id": step.call_id, "type": "function", "function": {"name": step.tool, "arguments": step.arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
