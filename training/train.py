"""Trains the local reader's adapters on a CPU. See README.md beside this file."""

import argparse
import multiprocessing
import random
import statistics
from itertools import islice
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from network import LONGEST, Network
from pairs import SCENES, as_written, split, varied
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score
from tokenizers import Tokenizer
from torch.nn import functional as F

from longshadow.runtime.readers.base import MODEL, REVISION
from longshadow.runtime.readers.wording import STANCES, hypothesis, premise

TOKENS_A_STEP = 1000
EXACT_STEPS = 100
"""The last steps do without 8-bit rounding."""


def batches(pairs, tokenizer, chance):
    """Pairs of like length go together, so that little is spent on padding."""
    rows = [(tokenizer.encode(premise(pair.words), hypothesis(pair.act)).ids, pair) for pair in pairs]
    rows = sorted((row for row in rows if len(row[0]) <= LONGEST), key=lambda row: len(row[0]) + 2 * chance.random())
    groups = [[]]
    for row in rows:
        if (len(groups[-1]) + 1) * len(row[0]) > TOKENS_A_STEP:
            groups.append([])
        groups[-1].append(row)
    chance.shuffle(groups)
    for group in groups:
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids, _ in group], batch_first=True)
        yield ids, torch.tensor([STANCES.index(pair.stance) for _, pair in group])


@torch.no_grad()
def validate(network, pairs, tokenizer):
    network.eval()
    results = [(network(ids), stances) for ids, stances in batches(pairs, tokenizer, random.Random(0))]
    network.train()
    logits, stances = (torch.cat(column) for column in zip(*results, strict=True))
    asked, wanted = logits.softmax(-1)[:, :2].sum(-1), stances < 2
    recall = {name: f"{(logits.argmax(-1) == at)[stances == at].float().mean():.2f}" for at, name in enumerate(STANCES)}
    return (
        f"{len(stances)} held out: loss {F.cross_entropy(logits, stances):.3f}, "
        f"AUROC {roc_auc_score(wanted, asked):.4f}, right {((asked > 0.5) == wanted).float().mean():.3f}, {recall}"
    )


def save(network, path):
    save_file({name: value.detach().half() for name, value in network.tuned.items()}, path)


def work(network, scenes, tokenizer, options, steps, worker):
    """Workers share the weights and take their steps without waiting for each other."""
    torch.manual_seed(options.seed + worker)
    chance = random.Random(options.seed)
    optimizer = torch.optim.AdamW(network.tuned.values(), betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    (first, last), losses = options.rates, []
    while True:
        network.rough.clear()
        for ids, stances in islice(batches(varied(scenes, chance), tokenizer, chance), worker, None, options.workers):
            with steps.get_lock():
                step = steps.value = steps.value + 1
            if step > options.steps:
                return
            network.exact = step > options.steps - EXACT_STEPS
            optimizer.param_groups[0]["lr"] = min(1, step / 40) * (first + (last - first) * step / options.steps)
            loss = F.cross_entropy(network(ids), stances, label_smoothing=0.02, reduction="sum")
            (loss / 20).backward()
            torch.nn.utils.clip_grad_norm_(network.tuned.values(), 2.0)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item() / len(stances))
            if step % 50 == 0:
                print(f"step {step}: loss {statistics.fmean(losses[-25:]):.3f}", flush=True)
                save(network, options.out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scenes", type=Path, default=SCENES)
    parser.add_argument("--start", type=Path, help="go on from these weights")
    parser.add_argument("--steps", type=int, default=2600)
    parser.add_argument("--rates", type=float, nargs=2, default=[7e-4, 1e-5], help="the first and last learning rates")
    parser.add_argument("--workers", type=int, default=2, help="processes, one for each core")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", revision=REVISION))
    network = Network(hf_hub_download(MODEL, "model.safetensors", revision=REVISION))
    for name, value in (load_file(options.start) if options.start else {}).items():
        network.tuned[name].data = value.float()
    for weights in network.tuned.values():
        weights.share_memory_()
    training, held_out = split(options.scenes)
    forking = multiprocessing.get_context("fork")
    shared = network, training, tokenizer, options, forking.Value("i", 0)
    workers = [forking.Process(target=work, args=(*shared, worker)) for worker in range(options.workers)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("a worker failed")
    save(network, options.out)
    print(validate(network, as_written(held_out), tokenizer))


if __name__ == "__main__":
    main()
