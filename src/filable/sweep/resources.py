"""What a sweep needs, and what a launcher gives it."""

from dataclasses import dataclass

from filable.machine import cores, gpu_fault, gpus
from filable.phrases import plural


@dataclass(frozen=True, kw_only=True)
class Demand:
    core_seconds: float  # on one CPU core
    gpu_seconds: float
    memory_bytes: int  # of one worker
    parts: int  # the most jobs that could each have something to do
    prompt_sets: int
    device: str
    jobs: int | None  # the user's choice


@dataclass(frozen=True, kw_only=True)
class Allocation:
    jobs: int
    seconds: float  # estimated, with no time in a queue
    device: str
    description: str
    here: bool = False  # in this machine's main memory
    detached: bool = False  # the jobs outlive the process that submits them
    gate_first: bool = False  # a first job checks the model's accuracy, and the others wait for it


def in_process(demand: Demand) -> Allocation:
    if demand.device.startswith("cuda") or gpus(demand.device):
        return Allocation(jobs=1, seconds=demand.gpu_seconds, device=demand.device, description="on one GPU")
    fault = gpu_fault(demand.device)
    return Allocation(
        jobs=1,
        seconds=demand.core_seconds / cores(),
        device="cpu" if fault else demand.device,
        description=f"on {plural(cores(), 'CPU core')}{fault}",
        here=True,
    )
