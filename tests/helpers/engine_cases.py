"""Random prompts and comparisons for the engines' tests. They need neither Hydra nor a tokenizer."""

import random
from dataclasses import replace

import numpy as np

from filable.circuits.criteria import Criteria
from filable.circuits.curves import RUNS, VALUES
from filable.levels import NO_CORRUPTION, Cell, Objective
from filable.tasks.prompts import Prompt, PromptSet
from synthetic import engine as synthetic
from synthetic.engine import METRICS, THRESHOLDS

OBJECTIVES = synthetic.OBJECTIVES | {"ieg": replace(synthetic.OBJECTIVES["ieg"], steps=3)}
CRITERIA = Criteria(METRICS, THRESHOLDS)
EAP_IG = Objective(name="eap_ig_inputs", output="logit", contrast="difference", path="inputs", steps=3)


def cell(objective, ablation, corruption="late"):
    return Cell(objective, ablation, corruption if ablation.reads_corruption else NO_CORRUPTION, "given", 0)


def random_prompts(seed, bos, lengths=(6,), means="by_length", n=8, batch_size=4):
    """Tokens come from a small set, so that prefixes, and now and then whole prompts, are shared."""
    rng = random.Random(seed)

    def prompt():
        length = rng.choice(lengths)
        clean = (bos, *(rng.randrange(1, 2 + position) for position in range(length - 1)))

        def changed(at):
            return (*clean[:at], rng.randrange(20, 24), *clean[at + 1 :])

        candidates = rng.sample(range(1, 40), 5)
        return Prompt(
            clean,
            {"early": changed(1), "late": changed(rng.randrange(length // 2, length))},
            tuple(candidates[: rng.randint(1, 2)]),
            tuple(candidates[2 : rng.randint(3, 5)]),
            ("other", *(rng.choice(("a", "b", "other")) for _ in clean[1:])),
        )

    def split():
        drawn = [prompt() for _ in range(n)]
        return tuple(sorted(drawn, key=lambda each: len(each.clean)) if means == "by_length" else drawn)

    return PromptSet(split(), split(), batch_size, means, "early", ("a", "b", "other"))


def assert_same_scores(ours, theirs, tolerance=1e-4):
    assert np.abs(theirs).max() > 0
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def assert_same_curves(ours, theirs, metrics=METRICS, tolerance=1e-3):
    for metric in metrics:
        assert not np.isnan(theirs.values[RUNS.index(metric.run), 1, VALUES.index(metric.value)])
        np.testing.assert_allclose(
            CRITERIA.recovery(ours, metric), CRITERIA.recovery(theirs, metric), rtol=tolerance, atol=tolerance
        )
        for threshold in THRESHOLDS:
            assert CRITERIA.select(ours, metric, threshold) == CRITERIA.select(theirs, metric, threshold)
