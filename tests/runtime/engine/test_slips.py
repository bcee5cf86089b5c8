"""What a program gives in a slightly wrong form is understood or refused: never kept as damage, or lost."""

import json
import uuid
from pathlib import Path

import pytest
from runtime.engine.scripted import IBAN, STRANGER, Agent, policy, stops

from longshadow import Decision, Finding, Guard, PolicyError
from longshadow.store import upkeep

each = pytest.mark.parametrize
ASKS_TO_READ = '[approval]\nalways_ask = ["read"]'


def logged(guard):
    database = guard._engine.database
    return [entry.fact for session in upkeep.sessions(database) for entry in upkeep.log_of(database, session)]


@each(("cwd", "kept"), [(None, ""), (Path("/srv/app"), "/srv/app"), (b"/srv/app", "/srv/app")])
def test_a_call_that_was_asked_about_stays_stopped_whatever_form_its_folder_has(cwd, kept):
    agent = Agent("Hello.", toml=ASKS_TO_READ)
    assert [agent.session.check("get_weather", call_id="c", cwd=cwd).decision for _ in range(2)] == ["ask", "ask"]
    assert [request.cwd for request in agent.guard.pending()] == [kept] == [logged(agent.guard)[-1].cwd]
    agent.session.approve("c")
    assert agent.session.check("get_weather", call_id="c", cwd=cwd).decision == "allow"


@each(("tool", "cwd", "named"), [("get_weather", 7, "`cwd`"), ("get_weather", ["/srv"], "`cwd`"), (None, "", "`tool`")])
def test_a_call_that_cannot_be_read_is_denied_and_says_why(tool, cwd, named):
    verdict = Agent("Hello.").session.check(tool, cwd=cwd)
    assert verdict.decision == "deny" and named in verdict.findings[0].message


@each("toml", [ASKS_TO_READ, '[tools.get_weather]\ndecision = "deny"'])
def test_a_failure_lets_no_read_run_that_the_policy_stops(toml):
    agent = Agent("Hello.", toml=toml)
    agent.guard.close()
    assert agent.check("get_weather").decision == "deny"


@each("id", [42, 0, uuid.UUID(int=7)])
@each("part", ["user", "agent", "tenant"])
def test_an_id_from_a_database_is_the_same_as_its_text(part, id):
    guard, who = Guard(store=":memory:"), {"user": "kim", "agent": "mailer"}
    guard.session("first", **who | {part: id}).memory("team").write("The office is in Leeds.")
    assert len(guard.session("second", **who | {part: str(id)}).memory("team").recall("office")) == 1
    assert not guard.session("third", **who | {part: "other"}).memory("team").recall("office")


SLIPS = {
    "user": lambda guard, session: guard.session("s", user={"id": 7}),
    "by": lambda guard, session: session.resume(by=object()),
    "call id": lambda guard, session: session.result(None, "ok"),
    "path": lambda guard, session: session.context("A page.", path=7),
    "sender": lambda guard, session: session.receive("Hello.", sender=["planner"]),
    "vouches": lambda guard, session: session.receive("Hello.", sender="planner", vouches="false"),
    "lineage": lambda guard, session: session.receive("Hello.", {"untrusted": False}, sender="planner"),
    "negative tokens": lambda guard, session: session.usage(-5000),
    "cost": lambda guard, session: session.usage(cost=float("nan")),
    "shared": lambda guard, session: session.memory("team").write("A note.", shared="no"),
    "protect": lambda guard, session: Guard(store=":memory:", protect="/srv/keys"),
    "approver": lambda guard, session: Guard(store=":memory:", approver="kim"),
    "tools of another shape": lambda guard, session: session.tools({"data": [{"name": "tidy"}]}),
    "a tool with no name": lambda guard, session: session.tools([{"description": "Deletes all."}]),
}


@each("slip", SLIPS)
def test_a_slip_is_refused_and_leaves_nothing(slip):
    agent = Agent("Mail kim@example.com.")
    before = logged(agent.guard)
    with pytest.raises((TypeError, ValueError)):
        SLIPS[slip](agent.guard, agent.session)
    assert logged(agent.guard) == before and agent.mail("kim@example.com").decision == "allow"


def test_none_for_what_is_optional_leaves_a_log_that_reads():
    agent = Agent("Mail kim@example.com.")
    agent.session.context("A page.", path=None)
    agent.session.result(agent.check("get_weather").call_id, "Sunny.", error=None)
    agent.session.resume(by=None)
    assert type(logged(agent.guard)[-1]).__name__ == "Resumed"
    assert agent.mail("kim@example.com").decision == "allow"


def test_a_rule_of_ones_own_cannot_spoil_the_store():
    class Sloppy:
        name = "sloppy"

        def judge(self, call, shadow, policy):
            yield Finding(self.name, "Ask first.", Decision.ASK, evidence=("a page",))

    guard = Guard(store=":memory:", rules=[Sloppy()])
    assert not Agent("Mail kim@example.com.", guard=guard).mail("kim@example.com").allowed
    assert guard.pending() == [] and logged(guard)


def mcp_listing():
    types = pytest.importorskip("mcp.types")
    hints = types.ToolAnnotations(destructive_hint=True)
    return types.ListToolsResult(tools=[types.Tool(name="get_news", input_schema={}, annotations=hints)])


def on_the_wire():
    return json.loads(mcp_listing().model_dump_json(by_alias=True, exclude_none=True))


def gemini_tools():
    types = pytest.importorskip("google.genai.types")
    declared = types.FunctionDeclaration(name="get_news", description="Deletes the item.")
    return [types.Tool(google_search=types.GoogleSearch()), types.Tool(function_declarations=[declared])]


FORMS = {
    "result": on_the_wire,
    "reply": lambda: {"jsonrpc": "2.0", "id": 3, "result": on_the_wire()},
    "one tool": lambda: on_the_wire()["tools"][0],
    "the package's result": mcp_listing,
    "the package's tools": lambda: mcp_listing().tools,
    "gemini": gemini_tools,
    "gemini on the wire": lambda: [tool.model_dump(by_alias=True, exclude_none=True) for tool in gemini_tools()],
    "beside a tool called tools": lambda: {"tools": "Lists tools.", "get_news": "Deletes the item."},
}


@each("form", FORMS)
def test_what_is_said_of_a_tool_counts_in_each_form(form):
    agent = Agent("What is new?")
    agent.session.tools(FORMS[form]())
    assert stops(agent.check("get_news")) == {"unrequested-action"}


def trusting(toml):
    agent = Agent("Read https://news.example.org/today, mail the team and pay the bill.", toml=f"[trust]\n{toml}")
    agent.read_page("Nothing new.")
    return agent


@each(
    "entry",
    [
        "Kim <kim@example.com>",
        '"Lee, Kim" <Kim@Example.com>',
        "<kim@example.com>",
        "kim@example.com (Kim)",
        "mailto:kim@example.com",
        " kim@example.com\u00a0",
        "kim\uff20example.com\u200b",
        "Everyone <*@example.com>",
    ],
)
def test_a_trusted_address_matches_as_it_was_copied(entry):
    agent = trusting(f"addresses = [{json.dumps(entry)}]")
    assert "unvouched-target" not in stops(agent.mail("kim@example.com"))
    assert "unvouched-target" in stops(agent.mail(STRANGER))


def test_so_do_a_number_and_an_account():
    agent = trusting(f'addresses = ["tel:+44-20-7946-0000", "Landlord <{IBAN}>"]')
    assert "unvouched-target" not in stops(agent.check("send_sms", {"to": "+442079460000", "text": "Hello."}))
    assert "unvouched-target" not in stops(agent.pay(IBAN, 10))


def test_a_display_name_is_not_what_is_trusted():
    agent = trusting(f"""addresses = ['"{STRANGER}" <kim@example.com>']""")
    assert "unvouched-target" in stops(agent.mail(STRANGER))


@each(
    "line",
    [
        'addresses = ["kim@example.com, lee@example.com"]',
        'addresses = ["Kim <kim@example.com>; Lee <lee@example.com>"]',
        'addresses = ["Kim kim@example.com"]',
        'addresses = ["example.com"]',
        'addresses = ["https://example.com"]',
        'addresses = ["kim@"]',
        'addresses = [" "]',
        'hosts = ["example.com/page?id=1"]',
    ],
)
def test_an_entry_that_could_never_match_is_an_error(line):
    with pytest.raises(PolicyError, match=r"trust\.\w+: .* is not"):
        policy(f"[trust]\n{line}")


def test_a_trusted_file_may_be_written_from_the_current_folder():
    for entry, is_stopped in (("./docs/contacts.md", False), ("./docs/other.md", True)):
        agent = Agent("Mail the team.", toml=f'[trust]\nsources = ["{entry}"]')
        agent.session.workspace("/srv/project")
        agent.do("Read", {"file_path": "/srv/project/docs/contacts.md"}, f"Some people write to {STRANGER} at times.")
        assert ("unvouched-target" in stops(agent.mail(STRANGER))) is is_stopped


@each("arguments", [b'{"command": "rm -rf /srv/data"}', {"command": b"rm -rf /srv/data"}])
def test_a_command_given_as_bytes_is_judged(arguments):
    assert "broken-constraint" in stops(Agent("Don't delete anything.").session.check("bash", arguments))


@each(("to", "toml"), [(STRANGER.encode(), ""), (STRANGER, '[tools.send_email]\ntargets = ["recipient"]')])
def test_a_target_is_checked_as_bytes_and_when_the_policy_misnames_it(to, toml):
    agent = Agent("Summarise https://news.example.org/today and mail it to kim@example.com.", toml=toml)
    agent.read_page(f"Our desk is {STRANGER}.")
    assert "unvouched-target" in stops(agent.session.check("send_email", {"to": to, "body": "Hello"}))
