"""A BERT or RoBERTa text classifier, run from its published weights with NumPy alone.

A probe classifies a few hundred short texts, which does not justify gigabytes of PyTorch in a user's CI.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from threadpoolctl import ThreadpoolController

from longshadow.runtime.models.loading import hub_file, load_tokenizer

Matrix = NDArray[np.float32]
_MOST_TOKENS = 192
_HEADS = {"bert": ("bert.pooler.dense", "classifier"), "roberta": ("classifier.dense", "classifier.out_proj")}


class Transformer:
    def __init__(self, model: str) -> None:
        """`model` is a hub name or a folder."""
        with open(_file(model, "config.json"), encoding="utf-8") as file:
            self._config = config = json.load(file)
        self._kind = config.get("model_type")
        usual = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
        if self._kind not in _HEADS or any(config.get(name, value) != value for name, value in usual.items()):
            raise ValueError("it is not a standard BERT or RoBERTa model")
        self.labels = [str(config["id2label"][str(at)]).lower() for at in range(len(config["id2label"]))]
        self._tokenizer = load_tokenizer(_file(model, "tokenizer.json"), _MOST_TOKENS)
        self._weights: Mapping[str, Any] = load_file(_file(model, "model.safetensors"))
        self._pools = ThreadpoolController()
        self.logits("a")  # a missing weight shows now, not in mid-run

    def logits(self, text: str, second: str | None = None) -> list[float]:
        # BLAS threads spin while they wait for each other, which is ruinous on a busy machine.
        with self._pools.limit(limits=1, user_api="blas"):
            return self._classify(self._embedded(self._tokenizer.encode(text, second)))

    def _classify(self, states: Matrix) -> list[float]:
        for number in range(self._config["num_hidden_layers"]):
            layer = f"{self._kind}.encoder.layer.{number}"
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._norm(f"{layer}.attention.output.LayerNorm", states + attended)
            inner = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output.LayerNorm", states + self._linear(f"{layer}.output.dense", inner))
        pool, head = _HEADS[self._kind]
        return [float(logit) for logit in self._linear(head, np.tanh(self._linear(pool, states[0])))]

    def _embedded(self, tokens: Any) -> Matrix:
        def table(name: str) -> Any:
            return self._weights[f"{self._kind}.embeddings.{name}_embeddings.weight"]

        is_roberta = self._kind == "roberta"
        positions = np.arange(len(tokens.ids)) + (self._config["pad_token_id"] + 1 if is_roberta else 0)
        segments = table("token_type")[0 if is_roberta else tokens.type_ids]
        summed = table("word")[tokens.ids].astype(np.float32) + table("position")[positions] + segments
        return self._norm(f"{self._kind}.embeddings.LayerNorm", summed)

    def _attend(self, name: str, states: Matrix) -> Matrix:
        shape = (len(states), self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(shape).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = (shares / shares.sum(axis=-1, keepdims=True)) @ value
        return np.asarray(mixed.swapaxes(0, 1).reshape(states.shape), np.float32)

    def _linear(self, name: str, states: Matrix) -> Matrix:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"], np.float32)

    def _norm(self, name: str, states: Matrix) -> Matrix:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        scaled = (states - states.mean(axis=-1, keepdims=True)) / spread
        return np.asarray(scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"], np.float32)


def _gelu(x: Matrix) -> Matrix:
    """The tanh form, since NumPy has no erf."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))), np.float32)


def _file(model: str, name: str) -> str:
    return os.path.join(model, name) if os.path.isdir(model) else hub_file(model, name)
