"""A model's tensors, read by name and checked against its config."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from filable.engine.weights import Weights
from filable.errors import InputError
from filable.models.checkpoint import Checkpoint
from filable.models.families import family
from filable.models.raw import Affine


class Tensors:
    """A checkpoint's tensors by name, with or without the prefix that the language-model class adds."""

    def __init__(self, loaders: dict[str, Callable[[], Tensor]], device: torch.device) -> None:
        prefixes = ("transformer.", "gpt_neox.", "model.")
        self.loaders = {
            name.split(".", 1)[1] if name.startswith(prefixes) else name: load for name, load in loaders.items()
        }
        self.device = device

    def __contains__(self, name: str) -> bool:
        return name in self.loaders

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

    def unembedding(self, name: str, embedding: Tensor, tied: bool) -> Affine:
        if tied and f"{name}.weight" not in self.loaders:
            return Affine(embedding, embedding.new_zeros(len(embedding)))
        stored = self.affine(name, *embedding.shape, biased=False)
        if tied and not torch.equal(stored.weight, embedding):  # transformers 4 would use the one, and 5 the other
            raise InputError(
                f"the model's {name + '.weight'!r} differs from its embedding, and its config.json ties the two. "
                "Set tie_word_embeddings to false there if that tensor is meant, or else remove it"
            )
        return stored

    def joined(self, *maps: Affine) -> Affine:
        return Affine(torch.cat([each.weight for each in maps]), torch.cat([each.bias for each in maps]))


def load_weights(checkpoint: Checkpoint, device: torch.device, precision: str) -> Weights:
    shape = checkpoint.architecture
    with open_tensors(checkpoint.weight_files, device) as tensors:
        return Weights(shape, family(shape.family).read(shape, tensors), precision)


@contextmanager
def open_tensors(files: Sequence[Path], device: torch.device) -> Iterator[Tensors]:
    with ExitStack() as stack:
        loaders: dict[str, Callable[[], Tensor]] = {}
        for path in files:
            try:
                file = stack.enter_context(safe_open(path, "pt"))
            except SafetensorError as error:
                raise InputError(f"{path} is damaged: {error}") from None
            loaders |= {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118 - not a dict
        yield Tensors(loaders, device)
