"""A BERT or RoBERTa text classifier, run from its published weights.

Few such models come as ONNX, so a graph is written for the run. That spares a user's CI gigabytes of PyTorch.
"""

import json
import os
import tempfile
from typing import Any

import numpy as np

from longshadow.runtime.models.encoder import FLOAT, Encoder
from longshadow.runtime.models.loading import hub_file, load_tokenizer, open_model
from longshadow.runtime.models.tensors import Floats, Tensors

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
        self._weights = Tensors(_file(model, "model.safetensors"))
        with tempfile.TemporaryDirectory(prefix="longshadow-", ignore_cleanup_errors=True) as folder:
            path, embedded = os.path.join(folder, "classifier.onnx"), (FLOAT, ["length", config["hidden_size"]])
            _Classifier(self._weights, config).write(path, {"embedded": embedded}, len(self.labels))
            self._session = open_model(path)
        self.logits("a")  # a missing weight shows now, not in mid-run

    def logits(self, text: str, second: str | None = None) -> list[float]:
        inputs = {"embedded": self._embedded(self._tokenizer.encode(text, second))}
        return [float(logit) for logit in self._session.run(None, inputs)[0][0]]

    def _embedded(self, tokens: Any) -> Floats:
        """Outside the graph, so that the table of words, which is half of the model, stays on the disk."""

        def rows(table: str, numbers: Any) -> Floats:
            return self._weights.rows(f"{self._kind}.embeddings.{table}_embeddings.weight", numbers)

        is_roberta = self._kind == "roberta"
        first = self._config["pad_token_id"] + 1 if is_roberta else 0
        positions = rows("position", range(first, first + len(tokens.ids)))
        return rows("word", tokens.ids) + positions + rows("token_type", [0] if is_roberta else tokens.type_ids)


class _Classifier(Encoder):
    activation = "FastGelu"  # the tanh form, with which the probes' error rates were measured

    def __init__(self, weights: Tensors, config: dict[str, Any]) -> None:
        width, heads = config["hidden_size"], config["num_attention_heads"]
        super().__init__(weights, config["model_type"], width, heads, config["layer_norm_eps"])
        self._layers, self._head = config["num_hidden_layers"], _HEADS[config["model_type"]]
        self._scale = np.array((width // heads) ** -0.5, np.float32)

    def network(self) -> str:
        x = self.norm("embeddings.LayerNorm", "embedded")
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            query, key, value = (
                self.by_head(self.linear(f"{layer}.attention.self.{part}", x), order)
                for part, order in (("query", [1, 0, 2]), ("key", [1, 2, 0]), ("value", [1, 0, 2]))
            )
            scores = self.op("Mul", self.op("MatMul", query, key), self._scale)
            x = self.rest_of_layer(layer, x, scores, value, is_last=number == self._layers - 1)
        pool, head = self._head
        return self.dense(self.weights, head, self.op("Tanh", self.dense(self.weights, pool, x)))


def _file(model: str, name: str) -> str:
    return os.path.join(model, name) if os.path.isdir(model) else hub_file(model, name)
