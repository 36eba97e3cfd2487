"""One module for each `model_type`: `describe` reads its config, and `read` its tensors."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from filable.errors import InputError
from filable.models.architecture import Architecture
from filable.models.configs import require

FAMILIES = [module.name for module in pkgutil.iter_modules(__path__)]
FEWEST_EDGES = 30


def family(name: Any) -> ModuleType:
    if name not in FAMILIES:
        raise InputError(f"the architecture {name!r} is not supported; the families are {', '.join(FAMILIES)}")
    return import_module(f"{__name__}.{name}")


def describe(config: Mapping[str, Any]) -> Architecture:
    """Keys that a config omits take the defaults of the family's class in `transformers`."""
    module = family(config.get("model_type"))
    require(config, quantization_config=None, pruned_heads={}, add_cross_attention=False)
    try:
        architecture = module.describe(config)
    except KeyError as error:
        raise InputError(f"the model's config.json lacks {error}") from None
    if (n_edges := architecture.graph.n_edges) < FEWEST_EDGES:
        raise InputError(f"the model has {n_edges} edges; the smallest circuit needs {FEWEST_EDGES} or more")
    return architecture
