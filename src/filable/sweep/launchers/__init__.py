"""Hydra's submitit launchers, sized from the plan and watched until each job has ended in one way or another.

The stock ones start every local job at once, wait for ever on a killed job where SLURM has no accounting, and leave
jobs running after Ctrl-C. Their keys, and what happens inside a job, are kept.
"""
