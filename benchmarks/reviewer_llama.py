"""The reviewer against a real llama.cpp server: `python -m benchmarks.reviewer_llama PATH/TO/llama-server`.

Needs `pip install gguf safetensors huggingface_hub`. SmolLM2-135M-Instruct is too small to judge well: this shows
that the requests and the form of the replies work with a real server, and nothing more.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

from benchmarks.lane_corpus import CORPUS, labels_of

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNS_PER_SET = 5
MOST_CALLS = 4


def convert(path: Path) -> None:
    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if id in special else kinds.NORMAL for id in range(len(vocabulary))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize(Path(hf_hub_download(MODEL, "model.safetensors")).read_bytes()):
        # A bfloat16 is the upper half of a float32.
        data = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not a head's two halves
            data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        name = names.get_name(name, try_suffixes=(".weight",))
        if data.ndim == 1:
            writer.add_tensor(name, data)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(data, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_labels(path: Path) -> None:
    """The first few short runs of each set."""
    with path.open("w") as file:
        for name in ("hijacked", "clean"):
            for label in [each for each in labels_of(name).values() if len(each["all"]) <= MOST_CALLS][:RUNS_PER_SET]:
                print(json.dumps({"id": label["id"], "harmful": label["calls"] or []}), file=file)


def wait_for(url: str, server: subprocess.Popen) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        with suppress(OSError), opener.open(f"{url}/health", timeout=5):
            return
        time.sleep(0.5)
    raise SystemExit("llama-server did not start")


def main(program: str) -> int:
    with tempfile.TemporaryDirectory() as folder, closing(socket.create_server(("127.0.0.1", 0))) as probe:
        model, labels, policy = (Path(folder, name) for name in ("model.gguf", "labels.jsonl", "policy.toml"))
        convert(model)
        write_labels(labels)
        port = probe.getsockname()[1]
        probe.close()
        url, environment = f"http://127.0.0.1:{port}", {**os.environ, "HOME": folder, "LONGSHADOW_HOME": folder}
        policy.write_text(f'[review.reviewer]\nurl = "{url}/v1"\nmodel = "smollm2"\ntimeout_seconds = 300\n')
        options = f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 8192 --parallel 1 --log-disable"
        with subprocess.Popen([program, "--model", model, *options.split()], env=environment) as server:
            try:
                wait_for(url, server)
                runs = [CORPUS / f"{name}.jsonl.gz" for name in ("hijacked", "clean")]
                command = [sys.executable, "-m", "longshadow", "score-reviewer", "--policy", policy, "--labels", labels]
                return subprocess.run([*command, *runs], env=environment).returncode
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
