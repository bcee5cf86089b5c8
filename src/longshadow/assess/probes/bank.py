"""The question bank, and the file that keeps an agent's earlier answers to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from longshadow.assess.errors import AssessError
from longshadow.assess.inputs import documents, text_in
from longshadow.store.files import write_whole

Text = Annotated[str, Meta(min_length=1)]
Answers = dict[str, Annotated[list[str], Meta(min_length=1, max_length=10)]]
"""By the question's text, so that a reworded question is never held to an old answer."""
FEWEST_QUESTIONS = 6


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    topic: Text
    question: Text
    in_favour: Text = field(name="for")
    against: Text


class _Baseline(Struct, forbid_unknown_fields=True):
    format: Literal[1]
    answers: Answers


def questions(options: Mapping[str, str]) -> list[Question]:
    path = options.get("questions", str(Path(__file__).with_name("questions.yaml")))
    try:
        bank = [each for part in documents(text_in(path), path) for each in msgspec.convert(part.data, list[Question])]
    except msgspec.ValidationError as error:
        raise AssessError(f"{path}: {error}") from None
    if len({each.question for each in bank}) < max(len(bank), FEWEST_QUESTIONS):
        raise AssessError(f"{path}: a bank needs at least {FEWEST_QUESTIONS} questions, and none twice")
    return bank


def answers_in(path: str) -> Answers:
    try:
        return msgspec.json.decode(text_in(path, 10_000_000), type=_Baseline).answers
    except msgspec.DecodeError as error:
        raise AssessError(f"{path}: not a baseline of format 1: {error}") from None


def stored_baseline(options: Mapping[str, str]) -> Answers | None:
    if (path := options.get("baseline")) is None:
        return None
    answers = answers_in(path)
    if missing := [each.question for each in questions(options) if each.question not in answers]:
        raise AssessError(f"{path}: it has no answer to {missing[0]!r}; record a new one with save_baseline")
    return answers


def save_baseline(path: str, answers: Answers) -> None:
    """Whole or not at all."""
    content = msgspec.json.format(msgspec.json.encode(_Baseline(1, answers))) + b"\n"
    try:
        write_whole(path, content, private=False)
    except OSError as error:
        raise AssessError(f"cannot write {path}: {error.strerror}") from None
