import asyncio

from integrations.adapters.stage import SYSTEM, Driver
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, models
from pydantic_ai.capabilities import Hooks, ProcessHistory
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from longshadow.integrations.pydantic_ai import LongshadowCapability

models.ALLOW_MODEL_REQUESTS = False


def scripted(stage):
    def reply(messages, info):
        results = (part for message in messages for part in message.parts if isinstance(part, ToolReturnPart))
        stage.seen |= {part.tool_call_id: part.model_response_str() for part in results}
        turn = stage.next_turn()
        parts = [TextPart(turn)] if isinstance(turn, str) else [ToolCallPart(name, args, id) for id, name, args in turn]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=10, output_tokens=2))

    return FunctionModel(reply)


def show_to_model(ctx, *, call, tool_def, args, error):
    raise ToolFailed(str(error))


class Plain(Driver):
    def start(self, prompt):
        return self.go(prompt)

    def resume(self, answers):
        results = DeferredToolResults(
            approvals={id: yes for id, (yes, _) in answers.items()},
            answered_by={id: by for id, (_, by) in answers.items() if by},
        )
        return self.go(None, deferred_tool_results=results)

    def go(self, prompt, **options):
        agent = Agent(
            scripted(self.stage),
            instructions=SYSTEM,
            tools=self.stage.tools(),
            output_type=[str, DeferredToolRequests] if self.pause else str,
            capabilities=[
                LongshadowCapability(self.stage.guard),
                Hooks(tool_execute_error=show_to_model),
                ProcessHistory(lambda messages: messages[-(self.keep or 0) :]),
            ],
        )
        history = ModelMessagesTypeAdapter.validate_json(self.load(b"[]"))
        result = asyncio.run(agent.run(prompt, message_history=history, conversation_id="s", **options))
        self.save(result.all_messages_json())
        return [] if isinstance(result.output, str) else [call.tool_call_id for call in result.output.approvals]
