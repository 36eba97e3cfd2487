"""A given circuit beside auto-circuit: the same runs of Wang et al.'s circuit and its random ones, with GPT-2 loaded.

python -m benchmarks.given [PROMPTS]
"""

import sys
from dataclasses import replace
from itertools import product

from benchmarks.engine import seconds
from filable.circuits.curves import Curves
from filable.circuits.files import given_circuit
from filable.circuits.given import EveryPoint, Given
from filable.circuits.ranking import ranked
from filable.engine.runner import ModelRunner
from filable.engine.settings import EngineSettings
from filable.levels import Cell
from filable.models.checkpoint import Checkpoint
from synthetic.engine import ABLATIONS, METRICS, OBJECTIVES, THRESHOLDS
from synthetic.prompts import real_prompts

N_RANDOM = 9  # the default

if __name__ == "__main__":
    prompts, gpt2 = real_prompts("gpt2", "ioi", int(sys.argv[1]) if sys.argv[1:] else 16), Checkpoint("gpt2")
    ours, theirs = (ModelRunner(gpt2, EngineSettings(name=name, device="cpu")) for name in ("native", "auto_circuit"))
    cells = [Cell(OBJECTIVES["logit_diff"], ABLATIONS[name], "abc", "abba", 0) for name in ("resample", "mean_corrupt")]
    graph, criteria = ours.graph, EveryPoint(METRICS[:4], THRESHOLDS)
    top = ranked(graph, dict(ours.scores(prompts, cells[:1]))[cells[0]])[:500]
    circuits = {
        "26 heads and every MLP": replace(given_circuit("examples/wang_ioi.txt", graph), n_random=N_RANDOM),
        "500 edges": Given(name="top", edges=tuple(top.tolist()), n_random=N_RANDOM),
    }
    print("| Circuit | filable | auto-circuit | Ratio |\n|---|---|---|---|")
    for label, circuit in circuits.items():
        points, empty = circuit.points(graph), Curves.empty(1 + N_RANDOM, len(prompts.evaluation))

        def native(points=points, empty=empty) -> None:
            ours.native.forget()
            list(ours.climb(prompts, dict.fromkeys(cells, (points, empty)), criteria))

        def peer(points=points) -> None:
            """It is granted the ends of the curves, and the intact logits."""
            for cell, run, point in product(cells, ("keep", "ablate"), range(1, N_RANDOM + 2)):
                mask = points(run, point)
                theirs.engine.run(prompts, cell.ablation, cell.corruption, run, mask, [int(mask.sum())])

        theirs.engine.run(prompts, cells[0].ablation, "abc", "keep", points("keep", 1), [10])  # untimed: it loads
        fast, slow = seconds(native), seconds(peer)
        print(f"| {label} | {fast:.1f} s | {slow:.1f} s | {slow / fast:.1f}× |", flush=True)
