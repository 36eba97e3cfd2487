"""The engine alone, on seeded random weights: check a device against the CPU, then project the paper's grid on it.

    PYTHONPATH=src python -m benchmarks.engine [--device cuda] [--prompts 128] [--precision fp32]

It needs torch and numpy only. Random weights rank edges unlike real ones, and a circuit's cost depends on its shape.
So the ladders are timed twice: on the random model's own circuits, and on those of real GPT-2 in gpt2_circuits.npz.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from filable.circuits.curves import RUNS
from filable.engine.devices import find_device
from filable.engine.ladder import run_trials
from filable.engine.runner import ModelRunner
from filable.engine.settings import EngineSettings
from filable.tasks.prompts import PromptSet
from synthetic.engine import GPT2, METRICS, OBJECTIVES, ioi_shaped_prompts, random_weights
from synthetic.runs import CELLS, SMALL_MODELS, climb, largest_differences

REAL_CIRCUITS = Path(__file__).with_name("gpt2_circuits.npz")
PAPER_METRICS = [metric for metric in METRICS if metric.name != "comprehensiveness"]
PROMPT_SETS = 10  # two variants and five seeds


def replay_real_ladders(runner: ModelRunner, prompts: PromptSet) -> None:
    """Run the circuits that real GPT-2 needed, a point at a time for each ablation and corruption, as a sweep does."""
    with np.load(REAL_CIRCUITS) as file:
        entry_rung, measured = file["entry_rung"], file["measured"]
    for first in range(0, len(CELLS), len(OBJECTIVES)):
        own, done = slice(first, first + len(OBJECTIVES)), set()
        for point in range(measured.shape[-1]):
            trials = {}
            for cell, run in zip(*np.nonzero(measured[own, :, point]), strict=True):
                trial = runner.engine.simplest(CELLS[first].ablation, (RUNS[run], entry_rung[own][cell] < point))
                if (key := (trial[0], trial[1].tobytes())) not in done:
                    trials[key] = trial
            done |= trials.keys()
            if trials:
                run_trials(runner.engine, prompts, CELLS[first], list(trials.values()))


def record_real_circuits(results: Path) -> None:
    from filable.results.dataset import open_results

    dataset, entry_rung, measured = open_results(results).isel(variant=0, seed=0), [], []
    for cell in CELLS:
        own = dataset.sel(objective=cell.objective.name, ablation=cell.ablation.name, corruption=cell.corruption)
        points = np.zeros((len(RUNS), dataset.sizes["rung"] + 2), bool)
        for metric in PAPER_METRICS:
            points[RUNS.index(metric.run)] |= np.r_[True, own.recovery.sel(metric=metric.name).notnull(), True]
        selected = np.isin(dataset.rung, own.n_edges)
        points[RUNS.index("keep"), 1:-1] |= selected
        entry_rung.append(own.entry_rung.values)
        measured.append(points)
    np.savez_compressed(REAL_CIRCUITS, entry_rung=entry_rung, measured=measured)


def seconds(work: Callable[[], object]) -> float:
    """All work ends by copying its results to the host, so none is left in a GPU's queue."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--prompts", type=int, default=128, help="in each split")
    parser.add_argument("--precision", default="fp32", choices=["fp32", "tf32", "bf16"])
    parser.add_argument("--record", type=Path, help="rewrite gpt2_circuits.npz from a results.nc of study=paper")
    options = parser.parse_args()
    if options.record:
        record_real_circuits(options.record)
        return 0

    device = str(find_device(options.device))
    print(f"torch {torch.__version__} on {torch.cuda.get_device_name(device) if device != 'cpu' else 'the CPU'}")
    for family, shape in SMALL_MODELS.items() if device != "cpu" else ():
        differences = largest_differences(shape, device)
        print("{}: against the CPU, scores differ by {:.1e} and metrics by {:.1e}".format(family, *differences))
        if not all(difference < 1e-4 for difference in differences):
            return 1

    settings = EngineSettings(device=device, precision=options.precision)
    runner = ModelRunner(random_weights(GPT2, device, options.precision), settings)
    prompts, scores = ioi_shaped_prompts(options.prompts, GPT2.config_bos), {}
    stages = {"profile": lambda: runner.profile(prompts)}
    for name, path in (("EAP scores", "intact"), ("ieg scores", "edges")):
        cells = [cell for cell in CELLS if cell.objective.path == path]
        stages[name] = lambda cells=cells: scores.update(runner.scores(prompts, cells))
    stages["ladders, real GPT-2's circuits"] = lambda: replay_real_ladders(runner, prompts)
    total = 0.0
    for name, work in stages.items():
        print(f"{name:<36}{(taken := seconds(work)):8.1f} s", flush=True)
        total += taken
    own = seconds(lambda: climb(runner, prompts, scores, PAPER_METRICS))
    print(f"{'ladders, its own circuits':<36}{own:8.1f} s (not in the total)")
    print(
        f"study=paper at {options.prompts} + {options.prompts} prompts, projected: {PROMPT_SETS * total / 60:.1f} min"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
