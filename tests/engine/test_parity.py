"""The native engine against auto-circuit: every level on tiny models, and a covering set on real weights."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import pytest
import torch
from depth import usually
from engine_cases import EAP_IG, OBJECTIVES, assert_same_curves, assert_same_scores, cell, random_prompts
from tiny_models import save_tiny_model
from tokenizers import Tokenizer

from filable.circuits.curves import RUNS, VALUES, Curves
from filable.circuits.ranking import ladder_of
from filable.engine.runner import ModelRunner
from filable.engine.settings import EngineSettings
from filable.models.checkpoint import Checkpoint
from filable.tasks.prompts import Prompt, PromptSet
from synthetic.engine import ABLATIONS, METRICS, NEVER_MET
from synthetic.ladders import rungs_of
from synthetic.prompts import real_prompts
from synthetic.runs import climb

SMALL_VOCABULARY = {"vocab_size": 50, "bos_token_id": 49, "eos_token_id": 49}
SENTENCES = [
    ("When Mary and John went to the store, {} gave a drink to", " Mary", " John"),
    ("After Tom and Paul had lunch at the park, then {} handed a book to", " Paul", " Tom"),
    ("When Mark and Anna got to the office, {} passed a key to", " Mark", " Anna"),
    ("While David and Sarah waited at the station, {} gave a ball to", " Sarah", " David"),
]


def both_engines(name, **settings):
    return [
        ModelRunner(Checkpoint(str(name)), EngineSettings(name=engine, device="cpu", **settings))
        for engine in ("native", "auto_circuit")
    ]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    @cache
    def of_family(family):
        folder = save_tiny_model(tmp_path_factory.mktemp(family), family, **SMALL_VOCABULARY)
        return both_engines(folder, chunk_tokens=30)  # so that chunks cut across batches

    return of_family


@pytest.fixture(scope="module")
def real():
    return lru_cache(1)(both_engines)


def sentences(checkpoint, n_eval):
    """Prompts of mixed length, in batches of two."""
    tokenizer, bos = Tokenizer.from_file(str(checkpoint.tokenizer_file)), checkpoint.architecture.config_bos

    def tokens(text):
        return tuple(tokenizer.encode(text, add_special_tokens=False).ids)

    split = tuple(
        Prompt(
            clean := (bos, *tokens(text.format(wrong.strip()))),
            {"late": (bos, *tokens(text.format("James")))},
            tokens(answer),
            tokens(wrong),
            ("other",) * len(clean),
        )
        for text, answer, wrong in SENTENCES
    )
    assert len({len(prompt.clean) for prompt in split}) > 1
    return PromptSet(split, split[:n_eval], 2, "padded", "late", ("other",))


def to_fp64(model):
    @torch.inference_mode(False)
    def convert(*_):
        model.double()

    convert()
    model.wrapped_model.cfg.dtype = torch.float64
    model.register_forward_pre_hook(convert)  # run_circuits sets its masks anew, in fp32


def auto_circuit_curves(runner, prompts, each, scores, run, every):
    """One call of run_circuits for the ends and every so many rungs, measured by auto-circuit's own functions."""
    from auto_circuit.utils.tensor_ops import multibatch_kl_div

    graph, engine = runner.graph, runner.engine
    sizes = [0, *ladder_of(graph), graph.n_edges]
    untied = len(sizes) - rungs_of(graph, scores).astype(float)
    points = [0, *range(1, len(sizes) - 1, every), len(sizes) - 1]
    outputs = engine.run(prompts, each.ablation, each.corruption, run, untied, [sizes[at] for at in points])
    answer, wrong = torch.tensor([p.answers + p.wrong_answers for p in prompts.evaluation]).T
    rows = torch.arange(len(answer))
    curves = Curves.empty(len(ladder_of(graph)), len(rows))
    for point, logits in zip(points, outputs, strict=True):
        values = {
            "logit_diff": (logits[rows, answer] - logits[rows, wrong]).mean(),
            "prob": logits.softmax(-1)[rows, answer].mean(),
            "kl": multibatch_kl_div(logits.log_softmax(-1), outputs[-1].log_softmax(-1)),
        }
        curves.values[RUNS.index(run), point] = [values[name] for name in VALUES]
    return curves


def assert_engines_agree(engines, cells):
    native, reference = engines
    prompts = random_prompts(1, 49, lengths=(4, 6, 7), means="padded")
    ours, theirs = dict(native.scores(prompts, cells)), dict(reference.scores(prompts, cells))
    our_curves, their_curves = climb(native, prompts, ours), climb(reference, prompts, theirs)
    for each in cells:
        assert_same_scores(ours[each], theirs[each])
        assert_same_curves(our_curves[each], their_curves[each])
        np.testing.assert_array_equal(our_curves[each].correct, their_curves[each].correct)


@pytest.mark.parametrize("ablation", ABLATIONS)
def test_every_level_agrees_on_a_tiny_gpt2(tiny, ablation):
    assert_engines_agree(tiny("gpt2"), [cell(objective, ABLATIONS[ablation]) for objective in OBJECTIVES.values()])


@pytest.mark.parametrize("family", ["gpt_neox", "llama"])
def test_the_other_families_agree(tiny, family):
    objectives = [OBJECTIVES["ieg"], *OBJECTIVES.values()]
    assert_engines_agree(tiny(family), [cell(*pair) for pair in zip(objectives, ABLATIONS.values(), strict=True)])


def test_the_top_edges_run_through_the_heads_of_wang_et_al(real):
    """Wang et al. 2022 found these heads by path patching, with no gradients."""
    native, _ = real("gpt2")
    each = cell(OBJECTIVES["logit_diff"], ABLATIONS["resample"], "abc")
    ((_, scores),) = native.scores(real_prompts("gpt2", "ioi", 16), [each])
    by_name = dict(zip(native.graph.edge_names, scores, strict=True))
    name_movers = {"a9.h9", "a9.h6", "a10.h0"}
    helping = sorted((name for name in by_name if name.endswith("->logits")), key=by_name.get, reverse=True)
    assert name_movers <= {name.removesuffix("->logits") for name in helping[:5]}
    steering = sorted((name for name in by_name if name.endswith("->a9.h9<q>")), key=by_name.get, reverse=True)
    assert {"a7.h3", "a7.h9", "a8.h6", "a8.h10"} <= {name.removesuffix("->a9.h9<q>") for name in steering[:6]}


REAL_CASES = [
    ("gpt2", "resample", "logit_diff", "keep"),
    ("gpt2", "zero", "logprob", "restore"),
    ("gpt2", "mean_clean", "logit_exp", "ablate"),
    ("gpt2", "mean_corrupt", "ieg", "keep"),
    ("gpt2", "mean_both", "prob", "ablate"),
    ("gpt2", "batch_mean", "logprob_diff", "restore"),
    ("gpt2", "batch_all_mean", "prob", "keep"),
    ("EleutherAI/pythia-70m", "resample", "logit_diff", "keep"),
    ("EleutherAI/pythia-70m", "mean_both", "ieg", "ablate"),
    ("HuggingFaceTB/SmolLM2-135M-Instruct", "resample", "logit_diff", "keep"),
]


@pytest.mark.parametrize(
    ("model", "ablation", "objective", "run"), usually(REAL_CASES, [REAL_CASES[at] for at in (0, 1, 8)])
)
def test_real_weights_agree(real, model, ablation, objective, run):
    native, reference = real(model)
    if "pythia" in model:  # in fp32, auto-circuit's own scores for Pythia are off by up to 5e-3 of the largest
        to_fp64(reference.engine.model)
    prompts = sentences(native.model, n_eval=4 if ablation in ("batch_mean", "mean_both") else 2)
    each = cell(
        replace(OBJECTIVES[objective], steps=2) if objective == "ieg" else OBJECTIVES[objective], ABLATIONS[ablation]
    )
    ((_, ours),), ((_, theirs),) = native.scores(prompts, [each]), reference.scores(prompts, [each])
    assert_same_scores(ours, theirs)

    metrics = [metric for metric in METRICS if metric.run == run]
    never_met = [NEVER_MET]
    our_curves = climb(native, prompts, {each: theirs}, metrics, never_met)[each]
    every = 1 if (model, ablation) == ("gpt2", "resample") else 3  # auto-circuit takes a second for each rung
    their_curves = auto_circuit_curves(reference, prompts, each, theirs, run, every)
    our_curves.values[np.isnan(their_curves.values)] = np.nan
    assert_same_curves(our_curves, their_curves, metrics)


def source_outputs(model, tokens):
    """[source, position, d_model], as auto-circuit records them."""
    from auto_circuit.utils.ablation_activations import src_ablations

    return src_ablations(model, torch.tensor([tokens]))[:, 0].clone()


def mask_gradients(engine, prompts, values_of):
    """auto-circuit's masks on one unpadded prompt at a time, with ablation values of our own making."""
    from auto_circuit.utils.graph_utils import patch_mode, set_all_masks, train_mask_mode

    with train_mask_mode(engine.model) as masks:
        set_all_masks(engine.model, 0.0)
        for index, prompt in enumerate(prompts.discovery):
            with patch_mode(engine.model, values_of(index)[:, None]):
                logits = engine.model(torch.tensor([prompt.clean]))[0, -1]
            difference = logits[list(prompt.answers)].mean() - logits[list(prompt.wrong_answers)].mean()
            (-difference / prompts.batch_size).backward()
        return torch.cat([masks[name].grad.flatten() for name in engine.shapes]).numpy()


@pytest.mark.parametrize("name", [name for name, ablation in ABLATIONS.items() if ablation.is_mean])
def test_means_by_length_follow_their_definition(tiny, name):
    native, reference = tiny("gpt2")
    ablation, prompts = ABLATIONS[name], random_prompts(3, 49, lengths=(4, 5, 7), n=12)
    split, model = prompts.discovery, reference.engine.model
    clean = [source_outputs(model, prompt.clean) for prompt in split]
    corrupt = [source_outputs(model, prompt.corrupt["late"]) for prompt in split]

    def values_of(index):
        sides = {"clean": [clean], "corrupt": [corrupt], "both": [clean, corrupt]}[ablation.reads]
        others = [other for other in range(len(split)) if ablation.pool == "split" or other // 4 == index // 4]
        pooled = [side[other] for side in sides for other in others]
        if not ablation.per_position:
            return torch.cat(pooled, dim=1).mean(1, keepdim=True).expand_as(clean[index])
        return torch.stack([each for each in pooled if each.shape == clean[index].shape]).mean(0)

    ((_, ours),) = native.scores(prompts, [cell(OBJECTIVES["logit_diff"], ablation)])
    assert_same_scores(ours, mask_gradients(reference.engine, prompts, values_of))


def test_eap_ig_inputs_averages_gradients_between_the_embeddings(tiny):
    native, reference = tiny("gpt2")
    prompts, model = random_prompts(4, 49, lengths=(4, 6)), reference.engine.model
    split = prompts.discovery
    differences = [source_outputs(model, p.corrupt["late"]) - source_outputs(model, p.clean) for p in split]
    shift = {}
    hook = model.wrapped_model.hook_embed.register_forward_hook(lambda module, args, output: output + shift["now"])
    steps = []
    for step in range(EAP_IG.steps):

        def values_of(index, step=step):
            shift["now"] = (1 - step / EAP_IG.steps) * differences[index][0]
            return source_outputs(model, split[index].clean) + differences[index]

        steps.append(mask_gradients(reference.engine, prompts, values_of))
    hook.remove()
    ((_, ours),) = native.scores(prompts, [cell(EAP_IG, ABLATIONS["resample"])])
    assert_same_scores(ours, np.mean(steps, axis=0))


def test_segment_masses_are_the_attention_of_the_last_position(tiny):
    native, reference = tiny("llama")
    prompts = random_prompts(5, 49, lengths=(4, 6, 7))
    expected = np.zeros((12, 3))
    for prompt in prompts.evaluation:
        with torch.no_grad():
            _, cached = reference.engine.model.wrapped_model.run_with_cache(torch.tensor([prompt.clean]))
        pattern = torch.cat([cached["pattern", layer][0, :, -1] for layer in range(3)]).numpy()
        for position, segment in enumerate(prompt.segments):
            expected[:, prompts.segment_names.index(segment)] += pattern[:, position] / len(prompts.evaluation)
    np.testing.assert_allclose(native.profile(prompts).segment_mass, expected, atol=1e-5)


def test_edge_names_follow_auto_circuits_graph(tiny):
    _, reference = tiny("gpt_neox")
    engine = reference.engine
    starts = dict(zip(engine.shapes, np.cumsum([0, *(s.numel() for s in engine.shapes.values())]), strict=False))

    def ours(node):
        name = node.name.replace("Resid Start", "input").replace("Resid End", "logits").replace("MLP ", "m")
        layer, *rest = name.lower().split(".")
        return layer + "".join(form.format(part) for form, part in zip((".h{}", "<{}>"), rest, strict=False))

    assert len(engine.model.edges) == engine.graph.n_edges
    for edge in engine.model.edges:
        module = edge.dest.module_name
        index = starts[module] + np.ravel_multi_index(edge.patch_idx, engine.shapes[module])
        assert engine.graph.edge_names[index] == f"{ours(edge.src)}->{ours(edge.dest)}"
