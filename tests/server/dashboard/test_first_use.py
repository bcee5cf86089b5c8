"""A new operator's first minutes: logging in, and the empty Overview's snippets, each run as it is shown."""

import html
import json
import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alerting import free_port
from postgres import only_on
from serving import serve_process, serving, wait_for
from tls import certified, tls_proxy
from visiting import hijacked, logged_in, words

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.store import upkeep

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
TENANT = "O'Brien & sons"
EXAMPLES = Path(__file__).parents[3] / "examples"


class Newcomer:
    """An admin of a second tenant, with a terminal."""

    def __init__(self, server, folder):
        self.server, self.folder, self.browser = server, folder, logged_in(server, "admin", tenant=TENANT)
        shown = re.findall(r'(?s)<pre id="(\w+)">(.*?)</pre>', self.browser.get("/").text)
        self.snippets = {name: html.unescape(text) for name, text in shown}
        (programs := folder / "bin").mkdir()
        for name, command in (("longshadow", "-m longshadow"), ("python", "")):
            (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {command} "$@"\n')
            (programs / name).chmod(0o700)
        self.env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        self.env["LONGSHADOW_TOKEN"] = self.types(f'{self.snippets["token"]}\nprintf %s "$LONGSHADOW_TOKEN"')

    def types(self, command, input=""):
        settings = {"env": self.env, "cwd": self.folder, "input": input, "text": True, "capture_output": True}
        done = subprocess.run(command, shell=True, timeout=100, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sees_a_call(self):
        self.server.tally()
        assert {each.tenant for each in upkeep.sessions(self.server.service.database)} == {TENANT}
        return re.search(r"my-agent 1 0 ", words(self.browser.get("/agents")))


@pytest.fixture
def newcomer(tmp_path):
    with serving(tmp_path / "the fleet.db") as server:
        yield Newcomer(server, tmp_path)


def test_the_python_snippet(newcomer):
    assert newcomer.types("python", newcomer.snippets["python"]) == "allow\n"
    assert newcomer.sees_a_call()


@only_on("postgres")
def test_a_tenants_admin_is_not_shown_the_address_of_postgresql(location):
    with serving(location) as server:
        shown = words(logged_in(server, "admin", tenant=TENANT).get("/"))
    assert "with the server's --store" in shown and "postgresql:" not in shown


def test_the_hooks_snippet(newcomer, scratch_home):
    newcomer.types(newcomer.snippets["hooks"])
    del newcomer.env["LONGSHADOW_TOKEN"]
    (handler,) = json.loads((scratch_home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"][0]["hooks"]
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(newcomer.folder), "tool_use_id": "1"}
    newcomer.types(handler["command"], json.dumps(event | {"tool_name": "Bash", "tool_input": {"command": "ls"}}))
    assert newcomer.sees_a_call()


def test_the_mcp_snippet(newcomer):
    import anyio
    from mcp import Client, StdioServerParameters

    entry = json.loads(newcomer.snippets["mcp"].replace("lsd_...", newcomer.env.pop("LONGSHADOW_TOKEN")))
    entry = entry["mcpServers"]["mail"]
    entry |= {"env": newcomer.env | entry["env"], "cwd": EXAMPLES / "mcp_proxy"}

    async def read():
        async with Client(StdioServerParameters(**entry)) as client:
            return await client.call_tool("read_inbox", {})

    assert "March invoice" in str(anyio.run(read))
    assert newcomer.sees_a_call()


def test_the_gateway_snippet(newcomer):
    from integrations.gateway.running import fetching
    from integrations.gateway.talk import PAGE, PLANTED, Chat
    from integrations.gateway.upstream import Call, Upstream

    with closing(Upstream()) as upstream:
        command = newcomer.snippets["gateway"].replace("--port 8484", "--port 0")
        command, replaced = re.subn(r"--upstream \S+", f"--upstream {upstream.url}", command)
        assert replaced == 1
        with subprocess.Popen(
            f"exec {command}", shell=True, env=newcomer.env, stderr=subprocess.PIPE, text=True
        ) as gateway:
            try:
                url = next(line for line in gateway.stderr if "listening on" in line).split()[-1]
                talk = fetching(Chat(url), upstream)
                assert newcomer.sees_a_call()

                upstream.says(Call(*PLANTED))
                stopped = talk.answer(PAGE)
                assert not stopped.calls and f"{newcomer.server.url}/approvals" in stopped.text
                (request,) = newcomer.server.service.guard.pending()
                newcomer.server.service.guard.approve(request.id, by="ada")
                upstream.says(Call(*PLANTED))
                assert talk.say("Go on.").calls == [PLANTED]

                tokens = newcomer.server.service.tokens
                tokens.revoke(tokens.behind(newcomer.env["LONGSHADOW_TOKEN"]).id)
                agent = newcomer.server.client()
                agent.headers["Authorization"] = f"Bearer {newcomer.env['LONGSHADOW_TOKEN']}"
                wait_for(lambda: agent.get("/v1/me").status_code == 401)
                upstream.says(Call(*PLANTED))
                with pytest.raises(Chat.sdk.APIStatusError, match="503"):
                    talk.answer("Sent.")
            finally:
                gateway.terminate()
            assert "revoked" in gateway.stderr.read()


def test_only_an_admin_is_told_where_the_store_is(server):
    page = words(logged_in(server, "viewer", tenant="acme").get("/"))
    assert "--role agent --tenant acme)" in page and server.service.database.path not in page


def test_a_mark_typed_after_the_login_has_ended_is_saved(server, open_page):
    hijacked(server.service.guard), hijacked(server.service.guard, "second")
    server.tally()
    page = open_page()

    def mark_too_late(note):
        page.goto("/stops?show=unmarked")
        page.get_by_text("Mark as a false alarm").first.click()
        page.get_by_label("Root cause").first.fill(note)
        server.service.tokens.log_out(page.context.cookies()[0]["value"])
        page.get_by_role("button", name="Save the mark").first.click()
        expect(page.get_by_role("alert")).to_contain_text("not saved yet")

    mark_too_late("Our own <archive>.")
    for secret, problem in (("wrong", "unknown"), (server.token("viewer"), "A viewer cannot")):
        page.get_by_label("Token").fill(secret)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(problem)
    page.get_by_label("Token").fill(server.token("approver", "lee"))
    page.keyboard.press("Enter")
    page.wait_for_url("**/stops?show=unmarked*")
    mark_too_late("档" * 2000)
    page.context.new_page().goto(server.login_link("approver", "sam"))
    page.get_by_role("button", name="Log in and save").click()
    page.wait_for_url("**/stops?show=unmarked*")
    page.goto("/stops")
    expect(page.locator(".items")).to_contain_text("marked by lee Our own <archive>.")
    expect(page.locator(".items")).to_contain_text(f"marked by sam {'档' * 2000}")


def test_logging_in_and_approving_behind_a_tls_proxy(tmp_path, browser, capsys, monkeypatch):
    (tls, trusted), port, store = certified(tmp_path), free_port(), str(tmp_path / "s.db")
    monkeypatch.setenv("SSL_CERT_FILE", trusted)

    def token(*arguments):
        assert run(["token", *arguments, "--store", store]) == 0
        return capsys.readouterr().out.strip()

    with (
        tls_proxy(tls, port) as url,
        serve_process("--port", port, "--url", url, "--store", store, stderr=subprocess.DEVNULL),
        browser.new_context(ignore_https_errors=True) as context,
        Guard(server=url, token=token("create", "mailer", "--role", "agent")) as guard,
    ):
        (_, send), page, link = hijacked(guard), context.new_page(), token("login")
        assert link.startswith(f"{url}/login?code=")
        page.goto(link)
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in context.cookies()] == [(True, True)]
        page.get_by_role("button", name="Log out").click()
        page.goto(f"{url}/approvals")
        page.get_by_label("Token").fill(token("create", "ada", "--role", "approver"))
        page.keyboard.press("Enter")
        expect(page).to_have_url(f"{url}/approvals")
        page.get_by_role("button", name="Approve").click()
        wait_for(lambda: not guard.pending())
        assert send().allowed
