"""The base model's forward pass with low-rank adapters, written out so that a CPU can train it.

The base stays frozen. Its position projections are worked out once, from the base alone, and the last
layer is run for the first token only. src/longshadow/runtime/readers/graph.py builds the same network for onnxruntime.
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


class Rough:
    """Multiplies by a frozen matrix in 8 bits, which is twice as fast. The rounding acts as dropout does."""

    def __init__(self, weight):
        self.weight, self.packed = weight, None

    def _fit(self, x):
        """A few of DeBERTa's channels are far above the rest, so half of their size is moved into the weights."""
        largest = x.abs().amax(0)
        self.sizes = (largest.clamp(min=largest.mean() / 10) / self.weight.abs().amax(0)).sqrt()
        weight = (self.weight * self.sizes).contiguous()
        scales, zeros = weight.abs().amax(1).double() / 127, torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.quantized.linear_prepack(
            torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8), None
        )

    def __call__(self, x):
        if self.packed is None:
            self._fit(x / x.norm(dim=1, keepdim=True).clamp(min=1e-20))
        x = x / self.sizes
        spans = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True)).clamp(min=1e-20)
        return torch.ops.quantized.linear_dynamic(x.div_(spans), self.packed, True).mul_(spans)


class RoughLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, there, back):
        ctx.back = back
        return there(x)

    @staticmethod
    def backward(ctx, grad):
        return ctx.back(grad.contiguous()), None, None


class Network(nn.Module):
    def __init__(self, base_file):
        super().__init__()
        torch.backends.quantized.engine = "onednn"
        base = {name.removeprefix("deberta."): value for name, value in load_file(base_file).items()}
        self.embeddings = base.pop("embeddings.word_embeddings.weight")
        self.base = {name: value.float() for name, value in base.items()}
        self.rough = {}
        self.exact = False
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
            tables.append(table.view(-1, HEADS, WIDTH // HEADS).permute(1, 2, 0))
        return tables[0], tables[1].flip(-1)

    def _linear(self, name, x):
        weight, bias = self.base[f"{name}.weight"], self.base[f"{name}.bias"]
        rows = x.reshape(-1, x.shape[-1])
        if self.exact or not self.training or x.dim() == 2 or x.shape[1] == 1:
            out = F.linear(rows, weight, bias)
        else:
            out = RoughLinear.apply(rows, *self.rough.setdefault(name, (Rough(weight), Rough(weight.T)))).add_(bias)
        if f"{name}.down" in self.tuned:
            out = out.addmm_(rows @ self.tuned[f"{name}.down"].T, self.tuned[f"{name}.up"].T)
        return out.view(*x.shape[:-1], -1)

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
        scores = query @ key.mT + self._by_distance(query, keys) + self._by_distance(key, queries).mT
        weights = torch.add(padding, scores, alpha=1 / math.sqrt(3 * WIDTH // HEADS)).softmax(-1)
        mixed = (weights @ value).permute(1, 2, 0, 3).reshape(batch, length, WIDTH)
        if layer == LAYERS - 1:
            x, mixed = x[:, :1], mixed[:, :1]
        x = self._norm(f"{name}.attention.output.LayerNorm", x + self._linear(f"{name}.attention.output.dense", mixed))
        inner = F.gelu(self._linear(f"{name}.intermediate.dense", x))
        return self._norm(f"{name}.output.LayerNorm", x + self._linear(f"{name}.output.dense", inner))

    def forward(self, ids):
        """Logits for token ids, padded with 0."""
        padding = torch.where(ids == 0, -1e9, 0.0)[None, :, None, :]
        x = self._norm("embeddings.LayerNorm", self.embeddings[ids].float())
        for layer in range(LAYERS):
            if layer == FIRST_ADAPTED:
                x = F.dropout(x, 0.1, self.training)
            x = self._layer(layer, x, padding)
        pooled = F.gelu(self._linear("pooler.dense", x[:, 0]))
        return F.linear(pooled, self.tuned["head.weight"], self.tuned["head.bias"])
