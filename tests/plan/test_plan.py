"""From a command line to a grid: what is planned, and what is refused before any work."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import xarray as xr

from filable.axes import AXES
from filable.cli import main
from filable.engine.memory import host_bytes
from filable.models.checkpoint import Checkpoint
from filable.paths import CONF
from filable.results.dataset import open_results
from filable.sweep.progress import seconds_left

SMALL = ("task.n_discovery=8", "task.n_eval=8")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(*overrides):
    assert main(["discover", "dry_run=true", "hydra.sweep.dir=plan", "hydra.run.dir=plan", *overrides]) == 0
    return xr.load_dataset("plan/results.nc")


def levels(dataset):
    return json.loads(dataset.attrs["levels"])


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize(
    ("study", "cells", "excluded", "edges"),
    [("paper", 1540, 220, "32,491"), ("ioi", 1100, 0, "32,491"), ("pythia", 924, 132, "32,347")],
)
def test_a_study_has_its_published_size(study, cells, excluded, edges, capsys, monkeypatch):
    monkeypatch.setattr(Checkpoint, "weight_files", property(lambda _: pytest.fail("a dry run wants the weights")))
    dataset = planned("-m", f"study={study}", "task.n_discovery=16", "task.n_eval=16")
    counts = Counter(dataset["status"].values.ravel())
    assert (counts["pending"], counts["excluded"]) == (12 * (cells - excluded), 12 * excluded)
    assert list(dataset.data_vars) == ["status"] and dataset["status"].dims == AXES
    output = capsys.readouterr().out
    assert f"{cells:,} cells, {12 * cells:,} specifications" in output and f"{edges} edges" in output
    corrected = study == "ioi"
    config = json.loads(dataset.attrs["config"])
    assert config["task"]["means"] == ("by_length" if corrected else "padded")
    assert config["claim_map"]["name"] == ("default" if corrected else "paper")
    assert (config["task"]["min_effect"] is not None) == corrected
    assert ("comprehensiveness" in dataset["metric"]) == corrected


@pytest.mark.parametrize("task", ["ioi", "greater_than"])
def test_the_quick_study_varies_every_axis(task):
    dataset = planned("-m", "study=quick", f"task={task}")
    applicable = dataset["status"] != "not_applicable"
    for axis in AXES:
        assert applicable.any([other for other in AXES if other != axis]).sum() >= 2, axis


def test_help_lists_the_groups(capsys):
    assert main(["discover", "-m", "--help"]) == 0
    assert "engine: auto_circuit, native" in capsys.readouterr().out


def test_every_built_in_level_loads_and_is_cited():
    globs = [f"{axis}=glob(*)" for axis in AXES[:-1]]
    dataset = planned("-m", "study=greater_than", "seed=0", *globs, *SMALL)
    budgets = {"threshold": levels(planned("-m", "study=quick", "threshold=glob(top*)"))["threshold"]}
    for axis in ("objective", "ablation", "metric", "threshold"):
        assert {*levels(dataset)[axis], *budgets.get(axis, ())} == {path.stem for path in (CONF / axis).glob("*.yaml")}
    assert "abc" not in dataset["corruption"] and "year_01" in dataset["corruption"]
    assert all(level["source"] for axis in levels(dataset).values() for level in axis.values())
    nested = dataset["status"].sel(objective="eap_ig_inputs") == "pending"
    assert nested.sel(ablation="resample").any() and not nested.drop_sel(ablation="resample").any()


def test_overrides_replace_their_axes_and_leave_the_others():
    overrides = ("objective=prob,ieg,eap_ig_inputs", "objective.steps=4", "corruption=abc", "seed=range(3)")
    dataset = planned(*overrides, "-m", "metric=comprehensiveness_corrupt", *SMALL)
    steps = {name: level["parameters"]["steps"] for name, level in levels(dataset)["objective"].items()}
    assert steps == {"prob": None, "ieg": 4, "eap_ig_inputs": 4}
    sizes = {"objective": 3, "ablation": 7, "corruption": 2, "metric": 1, "threshold": 3, "variant": 2, "seed": 3}
    assert dict(dataset.sizes) == sizes
    status = dataset["status"].sel(objective="prob")
    assert (status.sel(ablation=["zero", "mean_clean"], corruption="none") == "pending").all()
    assert (status.sel(ablation="zero", corruption="abc") == "not_applicable").all()
    assert (status.sel(ablation="resample", corruption="none") == "not_applicable").all()


@pytest.mark.parametrize("mode", [["-m"], []])
def test_a_users_levels_study_and_files_work_with_and_without_multirun(mode, tiny_model):
    write("mine/threshold/tau30.yaml", "tau: 0.3\nsource: my notes")
    write("mine/objective/short.yaml", "defaults: [ieg, _self_]\nsteps: 7")
    write("mine/study/own.yaml", "# @package _global_\ndefaults: [file, _self_]\nstudy: {seed: [3], metric: [kl]}")
    rows = [f"Take {n} from Tom,Take {n} from Ann,Give {n} from Tom, yes, no" for n in range(16)]
    write("données, set 1.csv", "\n".join(["clean,corrupted,corrupted_hard,answer,wrong_answer", *rows]))
    dataset = planned(
        *("study=own", "threshold=tau30", *mode, "--config-dir", "mine", "objective=short", *SMALL),
        *("task.path=données, set 1.csv", "corruption=corrupted_hard", f"model.name={tiny_model}"),
        *("task.answer_column=answer", "task.wrong_column=wrong_answer", "task.answer_kind=text"),
    )
    assert levels(dataset)["threshold"] == {"tau30": {"source": "my notes", "parameters": {"tau": 0.3}}}
    assert levels(dataset)["objective"]["short"]["parameters"]["steps"] == 7
    assert dataset["corruption"].values.tolist() == ["corrupted_hard", "none"]
    assert dataset["seed"].values.tolist() == ([3] if mode else [0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m objective=prob,probb", "there is no objective 'probb'; the levels are acdc, clean_corrupted,"),
        ("ablation=mean", "there is no ablation 'mean'; the choices are batch_all_mean,"),
        ("corruption=abd", "there is no corruption 'abd'; the levels are abc, random_names,"),
        ("-m corruption=abc,year_01", "belongs to the task greater_than"),
        ("-m task.n_evals=8", "there is no setting task.n_evals"),
        ("-m +n_eval=8", "unknown key 'n_eval'"),
        ("-m study=ioi,paper", "only the axes can be swept"),
        ("-m objective=ieg objective.steps=4,8", "only the axes can be swept"),
        ("objective=prob,ieg", "add --multirun"),
        ("-m seed=1,1", "the seed 1 is named twice"),
        ("-m seed=0.5", "a seed is a whole number"),
        ("-m seed=range(1000000000)", "an axis may have 1,000 levels"),
        ("-m task.shuffle=false", "every seed has the same prompts"),
        ("-m threshold.tau=0.1", "tau05 and tau10 are equal"),
        ("-m objective.steps=0", "steps must be 1 or more"),
        ("-m objective=eap_ig_inputs ablation=zero", "these levels give no cell"),
        ("objective=logit_mse", "this specification is excluded: it regresses"),
        ("-m study=file task.path=absent.json", "absent.json"),
        ("task.n_discovery=12", "not a multiple of task.batch_size=8"),
        ("task.n_discovery=80000", "task.n_discovery=80000"),
        ("-m dry_run=maybe", "dry_run='maybe': input should be a valid boolean"),
        ("-m corruption=[abc,random_names]", "as in corruption=a,b"),
        ("variant=1", "there is no variant '1'"),
        ("model=1", "must be a string"),
        ("store=", "store is empty"),
        ("hydra/launcher=submitit_slurm", "launches only a multirun"),
        ("hydra/launcher=submitit_local", "add -m"),
        ("-m +hydra.sweeper.params.seed=1", "under `study:`"),
        ("-m hydra.sweeper.params.seed=1", "under `study:`"),
        ("--experimental-rerun config.pickle", "would load a pickle"),
        ("-m prob", "cannot read 'prob'"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(arguments, message, capsys):
    assert main(["discover", *arguments.split()]) == 2
    output = capsys.readouterr()
    assert output.err.startswith("error: ") and message in output.err and "Traceback" not in output.err
    assert not output.out and not list(Path().glob("multirun/**/*.*"))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("threshold/odd", "tau: 10", "tau must be at least 0 and below 1"),
        ("threshold/odd", "tua: 0.1", "unknown key 'tua'; its keys are"),
        ("threshold/odd", "tau: [0.1", "while parsing"),
        ("metric/odd", "run: keep", "lacks the key 'value'"),
        ("metric/odd", "run: keep\nvalue: loss", "value='loss': input should be 'logit_diff', 'kl' or 'prob'"),
        ("threshold/tau10", "tau: 0.3", "rename yours"),
    ],
)
def test_a_users_level_is_checked(file, text, message, capsys):
    write(f"mine/{file}.yaml", text)
    assert main(["discover", "-m", "--config-dir", "mine", file.replace("/", "=")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "axis", "repeat"),
    [
        (["objective=logit_diff,logprob_diff"], "objective", "logprob_diff"),
        (["ablation=mean_corrupt,batch_mean"], "ablation", "batch_mean"),
        (["ablation=resample,batch_mean", "task.batch_size=1"], "ablation", "batch_mean"),
        (["ablation=mean_corrupt,batch_mean", "task.batch_size=4"], "ablation", None),
        (["objective=logit_diff,logprob_diff", "study.count_duplicates=true"], "objective", None),
    ],
)
def test_levels_that_compute_the_same_count_once(overrides, axis, repeat):
    status = planned("-m", "study=quick", *overrides)["status"]
    for level in status[axis].values:
        found = set(status.sel({axis: level}).values.ravel()) - {"not_applicable"}
        assert found == {"excluded" if level == repeat else "pending"}


def test_levels_pinned_in_hydras_usual_way_are_honoured(capsys):
    def swept(study, *overrides):
        dataset = planned("-m", "--config-dir", "mine", f"study={study}", *overrides)
        return [dataset[axis].values.tolist() for axis in ("ablation", "metric", "seed")]

    header = "# @package _global_\n"
    write(
        "mine/study/one.yaml",
        header + "defaults: [quick, _self_, {override /ablation: resample}, {override /metric: kl}]\nseed: 7",
    )
    write("mine/study/two.yaml", header + "defaults: [one, _self_]\nstudy: {seed: [3, 4]}")
    write("mine/study/both.yaml", header + "defaults: [quick, _self_]\nseed: 7\nstudy: {seed: [3, 4]}")
    assert swept("one") == [["resample"], ["kl"], [7]]
    assert swept("two") == [["resample"], ["kl"], [3, 4]]
    assert swept("one", "ablation=zero,mean_clean", "seed=1") == [["zero", "mean_clean"], ["kl"], [1]]
    assert main(["discover", "-m", "--config-dir", "mine", "study=both"]) == 2
    assert "study/both.yaml pins seed to 7" in capsys.readouterr().err


@pytest.mark.parametrize("group", ["task", "threshold"])
def test_a_config_that_is_not_utf_8_is_named(group, capsys):
    Path("mine", group).mkdir(parents=True)
    Path("mine", group, "odd.yaml").write_bytes("source: café".encode("cp1252"))
    assert main(["discover", "-m", "--config-dir", "mine", f"{group}=odd"]) == 2
    assert f"{group}/odd.yaml is not UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize("launcher", ["basic", "submitit_local"])
def test_a_gpu_that_torch_cannot_use_is_not_in_the_plan(launcher, monkeypatch, capsys):
    write("bin/nvidia-smi", "#!/bin/sh\necho GPU-1234\n")
    Path("bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-1234")
    planned("-m", "study=quick", f"hydra/launcher={launcher}")
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("To run"))
    assert "core" in line and "one GPU" not in line and "torch cannot use this machine's GPU: " in line


def test_a_machine_without_sysconf_has_its_memory_found(monkeypatch):
    expected = host_bytes()
    monkeypatch.delattr("os.sysconf")
    assert host_bytes() == expected


def test_a_task_that_the_model_cannot_do_is_refused_before_any_cell(tiny_model, capsys):
    assert main(["discover", "-m", "study=quick", f"model.name={tiny_model}"]) == 2
    assert capsys.readouterr().err.count("cannot do this task") == 1
    assert {path.suffix for path in Path("multirun/store").iterdir()} == {".profile"}


def test_a_folder_does_not_pass_for_a_built_in_model(tiny_model, capsys):
    Path("gpt2").symlink_to(tiny_model)
    assert main(["discover", "-m", "dry_run=true"]) == 2
    assert "say model.name=./gpt2" in capsys.readouterr().err


def test_one_specification_on_real_gpt2(capsys):
    assert main(["discover", "objective=logit_diff", "ablation=resample", "hydra.run.dir=one", *SMALL]) == 0
    output, results = capsys.readouterr().out, open_results("one")
    assert "a9.h9->logits" in output and "Recovery" in output
    claims = results["claim"].sel(corruption="abc").values.ravel()
    assert all(claim and claim in output for claim in claims[:3]) and not any(claims[3:])
    assert "affected: no claim, as the ablation leaves a named segment as it is" in output
    assert results["accuracy"].item() > 0.8 and results.sizes["edge"] == 32491


def test_the_wheel_plans_a_study_outside_the_checkout_without_torch(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, "site"], check=True)
    script = """
import sys
sys.path = ["site", *(entry for entry in sys.path if not entry.endswith("src"))]
from filable.cli import main
from filable.paths import CONF
assert main(["discover", "-m", "study=quick", "dry_run=true"]) == 0 and "torch" not in sys.modules
print(CONF)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines()[-1] == str(tmp_path / "site/filable/conf")
    assert Path("site/filable/py.typed").is_file()


def test_the_time_left_starts_at_the_plans_estimate_and_follows_the_pace():
    assert seconds_left(0, elapsed=0, estimate=1000) == pytest.approx(1000)
    assert seconds_left(0.4, elapsed=400, estimate=1000) == pytest.approx(600)
    assert seconds_left(0.01, elapsed=90, estimate=1000) < 1500  # the pace alone says 8,910
    assert seconds_left(0.8, elapsed=1600, estimate=1000) == pytest.approx(400, rel=0.15)
    assert seconds_left(1, elapsed=2000, estimate=1000) == 0


def test_a_glob_of_thresholds_takes_the_budgets_only_if_it_matches_no_tau():
    for glob, names in (("*", ["tau05", "tau10", "tau20"]), ("top*", ["top100", "top20", "top200", "top50"])):
        assert planned("-m", "study=quick", f"threshold=glob({glob})")["threshold"].values.tolist() == names
