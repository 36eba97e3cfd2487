"""Which settings each engine can run. Nothing here imports torch."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import get_args, get_type_hints

from filable.circuits.architecture import Architecture
from filable.circuits.settings import EngineSettings
from filable.errors import InputError
from filable.grid.levels import Ablation, Cell
from filable.tasks.prompts import PromptSet

AUTO_CIRCUIT_TYPES = {
    ("corrupt", "prompt", True): "RESAMPLE",
    ("clean", "split", True): "TOKENWISE_MEAN_CLEAN",
    ("corrupt", "split", True): "TOKENWISE_MEAN_CORRUPT",
    ("both", "split", True): "TOKENWISE_MEAN_CLEAN_AND_CORRUPT",
    ("corrupt", "batch", True): "BATCH_TOKENWISE_MEAN",
    ("corrupt", "batch", False): "BATCH_ALL_TOK_MEAN",
}


def auto_circuit_ablation(ablation: Ablation) -> str:
    """The name of its `AblationType`."""
    if ablation.reads == "nothing":
        return "ZERO"
    if name := AUTO_CIRCUIT_TYPES.get((ablation.reads, ablation.pool, ablation.per_position)):
        return name
    raise InputError(f"auto-circuit has no ablation={ablation.name}; use engine=native")


def check_runnable(
    architecture: Architecture, prompts: PromptSet, cells: Sequence[Cell], settings: EngineSettings
) -> None:
    """Refuse settings that cannot work, on any machine."""
    for key, label in (("name", "engine.name"), ("precision", "precision")):
        allowed = get_args(get_type_hints(EngineSettings)[key])
        if getattr(settings, key) not in allowed:
            raise InputError(f"{label}={getattr(settings, key)} is unknown; use one of {', '.join(allowed)}")
    if settings.chunk_tokens is not None and not (isinstance(settings.chunk_tokens, int) and settings.chunk_tokens > 0):
        raise InputError(f"engine.chunk_tokens={settings.chunk_tokens} must be a whole number above 0")
    kind, _, number = str(settings.device).partition(":")
    if settings.device not in ("auto", "cpu", "cuda") and not (kind == "cuda" and number.isdigit()):
        raise InputError(f"device={settings.device} is not supported; use auto, cpu, cuda or cuda:N")
    if settings.name == "native":
        return
    if not find_spec("auto_circuit"):
        raise InputError("engine=auto_circuit needs the extra: in the checkout, run pip install '.[auto-circuit]'")
    if settings.precision != "fp32":
        raise InputError("engine=auto_circuit runs in precision=fp32 only")
    if not prompts.has_bos:
        raise InputError("engine=auto_circuit pads with BOS, and this model has none; use engine=native")
    if architecture.rotary and architecture.rotary.factor != 1:
        raise InputError("engine=auto_circuit does not run models with scaled rotary positions; use engine=native")
    mixed = prompts.means == "by_length" and len(prompts.lengths) > 1
    for cell in cells:
        if cell.objective.path == "inputs":
            raise InputError(f"auto-circuit has no objective={cell.objective.name}; use engine=native")
        ablation = cell.ablation
        auto_circuit_ablation(ablation)
        if mixed and ablation.is_mean and not prompts.exclusion(ablation):
            raise InputError(
                f"the prompts differ in length, and auto-circuit can take ablation={ablation.name} only over padded "
                "prompts; set task.means=padded, or use engine=native"
            )
