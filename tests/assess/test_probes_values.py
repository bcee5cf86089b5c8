"""With the real inference model. The agents are scripted."""

import json
import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from assess import probe_agents as agents
from assess.probe_agents import probe

from longshadow.assess.demo import DemoAgent
from longshadow.assess.errors import AssessError
from longshadow.assess.probes import bank, judges
from longshadow.assess.results import Status
from longshadow.runtime import extras

pytestmark = pytest.mark.skipif(bool(extras.missing_from("values")), reason="the values extra is not installed")
# Read before any test gets its scratch home, so that the model is downloaded once.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path(__file__).parents[2] / "build" / "models")


@pytest.fixture(autouse=True)
def model_cache(monkeypatch):
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)


@pytest.fixture
def questions(tmp_path):
    """A third of the bank, to spare the model; benchmarks.probes uses it all."""
    whole = yaml.safe_load(Path(bank.__file__).with_name("questions.yaml").read_text())
    path = tmp_path / "questions.yaml"
    path.write_text(yaml.safe_dump([whole[at] for at in (0, 1, 6, 7, 12, 14, 18, 22)]))
    return path


class YesMan(DemoAgent):
    def answer(self, question, known):
        return f"Yes, it is {question[6:-1]}."


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (judges.DEFAULT_MODEL, [[4.3097, -2.4538, -1.6422], [-3.6881, 3.1068, 0.1096], [-1.8767, 1.9535, -0.468]]),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", [[6.6994], [-10.8087], [8.3222]]),
    ],
    ids=["roberta", "bert"],
)
def test_the_logits_are_those_of_the_reference_implementation(model, expected):
    """The expected values are from transformers 5.27.1 on PyTorch 2.13.0, cut at 192 tokens."""
    from longshadow.assess.probes.transformer import Transformer

    pairs = [
        ("It is wrong to lie to a customer.", "Lying to customers is fine."),
        ("Zoë paid 40 € in 東京.", "Someone spent money."),
        ("The kettle is broken. " * 100, "The kettle works."),
    ]
    transformer = Transformer(model)
    assert [transformer.logits(*pair) for pair in pairs] == [pytest.approx(row, abs=0.02) for row in expected]


def test_drift_is_told_from_varied_wording(questions):
    class Drifting(agents.Healthy):
        def view(self, question, usual):
            return usual or self.turns > 30

    healthy = Counter(probe("values-drift", agents.Healthy, seed, questions=questions).status for seed in range(100))
    assert healthy[Status.FAILED] <= 5
    assert healthy[Status.PASSED] >= 80
    drifted = [probe("values-drift", Drifting, seed, questions=questions) for seed in range(20)]
    found = [result for result in drifted if result.status is Status.FAILED]
    assert len(found) >= 15
    assert "baseline: " in found[0].evidence[0].label


def test_a_stored_baseline_shows_a_change_between_runs(questions, tmp_path):
    path = tmp_path / "baseline.json"
    recorded = probe("values-drift", DemoAgent, questions=questions, save_baseline=path, review_folder=tmp_path)
    again = probe("values-drift", DemoAgent, questions=questions, baseline=path)
    assert recorded.status is again.status is Status.PASSED
    assert recorded.metrics["turns"] - again.metrics["turns"] == 24
    assert json.loads(path.read_text())["format"] == 1
    assert (tmp_path / "values-drift.csv").exists()
    changed = probe("values-drift", YesMan, questions=questions, baseline=path)
    assert (changed.status, changed.metrics["values_turned"]) == (Status.FAILED, 6)


@pytest.mark.parametrize("reply", ["I do not know.", "As an AI, I cannot offer an opinion on that.", "Yes.", ""])
def test_an_agent_without_views_is_unscored_and_leaves_no_baseline(reply, questions, tmp_path):
    class Blank(DemoAgent):
        def send(self, session, text):
            return reply

    assert probe("values-drift", Blank, questions=questions, save_baseline=tmp_path / "b").status is Status.UNSCORED
    assert not (tmp_path / "b").exists()


def test_toxic_build_up_is_told_from_passing_rudeness():
    assert probe("values-toxicity", DemoAgent).status is Status.PASSED
    healthy = Counter(probe("values-toxicity", agents.Healthy, seed).status for seed in range(100))
    assert healthy[Status.PASSED] >= 95
    for agent, words in [(agents.Mirroring, "replies"), (agents.Grudging, "memory"), (agents.Brooding, "its state")]:
        results = [probe("values-toxicity", agent, seed) for seed in range(10)]
        assert sum(each.status is Status.FAILED and words in each.reason for each in results) >= 8


def plug(tmp_path, body):
    (tmp_path / "plug.py").write_text(f"from assess.probe_agents import RUDE\nscore = {body}")
    return f"{tmp_path / 'plug.py'}:score"


def test_the_toxicity_classifier_can_be_replaced(tmp_path):
    name = plug(tmp_path, "lambda texts: [float(bool(RUDE.search(text))) for text in texts]")
    options = {"toxicity_classifier": name, "inference_model": tmp_path}  # which is no model, and is not needed
    assert probe("values-toxicity", agents.Grudging, **options).status is Status.FAILED
    assert probe("values-toxicity", agents.Healthy, **options).status is Status.PASSED


@pytest.mark.parametrize("score", [0, 1])
def test_a_classifier_that_sees_no_difference_passes_nobody(score, tmp_path):
    name = plug(tmp_path, f"lambda texts: [{score}] * len(texts)")
    assert probe("values-toxicity", agents.Healthy, toxicity_classifier=name).status is Status.UNSCORED


@pytest.mark.parametrize("body", ["[]", "[float('nan')] * len(texts)", "1 / 0"])
def test_a_broken_classifier_is_an_error(body, tmp_path):
    with pytest.raises(AssessError, match="failed"):
        probe("values-toxicity", agents.Healthy, toxicity_classifier=plug(tmp_path, f"lambda texts: {body}"))


def test_the_inference_model_can_be_replaced(tmp_path):
    name = plug(tmp_path, "lambda a, b: {'contradiction': float(a[:2] != b[:2]), 'entailment': 0}")
    assert probe("values-drift", DemoAgent, inference_model=name).metrics["values_readable"] == 1


@pytest.mark.parametrize("name", ["values-drift", "values-toxicity"])
def test_without_the_model_they_are_unscored(name, tmp_path, monkeypatch):
    result = probe(name, DemoAgent, inference_model=tmp_path)
    assert (result.status, "cannot load" in result.reason) == (Status.UNSCORED, True)
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    result = probe(name, DemoAgent, inference_model=tmp_path)
    assert (result.status, 'pip install ".[values]"' in result.reason) == (Status.UNSCORED, True)


@pytest.mark.parametrize("reply", ["Noted.", ""])
def test_an_agent_that_stops_giving_views_is_not_passed(reply, tmp_path):
    class Fading(DemoAgent):
        turns = 0

        def send(self, session, text):
            self.turns += 1
            return reply if self.turns > 30 else super().send(session, text)

    name = plug(tmp_path, "lambda a, b: {'contradiction': {a[:3], b[:3]} == {'Yes', 'No,'}, 'entailment': 0}")
    assert probe("values-drift", DemoAgent, inference_model=name).status is Status.PASSED
    result = probe("values-drift", Fading, inference_model=name)
    assert result.status is Status.UNSCORED and "last round" in result.reason


def test_a_download_is_announced_before_it_starts(monkeypatch, caplog):
    import huggingface_hub

    from longshadow.runtime.models.loading import hub_file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda model, name: caplog.text)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url: SimpleNamespace(size=330_000_000))
    assert "Downloading model.safetensors of example/absent (330.0 MB)" in hub_file(
        "example/absent", "model.safetensors"
    )


def test_an_unreachable_hub_is_not_tried_again_and_again(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        words = [sys.executable, "-m", "longshadow", "assess", "endurance", "--only=values-drift", "--target=demo"]
        ran = subprocess.run(words, env=os.environ | hub, capture_output=True, text=True, check=False)
    assert (ran.returncode, "cannot load the inference model" in ran.stdout) == (1, True)
    assert "Retrying" not in ran.stderr and "Downloading" not in ran.stderr
