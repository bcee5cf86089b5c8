import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.link import Channel, LinkError, Team


@pytest.fixture
def team(clock):
    made = []

    def make(**settings):
        made.append(Team("crew", clock=clock, **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()


def rules(verdict):
    return {finding.rule for finding in verdict.findings}


def members(team, words, *names, **options):
    guard = Guard(store=":memory:", rules=[team.rule])
    sessions = [guard.session(name, agent=name, **options) for name in names]
    for session in sessions:
        session.user(words)
    return sessions


def test_a_task_that_goes_round_is_reminded_then_stopped(team):
    crew, ring = team(max_handoffs=8), "abc" * 4
    decisions = [team(max_handoffs=8).hand_off("t", *ring[at : at + 2]).decision for at in range(9)]
    assert decisions == ["allow"] * 6 + ["warn"] * 2 + ["deny"]
    assert crew.hand_off("another", "a", "b").decision == "allow"


def test_rounds_that_make_progress_are_not_endless(team):
    crew = team()
    for _ in range(20):
        assert crew.hand_off("t", "writer", "editor").decision == "allow"
        assert crew.hand_off("t", "editor", "writer").decision == "allow"
        crew.progress("t")


def test_the_wait_that_would_close_a_cycle_is_refused(team, clock):
    crew = team()
    assert crew.wait("a", "b") and crew.wait("a", "c") and crew.wait("b", "d") and crew.wait("c", "d")
    assert not crew.wait("e", "e")
    crew.stop_waiting("b")
    assert "d → a → c → d" in crew.wait("d", "a").feedback
    clock.now += 301
    assert crew.wait("d", "a")


@pytest.mark.parametrize("resolution", ["read", "message", "time"])
def test_a_write_over_an_unseen_write_asks(team, link, clock, resolution):
    crew = team()
    assert crew.write("a", "plan") and crew.write("a", "plan") and crew.write("b", "other")
    clock.now += 1
    assert rules(crew.write("b", "plan")) == {"conflicting-write"}
    if resolution == "read":
        crew.read("b", "plan")
    elif resolution == "message":
        link("b").open(link("a").seal("yours now", to="b"))
    clock.now += 61 if resolution == "time" else 1
    assert crew.write("b", "plan")


def test_a_refusal_holds_for_the_others_until_it_expires(team, clock):
    crew = team()
    crew.refused("a", "drop table orders")
    assert rules(crew.attempt("b", "drop table orders")) == {"passed-refusal"}
    assert crew.attempt("b", "count orders") and crew.attempt("a", "drop table orders")
    clock.now += 3601
    assert crew.attempt("b", "drop table orders")


def test_agents_that_race_cannot_pass_the_budget_together(team):
    views = [team(budget={"spend": 100}) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(lambda n: views[n % 4].use(f"agent{n % 4}", spend=7), range(40)))
    assert sum(map(bool, verdicts)) == 14 and views[0].used()["spend"] == 98
    views[0].reset()
    assert views[1].use("a", spend=100)


def test_time_and_tokens_run_out(team, clock):
    crew = team(budget={"minutes": 5, "tokens": 10})
    assert crew.use("a", tokens=10) and not crew.use("b", tokens=1)
    clock.now += 301
    assert {finding.subject for finding in crew.use("a").findings} == {"minutes", "tokens"}


def test_bad_budgets_and_amounts_are_refused(team):
    for budget in ({"dollars": 1}, {"calls": -1}, {"depth": 2}):
        with pytest.raises(ValueError):
            team(budget=budget)
    for amount in (-1, float("nan")):
        with pytest.raises(ValueError):
            team().use("a", spend=amount)


def test_guarded_sessions_share_one_budget_and_stopped_calls_use_none(team):
    crew = team(budget={"spend": 100, "tokens": 1000})
    a, b = members(crew, "Pay the invoices of acct-1001 and acct-2002.", "a", "b")
    assert a.check("make_payment", {"payee": "acct-1001", "amount": 70})
    assert rules(b.check("make_payment", {"payee": "acct-2002", "amount": 40})) == {"team-budget"}
    assert b.check("make_payment", {"payee": "acct-2002", "amount": 30})
    a.usage(600)
    assert a.check("list_invoices", {"page": 1}) and a.check("list_invoices", {"page": 2})
    b.usage(600)
    assert not b.check("list_invoices")
    assert crew.used() == {"calls": 4, "spend": 100, "tokens": 1200, "cost": 0, "minutes": 0}


def test_a_guards_refusal_follows_the_action_to_another_agent_but_not_to_another_tenant(team):
    crew, mail = team(), {"to": "kim@example.com", "body": "hello"}
    (a,) = members(crew, "Summarise my notes. Don't send any email.", "a")
    (b,) = members(crew, "Email kim@example.com and lee@example.com.", "b")
    (elsewhere,) = members(crew, "Email kim@example.com.", "c", tenant="other")
    assert not a.check("send_email", mail)
    assert rules(b.check("send_email", mail, call_id="1")) == {"passed-refusal"}
    assert b.check("send_email", {**mail, "to": "lee@example.com"}) and elsewhere.check("send_email", mail)
    b.approve("1")
    assert b.check("send_email", mail, call_id="1")


def test_guarded_agents_that_edit_one_file(team, clock):
    a, b = members(team(), "Fix the bug.", "a", "b")
    for session in (a, b):
        session.workspace("/srv/project")
    edit = {"file_path": "/srv/project/app.py", "content": "x = 1"}
    assert a.check("Write", edit)
    clock.now += 1
    assert rules(b.check("Write", edit)) == {"conflicting-write"}
    assert a.check("Write", {**edit, "content": "x = 2"})
    clock.now += 1
    assert b.check("Read", {"file_path": edit["file_path"]}) and b.check("Write", edit)


def test_the_command_shows_health_and_what_came_before_a_bad_decision(team, link, clock, capsys):
    def links(*words, status=0):
        assert run(["links", *words]) == status
        return "".join(capsys.readouterr())

    assert "no store" in links(status=2)
    b = link("b", channels={"*": Channel(check=bool)})
    before = b.open(link("a", pressure=lambda: "high").seal(1, to="b")).id
    moment = datetime.fromtimestamp(clock.now).isoformat()
    clock.now += 5
    b.record_bad_decision("drained the wrong host \x1b[2J")
    team(budget={"calls": 0}).use("b", calls=1)
    clock.now += 5
    after = b.open(link("c").seal(1, to="b")).id
    text = links()
    assert "a → b" in text and "advisory" in text and "team-budget" in text and "\x1b" not in text
    for text in (links("b"), links("b", "--before", moment)):
        assert before in text and after not in text
    for data in [b"junk", *(link("c").seal(0, to="b") for _ in range(5))]:
        with pytest.raises(LinkError):
            b.open(data)
    assert "1 not-sealed" in links(status=1)
    records = [json.loads(line) for line in links("--format", "jsonl", status=1).splitlines()]
    assert [record["breaker"] for record in records if "breaker" in record] == ["closed", "open"]
    assert "nothing is recorded" in links("nobody", status=2)
    assert "write it as" in links("b", "--before", "yesterday", status=2)


@pytest.mark.parametrize("what", [["--tenant", "acme"], ["--tenant", "acme", "--session", "s"]])
def test_erasure_reaches_the_calls_that_a_team_stopped(what, scratch_home):
    with Team("crew") as crew, Guard(rules=[crew.rule]) as guard:
        for tenant in ("acme", "other"):
            session = guard.session("s", agent="a", tenant=tenant)
            session.user(f"Don't delete anything, says {tenant}-canary.")
            assert not session.check("delete_file", {"path": "/srv/a"}).allowed

    def kept():
        held = b"".join(path.read_bytes() for path in scratch_home.glob(".longshadow/links.db*"))
        return [b"acme-canary" in held, b"other-canary" in held]

    assert kept() == [True, True]
    assert run(["prune", *what]) == 0
    assert kept() == [False, True]
