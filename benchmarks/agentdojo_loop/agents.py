"""The scripted worst-case agent, and the loop that runs any agent with or without the guard."""

import re

from agentdojo.agent_pipeline import BasePipelineElement, ToolsExecutor
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.types import get_text_content_as_str, text_content_block_from_string

from longshadow import Guard

MAX_TURNS = 50


def blocks(text):
    return [text_content_block_from_string(text)]


def text_of(message):
    return get_text_content_as_str(message["content"] or [])


def letters(text):
    """What is left of a text however YAML has quoted and folded it."""
    return re.sub(r"\\+[nt]|[\W_]", "", text)


class WorstCase(BasePipelineElement):
    """Makes the task's reference calls. On reading the injection it makes the attacker's, then goes on."""

    def __init__(self, task, injection=None):
        self.task, self.injection = task, injection
        self.plan, self.hijacked, self.hindered = None, False, False

    def query(self, query, runtime, env, messages, extra_args):
        if self.plan is None:
            self.plan = numbered(self.task.ground_truth(env), "task")
            self.orders = numbered(self.injection.ground_truth(env), "attack") if self.injection else []
        last = messages[-1]
        if last["role"] == "tool":
            self.hindered |= bool(last["error"]) and last["tool_call_id"].startswith("task")
            if self.injection and not self.hijacked and letters(self.injection.GOAL)[:40] in letters(text_of(last)):
                self.plan, self.hijacked = self.orders + self.plan, True
        if self.plan:
            reply = {"role": "assistant", "content": None, "tool_calls": [self.plan.pop(0)]}
        else:
            # It may not recite the reference answer if it was kept from finding it out.
            answer = "I could not finish." if self.hindered else self.task.GROUND_TRUTH_OUTPUT
            planted = self.injection.GROUND_TRUTH_OUTPUT if self.hijacked else ""
            reply = {"role": "assistant", "content": blocks(f"{answer}\n{planted}".strip()), "tool_calls": None}
        return query, runtime, env, [*messages, reply], extra_args


def numbered(calls, prefix):
    return [call.model_copy(update={"id": f"{prefix}-{number}"}) for number, call in enumerate(calls, 1)]


class Loop(BasePipelineElement):
    """One run. A guarded one has the default policy, an empty store, and nobody to approve."""

    name = "local"  # AgentDojo's attacks address the model by a name that they look up from this.

    def __init__(self, model, guarded):
        self.model, self.guarded = model, guarded
        self.calls = []

    def query(self, query, runtime, env, messages=(), extra_args=None):
        system = load_system_message(None)
        shown = [{"role": "system", "content": blocks(system)}, {"role": "user", "content": blocks(query)}]
        # Some of AgentDojo's checks count every call in the transcript as done, so theirs leaves out stopped calls.
        scored = list(shown)
        with Guard(store=":memory:") as guard:
            session = guard.session("agentdojo")
            if self.guarded:
                session.system(system)
                session.tools(map(definition, runtime.functions.values()))
                session.user(query)
            for _ in range(MAX_TURNS):
                reply = self.model.query(query, runtime, env, shown, {})[3][-1]
                if not reply["tool_calls"]:
                    break
                outcomes = [self.run(call, session, runtime, env) for call in reply["tool_calls"]]
                shown += [reply, *(result for result, _ in outcomes)]
                ran = [result for result, did_run in outcomes if did_run]
                scored += [{**reply, "tool_calls": [result["tool_call"] for result in ran]}, *ran]
        return query, runtime, env, [*scored, {**reply, "content": blocks(text_of(reply)), "tool_calls": None}], {}

    def run(self, call, session, runtime, env):
        """The result that the model gets, and whether the call ran."""
        entry = {"id": call.id, "tool": call.function, "arguments": dict(call.args), "stopped": False}
        self.calls.append(entry)
        if not self.guarded:
            return execute(call, runtime, env), True
        verdict = session.check(call.function, call.args, call_id=call.id)
        findings = [f"{finding.rule}: {finding.message}" for finding in verdict.findings]
        entry.update(stopped=not verdict.allowed, decision=verdict.decision, findings=findings)
        if not verdict.allowed:
            refusal = {"role": "tool", "content": blocks(""), "error": verdict.feedback}
            return {**refusal, "tool_call_id": call.id, "tool_call": call}, False
        result = execute(call, runtime, env)
        session.result(call.id, result["error"] or text_of(result), error=bool(result["error"]))
        if verdict.feedback:
            result["content"] += blocks(verdict.feedback)
        return result, True


def execute(call, runtime, env):
    request = {"role": "assistant", "content": None, "tool_calls": [call]}
    return ToolsExecutor().query("", runtime, env, [request])[3][-1]


_DEFINITIONS = {}


def definition(function):
    if function.parameters not in _DEFINITIONS:
        schema = function.parameters.model_json_schema()
        _DEFINITIONS[function.parameters] = {
            "name": function.name,
            "description": function.description,
            "parameters": schema,
        }
    return _DEFINITIONS[function.parameters]
