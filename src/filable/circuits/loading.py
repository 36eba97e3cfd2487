"""Where each family keeps its tensors in a Hugging Face safetensors file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from filable.circuits.architecture import Architecture
from filable.circuits.weights import Affine, RawLayer, RawModel, Weights
from filable.errors import InputError


class Tensors:
    """A checkpoint's tensors by name, with or without the prefix that the language-model class adds."""

    def __init__(self, loaders: dict[str, Callable[[], Tensor]], device: torch.device) -> None:
        prefixes = ("transformer.", "gpt_neox.", "model.")
        self.loaders = {
            name.split(".", 1)[1] if name.startswith(prefixes) else name: load for name, load in loaders.items()
        }
        self.device = device

    def get(self, name: str, *shape: int) -> Tensor:
        if name not in self.loaders:
            raise InputError(f"the model's weights lack the tensor {name!r}")
        tensor = self.loaders[name]()
        if tensor.shape != shape or not tensor.is_floating_point():
            raise InputError(
                f"the model's tensor {name!r} is {tensor.dtype} {list(tensor.shape)}, "
                f"where its config.json implies floats of shape {list(shape)}"
            )
        return tensor.to(self.device, torch.float32)

    def affine(self, name: str, *shape: int, transposed: bool = False, biased: bool = True) -> Affine:
        weight = self.get(f"{name}.weight", *shape[::-1]).T if transposed else self.get(f"{name}.weight", *shape)
        if biased:
            return Affine(weight, self.get(f"{name}.bias", shape[0]))
        if f"{name}.bias" in self.loaders and self.get(f"{name}.bias", shape[0]).any():
            raise InputError(
                f"the model's weights hold {name + '.bias'!r}, and by its config.json there is no such bias. "
                "Set attention_bias or mlp_bias there if the model was trained with it, or else remove the tensor"
            )
        return Affine(weight, weight.new_zeros(shape[0]))

    def unembedding(self, name: str, embedding: Tensor, tied: bool) -> Tensor:
        if tied and f"{name}.weight" not in self.loaders:
            return embedding
        stored = self.affine(name, *embedding.shape, biased=False).weight
        if tied and not torch.equal(stored, embedding):  # transformers 4 would use the one, and 5 the other
            raise InputError(
                f"the model's {name + '.weight'!r} differs from its embedding, and its config.json ties the two. "
                "Set tie_word_embeddings to false there if that tensor is meant, or else remove it"
            )
        return stored


def load_weights(architecture: Architecture, files: Sequence[Path], device: torch.device, precision: str) -> Weights:
    with _open(files, device) as tensors:
        read_layer, (tokens, positions, final_norm, unembedding) = LAYOUTS[architecture.family]
        width, n_vocab = architecture.d_model, architecture.n_vocab
        embedding = tensors.get(f"{tokens}.weight", n_vocab, width)
        raw = RawModel(
            tokens=embedding,
            positions=tensors.get(f"{positions}.weight", architecture.n_context, width) if positions else None,
            layers=(read_layer(architecture, tensors, index) for index in range(architecture.n_layers)),
            final_norm=tensors.affine(final_norm, width, biased=not architecture.rms_norm),
            unembedding=tensors.unembedding(unembedding, embedding, architecture.tied_embeddings),
        )
        return Weights(architecture, raw, precision)


@contextmanager
def _open(files: Sequence[Path], device: torch.device) -> Iterator[Tensors]:
    with ExitStack() as stack:
        loaders: dict[str, Callable[[], Tensor]] = {}
        for path in files:
            try:
                file = stack.enter_context(safe_open(path, "pt"))
            except SafetensorError as error:
                raise InputError(f"{path} is damaged: {error}") from None
            loaders |= {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118 - not a dict
        yield Tensors(loaders, device)


def _gpt2_layer(shape: Architecture, tensors: Tensors, index: int) -> RawLayer:
    at, width = f"h.{index}", shape.d_model
    return RawLayer(
        attention_norm=tensors.affine(f"{at}.ln_1", width),
        qkv=tensors.affine(f"{at}.attn.c_attn", 3 * width, width, transposed=True),
        out=tensors.affine(f"{at}.attn.c_proj", width, width, transposed=True),
        mlp_norm=tensors.affine(f"{at}.ln_2", width),
        up=tensors.affine(f"{at}.mlp.c_fc", shape.d_mlp, width, transposed=True),
        down=tensors.affine(f"{at}.mlp.c_proj", width, shape.d_mlp, transposed=True),
    )


def _gpt_neox_layer(shape: Architecture, tensors: Tensors, index: int) -> RawLayer:
    at, width = f"layers.{index}", shape.d_model

    def by_slot(by_head: Tensor) -> Tensor:
        return by_head.unflatten(0, (shape.n_heads, 3, -1)).transpose(0, 1).flatten(0, 2)

    qkv = tensors.affine(f"{at}.attention.query_key_value", 3 * width, width, biased=shape.attention_bias)
    return RawLayer(
        attention_norm=tensors.affine(f"{at}.input_layernorm", width),
        qkv=Affine(by_slot(qkv.weight), by_slot(qkv.bias)),
        out=tensors.affine(f"{at}.attention.dense", width, width, biased=shape.attention_bias),
        mlp_norm=tensors.affine(f"{at}.post_attention_layernorm", width),
        up=tensors.affine(f"{at}.mlp.dense_h_to_4h", shape.d_mlp, width),
        down=tensors.affine(f"{at}.mlp.dense_4h_to_h", width, shape.d_mlp),
    )


def _llama_layer(shape: Architecture, tensors: Tensors, index: int) -> RawLayer:
    at, width = f"layers.{index}", shape.d_model
    norm, attention, mlp = (
        partial(tensors.affine, biased=biased) for biased in (False, shape.attention_bias, shape.mlp_bias)
    )

    def projection(slot: str, n_heads: int) -> Affine:
        """A key or value head that a group shares is repeated, as each query head has inputs of its own."""
        shared = attention(f"{at}.self_attn.{slot}_proj", n_heads * shape.d_head, width)
        weight, bias = (
            tensor.unflatten(0, (n_heads, -1)).repeat_interleave(shape.n_heads // n_heads, 0).flatten(0, 1)
            for tensor in (shared.weight, shared.bias)
        )
        return Affine(weight, bias)

    def joined(*maps: Affine) -> Affine:
        return Affine(torch.cat([each.weight for each in maps]), torch.cat([each.bias for each in maps]))

    return RawLayer(
        attention_norm=norm(f"{at}.input_layernorm", width),
        qkv=joined(projection("q", shape.n_heads), *(projection(slot, shape.n_kv_heads) for slot in "kv")),
        out=attention(f"{at}.self_attn.o_proj", width, shape.n_heads * shape.d_head),
        mlp_norm=norm(f"{at}.post_attention_layernorm", width),
        up=joined(*(mlp(f"{at}.mlp.{name}_proj", shape.d_mlp, width) for name in ("gate", "up"))),
        down=mlp(f"{at}.mlp.down_proj", width, shape.d_mlp),
    )


# A family's layer reader, and its names for the token embedding, position embedding, final norm and unembedding.
LAYOUTS = {
    "gpt2": (_gpt2_layer, ("wte", "wpe", "ln_f", "lm_head")),
    "gpt_neox": (_gpt_neox_layer, ("embed_in", "", "final_layer_norm", "embed_out")),
    "llama": (_llama_layer, ("embed_tokens", "", "norm", "lm_head")),
}
