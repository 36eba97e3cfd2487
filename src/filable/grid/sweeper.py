"""Where Hydra meets a sweep: its config becomes a Request, and its launcher runs the jobs."""

import json
from contextlib import chdir
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from filable.errors import InputError
from filable.grid.entry import unknown_sweeper_key
from filable.grid.launchers import Supervised
from filable.grid.overrides import axis_of, parse_overrides, read_request
from filable.grid.plan import Plan
from filable.grid.request import Request
from filable.grid.resources import Allocation, Demand, in_process
from filable.grid.runs import Run
from filable.grid.sweep import InProcess, sweep
from filable.grid.worker import JobFunction
from filable.results.dataset import RESULTS_FILE
from filable.results.earlier import recorded, set_aside

BASIC_LAUNCHER = "hydra._internal.core_plugins.basic_launcher.BasicLauncher"
SUBJECT = ("model.name", "task.name", "task.path")


def run_one(config: DictConfig, hydra: DictConfig) -> int:
    if hydra.launcher._target_ != BASIC_LAUNCHER:
        raise InputError(
            f"hydra/launcher={hydra.runtime.choices['hydra/launcher']} launches only a multirun, and this would run "
            "here: add -m, and name one level of each axis for one specification"
        )
    with chdir(hydra.runtime.cwd):  # paths are relative to where the user stands, also under hydra.job.chdir
        _clear_for(config, Path(hydra.runtime.output_dir))
        request = read_request(config, hydra, multirun=False)
        return sweep(request, Path(hydra.runtime.output_dir), InProcess(), single=True)


def run_many(config: DictConfig, context: HydraContext, jobs: int | None, other_keys: list[str]) -> int:
    if other_keys:
        raise InputError(unknown_sweeper_key(other_keys[0]))
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise InputError(f"hydra.sweeper.jobs must be a whole number from 1 up, and is {jobs!r}")
    directory = Path(str(config.hydra.sweep.dir)).expanduser().resolve()
    _clear_for(config, directory)
    request = read_request(config, config.hydra, multirun=True)
    # Each job composes its config anew, perhaps elsewhere and without the axes that the name may mention.
    config.hydra.sweep.dir = str(directory)
    config.hydra.overrides.hydra.append(f"hydra.sweep.dir={QuotedString(str(directory), Quote.single).with_quotes()}")
    config.hydra.overrides.hydra.append("hydra.sweep.subdir=runs")  # not an empty folder for each job
    return sweep(request, directory, _Launched(config, context, jobs))


def _clear_for(config: DictConfig, directory: Path) -> None:
    """A sweep of another model or task may fail before it has a plan. The earlier result must not pass for its own."""
    if config.get("dry_run") is False and (earlier := recorded(directory / RESULTS_FILE)):
        before = OmegaConf.create(json.loads(earlier.get("config", "{}")))
        if any(OmegaConf.select(before, key) != OmegaConf.select(config, key) for key in SUBJECT):
            set_aside(directory / RESULTS_FILE)


class _Launched:
    def __init__(self, config: DictConfig, context: HydraContext, jobs: int | None) -> None:
        self.jobs = jobs
        self._job = JobFunction()
        self._launcher = Plugins.instance().instantiate_launcher(context, self._job, config)
        self._basic = config.hydra.launcher._target_ == BASIC_LAUNCHER
        self._fixed = [str(each.input_line) for each in parse_overrides(config.hydra) if not axis_of(each)]

    def allocate(self, demand: Demand) -> Allocation:
        if isinstance(self._launcher, Supervised):
            return self._launcher.allocate(demand)
        alone = in_process(demand)
        if self._basic:
            return alone
        return Allocation(
            jobs=demand.jobs or demand.prompt_sets or 1,
            seconds=alone.seconds,
            device=demand.device,
            description=f"{alone.description}, if the launcher ran one job at a time here",
        )

    def check(self) -> None:
        if isinstance(self._launcher, Supervised):
            self._launcher.check()

    def launch(self, run: Run, plan: Plan, request: Request) -> dict[int, str]:
        self._job.run, self._job.checkpoint = run, request.checkpoint if self._basic else None
        overrides = [[*self._fixed, f"+job={job}"] for job in range(len(plan.jobs))]
        if isinstance(self._launcher, Supervised):
            self._launcher.supervise(run, overrides, gate=not plan.jobs[0])
            return {}
        returns = self._launcher.launch(overrides, initial_job_idx=0)
        return {job: result.return_value for job, result in enumerate(returns) if result.return_value}
