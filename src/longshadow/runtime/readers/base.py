"""Which model the local reader is, and where its files lie. Nothing heavy is imported here."""

import os
from functools import cache
from hashlib import sha256

MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
REVISION = "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c"
BASE, TOKENIZER = "model.safetensors", "tokenizer.json"
DIGESTS = {
    BASE: "65af59b1ff4450b09ecbf13ca35c840dbf038b26ff8e10e5ea89ca724828ed1e",
    TOKENIZER: "3aca3ce69a0a35aeb144a52c4f1d41c4246b8785f8f398315cc8fb6b24057810",
}
ADAPTERS = os.path.join(os.path.dirname(__file__), "adapters.safetensors")
"""Our own weights, from training/train.py."""
GRAPH = "reader.onnx"
OFFLINE = "HF_HUB_OFFLINE"
_BUILD_FORMAT = 1
"""Raise it when graph.py, pieces.py or models/encoder.py would write something else."""


def hub_cache() -> str:
    """As huggingface_hub finds it, which takes too long to import."""
    named = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE")
    return _expanded(named) if named else os.path.join(hub_home(), "hub")


def base_folder(named: str | None) -> str:
    return os.path.expanduser(named) if named else os.path.join(_downloads(), "snapshots", REVISION)


def built_folder() -> str:
    """What is made of the base and the adapters."""
    return os.path.join(_builds(), _version())


def own_folders(named: str | None) -> list[str]:
    """Whoever can write here decides what the reader says."""
    return [os.path.realpath(folder) for folder in (base_folder(named) if named else _downloads(), _builds())]


def has_base(named: str | None) -> bool:
    return all(os.path.isfile(os.path.join(base_folder(named), name)) for name in DIGESTS)


def is_built() -> bool:
    return os.path.isdir(built_folder())


@cache
def _version() -> str:
    with open(ADAPTERS, "rb") as file:
        return f"{_BUILD_FORMAT}-{sha256(file.read()).hexdigest()[:16]}"


def _builds() -> str:
    return os.path.join(hub_home(), "assets", "longshadow")


def _downloads() -> str:
    return os.path.join(hub_cache(), f"models--{MODEL.replace('/', '--')}")


def hub_home() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return _expanded(os.environ.get("HF_HOME") or os.path.join(caches, "huggingface"))


def _expanded(path: str) -> str:
    return os.path.abspath(os.path.expandvars(os.path.expanduser(path)))
