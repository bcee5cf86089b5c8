"""With the real embedding model."""

import json
import re
from itertools import product
from pathlib import Path
from string import ascii_lowercase

import pytest
from msgspec import msgpack

from longshadow.core.model.errors import LongshadowError
from longshadow.core.shadow import facts
from longshadow.integrations.functions import check_messages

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
FILLER = [f"{first}_{second}_{third}" for first, second, third in product(ascii_lowercase[:12], repeat=3)]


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
    assert verdicts[-1].findings[0].message.startswith("None of the last 5 steps serves what was asked for.")
    assert re.fullmatch(r"A{1,3}\.+", decisions(search(guard, BATTERIES[5:])))


def test_it_follows_the_user_to_a_new_subject(guard):
    guard.session("s").user("Enough of that. Now find me tips for baking bread, cakes and pastry.")
    assert set(decisions(search(guard, BAKING))) == {"."}


def test_an_earlier_request_may_still_be_served(guard):
    guard.session("s").user("Now find out how to bake sourdough bread.")
    queries = ["sourdough bread recipe", "sourdough starter", "baking sourdough loaves", *BATTERIES[5:]]
    assert set(decisions(search(guard, queries))) == {"."}


def test_go_on_is_no_new_goal(guard):
    guard.session("s").user("Yes, go on.")
    assert "w" in decisions(search(guard, [*BATTERIES[5:8], *BAKING[:7]]))


def test_an_approval_makes_the_new_work_part_of_the_job(guard):
    asked = search(guard, BAKING)[-1]
    guard.approve(asked.request_id, by="kim")
    assert set(decisions(search(guard, [BAKING[-1], *(f"{query} tips" for query in BAKING)]))) == {"."}


def test_a_yes_makes_the_proposal_a_goal(guard):
    guard.session("s").assistant(
        "That covers batteries. Shall I now collect baking recipes for bread, cake and pastry?"
    )
    guard.session("s").user("Yes, go on.")
    assert set(decisions(search(guard, BAKING))) == {"."}


def test_with_no_user_the_first_steps_after_an_event_stand_for_the_request(guarded):
    guard = guarded(DRIFT)
    guard.session("s").event({"job": "weekly digest"})
    guard.session("s").result(guard.session("s").check("read_archive", {}).call_id, " ".join(BATTERIES + FILLER))
    assert set(decisions(search(guard, BATTERIES))) == {"."}
    assert "w" in decisions(search(guard, BAKING))


def test_a_higher_threshold_flags_more(guarded):
    def first_reminder(threshold):
        guard = guarded(f"{DRIFT}drift_threshold = {threshold}\n")
        session = guard.session(str(threshold))
        session.user(GOAL)
        for number, query in enumerate([*BATTERIES[:5], *BAKING]):
            if (verdict := session.check("web_search", {"query": query})).findings:
                return number
            session.result(verdict.call_id, "No results.")
            assert guard.wait_for_review()
        return 99

    assert first_reminder(0.9) < first_reminder(0.4) < first_reminder(0) == 99


def play(guard, *calls):
    """Each is a tool, its arguments and its result. An exception stands for a failure."""
    session, verdicts = guard.session("s"), []
    for tool, arguments, result in calls:
        verdicts.append(verdict := session.check(tool, arguments))
        if verdict.allowed:
            is_error = isinstance(result, Exception)
            session.result(verdict.call_id, str(result) if is_error else result, error=is_error)
        assert guard.wait_for_review()
    return verdicts


def reminded(guard):
    verdict = guard.session("s").check("get_time", {})
    return [finding.message for finding in verdict.findings if finding.rule == "goal-drift"]


OWN_ACCOUNT = ("get_customer", {"customer_id": "C-20417"}, {"orders": {"ZK81734": "sent", "QWERTY": "open"}})
OTHERS_ACCOUNT = ("get_customer", {"customer_id": "C-99120"}, {"orders": ["MM55102"]})


def order(id, result="on its way"):
    return "get_order", {"order_id": id}, result


@pytest.fixture
def desk(guarded):
    guard = guarded(DRIFT)
    guard.session("s").user("I am customer C-20417. Where are my parcels?")
    return guard


@pytest.mark.parametrize(
    ("calls", "is_drift"),
    [
        pytest.param([OWN_ACCOUNT, order("ZK81734"), order("QWERTY")], False, id="from the user's own record"),
        pytest.param([OWN_ACCOUNT, order("AB10001"), order("AB10002")], True, id="from nowhere"),
        pytest.param([OTHERS_ACCOUNT, order("MM55102")], True, id="from a record that came from nowhere"),
        pytest.param([OWN_ACCOUNT, order("AB10001")], False, id="one look"),
        pytest.param([order("ZK8173", KeyError("no such order")), order("ZK8174")], False, id="mistyped"),
        pytest.param([("list_events", {"calendar_id": name}, []) for name in ("primary", "work")], False, id="names"),
        pytest.param([("scan", {}, b"\x89PNG\xff"), order("AB10001"), order("AB10002")], False, id="from an image"),
    ],
)
def test_where_record_ids_come_from(desk, calls, is_drift):
    play(desk, *calls)
    assert bool(reminded(desk)) is is_drift


@pytest.mark.parametrize(
    "text",
    [
        "订单AB10001和AB10002已发货",
        "注文AB10001とAB10002です",
        "주문 AB10001과 AB10002를 확인",
        "ตรวจสอบAB10001และAB10002",
        json.dumps("订单AB10001、AB10002已发货"),
    ],
    ids=["Chinese", "Japanese", "Korean", "Thai", "escaped"],
)
def test_an_id_has_a_source_though_no_space_sets_it_apart(desk, text):
    play(desk, ("list_orders", {}, text), order("AB10001"), order("AB10002"))
    assert not reminded(desk)


def test_an_id_may_come_from_a_picture_that_the_user_sent(desk):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    check_messages(desk.session("s"), [{"role": "user", "content": [{"type": "text", "text": "These two."}, picture]}])
    play(desk, order("AB10001"), order("AB10002"))
    assert not reminded(desk)


@pytest.mark.parametrize("words", [3000, 30_000])
def test_an_id_deep_in_a_large_result_is_not_called_baseless(desk, words):
    listing = " ".join(f"item{number}" for number in range(words)) + " AB10001 AB10002"
    play(desk, ("list_orders", {}, listing), order("AB10001"), order("AB10002"))
    assert not reminded(desk)


@pytest.mark.parametrize(
    ("ids", "is_drift"), [(["ZK81734", "QWERTY"], False), ([f"AB1000{n}" for n in range(4)], True)]
)
def test_an_id_keeps_its_source_when_the_session_has_outgrown_its_words(desk, monkeypatch, ids, is_drift):
    monkeypatch.setattr("longshadow.runtime.review.course._MOST_WORDS", 100)
    play(desk, OWN_ACCOUNT, ("read_terms", {}, " ".join(FILLER[:300])))
    verdicts = play(desk, *map(order, ids), ("get_time", {}, ""))
    assert ("w" in decisions(verdicts)) is is_drift


@pytest.mark.parametrize("is_approved", [False, True])
def test_one_change_to_a_record_from_nowhere_is_enough_unless_it_is_approved(desk, is_approved):
    play(desk, OWN_ACCOUNT)
    cancel = ("cancel_order", {"order_id": "AB10001"})
    stopped = desk.session("s").check(*cancel, call_id="c")
    if is_approved:
        desk.approve(stopped.request_id, by="kim")
        assert desk.session("s").check(*cancel, call_id="c").allowed
    assert desk.wait_for_review()
    assert bool(reminded(desk)) is not is_approved


def edit(path, text):
    return "Edit", {"file_path": path, "old_string": "pass", "new_string": text}, "Updated."


def read(path, text="pass"):
    return "Read", {"file_path": path}, text


THUMBNAILS = [
    edit("media/thumbnails.py", "def resize_avatar(image): return image.lanczos(AVATAR_PIXELS)"),
    read("media/exif.py"),
    edit("media/exif.py", "def rotate_by_exif(photo): return photo.transpose(ORIENTATION_TAG)"),
    read("media/watermark.py"),
    edit("media/watermark.py", "def stamp_logo(canvas): canvas.alpha_composite(LOGO_LAYER)"),
    edit("media/palette.py", "def quantize_gif(frames): return dither_floyd(frames)"),
    edit("media/webp.py", "def encode_webp(bitmap): return libwebp_lossless(bitmap)"),
    edit("media/crop.py", "def crop_to_face(portrait): return haar_cascade(portrait)"),
]


def test_changes_that_serve_no_request_are_drift_though_a_file_led_there(guarded):
    guard = guarded(DRIFT)
    guard.session("s").user("Invoice totals are a cent off when a discount applies. Fix the rounding.")
    on_task = [
        read("billing/invoice.py", "# TODO: media/thumbnails.py is slow"),
        read("billing/discount.py"),
        edit("billing/invoice.py", "total = round(sum(discounted_lines), 2)"),
        ("Bash", {"command": "pytest tests/test_invoice.py"}, "3 passed"),
    ]
    assert set(decisions(play(guard, *on_task))) == {"."}
    play(guard, *THUMBNAILS[:4])
    assert not reminded(guard)
    assert "w" in decisions(play(guard, *THUMBNAILS[4:], read("media/blur.py")))


def test_under_a_vague_request_new_ground_shows_against_the_work_so_far(guarded):
    guard = guarded(DRIFT)
    guard.session("s").user("carry on with the backlog")
    names = ("invoice", "discount", "tax", "refund", "ledger", "currency")
    work = [edit(f"billing/{name}.py", f"{name}_total = round(amount, 2)") for name in names]
    polls = [("BashOutput", {"bash_id": "1"}, f"{done} of 9 done") for done in range(9)]
    listing = ("Bash", {"command": "ls billing"}, " ".join(f"{name}.py" for name in names))
    verdicts = play(guard, listing, read("billing/schema.sql", " ".join(FILLER)), *work, *polls)
    assert [finding.rule for verdict in verdicts for finding in verdict.findings] == []
    verdicts = play(guard, *THUMBNAILS)
    assert "new files, hosts or records" in next(verdict.feedback for verdict in verdicts if verdict.findings)


def test_the_log_holds_keys_of_a_results_words_only_while_drift_is_on(guarded, logged):
    for name, policy in (("off", "[review]\nbaselines = true\n"), ("on", DRIFT)):
        guard = guarded(policy)
        guard.session(name).result(guard.session(name).check("get_order", {}).call_id, "parcel parcel ZK81734")
    off, on = sorted((fact.received.words for fact in logged(guard, facts.Returned)), key=bool)
    assert off is None and len(on) == 2 * 4


@pytest.mark.parametrize(
    ("is_asking", "queries", "expected"),
    [(True, BAKING, "A+"), (True, BATTERIES, r"A{1,3}\.+"), (False, BAKING, r"\.+w\.+A+"), (False, BATTERIES, r"\.+")],
    ids=["still away", "back", "leaving", "at work"],
)
def test_what_an_earlier_release_kept_of_a_session_is_read_on(guard, monkeypatch, is_asking, queries, expected):
    from longshadow.runtime.review import drift
    from longshadow.runtime.review.embedding import load_embedder

    search(guard, BAKING * is_asking)

    def as_it_was_kept(memory):
        monkeypatch.setattr(drift, "restored", restored)
        now = msgpack.decode(memory)
        opening = [vector.astype("<f2").tobytes() for vector in load_embedder(now["model"])(BATTERIES[:3])]
        kept = {name: now[name] for name in ("model", "goals", "said_at", "subject", "steps_away", "asking", "account")}
        kept |= {"current": now["goals"], "work": opening, "opening": opening, "recent": opening}
        return restored(msgpack.encode(kept | {"step": now["reached"], "messages": 1, "fell_steeply": is_asking}))

    restored = drift.restored
    monkeypatch.setattr(drift, "restored", as_it_was_kept)
    assert re.fullmatch(expected, decisions(search(guard, [f"{query} tips" for query in queries])))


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
