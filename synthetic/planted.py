"""Small GPT-2 checkpoints whose weights are written by hand, so that the circuit for IOI is known.

A mechanism is two heads. The counter attends evenly to every token, and adds up the names. The mover's query is minus
that sum, so it attends most to the name that occurs least, and copies it to the logits. That takes five edges.
A decoy attends to the names and writes as much as the mover does, but where nothing reads. All other weights are noise.

    python -m synthetic.planted FOLDER [MECHANISMS]
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from synthetic.prompts import task_config

MECHANISMS = (("a0.h1", "a2.h2"), ("a1.h0", "a3.h3"))  # each a counter and its mover
DECOYS = ("a1.h2", "a2.h0", "a3.h1")
N_LAYERS, N_HEADS, D_HEAD, WIDTH, D_MLP, CONTEXT = 4, 4, 16, 64, 16, 32
NOISE = 0.002
GAIN = 100.0  # with an epsilon of its square, a layer norm is linear
BOS = "<|endoftext|>"


def edges_of(counter: str, mover: str) -> list[str]:
    inputs = (f"input->{counter}<v>", f"{counter}->{mover}<q>", f"input->{mover}<k>", f"input->{mover}<v>")
    return [*inputs, f"{mover}->logits"]


def save_planted(folder: Path, n_mechanisms: int = 1, without: tuple[str, ...] = ()) -> Path:
    """The heads `without` are left as noise."""
    folder.mkdir(parents=True, exist_ok=True)
    task = task_config("task=ioi")
    vocabulary = _save_tokenizer(folder, task)
    names = [vocabulary[f"Ġ{name}"] for name in task["words"]["names"]]
    rng, n = np.random.default_rng(0), len(names)

    # Directions of the residual stream, each with a mean of zero, so that a layer norm leaves them alone.
    basis = np.linalg.qr(np.column_stack([np.ones(WIDTH), rng.normal(size=(WIDTH, WIDTH - 1))]))[0][:, 1:].T
    (is_name,), identity, output, unread, *sums = np.split(basis[: 1 + 5 * n], 1 + n * np.arange(5))

    def noise(*shape: int) -> np.ndarray:
        return NOISE * rng.normal(size=shape)

    weights = {"wte.weight": noise(len(vocabulary), WIDTH), "wpe.weight": noise(CONTEXT, WIDTH)}
    weights["lm_head.weight"] = noise(len(vocabulary), WIDTH)
    weights["wte.weight"][names] += identity + is_name
    weights["lm_head.weight"][names] += output
    shapes = {
        "attn.c_attn": (WIDTH, 3 * WIDTH),
        "attn.c_proj": (WIDTH, WIDTH),
        "mlp.c_fc": (WIDTH, D_MLP),
        "mlp.c_proj": (D_MLP, WIDTH),
    }
    for layer in range(N_LAYERS):
        for name, shape in shapes.items():
            weights |= {f"h.{layer}.{name}.weight": noise(*shape), f"h.{layer}.{name}.bias": np.zeros(shape[1])}
    for norm in ["ln_f", *(f"h.{layer}.ln_{which}" for layer in range(N_LAYERS) for which in (1, 2))]:
        weights |= {f"{norm}.weight": np.full(WIDTH, GAIN), f"{norm}.bias": np.zeros(WIDTH)}

    def plant(head: str, writes: np.ndarray, seeks_names: bool = False, avoids: np.ndarray | None = None) -> None:
        layer, number = map(int, re.findall(r"\d+", head))
        qkv, bias = (weights[f"h.{layer}.attn.c_attn.{part}"] for part in ("weight", "bias"))
        query, key, value = (part * WIDTH + number * D_HEAD for part in range(3))
        if head in without:
            return
        qkv[:, value : value + n] += identity.T
        weights[f"h.{layer}.attn.c_proj.weight"][query : query + n] += writes
        if seeks_names:
            qkv[:, key + n] += is_name
            bias[query + n] = 10 * D_HEAD**0.5
        if avoids is not None:
            qkv[:, key : key + n] += identity.T
            qkv[:, query : query + n] -= 2.5 * D_HEAD**0.5 * avoids.T

    for (counter, mover), total in zip(MECHANISMS[:n_mechanisms], sums, strict=False):
        plant(counter, 15 * total)  # a prompt has 15 tokens, so that each occurrence counts about 1
        plant(mover, 8 * output, seeks_names=True, avoids=total)
    for decoy in DECOYS:
        plant(decoy, 8 * unread, seeks_names=True)

    save_file(
        {name: np.ascontiguousarray(each, np.float32) for name, each in weights.items()}, folder / "model.safetensors"
    )
    config = {"model_type": "gpt2", "n_layer": N_LAYERS, "n_head": N_HEADS, "n_embd": WIDTH, "n_inner": D_MLP}
    config |= {"vocab_size": len(vocabulary), "n_positions": CONTEXT, "bos_token_id": 0, "eos_token_id": 0}
    config |= {"layer_norm_epsilon": GAIN**2, "tie_word_embeddings": False}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def _save_tokenizer(folder: Path, task: dict) -> dict[str, int]:
    """One token for each word of the task."""
    texts = [re.sub(r" \{\w+\}", "", template) for template in task["templates"]]
    texts += [f" {word}" for words in task["words"].values() for word in words]
    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = sorted({word for text in texts for word, _ in split.pre_tokenize_str(text)})
    vocabulary = {word: index for index, word in enumerate([BOS, "<unk>", *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = split, decoders.ByteLevel()
    tokenizer.add_special_tokens([BOS])
    tokenizer.save(str(folder / "tokenizer.json"))
    return vocabulary


if __name__ == "__main__":
    save_planted(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
