"""What a sweep needs, and what a launcher gives it."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil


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


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; "max" if it has none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return max(1, min(count, quota // period))
    return count


def free_memory() -> int:
    from filable.circuits.cost import host_bytes  # numpy, which --help does without

    return min(psutil.virtual_memory().available, host_bytes())


def gpus(device: str) -> list[str]:
    """The CUDA devices that a setting may use, as values for CUDA_VISIBLE_DEVICES."""
    return [] if gpu_fault(device) else _listed_gpus(device)


def gpu_fault(device: str) -> str:
    """Why torch cannot use the GPU that the driver lists, to be put after a description; empty if there is no fault."""
    reason = _trial_on_gpu() if _listed_gpus(device) else ""
    return reason and f" (torch cannot use this machine's GPU: {reason})"


def _listed_gpus(device: str) -> list[str]:
    if device not in ("auto", "cuda"):
        return []
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        found = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.split()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return found if visible is None else [name for name in visible.split(",") if name and name != "-1"]
    return []


@cache
def _trial_on_gpu() -> str:
    """It takes seconds. In a process of its own, so that this one holds no memory on a card that a worker needs."""
    script = """
import sys, torch
try:
    ones = torch.ones(8, 8, device="cuda")
    (ones @ ones).sum().item()
except Exception as error:
    print(str(error).strip().partition("\\n")[0])
    sys.exit(1)
"""
    trial = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    return (trial.stdout.strip() or f"a trial ended with status {trial.returncode}") if trial.returncode else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
