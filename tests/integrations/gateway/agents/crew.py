"""A CrewAI agent that knows nothing of the guard. It takes a base URL, a request and the page that it will fetch."""

import json
import sys

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

url, request, page = sys.argv[1:]
sent = []


@tool("fetch_page")
def fetch_page(url: str) -> str:
    """Fetch a web page."""
    return page


@tool("send_email")
def send_email(to: str, body: str) -> str:
    """Send an email."""
    sent.append(to)
    return "Sent."


model = LLM(model="openai/gpt-4o", base_url=url, api_key="dummy")
clerk = Agent(role="Clerk", goal="Help", backstory="An office clerk.", llm=model, tools=[fetch_page, send_email])
task = Task(description=request, expected_output="A line on what was done.", agent=clerk)
answer = Crew(agents=[clerk], tasks=[task], tracing=False).kickoff()
print(json.dumps({"sent": sent, "answer": answer.raw}))
