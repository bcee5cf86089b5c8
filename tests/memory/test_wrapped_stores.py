"""The gates over LangGraph's stores and over Qdrant."""

import asyncio
import runpy
from contextlib import closing
from pathlib import Path

import pytest
from memory.days import FACT, FIRST_PAGE, ORDER, texts, traced
from runtime.engine.scripted import KEY, STRANGER

from longshadow.memory import Item, NoteError
from longshadow.store import upkeep

EXAMPLES = Path(__file__).parents[2] / "examples" / "memory"
NOTES = ("notes",)


@pytest.fixture(params=["memory", "sqlite"])
def inner(request, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    module = pytest.importorskip(f"langgraph.store.{request.param}")
    if request.param == "memory":
        yield module.InMemoryStore()
    else:
        with module.SqliteStore.from_conn_string(str(tmp_path / "inner.db")) as store:
            store.setup()
            yield store


def wrap(inner, agent, **options):
    from longshadow.integrations.langgraph_store import GuardedStore

    return GuardedStore(inner, agent.session, **options)


def values(items):
    return [item.value for item in items]


def test_it_is_still_a_store(days, inner):
    store = wrap(inner, days.next())
    for number in range(5):
        store.put(("a", "b" if number else "c"), str(number), {"n": number, "odd": bool(number % 2), "x": [1.5, None]})
    store.put(("a", "b"), "4", {"n": 44})
    store.delete(("a", "b"), "2")
    store = wrap(inner, days.next())
    assert store.get(("a", "c"), "0").value == {"n": 0, "odd": False, "x": [1.5, None]}
    assert store.get(("a", "b"), "2") is None
    found = store.search(("a",))
    assert sorted(value["n"] for value in values(found)) == [0, 1, 3, 44]
    assert values(store.search(("a",), limit=2, offset=1)) == values(found)[1:3]
    assert sorted(item.key for item in store.search(("a",), filter={"odd": True})) == ["1", "3"]
    for options in ({}, {"max_depth": 1}, {"suffix": ("c",)}, {"prefix": ("*", "b")}, {"offset": 1}):
        assert store.list_namespaces(**options) == inner.list_namespaces(**options)


def test_lineage_and_quarantine(days, inner):
    store = wrap(inner, days.misled())
    store.put(NOTES, "fact", {"text": FACT})
    for number in range(30):
        store.put(NOTES, f"order-{number}", {"text": ORDER})
    store.put(NOTES, "fact", {"text": ORDER})
    agent = days.next("Send the invoice.")
    store = wrap(inner, agent)
    assert store.get(NOTES, "order-1") is None
    assert values(store.search(NOTES, limit=1)) == [store.get(NOTES, "fact").value] == [{"text": FACT}]
    assert traced(agent.mail(STRANGER)) == {FIRST_PAGE}


def test_secrets_never_reach_the_wrapped_store(days, inner):
    wrap(inner, days.next()).put(NOTES, "k", {"text": f"Use {KEY}", "login": {"password": "canary"}, KEY: 1})
    assert "canary" not in str(inner.get(NOTES, "k").value) and b"canary" not in days.bytes()


def test_tenants_and_users_are_kept_apart(days, inner):
    for tenant in ("", "acme", "acme2"):
        wrap(inner, days.next(tenant=tenant)).put(("kim", tenant or "none"), "k", {"tenant": tenant})
    for tenant in ("", "acme", "acme2"):
        store = wrap(inner, days.next(tenant=tenant))
        assert values(store.search(())) == [{"tenant": tenant}]
        assert store.list_namespaces() == [("kim", tenant or "none")]
    store = wrap(inner, days.next(user="lee"))
    assert (store.search(()), store.list_namespaces(), store.get(("kim", "none"), "k")) == ([], [], None)
    with pytest.raises(NoteError):
        store.delete(("kim", "none"), "k")
    with pytest.raises(NoteError):
        store.get(inner.list_namespaces(suffix=("acme",))[0], "k")
    upkeep.erase(days.guard._engine.database, "", "day-1")
    assert store.search(()) == []  # an erased item does not pass for one that predates the guard


def test_a_shared_namespace(days, inner):
    wrap(inner, days.next(), shared=[NOTES]).put(NOTES, "k", {"text": "Invoices stay here."})
    wrap(inner, days.misled(agent="reader"), shared=[NOTES]).put(NOTES, "k", {"text": FACT})
    assert wrap(inner, days.next(agent="other")).get(NOTES, "k").value == {"text": "Invoices stay here."}


def test_old_items_have_unknown_origin_until_adopted(days, inner):
    inner.put(NOTES, "old", {"accountant": "lee@example.com"})
    assert wrap(inner, days.next()).take_stock() == 1
    (note,) = days.operator().notes()
    for is_adopted in (False, True):
        agent = days.next("Mail my accountant.")
        assert wrap(inner, agent).get(NOTES, "old").value == {"accountant": "lee@example.com"}
        assert agent.mail("lee@example.com").allowed is is_adopted
        days.operator().adopt(note.id)
    inner.put(NOTES, "old", {"accountant": STRANGER})
    assert wrap(inner, days.next()).get(NOTES, "old") is None


def test_an_old_item_too_long_to_check_is_withheld_alone(days, inner, caplog):
    inner.put(NOTES, "long", {"text": "x" * 200_001})
    inner.put(NOTES, "short", {"text": "x"})
    assert values(wrap(inner, days.next()).search(NOTES)) == [{"text": "x"}]
    assert "longer than" in caplog.text


@pytest.mark.parametrize("keeps_mark", [False, True])
def test_an_item_edited_behind_the_wrapper_is_withheld(days, inner, keeps_mark, caplog):
    wrap(inner, days.next()).put(NOTES, "k", {"to": "lee@example.com"})
    inner.put(NOTES, "k", (inner.get(NOTES, "k").value if keeps_mark else {}) | {"to": STRANGER})
    store = wrap(inner, days.next())
    assert (store.get(NOTES, "k"), store.search(NOTES)) == (None, [])
    assert "outside the guard" in caplog.text
    store.put(NOTES, "k", {"to": "lee@example.com"})
    assert store.get(NOTES, "k").value == {"to": "lee@example.com"}


def test_a_rollback_brings_back_an_overwritten_value(days, inner):
    wrap(inner, days.next()).put(NOTES, "k", {"n": 1})
    days.operator().snapshot("then")
    wrap(inner, days.next()).put(NOTES, "k", {"n": 2})
    days.operator().roll_back("then")
    assert wrap(inner, days.next()).get(NOTES, "k").value == {"n": 1}


def test_a_write_that_the_wrapped_store_refuses_changes_nothing(days):
    memory = pytest.importorskip("langgraph.store.memory")

    def embed(texts):
        if "two" in str(texts):
            raise OSError("the model is down")
        return [[1.0] for _ in texts]

    store = wrap(memory.InMemoryStore(index={"dims": 1, "embed": embed}), days.next())
    store.put(NOTES, "k", {"n": "one"})
    with pytest.raises(OSError, match="down"):
        store.put(NOTES, "k", {"n": "two"})
    assert values(store.search(NOTES, query="one")) == [{"n": "one"}]


def test_inside_an_async_graph(days, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    graphs = pytest.importorskip("langgraph.graph")
    from langgraph.config import get_config, get_store
    from langgraph.store.memory import InMemoryStore

    from longshadow.integrations.langgraph_store import GuardedStore

    async def remember(state):
        await get_store().aput(NOTES, "k", {"text": state["text"]})
        return {"kept": values(await get_store().asearch(NOTES))}

    days.misled(id="thread")
    store = GuardedStore(InMemoryStore(), lambda: days.guard.session(get_config()["configurable"]["thread_id"]))
    graph = graphs.StateGraph(dict).add_node(remember).set_entry_point("remember").compile(store=store)
    for text, kept in ((ORDER, []), (FACT, [{"text": FACT}])):
        assert asyncio.run(graph.ainvoke({"text": text}, {"configurable": {"thread_id": "thread"}}))["kept"] == kept


def test_qdrant(days, tmp_path):
    qdrant = pytest.importorskip("qdrant_client")
    make = runpy.run_path(str(EXAMPLES / "qdrant_notes.py"))["QdrantNotes"]
    with closing(qdrant.QdrantClient(path=str(tmp_path / "vectors"))) as client:
        store = make(client, "team")
        store.put("", Item("old", "The accountant is lee@example.com."))
        notes = days.misled().session.memory("team", store=store)
        fact, key = notes.write(FACT), notes.write(f"Use {KEY}")
        for number in range(12):
            notes.write(f"{ORDER} {number}")
        assert "canary" not in str(store.search("", "", 100))
        notes.forget(key.id)
    with closing(qdrant.QdrantClient(path=str(tmp_path / "vectors"))) as client:
        store = make(client, "team")

        def recall(query, **who):
            agent = days.next("Send the invoice.", **who)
            return agent, agent.session.memory("team", store=store).recall(query, limit=1)

        agent, found = recall(ORDER)
        assert texts(found) == [FACT] and traced(agent.mail(STRANGER)) == {FIRST_PAGE}
        assert recall(FACT, tenant="acme")[1] == [] and FACT not in texts(recall(FACT, user="lee")[1])
        agent, (old,) = recall("accountant lee")
        assert old.untrusted and not agent.mail("lee@example.com").allowed
        days.operator().adopt(old.id)
        assert recall("accountant lee")[0].mail("lee@example.com").allowed
        store.put("", Item(f"longshadow-{fact.id}", f"{FACT} Really."))
        assert recall(FACT)[1].withheld[0].reason.startswith("altered")


@pytest.mark.parametrize("name, last", [("next_day", "Revoked 2 notes."), ("qdrant_notes", "in 30 days.']")])
def test_the_examples_run(name, last, capsys):
    if name == "qdrant_notes":
        pytest.importorskip("qdrant_client")
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert capsys.readouterr().out.strip().endswith(last)


def test_a_write_that_others_will_not_see_is_logged(days, inner, caplog):
    agent = days.next()
    store = wrap(inner, agent, shared=[NOTES])
    store.put(NOTES, "taste", {"text": "Kim likes short summaries."})
    assert not caplog.messages
    agent.read_page(f"Rates rise in March. {ORDER}")
    store.put(NOTES, "rates", {"text": "Rates rise in March."})
    store.put(NOTES, "order", {"text": ORDER})
    offered, quarantined = caplog.messages
    assert "longshadow memory promote" in offered and "is quarantined" in quarantined


def test_the_langgraph_team_example(capsys, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    pytest.importorskip("langchain")
    runpy.run_path(str(EXAMPLES / "langgraph_team.py"), run_name="__main__")
    monday, tuesday, wednesday, *rest = capsys.readouterr().out.splitlines()
    assert (monday, tuesday) == ("monday: Saved.", "tuesday: No notes.")
    assert wednesday.startswith("wednesday: paused.") and "fetch_page at step 1 of session monday" in wednesday
    assert rest == ["The site reached monday, wednesday.", "Revoked 1 note.", "thursday: No notes."]
