"""The further methods against their definitions, written out on the plain forward pass, for every family."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from depth import usually
from engine_cases import assert_same_scores, cell, random_prompts

from filable.engine import learning
from filable.engine.ablated import AblatedChunk
from filable.engine.gated import gated_divergence
from filable.engine.methods import gim, mask, relp
from filable.engine.plain import forward
from filable.engine.rules import Rules
from filable.engine.runner import ModelRunner
from filable.engine.settings import EngineSettings
from filable.engine.transformer import Transformer
from synthetic.engine import ABLATIONS, METHODS, OPTIMAL, random_weights
from synthetic.runs import SMALL_MODELS

PROMPTS = random_prompts(3, 0)
CLEAN = torch.tensor([each.clean for each in PROMPTS.discovery])
CORRUPT = torch.tensor([each.corrupt["late"] for each in PROMPTS.discovery])
RESAMPLE = ABLATIONS["resample"]
DISTINCT = ["gpt2", "gpt_neox", "qwen3", "gemma2"]  # in how their layers are wired


def runner_of(family, chunk_tokens=None):
    return ModelRunner(random_weights(SMALL_MODELS[family]), EngineSettings(device="cpu", chunk_tokens=chunk_tokens))


def scores_of(runner, name, ablation=RESAMPLE, **changes):
    ((_, scores),) = runner.scores(PROMPTS, [cell(replace(METHODS[name], **changes), ablation)])
    return scores


def logit_diff(logits):
    pairs = zip(logits, PROMPTS.discovery, strict=True)
    return sum(row[list(each.answers)].mean() - row[list(each.wrong_answers)].mean() for row, each in pairs) / len(
        logits
    )


def kl(logits, intact):
    return (intact.softmax(-1) * (intact.log_softmax(-1) - logits.log_softmax(-1))).sum(-1).mean()


def values_of(model, name):
    own, other = forward(model, CLEAN)[1], forward(model, CORRUPT)[1]
    return {"resample": other, "zero": 0 * own, "mean_clean": own.mean(1, keepdim=True)}[name]


def gradient(model, tokens, values, objective):
    masks = torch.zeros(model.architecture.graph.n_edges, requires_grad=True)
    total = objective(forward(model, tokens, masks, values)[0]) * len(tokens) / PROMPTS.batch_size
    return -torch.autograd.grad(total, masks)[0].numpy()


@pytest.mark.parametrize("family", SMALL_MODELS)
def test_clean_corrupted_and_kl_ig_average_their_gradients(family):
    model = (runner := runner_of(family)).native.model
    (intact, own), other = forward(model, CLEAN), forward(model, CORRUPT)[1]
    expected = gradient(model, CLEAN, other, logit_diff) + gradient(model, CORRUPT, 2 * other - own, logit_diff)
    assert_same_scores(scores_of(runner, "clean_corrupted"), expected / 2)
    # With one step, the path is the corrupt prompt alone.
    assert_same_scores(
        scores_of(runner, "kl_ig", steps=1), gradient(model, CORRUPT, 2 * other - own, lambda x: -kl(x, intact))
    )


@pytest.mark.parametrize("family", SMALL_MODELS)
@pytest.mark.parametrize("method", [relp, gim])
def test_rules_reach_every_norm_of_the_backward_pass(family, method):
    runner, name = runner_of(family), method.__name__.rpartition(".")[2]
    model = Transformer(runner.native.model.weights, Rules(**method.scores.keywords))
    expected = gradient(model, CLEAN, values_of(model, "mean_clean"), logit_diff)
    assert_same_scores(scores_of(runner, name, ABLATIONS["mean_clean"]), expected)
    assert (
        np.abs(expected - gradient(runner.native.model, CLEAN, values_of(model, "mean_clean"), logit_diff)).max() > 0.01
    )


@pytest.mark.parametrize(
    ("family", "name"), [*zip(DISTINCT, ["resample", "mean_clean", "resample", "zero"], strict=True)]
)
def test_exact_is_the_fall_when_one_edge_is_ablated(family, name):
    model = (runner := runner_of(family, 30)).native.model
    values, intact = values_of(model, name), logit_diff(forward(model, CLEAN)[0])
    expected = [intact - logit_diff(forward(model, CLEAN, one, values)[0]) for one in torch.eye(runner.graph.n_edges)]
    assert_same_scores(scores_of(runner, "exact", ABLATIONS[name]), np.array(expected))


@pytest.mark.parametrize(
    ("family", "name"), [*zip(DISTINCT, ["mean_clean", "resample", "zero", "resample"], strict=True)]
)
def test_acdc_is_one_trial_after_another(family, name):
    model = (runner := runner_of(family, 30)).native.model
    values, intact, thresholds, circuits = values_of(model, name), forward(model, CLEAN)[0], [0.002, 0.02], []
    for threshold in thresholds:
        masks, before = torch.zeros(runner.graph.n_edges), 0
        for edge in reversed(range(len(masks))):
            masks[edge] = 1
            after = kl(forward(model, CLEAN, masks, values)[0], intact)
            masks[edge], before = (1, after) if after - before < threshold else (0, before)
        circuits.append(masks.numpy() == 0)
    assert runner.graph.n_edges > circuits[0].sum() > circuits[1].sum() > 0
    found = scores_of(runner, "acdc", ABLATIONS[name], options={"thresholds": thresholds[::-1]})
    np.testing.assert_array_equal(found, circuits[0] * (1 + circuits[1]))


@pytest.mark.parametrize("family", SMALL_MODELS)
def test_a_gated_pass_has_autograds_gradient(family):
    engine = runner_of(family).native
    chunks, is_edge, everything = engine.discovery(PROMPTS), torch.from_numpy(engine.graph.is_edge), range(len(CLEAN))
    gates = torch.rand(is_edge.shape, generator=torch.Generator().manual_seed(0)) * is_edge
    ablated = AblatedChunk(chunks, everything, [chunks.values(everything, RESAMPLE, "late")])
    loss, found = gated_divergence(ablated, chunks.targets(everything, True), gates, engine.parallel)
    own = gates[is_edge].requires_grad_()
    logits = forward(engine.model, CLEAN, 1 - own, values_of(engine.model, "resample"))[0]
    expected = kl(logits, forward(engine.model, CLEAN)[0]) * len(CLEAN)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-3)
    assert_same_scores(found[is_edge].numpy(), torch.autograd.grad(expected, own)[0].numpy())


def test_a_masks_step_is_the_derivative_of_its_loss():
    step = mask.step_of(runner_of("gpt2").native, PROMPTS, cell(METHODS["mask"], RESAMPLE))
    point = torch.randn(262, generator=torch.Generator().manual_seed(0))
    ((_, slope),) = step([point], 3)
    along = 0.01 * slope / slope.norm()
    ((above, _),), ((below, _),) = step([point + along], 3), step([point - along], 3)
    assert (above - below).item() == pytest.approx(2 * (slope @ along).item(), rel=0.02)


class Killed(Exception):
    pass


class Memory:
    def __init__(self, kills=()):
        self.saved, self.kills, self.steps = None, set(kills), []

    def page(self, *_):
        return self

    def load(self):
        return self.saved

    def save(self, step, arrays):
        self.saved = {key: np.array(value) for key, value in arrays.items()}
        self.steps.append(step)
        if len(self.steps) in self.kills:
            raise Killed


@pytest.mark.parametrize(
    ("name", "ablation"), [("mask", RESAMPLE), ("gim", OPTIMAL), ("exact", RESAMPLE), ("acdc", RESAMPLE)]
)
def test_long_work_resumes_where_it_was_killed_and_ends_the_same(name, ablation):
    found = []
    for kills in ([], [1]):
        runner, notebook = runner_of("gpt2"), Memory(kills)
        runner.native.notebook = notebook
        if kills:
            with pytest.raises(Killed):
                scores_of(runner, name, ablation)
        found.append((scores_of(runner, name, ablation), notebook.steps))
    np.testing.assert_array_equal(found[0][0], found[1][0])
    assert found[0][1] == found[1][1]


def test_learning_that_has_not_settled_is_an_error(monkeypatch):
    monkeypatch.setattr(learning, "FLOOR", 1e-6)  # a tiny model's losses are tiny
    with pytest.raises(learning.NotConverged, match="not converged in 120 steps"):
        scores_of(runner_of("gpt2"), "mask", ABLATIONS["zero"], options={"penalty": 10.0, "most_steps": 120})
    with pytest.raises(learning.NotConverged, match="not converged in 48 steps"):
        scores_of(runner_of("gpt2"), "gim", replace(OPTIMAL, most_steps=48))


@pytest.mark.parametrize("family", usually(DISTINCT, DISTINCT[:1]))
def test_each_learned_constant_harms_the_model_less_than_its_mean(family):
    model = (runner := runner_of(family)).native.model
    graph, intact = runner.graph, forward(model, CLEAN)[0]
    prompts, stage = replace(PROMPTS, evaluation=PROMPTS.discovery[:]), graph.edge_components[:, 0]
    for sources in ([-1], range(4), [4], range(10, 14), [14]):
        trial, found = ("ablate", np.isin(stage, sources)), []
        for ablation in (OPTIMAL, replace(OPTIMAL, learned=False)):
            found.append(
                kl(torch.cat([x[0] for *_, x in runner.engine.logits(prompts, ablation, "none", [trial])]), intact)
            )
        assert found[0] < 0.95 * found[1]
