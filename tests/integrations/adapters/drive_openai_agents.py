import asyncio
import json

from agents import Agent, Model, ModelResponse, RunConfig, Runner, RunState, Usage, function_tool, set_tracing_disabled
from agents.run import ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call
from integrations.adapters.stage import SYSTEM, Driver

from longshadow.integrations.openai_agents import approve, protect, reject

set_tracing_disabled(True)
CONTEXT = {"session_id": "s"}


class Scripted(Model):
    def __init__(self, stage):
        self.stage = stage

    def step(self, given):
        self.stage.seen |= {item["call_id"]: item["output"] for item in given if "output" in item}
        turn = self.stage.next_turn()
        output = (
            [assistant_message(turn)]
            if isinstance(turn, str)
            else [function_call(name, arguments, call_id=id) for id, name, arguments in turn]
        )
        usage = Usage(requests=1, input_tokens=10, output_tokens=2, total_tokens=12)
        return ScriptedModel([ModelResponse(output, usage, None)])

    async def get_response(self, system_instructions, input, *args, **kwargs):
        return await self.step(input).get_response(system_instructions, input, *args, **kwargs)

    def stream_response(self, system_instructions, input, *args, **kwargs):
        return self.step(input).stream_response(system_instructions, input, *args, **kwargs)


def make_agent(stage, name="assistant", **options):
    options = {"tools": [function_tool(tool) for tool in stage.tools()], **options}
    return Agent(name, instructions=SYSTEM, model=Scripted(stage), **options)


class Plain(Driver):
    def agent(self):
        return protect(make_agent(self.stage), self.stage.guard, pause=self.pause)

    def start(self, prompt):
        history = json.loads(self.load(b"[]"))
        return asyncio.run(self.go(self.agent(), [*history, {"role": "user", "content": prompt}], context=CONTEXT))

    def resume(self, answers):
        async def go_on():
            agent = self.agent()
            state = await RunState.from_string(agent, self.load().decode())
            for item in state.get_interruptions():
                yes, by = answers[item.call_id]
                if by:
                    (approve if yes else reject)(state, item, by=by)
                else:
                    (state.approve if yes else state.reject)(item)
            return await self.go(agent, state)

        return asyncio.run(go_on())

    async def invoke(self, *args, **kwargs):
        return await Runner.run(*args, **kwargs)

    async def go(self, agent, given, **options):
        def trim(data):
            return ModelInputData(data.model_data.input[-(self.keep or 0) :], data.model_data.instructions)

        result = await self.invoke(agent, given, run_config=RunConfig(call_model_input_filter=trim), **options)
        state = result.to_state().to_string() if result.interruptions else json.dumps(result.to_input_list())
        self.save(state.encode())
        return [item.call_id for item in result.interruptions]


class Streamed(Plain):
    async def invoke(self, *args, **kwargs):
        result = Runner.run_streamed(*args, **kwargs)
        async for _ in result.stream_events():
            pass
        return result
