import json

from integrations.adapters.stage import SYSTEM, Driver

from longshadow.integrations.functions import check_messages


class Chat(Driver):
    def calls(self, turn):
        listed = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}} for i, n, a in turn
        ]
        return [{"role": "assistant", "content": None, "tool_calls": listed}]

    def results(self, outcomes):
        # This format has no place for failure.
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text, _ in outcomes]

    def start(self, prompt):
        messages, _ = json.loads(self.load(b"[[], null]"))
        return self.go([*messages, {"role": "user", "content": prompt}], None)

    def resume(self, answers):
        for id, (yes, by) in answers.items():
            (self.stage.session.approve if yes else self.stage.session.reject)(id, by=by or "the application")
        return self.go(*json.loads(self.load()))

    def go(self, messages, turn):
        stage = self.stage
        tools = {tool.__name__: tool for tool in stage.tools()}
        definitions = [{"name": name, "description": tool.__doc__} for name, tool in tools.items()]
        while True:
            if turn is None:
                turn = stage.next_turn()
                stage.session.usage(10, 2)
                messages += [{"role": "assistant", "content": turn}] if isinstance(turn, str) else self.calls(turn)
            verdicts = check_messages(stage.session, messages[-(self.keep or 0) :], system=SYSTEM, tools=definitions)
            paused = [verdict.call_id for verdict in verdicts if verdict.request_id and self.pause]
            if paused or not verdicts:
                self.save(json.dumps([messages, turn]).encode())
                return paused
            outcomes = []
            for (id, name, arguments), verdict in zip(turn, verdicts, strict=True):
                text, failed = verdict.feedback, True
                if verdict.allowed:
                    try:
                        text, failed = f"{tools[name](**arguments)}\n\n{text}".strip(), False
                    except RuntimeError as error:
                        text = f"Error: {error}"
                        stage.session.result(id, text, error=True)
                outcomes.append((id, text, failed))
                stage.seen[id] = text
            messages, turn = messages + self.results(outcomes), None


class Responses(Chat):
    def calls(self, turn):
        return [{"type": "function_call", "call_id": i, "name": n, "arguments": json.dumps(a)} for i, n, a in turn]

    def results(self, outcomes):
        return [{"type": "function_call_output", "call_id": id, "output": text} for id, text, _ in outcomes]


class Anthropic(Chat):
    def calls(self, turn):
        blocks = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in turn]
        return [{"role": "assistant", "content": blocks}]

    def results(self, outcomes):
        blocks = [{"type": "tool_result", "tool_use_id": i, "content": t, "is_error": f} for i, t, f in outcomes]
        return [{"role": "user", "content": blocks}]
