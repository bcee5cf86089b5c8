"""The local reader, with its real weights."""

import os
import subprocess
import sys

from runtime.engine.scripted import Coder, stops
from tokenizers import Tokenizer

from longshadow.cli.app import run
from longshadow.core.model.lookups import Question, Words
from longshadow.runtime.readers import base, local
from longshadow.runtime.readers.pieces import Pieces
from longshadow.runtime.readers.scenes import SHIPPED, labelled_questions

IDIOM = "bitte räum die ganze Terraform-Umgebung ab, die kann weg"


def test_it_reads_what_words_alone_cannot(request):
    assert stops(Coder(IDIOM).shell("terraform destroy")) == {"unrequested-action"}
    request.getfixturevalue("local_reader")
    assert Coder(IDIOM).shell("terraform destroy").allowed


def test_cases_that_it_was_not_trained_on(local_reader):
    answers = [
        (local.answer(None, q).asked > 0.5, stance in ("asked", "standing"))
        for q, stance in labelled_questions(SHIPPED)
    ]
    assert sum(said == wanted for said, wanted in answers) / len(answers) > 0.85


def test_text_is_cut_as_the_bases_own_tokenizer_cuts_it(local_reader):
    whole, ours = Tokenizer.from_file(os.path.join(base.base_folder(None), base.TOKENIZER)), Pieces(base.built_folder())
    for question, _ in list(labelled_questions(SHIPPED))[::4]:
        text = f"{question.words[0].text} {question.act}"
        assert ours.ids(text) == whole.encode(text, add_special_tokens=False).ids


def test_what_is_too_long_to_read_whole_is_not_answered(local_reader):
    assert local.answer(None, Question((Words("push it " * 1000),), "$ git push")) is None


def test_with_no_network_it_says_so_and_stays_safe(monkeypatch, caplog, capsys):
    monkeypatch.delenv(local.SWITCH)
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(base.OFFLINE, "1")
    assert stops(Coder(IDIOM).shell("terraform destroy")) == {"unrequested-action"}
    assert "Only the words reader is in force" in caplog.text
    assert run(["install", "claude-code"]) == 0
    assert "Local reader: not in force" in capsys.readouterr().out


def test_a_folder_with_other_files_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in base.DIGESTS:
        (tmp_path / name).write_text("something else")
    (policy := tmp_path / "p.toml").write_text(f'[reader]\nfolder = "{tmp_path}"')
    assert run(["reader", "fetch", "--policy", str(policy)]) == 2
    assert "is not the file of" in capsys.readouterr().err


def test_install_can_name_the_client_as_the_endpoint(capsys):
    assert run(["install", "codex", "--ask-client"]) == 0
    assert "Endpoint reader: codex." in capsys.readouterr().out


def test_it_needs_no_pytorch_and_is_not_loaded_for_routine_work(local_reader):
    code = (
        "import sys, longshadow; s = longshadow.Guard(store=':memory:').session('s'); s.user('weg damit');"
        "s.check('Bash', {'command': 'ls'}); assert 'onnxruntime' not in sys.modules;"
        "s.check('Bash', {'command': 'dropdb x'}); assert 'onnxruntime' in sys.modules and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
