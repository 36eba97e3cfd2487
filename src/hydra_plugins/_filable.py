"""Hydra takes plugins only from this namespace. Its scan skips a name with an underscore, so that no other Hydra
program imports these: `filable discover` registers them for its own process."""

import sys

from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from filable.sweep.launchers import cluster, local


class GridSweeper(Sweeper):
    def __init__(self, jobs: int | None, **others: object) -> None:
        self.jobs, self.others = jobs, list(others)

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from filable.commands.hydra_app import run_many

        assert self.config and self.hydra_context
        if status := run_many(self.config, self.hydra_context, self.jobs, self.others):
            sys.exit(status)  # Hydra ignores what a sweeper returns


class LocalLauncher(local.Local):
    pass


class SlurmLauncher(cluster.Slurm):
    pass


def register() -> None:
    """The launchers take the names of the stock ones."""
    for plugin in (GridSweeper, LocalLauncher, SlurmLauncher):
        Plugins.instance().register(plugin)
    for name, node in (("submitit_local", local.LocalConf), ("submitit_slurm", cluster.SlurmConf)):
        ConfigStore.instance().store(group="hydra/launcher", name=name, node=node, provider="filable")
