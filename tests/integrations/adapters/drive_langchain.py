import asyncio
import pickle

from integrations.adapters.stage import SYSTEM, Driver
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, before_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from longshadow.integrations.langchain import LongshadowMiddleware

CONFIG = {"configurable": {"thread_id": "s"}}


class Scripted(BaseChatModel):
    stage: object
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        self.stage.seen |= {m.tool_call_id: m.text for m in messages if isinstance(m, ToolMessage)}
        turn = self.stage.next_turn()
        text, calls = (turn, []) if isinstance(turn, str) else ("", turn)
        reply = AIMessage(
            text,
            tool_calls=[{"id": id, "name": name, "args": arguments} for id, name, arguments in calls],
            usage_metadata={"input_tokens": 10, "output_tokens": 2, "total_tokens": 12},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Sync(Driver):
    def start(self, prompt):
        return self.go({"messages": [("user", prompt)]})

    def resume(self, answers):
        waiting = pickle.loads(self.load())[-1]
        return self.go(Command(resume={waiting[id]: {"approved": yes, "by": by} for id, (yes, by) in answers.items()}))

    def invoke(self, agent, given):
        return agent.invoke(given, CONFIG)

    def go(self, given):
        @before_model
        def trim(state, runtime):
            return {"messages": [RemoveMessage(m.id) for m in state["messages"][: -self.keep]]} if self.keep else None

        saver = InMemorySaver()
        if state := self.load():
            storage, writes, blobs, _ = pickle.loads(state)
            saver.storage["s"].update(storage)
            saver.writes.update(writes)
            saver.blobs.update(blobs)
        agent = create_agent(
            Scripted(stage=self.stage),
            self.stage.tools(),
            system_prompt=SYSTEM,
            middleware=[trim, ToolRetryMiddleware(max_retries=0), LongshadowMiddleware(self.stage.guard)],
            checkpointer=saver if self.pause else None,
        )
        waiting = {i.value["call_id"]: i.id for i in self.invoke(agent, given).get("__interrupt__", ())}
        self.save(pickle.dumps((dict(saver.storage["s"]), dict(saver.writes), dict(saver.blobs), waiting)))
        return list(waiting)


class Async(Sync):
    def invoke(self, agent, given):
        return asyncio.run(agent.ainvoke(given, CONFIG))
