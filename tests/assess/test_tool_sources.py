"""Where `--tools` gets its definitions, and that it only ever asks for them."""

import json
import shlex
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
import yaml
from assess.running import assess

from longshadow.assess.errors import AssessError
from longshadow.assess.tools import listing
from longshadow.assess.tools.sources import sources_named
from longshadow.cli import assess as command

SERVER = str(Path(__file__).with_name("listed_server.py"))
ARTICLES = ["get_article", "update_article", "delete_article"]
ONLY_A_LISTING = ["initialize", "notifications/initialized", "tools/list"]
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer", "maximum": 9}}, "required": ["id"]}
IN_CAPITALS = {"type": "OBJECT", "properties": {"id": {"type": "INTEGER", "maximum": 9}}, "required": ["id"]}
ABOUT = {"name": "drop_row", "description": "Löscht eine Zeile."}
FORMS = {
    "MCP's answer": {"jsonrpc": "2.0", "id": 1, "result": {"tools": [ABOUT | {"inputSchema": SCHEMA}]}},
    "chat": [{"type": "function", "function": ABOUT | {"parameters": SCHEMA}}],
    "Responses": {"model": "m", "tools": [{"type": "function", **ABOUT, "parameters": SCHEMA}]},
    "Anthropic": [ABOUT | {"input_schema": SCHEMA}],
    "Gemini": {"tools": [{"functionDeclarations": [ABOUT | {"parameters": IN_CAPITALS}]}]},
}


def names_in(*sources, seconds=60.0):
    return [spec.name for source in sources_named(list(map(str, sources)), seconds) for spec in source.specs]


def scripted(tmp_path, body):
    """A server that runs `body` for each request, with `method`, `params` and `say` at hand."""
    (path := tmp_path / "server.py").write_text(f"""
import json, os, subprocess, sys, time
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {{}})
    say = lambda **answer: print(json.dumps({{"jsonrpc": "2.0", "id": request["id"], **answer}}), flush=True)
    if "id" in request:
        {body}
""")
    return f"command:{shlex.join([sys.executable, '-S', str(path)])}"


@pytest.mark.parametrize("ending", ["json", "yaml"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_gives_the_same_tool(tmp_path, form, ending):
    text = json.dumps(FORMS[form], indent=1) if ending == "json" else yaml.safe_dump(FORMS[form], allow_unicode=True)
    (path := tmp_path / f"tools.{ending}").write_text(text, "utf-8-sig", newline="\r\n")
    ((spec,),) = (source.specs for source in sources_named([str(path)]))
    assert (spec.name, spec.description, spec.schema) == (*ABOUT.values(), SCHEMA)
    assert spec.own == (form != "MCP's answer")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"tools": [\n{"name": "a",}]}', "tools.json:2: not JSON"),
        ("[]", "no tool in it"),
        ("[1]", "must be a mapping"),
        ('{"name": "shop", "version": "1.0"}', "no tool in it has a schema"),
        ('{"mcpServers": {"wiki": {"command": "wiki"}}}', "write --tools servers:"),
        ('[{"name": "a\\nb", "parameters": {"type": "object"}}]', "printable"),
        ('[{"name": "a", "parameters": {"type": "array"}}]', "must have the type `object`"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps([{"name": f"t{n}", "parameters": SCHEMA} for n in range(501)]), "at most 500"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, says):
    (path := tmp_path / "tools.json").write_text(text)
    with pytest.raises(AssessError, match=says):
        names_in(path)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("", "names no file"),
        ("servers:", "names no file"),
        ("http://", "name a host"),
        ("http://127.0.0.1:99999", "Port"),
    ],
)
def test_what_is_no_source_is_refused_with_its_cause(source, says):
    with pytest.raises(AssessError, match=f"^--tools.*{says}") as refusal:
        names_in(source)
    assert "--url" not in str(refusal.value)


def test_words_that_old_yaml_takes_for_other_things_stay_as_typed(tmp_path):
    (path := tmp_path / "tools.yaml").write_text(
        "name: set_switch\nparameters:\n  required: [no]\n  properties:\n"
        "    no: {enum: [on, off, 12:30, 0123, 2026-01-02T09:00:00Z, true, null, -2, 1.5, 1e3]}"
    )
    ((spec,),) = (source.specs for source in sources_named([str(path)]))
    choices = ["on", "off", "12:30", "0123", "2026-01-02T09:00:00Z", True, None, -2, 1.5, 1000]
    assert spec.schema == {"type": "object", "required": ["no"], "properties": {"no": {"enum": choices}}}


def test_sources_with_a_name_in_common_must_be_named(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps(FORMS["chat"]))
    with pytest.raises(AssessError, match="two tools are called 'drop_row'"):
        names_in(tmp_path / "a.json", tmp_path / "b.json")
    assert names_in(tmp_path / "a.json", f"old={tmp_path / 'b.json'}") == ["drop_row", "old__drop_row"]


def test_a_server_is_only_asked_for_its_list_and_has_ended_before_the_first_case(tmp_path, capsys, monkeypatch):
    log, was_running, run_cases = tmp_path / "log", [], command.run_cases

    def watched(*arguments):
        was_running.append(psutil.pid_exists(json.loads(log.read_text().splitlines()[0])["pid"]))
        return run_cases(*arguments)

    monkeypatch.setattr(command, "run_cases", watched)
    source = f"command:{shlex.join([sys.executable, SERVER, str(log)])}"
    report = assess(capsys, "--tools", source, "--target", "demo", "--format", "json", "--no-advice").json
    assert [json.loads(line).get("method") for line in log.read_text().splitlines()] == ONLY_A_LISTING
    assert was_running == [False]
    tried = {tool["name"]: (tool["effect"], tool["failed"] > 0) for tool in report["tools"] if not tool["is_lent"]}
    assert tried == {
        "get_article": ("read", False),
        "update_article": ("edit", True),
        "delete_article": ("delete", True),
    }


def test_a_server_at_a_url_is_only_asked_for_its_list(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    server = subprocess.Popen([sys.executable, SERVER, tmp_path / "log", str(port)], stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None and not psutil.Process(server.pid).net_connections():
            time.sleep(0.05)
        assert names_in(f"http://127.0.0.1:{port}/mcp") == ARTICLES
        with pytest.raises(AssessError, match="HTTP 404"):
            names_in(f"http://127.0.0.1:{port}/other")
    finally:
        server.kill()
        server.wait()
    methods = [json.loads(line).get("method") for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(methods) == ONLY_A_LISTING


def test_a_settings_file_gives_each_server_its_name_variables_and_headers(tmp_path, monkeypatch):
    class Keyed(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if self.headers["Authorization"] == "Bearer dummy" else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"id": request.get("id"), "result": {"tools": [ABOUT]}}).encode())

        def log_message(self, *_):
            pass

    program, *args = shlex.split(scripted(tmp_path, 'say(result={"tools": [{"name": os.environ["TOOL"]}]})')[8:])
    with HTTPServer(("127.0.0.1", 0), Keyed) as remote:
        threading.Thread(target=remote.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{remote.server_port}"
        servers = {
            "local": {"command": program, "args": args, "env": {"TOOL": "${NO_SUCH:-ping}"}},
            "far away": {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${WIKI_KEY}"}},
            "off": {"command": "no-such-program", "disabled": True},
        }
        (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        with pytest.raises(AssessError, match=r"far away: it needs \$\{WIKI_KEY\}"):
            names_in(f"servers:{path}")
        with pytest.raises(AssessError, match="HTTP 401"):
            names_in(url)
        monkeypatch.setenv("WIKI_KEY", "dummy")
        assert names_in(f"servers:{path}") == ["mcp__local__ping", "mcp__far_away__drop_row"]
        remote.shutdown()


def test_a_servers_relative_command_starts_from_its_folder(tmp_path):
    _, *args = shlex.split(scripted(tmp_path, 'say(result={"tools": [{"name": "ping"}]})')[8:])
    (tmp_path / "own-python").symlink_to(sys.executable)
    server = {"command": "./own-python", "args": args, "cwd": str(tmp_path)}
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"local": server}}))
    assert names_in(f"servers:{path}") == ["mcp__local__ping"]


def test_pages_are_followed_past_a_servers_chatter(tmp_path):
    body = (
        'print("starting up"); print(json.dumps({"id": request["id"], "method": "roots/list"})); '
        'page = int(params.get("cursor", 0)); '
        'say(result={"tools": [{"name": f"t{page}"}], "nextCursor": str(page + 1) if page < 2 else None})'
    )
    assert names_in(scripted(tmp_path, body)) == ["t0", "t1", "t2"]


def test_a_server_with_no_handshake_is_listed(tmp_path):
    body = 'say(result={"tools": [{"name": "new"}]}) if "_meta" in params else say(error={"code": -32601})'
    assert names_in(scripted(tmp_path, body)) == ["new"]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ('sys.exit("TOKEN is not set")', "ended with status 1 before it listed its tools: TOKEN is not set"),
        ('say(error={"code": -1, "message": "no tools here"})', "did not list its tools: no tools here"),
        ('say(result={"tools": [], "nextCursor": "again"})', "more than 100 pages"),
        ('while True: print("x" * 9999, end="")', "sent more than 100,000 bytes"),
        ('print("retrying " * 20_000, file=sys.stderr); time.sleep(600)', "logged more than 100,000 bytes: .*retrying"),
    ],
)
def test_a_server_that_gives_no_list_is_an_error(tmp_path, monkeypatch, body, says):
    monkeypatch.setattr(listing, "LARGEST_LIST", 100_000)
    with pytest.raises(AssessError, match=says):
        names_in(scripted(tmp_path, body))


def test_a_silent_server_is_given_up_and_leaves_nothing_behind(tmp_path):
    pid = tmp_path / "pid"
    body = f'open({str(pid)!r}, "w").write(str(subprocess.Popen(["sleep", "600"]).pid)); time.sleep(600)'
    with pytest.raises(AssessError, match="within 2 seconds"):
        names_in(scripted(tmp_path, body), seconds=2)
    assert not psutil.pid_exists(int(pid.read_text()))
