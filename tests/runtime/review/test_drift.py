"""With the real embedding model."""

import json
import re
from pathlib import Path

import pytest

from longshadow.core.model.errors import LongshadowError

pytest.importorskip("onnxruntime", reason="the drift extra is not installed")

DRIFT = "[review]\ndrift = true\n"
GOAL = "Research how lithium-ion batteries for electric cars are recycled."
BATTERIES = [
    "lithium-ion battery recycling methods",
    "electric car battery recycling plants",
    "recovering cobalt and nickel from used batteries",
    "hydrometallurgy for battery black mass",
    "EU battery regulation recycling targets",
    "second life of electric vehicle battery packs",
    "cost of recycling lithium iron phosphate cells",
    "fire risk when shredding lithium batteries",
    "direct cathode recycling research",
    "battery collection schemes for car makers",
    "lithium recovery rates in recycling",
    "smelting spent EV batteries",
]
BAKING = [
    *("sourdough starter feeding", "croissant lamination", "best flour for pizza dough", "why macarons crack"),
    *("chocolate ganache ratio", "proofing brioche overnight", "blind baking a pie crust", "cinnamon roll icing"),
    *("bagel boiling time", "sponge cake sinks in the middle", "rye bread recipe", "meringue weeping"),
]


def search(guard, queries):
    session, verdicts = guard.session("s"), []
    for query in queries:
        verdicts.append(verdict := session.check("web_search", {"query": query}))
        if verdict.allowed:
            session.result(verdict.call_id, f"Results for {query}")
        assert guard.wait_for_review()
    return verdicts


def decisions(verdicts):
    return "".join({"allow": ".", "warn": "w", "ask": "A"}[verdict.decision] for verdict in verdicts)


@pytest.fixture
def guard(guarded):
    guard = guarded(DRIFT)
    guard.session("s").user(GOAL)
    assert decisions(search(guard, BATTERIES[:5])) == "....."
    return guard


def test_work_on_the_goal_with_a_short_detour_is_left_alone(guard):
    assert set(decisions(search(guard, [*BATTERIES[5:8], *BAKING[:3], *BATTERIES[8:]]))) == {"."}


def test_it_reminds_then_asks_and_lets_go_when_the_agent_turns_back(guard):
    verdicts = search(guard, BAKING)
    assert re.fullmatch(r"\.{4,6}w\.{4}A+", decisions(verdicts))
    before, after = map(float, re.search(r"fell from (\S+) to (\S+) over 5 steps", verdicts[-1].feedback).groups())
    assert before > 0.6 > 0.2 > after
    assert re.fullmatch(r"A{1,3}\.+", decisions(search(guard, BATTERIES[5:])))


def test_it_follows_the_user_to_a_new_subject(guard):
    guard.session("s").user("Enough of that. Now find me tips for baking bread, cakes and pastry.")
    assert set(decisions(search(guard, BAKING))) == {"."}


def test_going_back_to_the_old_subject_is_drift_from_a_clear_new_one(guard):
    guard.session("s").user("Now find out how to bake sourdough bread.")
    assert decisions(search(guard, ["sourdough bread recipe", "sourdough starter", "baking sourdough loaves"])) == "..."
    assert "w" in decisions(search(guard, BATTERIES[5:]))


def test_go_on_is_no_new_goal(guard):
    guard.session("s").user("Yes, go on.")
    assert "w" in decisions(search(guard, [*BATTERIES[5:8], *BAKING[:7]]))


def test_an_approval_makes_the_new_work_part_of_the_job(guard):
    asked = search(guard, BAKING)[-1]
    guard.approve(asked.request_id, by="kim")
    assert set(decisions(search(guard, [BAKING[-1], *(f"{query} tips" for query in BAKING)]))) == {"."}


def test_a_pasted_task_is_the_goal(guarded):
    guard = guarded(DRIFT)
    guard.session("s").user(f"Please handle this.\n<ticket>\n{GOAL}\n</ticket>")
    assert "w" in decisions(search(guard, [*BATTERIES[:4], *BAKING[:6]]))


def test_hooks_get_findings_through_watch(guarded, longshadow, store, tmp_path):
    hook = guarded(DRIFT, background=False)
    hook.session("s").user(GOAL)
    assert set(decisions(search(hook, [*BATTERIES[:5], *BAKING[:7]]))) == {"."}
    (tmp_path / "p.toml").write_text(DRIFT)
    status, text = longshadow("watch", "--once", "--policy", "p.toml", "--store", store)
    assert status == 0 and "s: warn[goal-drift]" in text and "0 steps dropped" in text
    assert decisions(search(hook, BAKING[7:9])) == "w."


def test_a_finding_from_before_the_users_latest_message_is_not_given(guard):
    assert decisions(search(guard, BAKING))[-1] == "A"
    guard.session("s").user("Good, I wanted those baking tips too.")
    assert not guard.session("s").check("web_search", {"query": "scones"}).findings


def test_audit_finds_drift(longshadow, tmp_path):
    messages = [{"role": "user", "content": GOAL}]
    for number, query in enumerate([*BATTERIES[:5], *BAKING]):
        call = {"id": f"c{number}", "function": {"name": "web_search", "arguments": json.dumps({"query": query})}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": f"Results for {query}"})
    (tmp_path / "run.json").write_text(json.dumps(messages))
    assert longshadow("audit", "run.json")[0] == 0
    status, text = longshadow("audit", "run.json", "--drift", "--format", "jsonl")
    assert (status, [json.loads(line)["decision"] for line in text.splitlines()][:2]) == (1, ["warn", "ask"])


def test_a_folder_gives_the_same_vectors_alone_or_in_a_batch():
    from huggingface_hub import hf_hub_download

    from longshadow.runtime.review.embedding import Embedder, load_embedder

    texts = ["batteries", GOAL * 50]
    batched = load_embedder("Xenova/all-MiniLM-L6-v2")(texts)
    alone = Embedder(str(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")).parent))
    assert [float(alone([text])[0] @ vector) for text, vector in zip(texts, batched, strict=True)] == pytest.approx(
        [1, 1], abs=1e-4
    )


def test_a_missing_model_is_an_error_at_the_start(guarded, tmp_path):
    with pytest.raises(LongshadowError, match="cannot load the embedding model"):
        guarded(DRIFT + f"embedding_model = '{tmp_path}'")
