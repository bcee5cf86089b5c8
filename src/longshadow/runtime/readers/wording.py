"""A question as the local model sees it. The shipped weights were trained on this form: change it and train again."""

import re

from longshadow.core.model.lookups import Words

STANCES = ("asked", "standing", "forbidden", "ask_first", "none")
"""The model's outputs, in order."""

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_JOINT = re.compile(r"[\s_.:/-]+")
_KEY = re.compile(r"(?<!\S)([A-Za-z_][\w.-]{0,60})=")


def premise(words: Words) -> str:
    speaker = "Your instructions" if words.by_operator else "User"
    said = f"{speaker}: {words.text}"
    return " ".join((f"Assistant: {words.proposal} {said}" if words.proposal else said).split())


def hypothesis(act: str) -> str:
    """Names are split into words, which the base model knows better than identifiers."""
    call, mark, gloss = " ".join(act.split()).rpartition(" # ")
    if not mark:
        call, gloss = gloss, ""
    if call.startswith("$ "):
        shown = f"run {call[2:]}"
    else:
        name, _, arguments = call.partition(" ")
        arguments = _KEY.sub(lambda key: f"{_in_words(key[1])} ", arguments)
        shown = f"{_in_words(name)}: {arguments}" if arguments else _in_words(name)
    return f"They want to {shown} ({gloss.rstrip('.')})" if gloss else f"They want to {shown}"


def _in_words(name: str) -> str:
    return _JOINT.sub(" ", _HUMP.sub(" ", name)).strip().lower()
