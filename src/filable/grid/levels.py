"""The levels of each axis, as frozen dataclasses whose fields are the keys of their YAML files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

AXES = ("objective", "ablation", "corruption", "metric", "threshold", "variant", "seed")
CELL_AXES = ("objective", "ablation", "corruption", "variant", "seed")
NO_CORRUPTION = "none"

Run = Literal["keep", "ablate", "restore"]
Value = Literal["logit_diff", "kl", "prob"]


@dataclass(frozen=True, kw_only=True)
class Level:
    name: str
    source: str = ""

    # The fields that stores and locks of format 1 hashed. Any other is hashed only where it is not at its default,
    # so that a new field renames nothing.
    FIRST_KEYS: ClassVar[tuple[str, ...]] = ()

    @property
    def parameters(self) -> dict[str, Any]:
        """What can change a result: never the name or the citation."""
        own = ((key, getattr(self, key.name)) for key in fields(self) if key.name not in ("name", "source"))
        return {key.name: value for key, value in own if key.name in self.FIRST_KEYS or value != key.default}


@dataclass(frozen=True, kw_only=True)
class Ablation(Level):
    """What replaces a source's output: its mean over `pool`, taken on the prompts that it `reads`."""

    FIRST_KEYS = ("reads", "pool", "per_position")

    reads: Literal["nothing", "clean", "corrupt", "both"]
    pool: Literal["prompt", "batch", "split"] = "prompt"
    per_position: bool = True

    @property
    def reads_corruption(self) -> bool:
        return self.reads in ("corrupt", "both")

    @property
    def is_mean(self) -> bool:
        return self.pool != "prompt"

    @property
    def is_paired(self) -> bool:
        """Whether its values are the outputs on the paired prompt, position by position."""
        return self.reads == "corrupt" and self.per_position and not self.is_mean


@dataclass(frozen=True, kw_only=True)
class Objective(Level):
    """What is differentiated, and along which path.

    `path` is `intact` for one gradient at mask 0, `edges` for masks i/steps with i = 0…steps, and `inputs` for
    `steps` points between the corrupt and the clean embedding.
    """

    FIRST_KEYS = ("output", "contrast", "path", "steps", "excluded")

    output: Literal["logit", "prob", "logprob", "logit_exp"]
    contrast: Literal["answer", "difference", "mse"]
    path: Literal["intact", "edges", "inputs"] = "intact"
    steps: int | None = None
    excluded: str | None = None  # the reason why its cells never run

    @property
    def gradient(self) -> tuple[Any, ...]:
        """Objectives that agree in this give the same scores: a difference cancels the softmax's normaliser."""
        is_logit = (self.output, self.contrast) == ("logprob", "difference")
        return tuple((self.parameters | ({"output": "logit"} if is_logit else {})).items())

    def defined_for(self, ablation: Ablation) -> bool:
        """A path between two embeddings needs the paired corrupt prompt at its far end."""
        return self.path != "inputs" or ablation.is_paired


@dataclass(frozen=True, kw_only=True)
class Metric(Level):
    """`keep` ablates all but the circuit, `ablate` the circuit; `restore` patches it into the corrupt prompt."""

    run: Run
    value: Value


@dataclass(frozen=True, kw_only=True)
class Threshold(Level):
    tau: float


@dataclass(frozen=True, kw_only=True)
class TaskLevel(Level):
    """A variant or a corruption. Only its task reads `settings`; results depend on the prompts that come of them."""

    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Cell:
    """One ranking of edges. `corruption` is `none` for the ablations that read none."""

    objective: Objective
    ablation: Ablation
    corruption: str
    variant: str
    seed: int
