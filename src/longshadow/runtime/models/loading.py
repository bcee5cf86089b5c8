"""Fetching a pretrained model's files from the Hugging Face hub, and opening them."""

import json
import logging
from typing import Any

import onnxruntime
from tokenizers import Tokenizer

_log = logging.getLogger("longshadow.review")


def hub_file(model: str, name: str) -> str:
    """Its path. A file that is in the cache is used without asking the hub."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(model, name), str):
        return cached
    # With no network this fails at once, where a download would go on trying for half a minute.
    size = get_hf_file_metadata(hf_hub_url(model, name)).size or 0
    _log.warning("Downloading %s of %s (%.1f MB) from the Hugging Face hub, once.", name, model, size / 1e6)
    return hf_hub_download(model, name)


def open_model(path: str) -> Any:
    """An ONNX Runtime session."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # the other cores are the agent's
    options.enable_mem_pattern = False  # it would keep a plan for each length of text
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def load_tokenizer(path: str, most_tokens: int) -> Any:
    """Set up through its JSON, which tokenizers reads alike before and after version 1."""
    with open(path, encoding="utf-8") as file:
        settings = json.load(file)
    truncation = {"direction": "Right", "max_length": most_tokens, "strategy": "LongestFirst", "stride": 0}
    tokenizer = Tokenizer.from_str(json.dumps({**settings, "padding": None, "truncation": truncation}))
    return getattr(tokenizer, "compile", lambda: tokenizer)()
