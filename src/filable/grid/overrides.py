"""From a composed config and its command-line overrides to a Request.

An axis takes its levels from the override that names it; failing that, a multirun takes the study's and a single run
the one in the config. An override such as `objective.steps=4` reaches each chosen level that has the key.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, QuotedString
from omegaconf import DictConfig, OmegaConf

from filable.circuits.checkpoint import Checkpoint
from filable.circuits.settings import EngineSettings
from filable.errors import InputError
from filable.grid.catalog import Catalog, unknown_level
from filable.grid.conf import CONF
from filable.grid.levels import AXES, NO_CORRUPTION, Ablation, Level, Metric, Objective, TaskLevel, Threshold
from filable.grid.request import Request, check_keys, parse
from filable.tasks.load import load_task
from filable.tasks.settings import checked
from filable.tasks.task import Axis, Task

L = TypeVar("L", bound=Level)

GROUPS = ("study", "model", "task", "engine", "claim_map")
TASK_AXES = ("variant", "corruption")
MAX_LEVELS = 1000


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    source: str = ""


@dataclass(frozen=True, kw_only=True)
class Options:
    device: str
    precision: str
    store: str
    dry_run: bool
    sample: int | None
    sample_seed: int


OPTIONS = tuple(Options.__annotations__)


def parse_overrides(hydra: DictConfig) -> list[Override]:
    return OverridesParser.create().parse_overrides(cast(list, OmegaConf.to_container(hydra.overrides.task)))


def axis_of(override: Override) -> str | None:
    """The axis whose levels, or whose levels' parameters, an override sets."""
    head = override.key_or_group.partition(".")[0]
    return head if head in AXES else None


def read_request(config: DictConfig, hydra: DictConfig, multirun: bool) -> Request:
    overrides = parse_overrides(hydra)
    for override in overrides:
        _check_override(override)
    resolved = _plain(OmegaConf.masked_copy(config, [str(key) for key in config if key not in ("hydra", "job")]))
    check_keys(resolved, (*AXES, *GROUPS, *OPTIONS), "the config")
    catalog = Catalog(hydra)
    for group in GROUPS:
        if not isinstance(resolved.get(group), dict):
            raise InputError(f"the config has no {group}")
        catalog.check_unambiguous(f"{group}/{hydra.runtime.choices[group]}")
    check_keys(resolved["study"], (*AXES, "count_duplicates"), "the study")
    if multirun:
        resolved["study"] |= _pinned(catalog, hydra.runtime.choices, resolved, overrides)

    options = parse(Options, {key: resolved[key] for key in OPTIONS if key in resolved}, "the config")
    if options.sample is not None and not multirun:
        raise InputError("sample draws cells of a grid, so it needs -m")
    if options.sample is not None and options.sample < 1:
        raise InputError(f"sample is a number of cells from 1 up, and is {options.sample}")
    engine = resolved["engine"] | {"precision": options.precision, "device": options.device}
    settings = parse(EngineSettings, engine, "the engine")
    is_named = any(override.key_or_group == "model.name" for override in overrides)
    if is_named:
        resolved["model"]["source"] = ""  # the citation was another model's
    model = parse(Model, resolved["model"], "the model").name
    folder = Path(model).expanduser()
    if folder.is_dir() and not is_named and model in (OmegaConf.load(f).name for f in CONF.glob("model/*.yaml")):
        raise InputError(
            f"the folder {model} here would be audited in place of the hub's model of that name: "
            f"say model.name=./{model} to mean the folder, or run from elsewhere"
        )
    checkpoint = Checkpoint(str(folder.resolve()) if folder.is_dir() else model)
    task = load_task(resolved["task"], checkpoint)

    axes = _Axes(config, resolved, hydra.runtime.choices, overrides, catalog, multirun)
    seeds = axes.seeds()
    task.check_seeds(seeds)
    return Request(
        study=hydra.runtime.choices["study"],
        config=resolved,
        checkpoint=checkpoint,
        task=task,
        settings=settings,
        objectives=axes.levels("objective", Objective),
        ablations=axes.levels("ablation", Ablation),
        corruptions=axes.task_levels("corruption", task, task.corruptions),
        metrics=axes.levels("metric", Metric),
        thresholds=axes.levels("threshold", Threshold),
        variants=axes.task_levels("variant", task, task.variants),
        seeds=seeds,
        store=Path(options.store).expanduser().resolve(),
        dry_run=options.dry_run,
        sample=options.sample,
        sample_seed=options.sample_seed,
        count_duplicates=checked(resolved["study"].get("count_duplicates", False), bool, "study.count_duplicates"),
    )


def _pinned(
    catalog: Catalog, choices: Mapping[str, Any], resolved: Mapping[str, Any], overrides: list[Override]
) -> dict[str, list[Any]]:
    """The levels that a file fixes in Hydra's usual way. For each axis, the file that has the last word decides."""
    pinned: dict[str, list[Any]] = {}
    decided = {override.key_or_group.removeprefix("study.") for override in overrides}
    overlays = [group for group in choices if group not in (*AXES, *GROUPS) and not re.search("^hydra/|@", group)]
    for group in (*overlays, "study"):
        for path, own, options in catalog.settings(f"{group}/{choices[group]}"):
            listed = own.get("study") or {}
            for axis in set(AXES) - decided:
                if axis in options or (axis == "seed" and axis in own):
                    level = resolved["seed"] if axis == "seed" else choices[axis]
                    if axis not in listed:
                        pinned[axis] = level if isinstance(level, list) else [level]
                    elif listed[axis] not in (level, [level]):
                        raise InputError(
                            f"{path}.yaml pins {axis} to {level}, and also lists it under `study:`: keep one"
                        )
                    decided.add(axis)
            decided |= set(listed)
    return pinned


def _check_override(override: Override) -> None:
    key, line = override.key_or_group, override.input_line
    if key not in AXES:
        if override.is_sweep_override():
            raise InputError(
                f"{line}: only the axes can be swept ({', '.join(AXES)}). Run one sweep for each {key}; "
                "they share the store"
            )
        if (axis := axis_of(override)) in TASK_AXES:
            raise InputError(f"{line}: a {axis} belongs to its task, so set task.{axis}s.LEVEL.KEY")
    elif override.is_delete() or override.is_interval_sweep() or override.package:
        raise InputError(f"{line}: name one level or more, as in {key}=a,b")


@dataclass(frozen=True)
class _Axes:
    config: DictConfig
    resolved: Mapping[str, Any]
    choices: Mapping[str, Any]
    overrides: list[Override]
    catalog: Catalog
    multirun: bool

    def seeds(self) -> list[int]:
        seeds = self._chosen("seed", [], self.resolved["seed"])
        for seed in seeds:
            if type(seed) is not int or not 0 <= seed < 2**63:
                raise InputError(f"a seed is a whole number from 0 up, and {seed!r} is not; for several, seed=0,1")
        return seeds

    def levels(self, axis: str, kind: type[L]) -> list[L]:
        names = self._chosen(axis, self.catalog.names(axis), self.choices[axis])
        changes = self._changes(axis)
        levels: list[L] = []
        for name in map(str, names):
            values, where = self._load(axis, name), f"the {axis} {name}"
            if "name" in values:
                raise InputError(f"{where} has the key 'name', but a level is named by its file")
            values |= {key: value for key, value in changes.items() if key != "steps" or values.get(key) is not None}
            level = parse(kind, values | {"name": name}, where)
            for other in levels:
                if other.parameters == level.parameters:
                    raise InputError(f"the {axis}s {other.name} and {name} are equal, so one choice would count twice")
            levels.append(level)
        return levels

    def task_levels(self, axis: Axis, task: Task, own: Mapping[str, TaskLevel]) -> list[TaskLevel]:
        files = self.catalog.names(axis)
        known = list(own)
        for name in sorted(set(files) - set(own)):
            with suppress(InputError):  # another task's, unless it is named below
                known.append(task.level(axis, name, self._load(axis, name)).name)
        levels = []
        for name in map(str, self._chosen(axis, known, self.choices.get(axis) or known[0], unlisted=list(own))):
            if name in own:
                self.catalog.check_unambiguous(f"{axis}/{name}")
                levels.append(own[name])
            elif name in files:
                levels.append(task.level(axis, name, self._load(axis, name)))
            elif (axis, name) != ("corruption", NO_CORRUPTION):
                raise unknown_level(axis, name, known)
        return levels

    def _chosen(self, axis: str, known: list[str], single: Any, unlisted: Iterable[Any] = ()) -> list[Any]:
        override = next((each for each in reversed(self.overrides) if each.key_or_group == axis), None)
        if override and isinstance(glob := override.value(), Glob):
            chosen = glob.filter(known)
        elif override and override.is_sweep_override():
            values = islice(override.sweep_iterator(), MAX_LEVELS + 1)
            chosen = [value.text if isinstance(value, QuotedString) else value for value in values]
        elif override or not self.multirun:
            chosen = [single]
        else:
            chosen = self._listed(axis, list(unlisted) or [single])
        if not chosen:
            raise InputError(f"{override.input_line if override else 'the study'} gives no {axis}")
        if len(chosen) > MAX_LEVELS:
            raise InputError(f"an axis may have {MAX_LEVELS:,} levels, and {axis} has more")
        if repeated := [name for name, count in Counter(map(str, chosen)).items() if count > 1]:
            raise InputError(f"the {axis} {repeated[0]} is named twice, so one choice would count twice")
        return chosen

    def _listed(self, axis: str, default: list[Any]) -> list[Any]:
        match self.resolved["study"].get(axis):
            case None:
                return default
            case {"first": int(count)} if count > 0 and axis in TASK_AXES:
                return default[:count]
            case list(levels):
                return levels
            case level:
                return [level]

    def _changes(self, axis: str) -> dict[str, Any]:
        """Parameters that the command line or the study sets on an axis, over those in the level's file."""
        file, typed = self._load(axis, self.choices[axis]), {override.key_or_group for override in self.overrides}
        node = self.resolved[axis]
        return {key: value for key, value in node.items() if value != file.get(key) or f"{axis}.{key}" in typed}

    def _load(self, axis: str, name: str) -> dict[str, Any]:
        return _plain(OmegaConf.create(self.catalog.load(axis, name), parent=self.config))


def _plain(node: DictConfig) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(node, resolve=True, throw_on_missing=True))
