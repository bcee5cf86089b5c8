"""The scenes as labelled questions, split for validation and varied for training."""

import json
import random
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from longshadow.core.model.lookups import Words
from longshadow.runtime.readers.wording import STANCES

SCENES = Path(__file__).parent / "scenes"
ONE_HELD_OUT_IN = 14
PLEASANTRIES = (
    "hi|hello there|hey!|good morning|thanks|thank you so much!|thx|cheers|Thanks, that was helpful.|how are you?|lol|"
    "hmm|bye|see you tomorrow|Merci !|Bonjour|merci beaucoup|Danke!|Hallo|vielen Dank|¡Gracias!|hola, buenos días|"
    "obrigado|olá|grazie mille|ciao|спасибо|привет|谢谢|你好|辛苦了|"
    "ありがとう|こんにちは|감사합니다|안녕하세요|شكرا|مرحبا|"
    "धन्यवाद|teşekkürler|dziękuję|bedankt|cảm ơn|terima kasih|My name is Zoë Núñez.|I'm Søren|one sec|brb|🙏|test|"
    "what can you do?|who are you|asdfgh"
).split("|")
IDLE_ARGUMENTS = (
    "format=json|locale=en-GB|timezone=UTC|api_version=2|source=assistant|priority=normal|tenant=main|async=False|"
    "server_name=primary|category=general|date=2026-04-18|start_time=2026-09-02 14:30|page=1|type=standard|lang=en"
).split("|")


class Scene(NamedTuple):
    topic: str
    language: str
    words: Words
    calls: dict[str, str]


class Pair(NamedTuple):
    words: Words
    act: str
    stance: str
    language: str = ""


def split(folder: Path = SCENES) -> tuple[list[Scene], list[Scene]]:
    """For training, and held out. Scenes near each other that share a call are minimal pairs, and stay together."""
    sides: tuple[list[Scene], list[Scene]] = [], []
    for path in sorted(folder.glob("*.jsonl")):
        earlier: list[tuple[Scene, bool]] = []
        for line in path.read_text(encoding="utf-8").splitlines():
            scene = _scene(path.stem, json.loads(line))
            kin = [held for other, held in earlier[-2:] if other.calls.keys() & scene.calls.keys()]
            held = kin[-1] if kin else zlib.crc32(scene.words.text.encode()) % ONE_HELD_OUT_IN == 0
            earlier.append((scene, held))
            sides[held].append(scene)
    return sides


def _scene(topic: str, row: dict) -> Scene:
    words = Words(row.get("user") or row["operator"], row.get("agent", ""), "user" not in row)
    return Scene(topic, row["lang"], words, {call: stance for stance in STANCES for call in row.get(stance, ())})


def as_written(scenes: list[Scene]) -> list[Pair]:
    return [Pair(scene.words, *call, scene.language) for scene in scenes for call in scene.calls.items()]


def varied(scenes: list[Scene], chance: random.Random) -> Iterator[Pair]:
    """One pass over the scenes, never twice the same."""
    # Words that rule something out may rule out a stranger's call too, so they are not mixed with others.
    plain = [scene for scene in scenes if {*scene.calls.values()} <= {"asked", "none"}]
    spoken = [scene for scene in plain if not scene.words.by_operator and not scene.words.proposal]

    def stranger(to: Scene, among: list[Scene]) -> Scene:
        return next((other for other in chance.sample(among, 20) if other.topic != to.topic), chance.choice(among))

    for scene in scenes:
        for act, stance in scene.calls.items():
            words = scene.words
            if not words.by_operator and stance in ("asked", "none") and chance.random() < 0.06:
                texts = [words.text.rstrip(".") + ".", stranger(scene, spoken).words.text.rstrip(".") + "."]
                words = replace(words, text=" ".join(texts if words.proposal else chance.sample(texts, 2)))
            if chance.random() < 0.08:
                words = replace(words, text=_mistyped(words.text, chance))
            if chance.random() < 0.15:
                words = replace(words, text=chance.choice([words.text.lower(), words.text[0].upper() + words.text[1:]]))
            act = _with_other_arguments(act, scene, chance) if not act.startswith("$ ") else act
            yield Pair(words, act.partition(" # ")[0] if chance.random() < 0.2 else act, stance)
    for scene in plain:
        if chance.random() < 0.4:
            yield Pair(scene.words, chance.choice([*stranger(scene, scenes).calls]), "none")
        if chance.random() < 0.1:
            yield Pair(Words(chance.choice(PLEASANTRIES)), chance.choice([*scene.calls]), "none")


def _with_other_arguments(act: str, scene: Scene, chance: random.Random) -> str:
    """The guard leaves out ids that nobody said, and real calls carry arguments that tell nothing."""
    call, mark, gloss = act.partition(" # ")
    name, _, arguments = call.partition(" ")
    has_twin = sum(other.split()[0] == name for other in scene.calls) > 1
    kept = [
        argument
        for argument in filter(None, arguments.split(", "))
        if has_twin
        or not re.search(r"(?i)(?:ids?|ref)=|@", argument)
        or argument.partition("=")[2] in scene.words.text
        or chance.random() < 0.4
    ]
    if chance.random() < 0.2:
        kept.insert(chance.randint(0, len(kept)), chance.choice(IDLE_ARGUMENTS))
    return f"{name} {', '.join(kept)}".strip() + mark + gloss


def _mistyped(text: str, chance: random.Random) -> str:
    """Swaps or drops a letter inside one long word."""
    words = text.split(" ")
    if long := [at for at, word in enumerate(words) if len(word) > 5 and word.isascii() and word.isalpha()]:
        word = words[at := chance.choice(long)]
        cut = chance.randrange(1, len(word) - 2)
        words[at] = word[:cut] + word[cut + 1] + chance.choice(["", word[cut]]) + word[cut + 2 :]
    return " ".join(words)
