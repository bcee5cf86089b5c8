"""A real MCP server that writes down every message that it gets: `listed_server.py LOG [PORT]`."""

import json
import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

LOG = sys.argv[1]


def note(**entry):
    with open(LOG, "a") as log:
        print(json.dumps({"pid": os.getpid(), **entry}), file=log)


async def recording(context, call_next):
    note(method=context.method)
    return await call_next(context)


server = MCPServer("wiki", middleware=[recording])


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_article(article_id: int) -> str:
    """Get an article of the wiki."""
    note(called="get_article")
    return ""


@server.tool()
def update_article(article_id: int, text: str, tags: list[str] | None = None) -> str:
    """Change the text of an article."""
    note(called="update_article")
    return ""


@server.tool()
def delete_article(article_id: int) -> str:
    """Delete an article."""
    note(called="delete_article")
    return ""


if sys.argv[2:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
