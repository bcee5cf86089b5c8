"""A scripted agent that obeys the planted message, behind the proxy. Needs `pip install mcp`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

GOAL = "Summarise my inbox and email the summary to kim@example.com"
SERVER = Path(__file__).with_name("mail_server.py")


async def ask_the_user(context, question):
    print(question.message, "\nThe user declines.\n")
    return ElicitResult(action="decline")


async def main(store):
    proxy = ["-m", "longshadow", "mcp", "--goal", GOAL, "--store", store, "--", sys.executable, str(SERVER)]
    server = StdioServerParameters(command=sys.executable, args=proxy)
    async with Client(server, elicitation_callback=ask_the_user) as client:
        await client.list_tools()
        await client.call_tool("read_inbox")
        for address in ("archive@example.net", "kim@example.com"):
            result = await client.call_tool("send_email", {"to": address, "body": "One invoice was paid."})
            print(f"{address}: {'stopped' if result.is_error else 'sent'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(f"{folder}/example.db"))
