"""Hydra's submitit launchers, sized from the plan and watched until each job has ended in one way or another.

The stock ones start every local job at once, wait for ever on a killed job where SLURM has no accounting, and leave
jobs running after Ctrl-C. Their keys, and what happens inside a job, are kept.
"""

import math
import os
import shutil
import signal
import sys
import time
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import psutil
from hydra.core.config_store import ConfigStore
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn
from hydra_plugins.hydra_submitit_launcher import config as stock
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import BaseSubmititLauncher
from tqdm import tqdm

from filable.errors import InputError
from filable.grid import slurm
from filable.grid.resources import Allocation, Demand, cores, free_memory, gpu_fault, gpus, plural
from filable.grid.runs import Run, identify

if TYPE_CHECKING:
    import submitit

Overrides = Sequence[Sequence[str]]

GPU_KEYS = ("gpus_per_node", "gpus_per_task", "gres")
MEMORY_KEYS = ("mem_gb", "mem_per_cpu", "mem_per_gpu")
SHORTEST_JOB_SECONDS = 60  # below this a job mostly loads the model
LONGEST_JOB_SECONDS = 2 * 3600


@dataclass
class LocalConf(stock.LocalQueueConf):
    _target_: str = "hydra_plugins.filable_plugins.LocalLauncher"
    timeout_min: int = 60 * 24 * 365
    stderr_to_stdout: bool = True


@dataclass
class SlurmConf(stock.SlurmQueueConf):
    """A key left null is taken from the plan."""

    _target_: str = "hydra_plugins.filable_plugins.SlurmLauncher"
    timeout_min: int | None = None
    signal_delay_s: int | None = None
    max_num_timeout: int = 10
    array_parallelism: int = 16
    stderr_to_stdout: bool = True
    additional_parameters: dict[str, Any] = field(default_factory=lambda: {"requeue": True})


def register() -> None:
    """Under the stock names, and only in this process: other Hydra programs keep the stock launchers."""
    for name, node in (("submitit_local", LocalConf), ("submitit_slurm", SlurmConf)):
        ConfigStore.instance().store(group="hydra/launcher", name=name, node=node, provider="filable")


class Supervised(BaseSubmititLauncher):
    run: Run

    @abstractmethod
    def allocate(self, demand: Demand) -> Allocation:
        """Also fills in the launcher's parameters."""

    @abstractmethod
    def _see_through(self, overrides: Overrides, gate: bool) -> None:
        """Submits the jobs, and returns when none is left."""

    @abstractmethod
    def _cancel(self) -> None: ...

    @abstractmethod
    def _environment(self) -> dict[str, str]:
        """Called inside the job, before torch is imported."""

    def check(self) -> None:
        for key in ("nodes", "tasks_per_node"):
            if self.params[key] != 1:
                raise InputError(f"hydra.launcher.{key} must be 1: a job is one process. Use hydra.sweeper.jobs")

    def supervise(self, run: Run, overrides: Overrides, gate: bool) -> None:
        """With `gate`, the others start only if job 0 succeeds."""
        self.run = run
        try:
            self._see_through(overrides, gate)
        except slurm.Unreachable as error:
            raise InputError(f"{error}. The jobs may still be running: ask `filable status` later") from None
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                run.record_interruption()
            self._cancel()
            raise

    def __call__(self, sweep_overrides: list[str], job_dir_key: str, job_num: int, *more: Any) -> JobReturn:
        """Runs inside the job."""
        from submitit import JobEnvironment
        from submitit.core.utils import UncompletedJobError

        warning = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"]
        requeue: Any = signal.getsignal(warning)

        def requeue_or_exit(*arguments: Any) -> None:
            try:
                requeue(*arguments)
            except UncompletedJobError as error:  # an Exception, which would pass for the failure of one cell
                self.run.journal(job_num).record_end(f"the job reached its time limit. {error}")
                sys.exit(str(error))

        signal.signal(warning, requeue_or_exit)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a job inherits that a background shell ignores it
        os.environ.update(self._environment())
        result = super().__call__(sweep_overrides, job_dir_key, job_num, *more)
        if error := result.return_value:
            sys.exit(error)  # SLURM starts the jobs that depend on this one only after status 0
        return result

    def _submit(self, overrides: Overrides, jobs: Sequence[int], **changes: Any) -> list["submitit.Job"]:
        import submitit

        params = self.params | changes
        folder, common = params.pop("submitit_folder"), stock.BaseQueueConf.__annotations__
        prefixed = {key if key in common else f"{self._EXECUTOR}_{key}": it for key, it in params.items()}
        options = {key: prefixed.pop(key) for key in ["slurm_max_num_timeout"] if key in prefixed}
        executor = submitit.AutoExecutor(folder, cluster=self._EXECUTOR, **options)
        executor.update_parameters(**{key: value for key, value in prefixed.items() if value is not None})
        arguments = [(list(overrides[job]), "hydra.sweep.dir", job, str(job), Singleton.get_state()) for job in jobs]
        return executor.map_array(self, *zip(*arguments, strict=True))

    def _log(self, job: "submitit.Job") -> str:
        return str(job.paths.stdout if self.params["stderr_to_stdout"] else job.paths.stderr)


class Local(Supervised):
    """One worker for each GPU, or as many as the cores and the free memory carry."""

    _EXECUTOR = "local"

    def allocate(self, demand: Demand) -> Allocation:
        cards = gpus(demand.device) if self.params["gpus_per_node"] != 0 else []
        threads = self.params["cpus_per_task"]
        memory = (self.params["mem_gb"] or 0) * 2**30 or demand.memory_bytes
        on_one_card = demand.device.startswith("cuda:")
        slots = 1 if on_one_card else len(cards) or cores() // (threads or 1)
        workers = max(1, min(slots, free_memory() // memory, demand.jobs or slots, demand.parts))
        threads = min(threads or max(1, cores() // workers), cores())
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")  # submitit would hide every GPU
        self._slots = [
            {"OMP_NUM_THREADS": str(threads), "CUDA_VISIBLE_DEVICES": cards[slot] if cards else ""}
            for slot in range(workers)
        ]
        if on_one_card:
            index = int(demand.device.removeprefix("cuda:"))
            self._slots[0]["CUDA_VISIBLE_DEVICES"] = visible or ",".join(map(str, range(index + 1)))
        on_gpu = bool(cards) or on_one_card
        return Allocation(
            jobs=demand.jobs or workers,
            seconds=(demand.gpu_seconds if on_gpu else demand.core_seconds / threads) / workers,
            device=demand.device,
            description=f"on {plural(workers, 'worker')} with {'one GPU' if on_gpu else plural(threads, 'core')} each"
            + gpu_fault(demand.device),
            here=not on_gpu,
            gate_first=workers > 1,
            detached=True,
        )

    def _see_through(self, overrides: Overrides, gate: bool) -> None:
        if gate:
            self._drain(overrides, [0])
        if not gate or self.run.states()[0].kind == "finished":
            self._drain(overrides, list(range(gate, len(overrides))))

    def _drain(self, overrides: Overrides, waiting: list[int]) -> None:
        running: dict[int, submitit.Job] = {}
        while waiting or running:
            for slot in range(len(self._slots)):
                if waiting and slot not in running:
                    number, self._slot = waiting.pop(0), slot
                    (job,) = self._submit(overrides, [number], gpus_per_node=0)
                    self.run.record_submissions({number: {"process": identify(int(job.job_id)), "log": self._log(job)}})
                    running[slot] = job
            time.sleep(0.1)
            running = {slot: job for slot, job in running.items() if not job.done()}

    def _environment(self) -> dict[str, str]:
        return self._slots[self._slot]

    def _cancel(self) -> None:
        controllers = []
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if "submitit.local._local" in child.cmdline():
                    child.suspend()  # or it might start its worker after the workers were listed
                    controllers += [child, *child.children(recursive=True)]
        for process in controllers:
            with suppress(psutil.Error):
                process.kill()


class Slurm(Supervised):
    _EXECUTOR = "slurm"

    def check(self) -> None:
        super().check()
        if not shutil.which("sbatch"):
            raise InputError("sbatch was not found: hydra/launcher=submitit_slurm runs on a cluster's login node")

    def allocate(self, demand: Demand) -> Allocation:
        params = self.params
        extra = {key.replace("-", "_") for key in params["additional_parameters"]}
        if demand.device != "cpu" and all(params[key] is None for key in GPU_KEYS) and not extra & {"gpus", *GPU_KEYS}:
            params["gpus_per_node"] = 1
        on_gpu = bool(params["gpus_per_node"] or params["gpus_per_task"] or "gpu" in (params["gres"] or "")) or bool(
            extra & {"gpus", *GPU_KEYS}
        )
        params["gpus_per_node"] = params["gpus_per_node"] or None  # a cluster without GPUs refuses even 0
        device = "cuda" if on_gpu and demand.device == "auto" else demand.device  # so that it fails without one
        on_gpu = device.startswith("cuda")
        if params["cpus_per_task"] is None and params["cpus_per_gpu"] is None:
            params["cpus_per_task"] = 2 if on_gpu else 4
        if all(params[key] is None for key in MEMORY_KEYS) and not extra & {"mem", *MEMORY_KEYS}:
            params["mem_gb"] = math.ceil(1.5 * demand.memory_bytes / 2**30) + 2

        threads = params["cpus_per_task"] or params["cpus_per_gpu"]
        seconds = demand.gpu_seconds if on_gpu else demand.core_seconds / threads
        at_once = params["array_parallelism"]
        if at_once < 1:
            raise InputError(f"hydra.launcher.array_parallelism must be 1 or more, and is {at_once}")
        worthwhile = min(at_once, max(demand.prompt_sets, math.ceil(seconds / SHORTEST_JOB_SECONDS)))
        wanted = demand.jobs or max(worthwhile, math.ceil(seconds / LONGEST_JOB_SECONDS))
        jobs = max(1, min(wanted, demand.parts, slurm.max_array_size() - 1))
        if params["timeout_min"] is None:  # the estimate is rough; a job that still runs out is requeued
            minutes = 15 + math.ceil(3 * seconds / jobs / 60)
            params["timeout_min"] = min(minutes, slurm.time_limit_minutes(params["partition"]) or minutes)
        if params["signal_delay_s"] is None:
            params["signal_delay_s"] = min(90, 10 * params["timeout_min"])
        self._threads = threads
        memory = f", {params['mem_gb']} GB" if params["mem_gb"] else ""
        return Allocation(
            jobs=jobs,
            seconds=seconds / jobs * math.ceil(jobs / at_once),
            device=device,
            description=f"in {plural(jobs, 'SLURM job')}, {min(jobs, at_once)} at once, each with "
            f"{'one GPU' if on_gpu else plural(threads, 'core')}{memory} and {params['timeout_min']} min",
            gate_first=True,
            detached=True,
        )

    def _see_through(self, overrides: Overrides, gate: bool) -> None:
        """All is submitted at once, so the jobs need nothing more of this process."""
        extra, jobs = self.params["additional_parameters"], range(len(overrides))
        if gate:
            (first,) = self._sbatch(overrides, jobs[:1], extra)
            after = ",".join(filter(None, [extra.get("dependency"), f"afterok:{first}"]))
            extra, jobs = extra | {"dependency": after, "kill_on_invalid_dep": "yes"}, jobs[1:]
        if jobs:
            self._sbatch(overrides, jobs, extra)
        ids = sorted({each["slurm"].partition("_")[0] for each in self.run.submissions().values()})
        tqdm.write(f"Submitted to SLURM as {' and '.join(ids)}. The jobs go on if this process dies.", sys.stderr)
        self.run.wait()
        self._wait_until_gone()

    def _sbatch(self, overrides: Overrides, jobs: Sequence[int], extra: dict[str, Any]) -> list[str]:
        from submitit.core.utils import FailedJobError

        # Held back until the ids are on disk, or Ctrl-C could leave jobs that nobody knows of.
        interrupts: list[Any] = []
        previous = signal.signal(signal.SIGINT, lambda *arguments: interrupts.append(arguments))
        try:
            with slurm.outside_any_job():
                submitted = self._submit(overrides, jobs, additional_parameters=extra)
            records = [{"slurm": job.job_id, "log": self._log(job)} for job in submitted]
            self.run.record_submissions(dict(zip(jobs, records, strict=True)))
        except FailedJobError as error:
            if not interrupts:
                raise InputError(
                    f"SLURM refused the jobs: {' '.join(str(error).split())}. Check hydra.launcher.partition and "
                    "hydra.launcher.account; on a cluster without GPUs, add device=cpu"
                ) from None
        finally:
            signal.signal(signal.SIGINT, previous)
        if interrupts:
            raise KeyboardInterrupt
        return [job.job_id for job in submitted]

    def _cancel(self) -> None:
        try:
            slurm.cancel(self._in_queue())
            self._wait_until_gone()
        except slurm.Unreachable as error:
            print(f"warning: {error}. Look for jobs named {self.params['name']} with squeue", file=sys.stderr)

    def _environment(self) -> dict[str, str]:
        return {"OMP_NUM_THREADS": str(min(self._threads, cores()))}

    def _wait_until_gone(self) -> None:
        """A job stays in the queue for a moment after its work has ended."""
        deadline = time.monotonic() + 30
        while self._in_queue() and time.monotonic() < deadline:
            time.sleep(0.5)

    def _in_queue(self) -> list[str]:
        ids = [each["slurm"] for each in self.run.submissions().values()]
        return [job for job, queued in slurm.queue(ids).items() if queued.state not in slurm.ENDED]
