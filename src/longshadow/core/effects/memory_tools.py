"""Tools that keep an agent's notes, told by what they say of themselves and by the shape of a call."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from longshadow.core.effects.paths import path_target
from longshadow.core.model.effects import Action, Activity, Channel, Effect, Mark, Place, Target, TargetType, Trait
from longshadow.core.text.data import Leaf
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import normal_name, whole_value
from longshadow.core.text.vocabulary import Vocabulary

A = Activity
MEMORY = "memory"
_NOTES = frozenset(
    "note fact preference observation entity relation node episode knowledge insight context information info entry "
    "item record graph block file tool".split()
)
_OWN_VERBS = frozenset(("remember", "memorize", "memorise", "recall", "forget"))
_ABOUT_NOTES = (
    r"(?i)\bmemories\b|\b(?:your|its|agent'?s?|a|to|from|in|graph|term|persistent|archival) memory\b(?![ -]"
    r"(?:us|limit|size|leak|dump|card|address|region|map|cach|alloc))|\bremember\b"
    r"|\b(?:across|between|later|future|past|earlier|previous) (?:conversations|sessions|chats)\b"
)
_WORDS = r"[^\W\d_]{2}\S* +\S*[^\W\d_]{2}|[\u3040-\u9fff]{2}"
_OF_A_MEMORY = (A.READ, A.EDIT, A.PERSIST, A.DELETE)
_BROAD = frozenset({Trait.BROAD})
_Field = tuple[tuple[str, ...], int, str]
"""The words of an argument's name, how deep it lies, and its value."""


@lru_cache(maxsize=4096)
def is_named_for_memory(tool: str, vocabulary: Vocabulary) -> bool:
    """As `add_memory`, `recall` and a memory server's `search_nodes` are, and `get_memory_usage` is not."""
    server, _, own = tool.rpartition("__")
    words = vocabulary.name_words(own)
    if MEMORY in words:
        return _is_of_notes(words[words.index(MEMORY) + 1 :], vocabulary)
    has_a_sign = MEMORY in vocabulary.name_words(server) or not _OWN_VERBS.isdisjoint(words)
    return has_a_sign and _is_of_notes(words, vocabulary)


@lru_cache(maxsize=4096)
def is_described_as_memory(about: str) -> bool:
    return re.search(_ABOUT_NOTES, about) is not None


def _is_of_notes(words: Sequence[str], vocabulary: Vocabulary) -> bool:
    verbs = (word for word in words if word in vocabulary.verbs and not vocabulary.noun_classes([word]))
    return set(words) <= {*verbs, *_NOTES, *_OWN_VERBS, MEMORY, "user", "all", "by", "id", "str"}


def as_memory(effect: Effect, values: Sequence[Leaf], place: Place, vocabulary: Vocabulary, *, is_sure: bool) -> Effect:
    """The effect of a call to a memory. One that shows any other effect keeps it.

    `is_sure` is false if only the description speaks of memory. That lowers no name that says something else.
    """
    action, *others = effect.actions
    is_sure = is_sure or Trait.GUESSED in action.traits or _is_of_notes(action.words, vocabulary)
    if others or action.activity not in _OF_A_MEMORY or effect.channel in (Channel.WEB, Channel.SEARCH):
        return effect
    fields = [(vocabulary.name_words(keys[-1]) if keys else (), len(keys), str(value)) for keys, value in values]
    files = [path_target(text, place) for words, _, text in fields if vocabulary.has("field.path", words[-1:])]
    if is_sure and all(map(_is_in_a_memory, files)) and not any(_is_addressed(*each, vocabulary) for each in fields):
        action = _note_action(action, fields, [replace(file, mark=Mark.MEMORY) for file in files], vocabulary)
    # A field of a note is worth no more than its prose: the agent wrote both.
    return Effect((action,), Channel.DOCUMENT, is_memory=True)


def _is_in_a_memory(file: Target) -> bool:
    path = file.value.lower()
    is_a_plain_name = not path.startswith(("/", "~", "..")) and (path.endswith((".md", ".txt")) or "." not in path)
    in_its_folder = is_a_plain_name or not {MEMORY, "memories"}.isdisjoint(path.split("/"))
    return file.mark is Mark.MEMORY or (file.mark is None and in_its_folder)


def _is_addressed(words: Sequence[str], depth: int, text: str, vocabulary: Vocabulary) -> bool:
    """Someone or something would get it. `user` says whose note it is, and nested fields are the note's own."""
    is_a_party = any(vocabulary.has(f"field.{role}", words[-1:]) for role in ("recipient", "payee", "url"))
    return depth == 1 and is_a_party and "user" not in words and bool(whole_value(text[:2000]) or text[:2] == "0x")


def _note_action(action: Action, fields: list[_Field], files: list[Target], vocabulary: Vocabulary) -> Action:
    has, operation, asks, is_prose, texts = vocabulary.has, "", False, False, []
    for words, depth, text in fields:
        if depth == 1 and len(words) == 1 and has("field.operation", words):
            operation = "".join(vocabulary.name_words(text[:40])[-1:])
        elif words[-1:] == ("query",):
            asks = True
        elif not (has("field.path", words[-1:]) or has("field.id", words[-1:]) or "old" in words):
            is_prose = is_prose or has("field.prose", words[-1:]) or bool(compiled(_WORDS).search(text[:2000]))
            texts.append(text)
    verb = operation or "".join(action.words[:1])
    kind, records = vocabulary.verbs.get(verb), tuple(t for t in action.targets if t.type is TargetType.RECORD)
    if action.activity is A.DELETE or kind in ("delete", "cancel") or "forget" in (verb, *action.words):
        # Such a path is the tool's own, and must not be looked for on a disk.
        names = tuple(Target(TargetType.NAME, normal_name(file.value), "path") for file in files)
        return Action(A.DELETE, records + names, (), action.traits & _BROAD, words=("delete", MEMORY), is_note=True)
    if action.activity is A.READ or (not is_prose and (kind == "read" or (asks and not operation))):
        return Action(A.READ, tuple(files), words=action.words, content=action.content)
    if not (is_prose or files) or action.traits & _BROAD:
        return action
    traits = frozenset() if kind == "make" and verb not in ("insert", "append", "add") else frozenset({Trait.AMENDS})
    content = "\n".join(texts)
    return Action(A.PERSIST, (*records, *files), (), traits, content=content, words=("save", MEMORY), is_note=True)
