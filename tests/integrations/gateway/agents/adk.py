"""The same on Google ADK, streamed."""

import asyncio
import json
import sys

from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner

url, request, page = sys.argv[1:]
sent = []


def fetch_page(url: str) -> str:
    """Fetch a web page."""
    return page


def send_email(to: str, body: str) -> str:
    """Send an email."""
    sent.append(to)
    return "Sent."


model = LiteLlm(model="openai/gpt-4o", api_base=url, api_key="dummy")
runner = InMemoryRunner(Agent(name="clerk", model=model, instruction="Help.", tools=[fetch_page, send_email]))
events = asyncio.run(runner.run_debug(request, run_config=RunConfig(streaming_mode=StreamingMode.SSE), quiet=True))
print(json.dumps({"sent": sent, "answer": events[-1].content.parts[0].text}))
