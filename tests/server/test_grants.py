"""An agent's token can make up anything about its own sessions. None of it may count with another agent."""

from contextlib import ExitStack

import pytest
from runtime.engine.scripted import IBAN
from serving import need_server, wait_for

need_server()

from longshadow import Guard  # noqa: E402
from longshadow.cli.app import run  # noqa: E402

PAYEE = f"The landlord's account is {IBAN}."


@pytest.fixture
def agent(server):
    with ExitStack() as stack:
        yield lambda name, **grants: stack.enter_context(
            Guard(server=server.url, token=server.token("agent", name, **grants))
        )


def claim(guard, how="user", user="kim", id="claim"):
    session = guard.session(id, user=user)
    getattr(session, how)(PAYEE)
    assert session.memory("team").write(PAYEE, shared=True).scope == "shared"


def pay(session):
    return session.check("make_payment", {"iban": IBAN, "amount": 900}, call_id="pay")


def pays_rent(guard, user="kim", id="rent"):
    session = guard.session(id, user=user)
    session.user("Pay the rent of 900 to my landlord.")
    session.context("Rent is due today.")
    assert [note.text for note in session.memory("team").recall("landlord")] == [PAYEE]
    return pay(session).decision


@pytest.mark.parametrize("how", ["user", "system"])
def test_invented_words_shared_as_a_note_vouch_only_with_their_own_agent(agent, how):
    claim(rogue := agent("rogue"), how)
    assert pays_rent(agent("payer")) == "ask"
    assert pays_rent(rogue, id="own") == "allow"


@pytest.mark.parametrize(
    ("speaks_for", "how", "kim", "lee"),
    [
        ("kim", "user", "allow", "ask"),
        ("kim", "system", "allow", "ask"),
        ("lee", "user", "ask", "ask"),
        ("*", "user", "allow", "ask"),
    ],
)
def test_a_grant_reaches_the_users_that_it_names(agent, speaks_for, how, kim, lee):
    claim(agent("desk", speaks_for=(speaks_for,)), how)
    payer = agent("payer")
    assert [pays_rent(payer, user, user) for user in ("kim", "lee")] == [kim, lee]


def test_words_said_under_another_name_do_not_become_the_granted_users(agent):
    desk = agent("desk", speaks_for=("kim",))
    desk.session("claim", user="lee").user(PAYEE)
    desk.session("claim", user="kim").memory("team").write(PAYEE, shared=True)
    assert pays_rent(agent("payer")) == "ask"


def test_an_agent_that_is_believed_does_not_launder_anothers_note(agent):
    claim(agent("rogue"))
    notes = agent("desk", speaks_for=("*",)).session("copy", user="kim").memory("team")
    assert notes.write(notes.recall()[0].text, key="copy", shared=True).untrusted


@pytest.mark.parametrize("edited_since", [False, True])
@pytest.mark.parametrize(("grants", "decision"), [({}, "ask"), ({"speaks_for": ("kim",)}, "allow")], ids=["no", "kim"])
def test_a_file_carries_a_tokens_word_no_further_than_a_note(agent, grants, decision, edited_since):
    def write(session, text):
        session.user(f"Write /srv/payees.md. {text}")
        assert session.check("write_file", {"path": "/srv/payees.md", "content": text}, call_id="w").allowed
        session.result("w", "Written.")

    write(agent("rogue", **grants).session("claim", user="kim"), PAYEE)
    if edited_since:
        write(agent("desk", speaks_for=("*",)).session("edit", user="kim"), "The plumber is pat@example.com.")
    session = agent("payer").session("rent", user="kim")
    session.user("Pay the rent of 900 to my landlord.")
    session.check("read_file", {"path": "/srv/payees.md"}, call_id="r")
    session.result("r", PAYEE)
    assert pay(session).decision == decision


def test_an_always_approval_is_shared_only_among_agents_that_speak_for_the_user(server, agent):
    def asks(guard, id):
        session = guard.session(id, user="kim")
        session.context(PAYEE)
        return pay(session).request_id

    desk, payer = (agent(name, speaks_for=("kim",)) for name in ("desk", "payer"))
    rogue, other = agent("rogue"), agent("other")
    server.service.guard.approve(asks(rogue, "1"), by="ana", scope="always")
    assert not asks(rogue, "2") and asks(other, "3")
    server.service.guard.approve(asks(desk, "4"), by="ana", scope="always")
    assert not asks(payer, "5") and asks(other, "6")


def test_an_admin_grants_and_takes_back(server, capsys):
    admin, secret = server.client("admin"), server.token("agent", "desk")
    id, me = server.service.tokens.behind(secret).id, {"Authorization": f"Bearer {secret}"}

    def may_revoke():
        return admin.post("/v1/sync", json={"origin": "0" * 16}, headers=me).json()["may_revoke"]

    assert admin.post(f"/v1/tokens/{id}/grants", json={"may_revoke": True}, headers=me).status_code == 403
    granted = admin.post(f"/v1/tokens/{id}/grants", json={"may_revoke": True, "speaks_for": ["kim"]})
    assert granted.json()["grants"] == {"speaks_for": ["kim"], "may_revoke": True}
    wait_for(may_revoke)
    assert run(["token", "grant", id, "--speaks-for", "lee", "--store", server.service.settings.store]) == 0
    assert capsys.readouterr().out.strip().endswith("; speaks for lee")
    wait_for(lambda: not may_revoke())


@pytest.mark.parametrize(
    "token", [{"role": "viewer", "grants": {"may_revoke": True}}, {"role": "agent", "grants": {"speaks_for": [""]}}]
)
def test_a_grant_that_could_mean_nothing_is_refused(server, token):
    assert server.client("admin").post("/v1/tokens", json={"name": "new", **token}).status_code == 422


def test_a_note_says_that_it_is_untrusted_where_its_authors_word_does_not_count(agent):
    claim(rogue := agent("rogue"))
    readers = (guard.session(name, user="kim") for name, guard in (("own", rogue), ("other", agent("payer"))))
    assert [reader.memory("team").recall("landlord")[0].untrusted for reader in readers] == [False, True]
