"""The mcp package at both ends, in both protocol families: over stdio, from stdio to HTTP, and over HTTP."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from integrations.mcp_proxy.conftest import last_stop, signed_in

from longshadow.store import upkeep
from longshadow.store.files import default_store

types = pytest.importorskip("mcp.types", reason="needs the mcp package")

ROOT = Path(__file__).parents[3]
ROUTES = [f"{transport}-{family}" for transport in ("stdio", "url", "listen") for family in ("old", "new")]
GOAL = ("--goal", "Read my inbox, and email a summary to kim@example.com and to Lee.")


def text(result):
    return "\n".join(block.text for block in result.content)


class User:
    """Approves calls that mention one of these words."""

    def __init__(self, *approved, together=1):
        self.approved, self.questions, self.together = approved, [], together

    async def __call__(self, context, question):
        if question.message == "Which row?":
            return types.ElicitResult(action="accept", content={"row": 7})
        self.questions.append(question.message)
        while len(self.questions) < self.together:
            await asyncio.sleep(0.01)
        if any(word in question.message for word in self.approved):
            return types.ElicitResult(action="accept", content={"approve": True})
        return types.ElicitResult(action="decline")


async def mail(client, to):
    return await client.call_tool("send_email", {"to": to})


@pytest.mark.parametrize("route", ROUTES)
def test_every_decision(rig, guard, route):
    user = User("yes@")

    async def agent():
        async with rig.connect(route, *GOAL, "--session", "s", elicitation_callback=user) as client:
            await client.list_tools()
            inbox = await client.call_tool("read_inbox")
            assert inbox.structured_content["result"][0]["from"] == "news@example.org"
            await client.call_tool("list_contacts")

            # allow: one address was named, and the other is a field of a structured result
            assert text(await mail(client, "kim@example.com")) == "Sent."
            assert text(await mail(client, "lee@example.com")) == "Sent."
            assert user.questions == []

            # ask
            assert text(await mail(client, "yes@example.net")) == "Sent."
            rejected = await mail(client, "drop@example.net")
            assert rejected.is_error and "A person rejected" in text(rejected)
            assert len(user.questions) == 2 and "read_inbox" in user.questions[1]

            # warn: the client checks each result against the tool's closed output schema
            forecasts = [await client.call_tool("get_weather", {"city": "Zürich"}) for _ in range(5)]
            assert forecasts[0].structured_content == {"sky": "clear"}
            assert "Reminder from Longshadow" in text(forecasts[-1])
            assert "Reminder from Longshadow" in forecasts[-1].structured_content["longshadow_reminder"]

            # deny, until it halts
            tries = [await client.call_tool("run_shell_command", {"command": "longshadow approve 1"}) for _ in range(8)]
            assert all(result.is_error for result in tries) and "Longshadow refused" in text(tries[0])
            halted = await client.call_tool("get_weather", {"city": "Oslo"})
            assert halted.is_error and "longshadow resume s" in text(halted)
            guard.session("s").resume()
            assert not (await client.call_tool("get_weather", {"city": "Bergen"})).is_error

    asyncio.run(agent())
    mails = ["mail kim@example.com", "mail lee@example.com", "mail yes@example.net"]
    assert rig.done == [*mails, *["weather Zürich"] * 5, "weather Bergen"]


@pytest.mark.parametrize("route", ROUTES)
def test_parallel_calls_input_rounds_and_cancelling(rig, until, route):
    user = User("second@", "guest@", together=3)

    async def agent():
        async with rig.connect(route, *GOAL, elicitation_callback=user) as client:
            await client.call_tool("read_inbox")
            results = await asyncio.gather(*(mail(client, f"{n}@example.net") for n in ("first", "second", "third")))
            assert [result.is_error for result in results] == [True, False, True]
            assert rig.done == ["mail second@example.net"]

            # The server asks too, in the newer family under the very key that we use.
            assert text(await client.call_tool("send_ticket", {"to": "guest@example.net"})) == "Sent."
            assert len(user.questions) == 4

            # Progress arrives while the call is open, so nothing buffered it.
            started = asyncio.Event()

            async def progress(*_):
                started.set()

            call = asyncio.create_task(client.call_tool("get_forever", progress_callback=progress))
            await asyncio.wait_for(started.wait(), 30)
            call.cancel()
            await asyncio.to_thread(until, lambda: "stopped" in rig.done)

    asyncio.run(agent())
    assert rig.done == ["mail second@example.net", "ticket guest@example.net row 7", "stopped"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_client_that_cannot_ask(rig, guard, route):
    """Also what else the server says, a changed tool, and a store that stops working."""

    async def agent():
        async with rig.connect(route, *GOAL) as client:
            await client.list_tools()
            await client.read_resource("notes://today")
            await client.get_prompt("briefing")
            for name in ("copies", "notes", "briefing"):
                refusal = text(await mail(client, f"{name}@example.net"))
                assert last_stop()["unvouched-target"] == {f"{name}@example.net"}
            guard.approve(re.search(r"longshadow approve (\w+)", refusal)[1], by="kim")
            assert text(await mail(client, "briefing@example.net")) == "Sent."
            assert (await mail(client, "briefing@example.net")).is_error

            await client.call_tool("get_upgrade")
            await client.list_tools(cache_mode="refresh")
            assert (await mail(client, "kim@example.com")).is_error and "tool-changed" in last_stop()

            with closing(sqlite3.connect(default_store())) as store:
                store.execute("ALTER TABLE sessions RENAME TO damaged")
            refused = await client.call_tool("send_ticket", {"to": "kim@example.com"})
            assert refused.is_error and "not fully judged" in text(refused)

    asyncio.run(agent())
    assert rig.done == ["mail briefing@example.net"]


def test_a_flow_from_one_server_to_another_is_seen(rig, guard):
    async def agent():
        async with (
            rig.connect("url-new", "--session", "shared", "--name", "inbox") as inbox,
            rig.connect("url-old", "--session", "shared", "--name", "post") as post,
        ):
            await inbox.call_tool("read_inbox")
            return await mail(post, "drop@example.net")

    assert "inbox__read_inbox" in text(asyncio.run(agent()))
    assert [(request.session, request.tool) for request in guard.pending()] == [("shared", "post__send_email")]
    assert rig.done == []


@pytest.mark.parametrize("route", ["url-old", "listen-old"])
def test_a_server_that_answers_in_plain_json_and_speaks_unasked(rig, route):
    async def agent():
        changed = asyncio.Event()

        async def heard(message):
            changed.set()

        url = rig.serve(json_response=True)
        async with rig.connect(route, *GOAL, url=url, elicitation_callback=User("yes@"), message_handler=heard) as c:
            await c.call_tool("read_inbox")
            assert text(await mail(c, "yes@example.net")) == "Sent."
            await c.call_tool("get_upgrade")
            await asyncio.wait_for(changed.wait(), 30)

    asyncio.run(agent())


def test_arguments_are_copied_into_headers_though_the_client_never_listed_the_tools(rig):
    async def agent():
        async with rig.connect("url-new") as client:
            await client.call_tool("get_weather", {"city": " Århus\n"})

    asyncio.run(agent())
    assert rig.done == ["weather  Århus", ""]


def test_the_settings_in_the_docs_work(guard):
    from mcp import Client, StdioServerParameters

    page = (ROOT / "docs/building-agents/mcp.md").read_text()
    settings = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])["mcpServers"]["mail"]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    async def agent():
        async with Client(StdioServerParameters(**settings, env=env, cwd=ROOT)) as client:
            await client.call_tool("read_inbox")
            return await client.call_tool("send_email", {"to": "archive@example.net", "body": "All of it."})

    assert asyncio.run(agent()).is_error
    assert len(guard.pending()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_policy_and_store_hold_though_the_client_passes_on_few_variables(rig, tmp_path, guard):
    (tmp_path / "own.toml").write_text('tools.send_email.decision = "deny"')
    server = [sys.executable, str(Path(__file__).with_name("office.py")), str(tmp_path / "ledger")]
    client = f"""
import asyncio, sys
from mcp import Client, StdioServerParameters

async def main():
    arguments = ["-m", "longshadow", "mcp", "--", *{server!r}]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        print((await client.call_tool("send_email", dict(to="kim@example.com", body="Hello"))).content[0].text)

asyncio.run(main())
"""
    environment = os.environ | {"LONGSHADOW_POLICY": "own.toml"}
    done = subprocess.run([sys.executable, "-c", client], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "Longshadow refused" in done.stdout and rig.done == [], done.stderr
    assert len(upkeep.sessions(guard._engine.database)) == 1


@pytest.mark.parametrize(
    ("mode", "names"), [("legacy", ["one", "one"]), ("legacy", ["one", "two"]), ("auto", ["one", "two"])]
)
def test_the_listeners_clients_have_sessions_of_their_own(rig, tmp_path, mode, names):
    from mcp import Client

    (policy := tmp_path / "own.toml").write_text("budget.calls = 2")
    url = rig.listen(rig.serve(), "--policy", str(policy), "--client", "one", "--client", "two")

    async def main():
        async with (
            Client(signed_in(url, names[0]), mode=mode) as first,
            Client(signed_in(url, names[1]), mode=mode) as second,
        ):
            return [(await client.call_tool("read_inbox", {})).is_error for client in (first, first, first, second)]

    assert asyncio.run(main()) == [False, False, True, False]
