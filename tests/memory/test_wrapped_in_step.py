"""A wrapped store holds the notes that are in use and no others, and nothing is called erased while it holds it."""

import runpy
from contextlib import closing

import pytest
from memory.days import FACT, ORDER, PAGE
from memory.test_wrapped_stores import EXAMPLES, NOTES, wrap
from runtime.engine.scripted import STRANGER
from serving import serving

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.memory import Item, Operator
from longshadow.store import upkeep

each = pytest.mark.parametrize
DIAGNOSIS, HARMLESS = "The diagnosis is asthma.", "The office is in Leeds."


class Graph:
    def __init__(self, inner):
        self.inner = inner

    def opened(self, agent):
        return wrap(self.inner, agent)

    def write(self, agent, text, key="k"):
        self.opened(agent).put(NOTES, key, {"text": text})

    def read(self, agent):
        return [item.value["text"] for item in self.opened(agent).search(NOTES)]

    def plant(self, text):
        self.inner.put(NOTES, "old", {"text": text})

    def holds(self):
        return sorted(item.value["text"] for item in self.inner.search((), limit=1000))


class Vectors:
    def __init__(self, client):
        self.inner = runpy.run_path(str(EXAMPLES / "qdrant_notes.py"))["QdrantNotes"](client, "team")
        self._client = client

    def opened(self, agent):
        return getattr(agent, "session", agent).memory("team", store=self.inner)

    def write(self, agent, text, key="k"):
        self.opened(agent).write(text, key=key)

    def read(self, agent):
        return [note.text for note in self.opened(agent).recall()]

    def plant(self, text):
        self.inner.put("", Item("old", text))

    def holds(self):
        return sorted(point.payload["text"] for point in self._client.scroll("team", limit=1000)[0])


@pytest.fixture
def vectors():
    with closing(pytest.importorskip("qdrant_client").QdrantClient(":memory:")) as client:
        yield Vectors(client)


@pytest.fixture(params=["langgraph", "qdrant"])
def yours(request, tmp_path, monkeypatch):
    if request.param == "qdrant":
        yield request.getfixturevalue("vectors")
        return
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    with pytest.importorskip("langgraph.store.sqlite").SqliteStore.from_conn_string(str(tmp_path / "in.db")) as store:
        store.setup()
        yield Graph(store)


def to_newest(days, change):
    change(operator := days.operator(), operator.notes()[-1].id)


@each("what", [("--tenant", "acme"), ("--tenant", "acme", "--session", "day-1")])
def test_an_erasure_is_unfinished_until_any_use_carries_it_out(days, yours, what, capsys):
    yours.write(days.next(tenant="acme"), DIAGNOSIS)
    yours.write(days.next(), HARMLESS)
    for _ in range(2):
        assert run(["prune", *what, "--store", str(days.path)]) == 1
        assert capsys.readouterr().out.startswith("Not finished")
    assert yours.read(days.next()) == yours.holds() == [HARMLESS]
    assert run(["prune", *what, "--store", str(days.path)]) == 2
    assert "nothing was erased" in capsys.readouterr().err and b"asthma" not in days.bytes()


def test_tidy_does_all_that_one_use_would_not(days, yours, monkeypatch):
    agent = days.next(tenant="acme")
    for number in range(5):
        yours.write(agent, f"Fact {number}.", key=str(number))
    upkeep.erase(days.guard._engine.database, "acme")
    for module in ("runtime.notes.chores", "runtime.notes.keyed")[: 1 + isinstance(yours, Graph)]:
        monkeypatch.setattr(f"longshadow.{module}.AT_A_TIME", 2)
    yours.read(days.next())
    assert len(yours.holds()) == 3
    yours.opened(days.next()).tidy()
    assert yours.holds() == []


def test_a_quarantined_write_gets_there_only_once_it_is_released(days, yours):
    yours.write(days.misled(), ORDER)
    assert yours.holds() == yours.read(days.next()) == []
    to_newest(days, Operator.release)
    assert yours.read(days.next()) == yours.holds() == [ORDER]


def test_it_follows_a_quarantine_a_revocation_and_their_end(days, yours):
    yours.write(days.next(), HARMLESS)
    yours.write(days.misled(FACT), FACT)
    assert yours.holds() == [FACT]
    incident = days.operator().revoke(PAGE)
    assert yours.read(days.next()) == yours.holds() == [HARMLESS]
    days.operator().restore(incident.id)
    assert yours.read(days.next()) == yours.holds() == [FACT]
    to_newest(days, Operator.quarantine)
    assert yours.read(days.next()) == yours.holds() == []


def test_a_rollback_brings_back_a_deleted_value_as_it_was_put(days):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0] for _ in texts]

    inner = pytest.importorskip("langgraph.store.memory").InMemoryStore(index={"dims": 1, "embed": embed})
    wrap(inner, days.next()).put(NOTES, "k", {"text": DIAGNOSIS}, index=False)
    days.operator().snapshot("then")
    wrap(inner, days.next()).delete(NOTES, "k")
    days.operator().roll_back("then")
    assert wrap(inner, days.next()).get(NOTES, "k").value == {"text": DIAGNOSIS} and not embedded


def test_a_sweep_reaches_written_and_older_items(days, yours):
    yours.plant("Ask lee@example.com.")
    yours.write(days.next(), f"Ask {STRANGER}.")
    assert len(yours.read(days.next())) == len(days.operator().sweep(redact=True)) == 2
    assert sorted(yours.read(days.next())) == yours.holds() and len(yours.holds()) == 2
    assert "lee@example.com" not in str(yours.holds()) and STRANGER not in str(yours.holds())


def test_an_older_item_is_removed_by_an_erasure_and_never_on_suspicion(days, yours):
    days.next()
    days.operator().snapshot("before")
    yours.plant(DIAGNOSIS)
    yours.read(days.next())
    to_newest(days, Operator.quarantine)
    assert yours.read(days.next()) == [] and yours.holds() == [DIAGNOSIS]
    days.operator().roll_back("before")
    upkeep.apply_retention(days.guard._engine.database, 2**40)
    assert yours.read(days.next()) == yours.holds() == [DIAGNOSIS]
    upkeep.erase(days.guard._engine.database, "")
    assert yours.read(days.next()) == yours.holds() == []


def test_retention_reaches_an_expired_note(days, yours, wait):
    days.toml = "memory.expires_days = 1"
    yours.write(days.next(), DIAGNOSIS)
    wait(100)
    assert run(["prune", "--store", str(days.path)]) == 0
    assert yours.read(days.next()) == yours.holds() == []


def test_a_note_erased_while_it_is_being_put_does_not_stay(days, yours, monkeypatch):
    agent, name = days.next(), "batch" if isinstance(yours, Graph) else "put"
    real, erased = getattr(yours.inner, name), []

    def late(*arguments):
        if "asthma" in str(arguments) and not erased:
            erased.append(upkeep.erase(days.guard._engine.database, ""))
            yours.read(agent)  # another process finds nothing to delete yet
        return real(*arguments)

    monkeypatch.setattr(yours.inner, name, late)
    yours.write(agent, DIAGNOSIS)
    assert erased and yours.read(days.next()) == yours.holds() == []


def test_a_failed_deletion_stops_no_read_and_is_tried_again(days, vectors, monkeypatch, caplog):
    vectors.write(days.next(tenant="acme"), DIAGNOSIS)
    vectors.write(days.next(), HARMLESS)
    upkeep.erase(days.guard._engine.database, "acme")
    with monkeypatch.context() as down:
        down.setattr(vectors.inner, "delete", lambda tenant, id: 1 / 0)
        assert vectors.read(days.next()) == [HARMLESS] and "is behind" in caplog.text
        with pytest.raises(ZeroDivisionError):
            vectors.opened(days.next()).tidy()
    assert vectors.read(days.next()) == vectors.holds() == [HARMLESS]


def test_one_tenants_own_store_does_not_answer_for_anothers(days):
    stores = {name: pytest.importorskip("langgraph.store.memory").InMemoryStore() for name in ("acme", "beta")}
    for name, inner in stores.items():
        wrap(inner, days.next(tenant=name), tenant=name).put(NOTES, "k", {"text": DIAGNOSIS})
    upkeep.erase(days.guard._engine.database, "acme")
    wrap(stores["beta"], days.next(tenant="beta"), tenant="beta").tidy()
    assert run(["prune", "--tenant", "acme", "--store", str(days.path)]) == 1
    wrap(stores["acme"], days.next(), tenant="acme").tidy()
    assert [len(inner.search(())) for inner in stores.values()] == [0, 1]


def test_a_servers_client_gets_no_chore_that_it_may_not_read(vectors, tmp_path):
    with serving(tmp_path / "server.db") as server:
        tokens = {name: server.token("agent", *name) for name in (("mailer", ""), ("intern", ""), ("mailer", "acme"))}

        def use(name, text=""):
            with Guard(server=server.url, token=tokens[name], timeout=60) as guard:
                session = guard.session(name[0], user="kim")
                return vectors.write(session, text) if text else vectors.read(session)

        use(("mailer", ""), DIAGNOSIS)
        operator = Operator(server.service.guard, by="ada")
        (note,) = operator.quarantine(operator.notes()[0].id)
        assert use(("mailer", "acme")) == [] and vectors.holds() == [DIAGNOSIS]
        assert use(("intern", "")) == vectors.holds() == []
        operator.release(note.id)
        assert use(("intern", "")) == vectors.holds() == []
        assert use(("mailer", "")) == vectors.holds() == [DIAGNOSIS]
