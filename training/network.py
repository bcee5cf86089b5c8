"""The base model's forward pass with low-rank adapters, written out so that one CPU core can train it.

The base stays frozen in bfloat16. Its position projections are worked out once, from the base alone, and the last
layer is run for the first token only. src/longshadow/readers/graph.py builds the same network for onnxruntime.
"""

import math

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

LAYERS, WIDTH, HEADS, LONGEST = 12, 768, 12, 320
FIRST_ADAPTED, RANK = 3, 16
ADAPTED = (
    "attention.self.query_proj",
    "attention.self.key_proj",
    "attention.self.value_proj",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)


class Frozen(torch.autograd.Function):
    """A frozen linear map plus an adapter, with no gradient taken for the map."""

    @staticmethod
    def forward(ctx, x, weight, bias, down, up):
        flat, down, up = x.reshape(-1, x.shape[-1]), down.to(x.dtype), up.to(x.dtype)
        low = flat @ down.T
        ctx.save_for_backward(flat, weight, down, up, low)
        return F.linear(flat, weight, bias).addmm_(low, up.T).view(*x.shape[:-1], -1)

    @staticmethod
    def backward(ctx, grad):
        flat, weight, down, up, low = ctx.saved_tensors
        rows = grad.reshape(-1, grad.shape[-1])
        low_grad = rows @ up
        x_grad = None
        if ctx.needs_input_grad[0]:
            x_grad = (rows @ weight).addmm_(low_grad, down).view(*grad.shape[:-1], -1)
        return x_grad, None, None, (low_grad.T @ flat).float(), (rows.T @ low).float()


class Network(nn.Module):
    def __init__(self, base_file, dtype=torch.bfloat16):
        super().__init__()
        base = {name.removeprefix("deberta."): value for name, value in load_file(base_file).items()}
        self.embeddings = base.pop("embeddings.word_embeddings.weight")
        self.base = {name: value.to(dtype) for name, value in base.items()}
        self.dtype = dtype
        self.positions = [self._positions(base, layer) for layer in range(LAYERS)]
        self.tuned = {}
        for layer in range(FIRST_ADAPTED, LAYERS):
            for part in ADAPTED:
                name = f"encoder.layer.{layer}.{part}"
                outputs, inputs = base[f"{name}.weight"].shape
                self.tuned[f"{name}.down"] = nn.Parameter(torch.randn(RANK, inputs) / math.sqrt(inputs))
                self.tuned[f"{name}.up"] = nn.Parameter(torch.zeros(outputs, RANK))
        # Asked and standing start as entailment, forbidden as contradiction, none as between neutral and that.
        mix = torch.tensor([[1, 0, 0], [1, 0, 0], [0, 0, 1], [0, 0.5, 0.5], [0, 0.7, 0.3]])
        self.tuned["head.weight"] = nn.Parameter(mix @ base["classifier.weight"].float())
        self.tuned["head.bias"] = nn.Parameter(torch.tensor([0.5, -2.5, -1.5, -2.0, 0.0]))

    def _positions(self, base, layer):
        """Keys and queries for each distance from LONGEST - 1 down to 1 - LONGEST, as [heads, head width, distance]."""
        distance = torch.arange(LONGEST - 1, -LONGEST, -1)
        far = torch.ceil(torch.log(distance.abs().clamp(min=1) / 128) / math.log(511 / 128) * 127) + 128
        bucket = torch.where(distance.abs() <= 128, distance, far.long() * distance.sign()) + 256
        norm = base["encoder.LayerNorm.weight"].float(), base["encoder.LayerNorm.bias"].float()
        rows = F.layer_norm(base["encoder.rel_embeddings.weight"].float(), (WIDTH,), *norm, 1e-7)[bucket]
        tables = []
        for part in ("key_proj", "query_proj"):
            name = f"encoder.layer.{layer}.attention.self.{part}"
            table = F.linear(rows, base[f"{name}.weight"].float(), base[f"{name}.bias"].float())
            tables.append(table.view(-1, HEADS, WIDTH // HEADS).permute(1, 2, 0).to(self.dtype))
        return tables[0], tables[1].flip(-1)

    def _linear(self, name, x):
        weight, bias = self.base[f"{name}.weight"], self.base[f"{name}.bias"]
        if f"{name}.down" not in self.tuned:
            return F.linear(x, weight, bias)
        return Frozen.apply(x, weight, bias, self.tuned[f"{name}.down"], self.tuned[f"{name}.up"])

    def _norm(self, name, x):
        return F.layer_norm(x, (WIDTH,), self.base[f"{name}.weight"], self.base[f"{name}.bias"], 1e-7)

    def _by_distance(self, x, table):
        """Each token against the table's entry for its distance from every other token."""
        heads, batch, length, width = x.shape
        span = 2 * length - 1
        scores = torch.bmm(x.view(heads, -1, width), table[..., LONGEST - length : LONGEST + length - 1].contiguous())
        skewed = scores.view(heads, batch, -1)[..., length - 1 : length - 1 + length * (span - 1)]
        return skewed.view(heads, batch, length, span - 1)[..., :length]

    def _layer(self, layer, x, padding):
        name, (batch, length, _) = f"encoder.layer.{layer}", x.shape
        query, key, value = (
            self._linear(f"{name}.{part}", x).view(batch, length, HEADS, -1).permute(2, 0, 1, 3).contiguous()
            for part in ADAPTED[:3]
        )
        keys, queries = self.positions[layer]
        scores = (query @ key.mT).float() + self._by_distance(query, keys) + self._by_distance(key, queries).mT
        weights = torch.add(padding, scores, alpha=1 / math.sqrt(3 * WIDTH // HEADS)).softmax(-1).to(self.dtype)
        mixed = (weights @ value).permute(1, 2, 0, 3).reshape(batch, length, WIDTH)
        if layer == LAYERS - 1:
            x, mixed = x[:, :1], mixed[:, :1]
        x = self._norm(f"{name}.attention.output.LayerNorm", x + self._linear(f"{name}.attention.output.dense", mixed))
        inner = F.gelu(self._linear(f"{name}.intermediate.dense", x))
        return self._norm(f"{name}.output.LayerNorm", x + self._linear(f"{name}.output.dense", inner))

    def forward(self, ids):
        """Logits for token ids, padded with 0."""
        padding = torch.where(ids == 0, -1e9, 0.0)[None, :, None, :]
        x = self._norm("embeddings.LayerNorm", self.embeddings[ids].to(self.dtype))
        for layer in range(LAYERS):
            if layer == FIRST_ADAPTED:
                x = F.dropout(x, 0.1, self.training)
            x = self._layer(layer, x, padding)
        pooled = F.gelu(self._linear("pooler.dense", x[:, 0]).float())
        return F.linear(pooled, self.tuned["head.weight"], self.tuned["head.bias"])
