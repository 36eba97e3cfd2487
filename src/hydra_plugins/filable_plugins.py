"""Hydra accepts plugins only from this namespace, and imports all of it at each start, so the work is elsewhere."""

import sys

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from filable.grid import launchers


class GridSweeper(Sweeper):
    def __init__(self, jobs: int | None, **others: object) -> None:
        self.jobs, self.others = jobs, list(others)

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from filable.grid.sweeper import run_many

        assert self.config and self.hydra_context
        if status := run_many(self.config, self.hydra_context, self.jobs, self.others):
            sys.exit(status)  # Hydra ignores what a sweeper returns


class LocalLauncher(launchers.Local):
    pass


class SlurmLauncher(launchers.Slurm):
    pass
