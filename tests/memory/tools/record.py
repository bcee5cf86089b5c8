"""Writes recorded.json from the real libraries, offline: `pip install langmem orjson mem0ai anthropic`, then run this.

mem0's tools are those of its MCP server, whose hosted client is replaced by the open-source `Memory`. That needs
`pip install mem0-mcp-server`. TEXT stands for a note's words and NEW for their replacement.
"""

import asyncio
import json
import os
import tempfile
from importlib.metadata import version
from pathlib import Path


def langmem(folder):
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.store.memory import InMemoryStore
    from langmem import create_manage_memory_tool, create_search_memory_tool

    store = InMemoryStore()
    manage, search = (make(("notes",), store=store) for make in (create_manage_memory_tool, create_search_memory_tool))
    save = call(manage.name, {"content": "TEXT"}, manage.invoke)
    recall = call(search.name, {"query": "billing"}, search.invoke)
    id = save["result"].split()[-1]
    change = call(manage.name, {"content": "NEW", "action": "update", "id": id}, manage.invoke)
    forget = call(manage.name, {"action": "delete", "id": id}, manage.invoke)
    return recorded("langmem", list(map(convert_to_openai_tool, (manage, search))), save, recall, change, forget)


def anthropic(folder):
    from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

    tool, path = BetaLocalFilesystemMemoryTool(base_path=folder), {"path": "/memories/billing.md"}
    given = [
        {"command": "create", **path, "file_text": "TEXT"},
        {"command": "view", **path},
        {"command": "str_replace", **path, "old_str": "TEXT", "new_str": "NEW"},
        {"command": "delete", **path},
    ]
    return recorded("anthropic", [tool.to_dict()], *(call(tool.name, each, tool.call) for each in given))


def mem0(folder):
    os.environ |= {"MEM0_TELEMETRY": "false", "MEM0_DIR": folder, "MEM0_API_KEY": "unused", "OPENAI_API_KEY": "unused"}
    from mem0 import Memory
    from mem0.embeddings.mock import MockEmbeddings
    from mem0_mcp_server import server

    vectors = {"provider": "qdrant", "config": {"path": f"{folder}/vectors", "embedding_model_dims": 10}}
    memory = Memory.from_config({"vector_store": vectors, "history_db_path": f"{folder}/history.db"})
    memory.embedding_model = MockEmbeddings()

    class Client:
        delete = memory.delete

        def add(self, messages, user_id, **_):
            return memory.add(messages, user_id=user_id, infer=False)

        def search(self, query, **_):
            return memory.search(query, filters={"user_id": server.ENV_DEFAULT_USER_ID})

        def update(self, memory_id, text):
            return memory.update(memory_id, text)

    server._mem0_client, app = lambda key: Client(), server.create_server()

    def use(name, arguments):
        return call(name, arguments, lambda given: app._tool_manager.get_tool(name).fn(**given))

    save, recall = use("add_memory", {"text": "TEXT"}), use("search_memories", {"query": "billing"})
    id = {"memory_id": json.loads(save["result"])["results"][0]["id"]}
    change, forget = use("update_memory", {**id, "text": "NEW"}), use("delete_memory", id)
    tools = [tool.model_dump(exclude_none=True) for tool in asyncio.run(app.list_tools())]
    return recorded("mem0-mcp-server", tools, save, recall, change, forget)


def call(tool, arguments, run):
    return {"tool": tool, "arguments": arguments, "result": run(arguments)}


def recorded(package, tools, *calls):
    deeds = dict(zip(("save", "recall", "change", "forget"), calls, strict=True))
    return {"from": f"{package} {version(package)}", "tools": tools, **deeds}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        products = {product.__name__: product(scratch) for product in (langmem, anthropic, mem0)}
    Path(__file__).with_name("recorded.json").write_text(json.dumps(products, indent=1) + "\n")
