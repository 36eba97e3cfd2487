"""What is measured of the whole model, against real interventions, and what follows for a cell."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from engine_cases import random_prompts
from safetensors.torch import load_file, save_file
from tiny_models import save_tiny_model

from filable.circuits.behaviour import Effects
from filable.circuits.criteria import DISCARDED, Criteria
from filable.circuits.curves import RUNS, Curves
from filable.cli import main
from filable.engine.runner import ModelRunner
from filable.engine.settings import EngineSettings
from filable.models.checkpoint import Checkpoint
from filable.results.dataset import open_results
from synthetic.engine import ABLATIONS, METRICS, THRESHOLDS

SMALL = ("task.n_discovery=8", "task.n_eval=8")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["zero", "mean_clean", "mean_both", "batch_all_mean", "resample"])
def test_effects_equal_replacing_embeddings_in_hugging_faces_model(name, tmp_path):
    from transformers import AutoModelForCausalLM

    folder = save_tiny_model(tmp_path, "llama", vocab_size=50, bos_token_id=0)
    model, prompts = AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False), random_prompts(2, 0)
    split = prompts.evaluation
    clean, corrupt = (
        model.model.embed_tokens(torch.tensor(side))
        for side in zip(*((p.clean, p.corrupt["late"]) for p in split), strict=True)
    )
    value = {
        "zero": 0 * clean,
        "mean_clean": clean.mean(0),
        "mean_both": (clean + corrupt).mean(0) / 2,
        "batch_all_mean": corrupt.unflatten(0, (2, 4)).mean((1, 2)).repeat_interleave(4, 0)[:, None],
        "resample": corrupt,
    }[name]

    def logit_diff(embedding):
        logits = model(inputs_embeds=embedding).logits[:, -1]
        pairs = zip(logits, split, strict=True)
        return np.array([own[list(p.answers)].mean() - own[list(p.wrong_answers)].mean() for own, p in pairs])

    def fall(segment):
        inside = torch.tensor([[name == segment for name in prompt.segments] for prompt in split])
        return (logit_diff(clean) - logit_diff(torch.where(inside[..., None], value, clean))).mean()

    runner = ModelRunner(Checkpoint(str(folder)), EngineSettings(device="cpu", chunk_tokens=20))
    found = runner.effects(prompts, ABLATIONS[name], "late")
    np.testing.assert_allclose(found.intact, logit_diff(clean), atol=1e-4)
    np.testing.assert_allclose(found.segments, [fall("a"), fall("b")], atol=1e-4)
    if name == "resample":
        np.testing.assert_allclose([found.ablated, found.corrupt], [logit_diff(corrupt)] * 2, atol=1e-4)
        early = tuple(replace(each, segments=("other", "a", "b", "b", "b", "b")) for each in split)
        assert np.isnan(runner.effects(replace(prompts, evaluation=early), ABLATIONS[name], "early").segments).all()


@pytest.mark.parametrize(
    ("intact", "ablated", "stays"),
    [(3, 1.9, True), (3, -5, True), (3, 2.1, False), (2.51, 3.06, False), (-1, -5, False), (0, -1, False)],
)
def test_a_cell_stays_if_ablating_everything_takes_a_third_of_a_positive_difference(intact, ablated, stays):
    effects = Effects(np.array([intact]), np.array([ablated]), np.array([np.nan]), np.array([]))
    assert (effects.nothing_to_recover(1 / 3) is None) == stays
    assert effects.nothing_to_recover(None) is None


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
@pytest.mark.parametrize("rises", [True, False])
def test_a_metric_by_which_ablation_helps_is_discarded(metric, rises):
    curves = Curves.empty(1, 1)
    curves.values[RUNS.index(metric.run)] = np.array([[0.2], [0.6], [0.6]] if rises else [[0.6], [0.2], [0.2]])
    right = {"logit_diff": True, "sufficiency": True, "kl": False, "comprehensiveness": False}.get(metric.name, rises)
    signed, unsigned = (Criteria([metric], THRESHOLDS, signed) for signed in (True, False))
    assert signed.select(curves, metric, THRESHOLDS[0]) == (0 if rises == right else DISCARDED)
    assert unsigned.select(curves, metric, THRESHOLDS[0]) == 0


def test_a_corruption_that_keeps_the_answer_has_nothing_to_recover_on_real_gpt2(capsys):
    one = ["objective=logit_diff", "ablation=resample", "variant=abba", "seed=0", "metric=logit_diff", *SMALL]
    assert main(["discover", "-m", *one, "corruption=io_s1_flip,io_from_s2", "hydra.sweep.dir=two"]) == 0
    results = open_results("two").squeeze()
    assert (results["status"].sel(corruption="io_s1_flip") == "excluded").all()
    assert (results["status"].sel(corruption="io_from_s2") == "ok").all()
    keeps, turns, _ = results["preference_changed"].values
    assert keeps < 0.2 and turns > 0.8 and 0.1 < results["answer_probability"] < 0.9
    assert f"io_s1_flip {keeps:.1%}, io_from_s2 {turns:.1%}" in capsys.readouterr().out

    assert main(["discover", *one, "corruption=io_s1_flip"]) == 2
    assert "excluded: nothing to recover" in capsys.readouterr().err
    assert main(["discover", "-m", *one, "corruption=io_s1_flip", "hydra.sweep.dir=none"]) == 0
    assert main(["check", "none"]) == 1
    output = capsys.readouterr().out
    assert output.count("No verdict: every specification is excluded") == 2 and "excluded: nothing to recover" in output


def test_the_affected_person_is_told_of_the_subject_that_decides_the_verb(tmp_path, capsys):
    rows = [
        {"clean": f"The {noun}{own} {place} the {thing}", "corrupt": f"The {noun}{other} {place} the {thing}"}
        | {"answer": right, "wrong_answer": wrong, "segments": {"subject": noun + own, "preposition": place}}
        for noun, thing in (("key", "table"), ("book", "door"), ("car", "house"), ("dog", "wall"))
        for own, other, right, wrong in (("", "s", " is", " are"), ("s", "", " are", " is"))
        for place in ("near", "behind")
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    grid = ["objective=logit_diff", "ablation=resample,zero,mean_clean", "metric=comprehensiveness", "seed=0", *SMALL]
    assert (
        main(["discover", "-m", "study=file", "task.path=rows.json", "model=distilgpt2", *grid, "hydra.sweep.dir=."])
        == 0
    )
    claims = open_results(".")["claim"].sel(addressee="affected", granularity="coarse")
    assert set(claims.sel(ablation=["zero", "mean_clean"], corruption="none").values.ravel()) == {"subject"}
    assert set(claims.sel(ablation="resample").values.ravel()) == {""}
    assert main(["check", ".", "--addressee", "affected", "--granularity", "coarse", "--alpha", "0.2"]) == 1
    assert "it takes 5 distinct measurements with the claim to tell, and this has 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (" YORK", " Jersey", "Write ' York' for ' YORK'"),
        ("York", " Jersey", "Write ' York' for 'York'"),
        (" Jersey", " YORK", "Write ' York' for ' YORK'"),
        (" York", " Jersey", None),
    ],
)
def test_answers_that_the_model_spells_otherwise_are_refused(right, wrong, message, tmp_path, capsys):
    rows = [
        {"clean": f"{who} live in New", "corrupt": f"{who} live in San", "answer": right, "wrong_answer": wrong}
        for who in ("We", "They")
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    task = ["study=file", "task.path=rows.json", "task.answer_space=keep", "task.n_discovery=1", "task.n_eval=1"]
    assert main(["discover", *task, "task.batch_size=1", "model=distilgpt2"]) == (2 if message else 0)
    output = capsys.readouterr()
    assert message in output.err if message else "gives it a mean probability of 0." in output.out


def test_a_cell_whose_scores_are_all_zero_is_discarded(sweep, tmp_path):
    sweep.model = save_tiny_model(tmp_path / "deaf", "gpt2")
    tensors = load_file(path := sweep.model / "model.safetensors")
    tensors["transformer.ln_f.weight"].zero_()  # the logits no longer depend on the input
    save_file(tensors, path)
    assert sweep.run() == 0
    results = sweep.results()
    assert set(results["status"].values.ravel()) == {"discarded", "not_applicable"} and not sweep.files("*.curves")
    assert set(results["cause"].values.ravel()) == {"", "every score is zero, so the ranking would be alphabetical"}
