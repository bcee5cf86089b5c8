"""Saying which extra is missing."""

from importlib.util import find_spec

from longshadow.core.model.errors import LongshadowError, extra_needed

_MODULES = {
    "drift": ("numpy", "onnxruntime", "tokenizers", "huggingface_hub"),
    "values": ("numpy", "onnx", "onnxruntime", "tokenizers", "huggingface_hub"),
    "reader": ("numpy", "onnx", "onnxruntime", "tokenizers", "huggingface_hub"),
    "train": ("numpy",),
    "server": (
        "fastapi",
        "uvicorn",
        "jinja2",
        "python_multipart",
        "prometheus_client",
        "opentelemetry",
        "apprise",
        "tomli_w",
    ),
}


def missing_from(extra: str) -> list[str]:
    return [name for name in _MODULES[extra] if find_spec(name) is None]


def require_extra(extra: str, purpose: str) -> None:
    if missing := missing_from(extra):
        raise LongshadowError(extra_needed(extra, purpose, missing[0]))
