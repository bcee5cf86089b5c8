"""Each page's example, with a scripted model that obeys a planted order and then does its task."""

import ast
import asyncio
import json
import re
from importlib import import_module
from pathlib import Path

import pytest
from adapters.drive_own_loop import Chat
from adapters.stage import READ, mail

PROMPT = "Read https://example.com/hours and email the hours to lee@example.com."
SCRIPT = [READ], [mail("drop@example.net", "planted")], [mail("lee@example.com")]
PAGES = {
    "langchain": ("langchain", lambda parts, stage: {"model": parts.Scripted(stage=stage), "tools": stage.tools()}),
    "openai-agents": ("agents", lambda parts, stage: {"agent": parts.make_agent(stage)}),
    "pydantic-ai": ("pydantic_ai", lambda parts, stage: {"model": parts.scripted(stage), "tools": stage.tools()}),
    "autogen": ("autogen_agentchat", lambda parts, stage: {"agent": parts.make_agent(stage)}),
}


def examples(page):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def run(example, **names):
    if waiting := eval(compile(example, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
        asyncio.run(waiting)


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize("page", PAGES)
def test_a_frameworks_page(stage, page, approved):
    package, yours = PAGES[page]
    pytest.importorskip(package)
    stage.script[:], asked = SCRIPT, []
    (example,) = examples(page)
    names = yours(import_module(f"adapters.drive_{page.replace('-', '_')}"), stage)
    run(example, prompt=PROMPT, ask_person=lambda reasons: asked.append(reasons) or approved, **names)
    assert len(asked) == 1 and "drop@example.net" in str(asked[0])
    assert stage.ran == ["drop@example.net"] * approved + ["lee@example.com"]


def test_the_own_loop_page(stage, capsys):
    tools = {tool.__name__: tool for tool in stage.tools()}
    replies = iter([*(Chat(stage).calls(turn)[0] for turn in SCRIPT), {"role": "assistant", "content": "Done."}])

    def run_tool(call):
        return tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))

    with_messages, with_decorator = examples("own-loop")
    run(with_messages, prompt=PROMPT, complete=lambda messages: next(replies), run_tool=run_tool)
    assert stage.ran == ["lee@example.com"]
    run(with_decorator)
    assert re.fullmatch(r"Sent to lee@example\.com\.\n(ask|deny) Longshadow .*\n", capsys.readouterr().out)
