"""Where the native engine's time goes, on one corruption's cells of study=ioi.

python -m benchmarks.stages [PROMPTS]
"""

import cProfile
import pstats
import sys

from filable.engine import attribution, gradients, kernels, metrics, patching, routing
from filable.engine.matrix import Matrix
from filable.engine.parallel import ParallelPasses
from filable.engine.runner import ModelRunner
from filable.engine.settings import EngineSettings
from filable.engine.transformer import Transformer
from filable.levels import Cell
from filable.models.checkpoint import Checkpoint
from synthetic.engine import ABLATIONS, METRICS, OBJECTIVES
from synthetic.prompts import real_prompts
from synthetic.runs import climb

# No stage calls another of its own phase.
SCORING = {
    "forward": Transformer.forward,
    "backward": gradients.backward,
    "sources' differences": attribution._widen,
    "inner products": kernels.inner_products,
}
CLIMBING = {
    "routing": routing.route,
    "mixing inputs": kernels.combine,
    "per-head projections": Matrix.read_each,
    "attention": Transformer.attend,
    "MLPs": Transformer.mlp,
    "sources' differences": patching._Pass._send,
    "unembedding": Transformer.unembed,
    "metrics": metrics.measure,
}


def show(phase: str, stages: dict, work) -> None:
    with cProfile.Profile() as profile:
        work()
    stats = pstats.Stats(profile)
    spent = {name: stats.stats[cProfile.label(function.__code__)][3] for name, function in stages.items()}
    spent["other"] = stats.total_tt - sum(spent.values())
    shares = ", ".join(f"{name} {seconds / stats.total_tt:.0%}" for name, seconds in spent.items())
    print(f"| {phase} | {stats.total_tt:.1f} s | {shares} |", flush=True)


if __name__ == "__main__":
    prompts = real_prompts("gpt2", "ioi", int(sys.argv[1]) if sys.argv[1:] else 16)
    runner, scores = ModelRunner(Checkpoint("gpt2"), EngineSettings(device="cpu")), {}
    runner.native.parallel = ParallelPasses(runner.native.model.device, 1)  # the profiler sees one thread
    ablations = [ablation for ablation in ABLATIONS.values() if ablation.reads_corruption]
    objectives = [OBJECTIVES[name] for name in ("prob", "logit_exp", "logprob", "logit_diff")]
    eap = [Cell(objective, ablation, "abc", "abba", 0) for objective in objectives for ablation in ablations]
    ieg = [Cell(OBJECTIVES["ieg"], ABLATIONS["mean_corrupt"], "abc", "abba", 0)]
    print("| Phase | Time | Stages |\n|---|---|---|")
    show("scores of one `ieg` cell", SCORING, lambda: list(runner.scores(prompts, ieg)))
    show(f"scores of {len(eap)} EAP cells", SCORING, lambda: scores.update(runner.scores(prompts, eap)))
    show("their ladders", CLIMBING, lambda: climb(runner, prompts, scores, METRICS[:4]))
