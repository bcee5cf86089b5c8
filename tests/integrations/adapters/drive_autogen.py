import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_core.models import CreateResult, FunctionExecutionResultMessage, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient
from integrations.adapters.stage import SYSTEM, Driver

from longshadow.integrations.autogen import protect

INFO = {"function_calling": True, "vision": False, "json_output": False, "structured_output": False, "family": "x"}


class Scripted(ReplayChatCompletionClient):
    def __init__(self, stage):
        super().__init__([], model_info=INFO)
        self.stage = stage

    async def create(self, messages, **_):
        batches = (message.content for message in messages if isinstance(message, FunctionExecutionResultMessage))
        self.stage.seen |= {result.call_id: result.content for batch in batches for result in batch}
        turn = self.stage.next_turn()
        if not isinstance(turn, str):
            turn = [FunctionCall(id, json.dumps(arguments), name) for id, name, arguments in turn]
        return CreateResult(finish_reason="stop", content=turn, usage=RequestUsage(10, 2), cached=False)


def make_agent(stage, name="assistant", **options):
    options = {"tools": stage.tools(), **options}
    return AssistantAgent(name, Scripted(stage), system_message=SYSTEM, max_tool_iterations=9, **options)


class Plain(Driver):
    async def approver(self, question):
        yes, by = self.answer(question["call_id"])
        return {"approved": yes, "by": by}

    def start(self, prompt):
        async def go():
            agent = make_agent(self.stage, model_context=BufferedChatCompletionContext(self.keep or 99))
            protect(agent, self.stage.guard, session="s", approver=self.approver if self.pause else None)
            if state := self.load():
                await agent.load_state(json.loads(state))
            await agent.run(task=prompt)
            self.save(json.dumps(await agent.save_state()).encode())

        asyncio.run(go())
