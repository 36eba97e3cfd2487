"""Questions to SLURM. They go to the controller and never to `sacct`, which needs an accounting database."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

DEFAULT_MAX_ARRAY_SIZE = 1001
ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"),
}


class Unreachable(Exception):
    """SLURM gave no answer, so nothing is known of its jobs."""


class Queued(NamedTuple):
    state: str
    reason: str


def queue(jobs: Collection[str]) -> dict[str, Queued]:
    """Those of these jobs that the controller remembers; it forgets one some minutes after its end."""
    if not jobs:
        return {}
    arrays = ",".join(sorted({job.partition("_")[0] for job in jobs}))
    try:
        lines = _ask("squeue", "--noheader", "--array", "--states=all", "--format=%i|%T|%r", f"--jobs={arrays}")
    except Unreachable as error:
        if "Invalid job id" in str(error):
            return {}
        raise
    rows = (line.split("|", 2) for line in lines.splitlines())
    return {job: Queued(state, reason) for job, state, reason in rows}


@contextmanager
def outside_any_job() -> Iterator[None]:
    """Jobs submitted from inside another would inherit its allocation. submitit's clean_env also hides SLURM_CONF."""
    inherited = [name for name in os.environ if name.startswith("SLURM_") and not name.startswith("SLURM_CONF")]
    hidden = {name: os.environ.pop(name) for name in inherited} if "SLURM_JOB_ID" in os.environ else {}
    try:
        yield
    finally:
        os.environ.update(hidden)


def cancel(jobs: Collection[str]) -> None:
    if jobs:
        with suppress(Unreachable):  # submitit's jobs ignore SIGTERM, and would compute until SLURM's SIGKILL
            _ask("scancel", "--quiet", "--state=RUNNING", "--signal=INT", *jobs)
        _ask("scancel", "--quiet", *jobs)


def max_array_size() -> int:
    with suppress(Unreachable):
        if found := re.search(r"^MaxArraySize\s*=\s*(\d+)", _ask("scontrol", "show", "config"), re.MULTILINE):
            return int(found[1])
    return DEFAULT_MAX_ARRAY_SIZE


def time_limit_minutes(partition: str | None) -> int | None:
    """The shortest limit of the named partitions, or that of the default one; None if there is none."""
    limits = []
    with suppress(Unreachable):
        for line in _ask("sinfo", "--noheader", "--format=%P|%l").splitlines():
            name, limit = line.split("|")
            chosen = name.rstrip("*") in partition.split(",") if partition else name.endswith("*")
            if chosen and (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)):
                days, hours, minutes = (int(part or 0) for part in found.groups())
                limits.append((24 * days + hours) * 60 + minutes)
    return min(limits, default=None)


def _ask(*command: str) -> str:
    # Each command takes default filters from its own variables, and a filter would hide jobs that are alive.
    plain = {name: value for name, value in os.environ.items() if not name.startswith(f"{command[0].upper()}_")}
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL, env=plain
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unreachable(f"{command[0]} failed: {error}") from None
    if answer.returncode:
        raise Unreachable(f"{command[0]} failed: {answer.stderr.strip()}")
    return answer.stdout
