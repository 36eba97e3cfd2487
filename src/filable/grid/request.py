"""What the user asks for, checked and free of Hydra's types."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from filable.circuits.checkpoint import Checkpoint
from filable.circuits.settings import EngineSettings
from filable.errors import InputError
from filable.grid.levels import Ablation, Level, Metric, Objective, TaskLevel, Threshold
from filable.tasks.task import Task

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Request:
    study: str
    config: Mapping[str, Any]
    checkpoint: Checkpoint
    task: Task
    settings: EngineSettings
    objectives: Sequence[Objective]
    ablations: Sequence[Ablation]
    corruptions: Sequence[TaskLevel]
    metrics: Sequence[Metric]
    thresholds: Sequence[Threshold]
    variants: Sequence[TaskLevel]
    seeds: Sequence[int]
    store: Path
    dry_run: bool
    sample: int | None
    sample_seed: int
    count_duplicates: bool

    @property
    def levels(self) -> dict[str, Sequence[Level]]:
        return {
            "objective": self.objectives,
            "ablation": self.ablations,
            "corruption": self.corruptions,
            "metric": self.metrics,
            "threshold": self.thresholds,
            "variant": self.variants,
        }


@cache
def adapter(kind: type[T]) -> TypeAdapter[T]:
    return TypeAdapter(kind)


def check_keys(values: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    for key in values:
        if key not in known:
            raise InputError(f"{where} has the unknown key {key!r}; its keys are {', '.join(known)}")


def parse(kind: type[T], values: Mapping[str, Any], where: str) -> T:
    """A dataclass from a config node, or a message that names the key at fault."""
    check_keys(values, [field.name for field in fields(kind)], where)  # type: ignore[arg-type]
    try:
        parsed = adapter(kind).validate_json(json.dumps(values), strict=True)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        key = fault["loc"][0]
        if fault["type"] == "missing":
            raise InputError(f"{where} lacks the key {key!r}") from None
        raise InputError(f"{where} has {key}={fault['input']!r}: {fault['msg'].lower()}") from None
    if reason := _fault(parsed):
        raise InputError(f"{where}: {reason}")
    return parsed


def _fault(value: object) -> str | None:
    """What is wrong with values that each have the right type."""
    match value:
        case Threshold(tau=tau) if not 0 <= tau < 1:
            return f"tau must be at least 0 and below 1, and is {tau}"
        case Objective(path="intact", steps=int()):
            return "steps needs path: edges or path: inputs"
        case Objective(path="edges" | "inputs", steps=steps) if steps is None or steps < 1:
            return f"steps must be 1 or more, and is {steps}"
        case Objective(contrast="mse", excluded=None | ""):
            return "contrast: mse cannot be run, so it needs a reason under excluded"
        case Ablation(reads="clean" | "both", pool="prompt" | "batch"):
            return "an ablation that reads the clean prompts needs pool: split"
        case Ablation(reads="nothing", pool="batch" | "split"):
            return "an ablation that reads nothing has no pool"
        case Ablation(pool="prompt", per_position=False):
            return "per_position: false needs a mean: pool: batch or pool: split"
    return None
