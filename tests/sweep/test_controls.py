"""Models whose circuit is known, through the command line, on every level of the default grid."""

import json
from contextlib import chdir
from itertools import permutations
from pathlib import Path

import pytest

import filable
from filable.cli import main
from synthetic.planted import DECOYS, MECHANISMS, edges_of, save_planted
from synthetic.prompts import task_config

PLANTED, SECOND = MECHANISMS
SMALL = ("task.n_discovery=16", "task.n_eval=16", "objective.steps=4", "random_circuits=3", "--config-dir", "conf")


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("controls")):
        Path("conf/threshold").mkdir(parents=True)
        Path("conf/threshold/top5.yaml").write_text("edges: 5\n")
        save_planted(Path("planted"))
        save_planted(Path("redundant"), 2)
        save_planted(Path("repaired"), 2, without=PLANTED)
        yield


def sweep(model, name, *overrides):
    assert main(["discover", "-m", f"model.name={model}", f"hydra.sweep.dir={name}", *overrides, *SMALL]) == 0
    return name


def check(results, *options):
    return main(["check", results, "--alpha", "0.05", *options])


def listed(names):
    return f"circuit=[{','.join(names)}]"


@pytest.fixture(scope="module")
def budget(folder):
    return sweep("planted", "budget", "threshold=top5")


def test_the_planted_claim_is_filable_and_no_decoy_is(budget):
    assert check(budget, "--contains", ",".join(PLANTED)) == 0
    assert [check(budget, "--contains", decoy) for decoy in DECOYS] == [1] * len(DECOYS)
    assert not list(Path("multirun/store").glob("*.curves")), "a budget needs no ladder"


def test_the_core_is_the_planted_circuit_and_it_is_faithful(budget):
    assert main(["export", budget, "--core", "--top", "5", "--alpha", "0.05", "--out", "core.json"]) == 0
    core = json.loads(Path("core.json").read_text())["filable"]["core"]
    assert set(core["components"]) == set(PLANTED) and core["confirmed"]
    assert check(sweep("planted", "core", "circuit=core.json", "seed=0")) == 0
    assert check(sweep("planted", "edges", listed(edges_of(*PLANTED)), "seed=1")) == 0


def test_a_circuit_that_is_never_faithful_does_not_pass_as_stable(no_pictures):
    results = sweep("planted", "decoys", listed(DECOYS), "seed=0")
    assert check(results) == 1
    assert main(["report", results]) == 0
    report = json.loads(Path(results, "report/report.json").read_text())
    assert report["modal_share"] == 1 and set(report["verdict"].values()) == {"not_filable"}
    assert "<h1>Not filable.</h1>" in Path(results, "report/report.html").read_text()
    assert main(["export", results, "--out", "decoys.csv"]) == 0 and check("decoys.csv") == 2


def test_the_whole_model_is_faithful_and_vacuous():
    stated = filable.load(sweep("planted", "whole", "circuit=*", "seed=0")).stated
    assert stated["support"] == stated["chance_support"] == 1 and set(stated["verdict"].values()) == {"not_filable"}


def test_a_circuit_that_is_only_necessary_is_not_filable_at_any_tolerance():
    """The mover alone: pooled with sufficiency, its necessity would be enough at α = 0.8."""
    audit = filable.load(sweep("planted", "half", listed(PLANTED[1:]), "seed=0"))
    assert audit.where(metric="comprehensiveness").verdict(0.1) == "filable"
    assert audit.stated["support"] >= 0.2 and audit.verdict(0.8) == "not_filable"


def test_of_two_redundant_mechanisms_both_are_found_and_neither_is_the_circuit():
    found = filable.load(sweep("redundant", "both", "threshold=top20", "seed=0,1"), contains=[*PLANTED, *SECOND])
    assert found.verdict(0.05) == "filable"
    one = filable.load(sweep("redundant", "one", listed(PLANTED), "seed=0"))
    assert one.verdict(0.2) == "not_filable"
    assert one.where(metric="sufficiency", threshold="tau20").stated["support"] > 0.8
    assert one.stated["questions"]["necessity"]["support"] == 0


def compared(*arguments):
    assert main(["compare", *arguments, "--out", "changes"]) == 0
    return json.loads(Path("changes/compare.json").read_text())


def with_seeds(seeds, model="planted"):
    return sweep(model, f"{model}{seeds[0]}{seeds[-1]}", "threshold=top5", f"seed={seeds}", "objective=prob,logit_diff")


def test_compare_names_the_heads_that_a_model_lost_and_gained(budget):
    record = compared(budget, with_seeds("0,1", "repaired"), "--top", "5")
    assert [{row["component"] for row in record[key]} for key in ("lost", "gained")] == [set(PLANTED), set(SECOND)]
    assert PLANTED[0] in Path("changes/compare.html").read_text() and "objectives that both" in record["notes"][0]


def test_compare_finds_no_change_between_seeds(budget):
    """Between the seeds 0, 1 and 5, 6, a head that only fills the budget differs by half of the rankings."""
    for one in (budget, with_seeds("0,1")):
        record = compared(one, with_seeds("5,6"))
        assert record["lost"] == record["gained"] == [] and "Only large changes" in " ".join(record["notes"])


def test_one_seed_names_a_change_only_on_the_same_prompts():
    record = compared(with_seeds("0"), with_seeds("5"))
    assert record["lost"] is record["gained"] is None and "From A to B" not in Path("changes/compare.html").read_text()
    record = compared(with_seeds("0"), with_seeds("0", "repaired"), "--top", "5")
    assert {row["component"] for row in record["gained"]} == set(SECOND) and "unconfirmed" in record["notes"][0]


def test_files_that_differ_only_in_their_corrupt_prompts_are_not_the_same_prompts():
    names = task_config("task=ioi")["words"]["names"]
    text = "Then, {} and {} went to the store. {} gave a ring to".format
    for file, stranger in (("one", names[-1]), ("other", names[-2])):
        rows = [
            {"clean": text(a, b, b), "corrupt": text(stranger, b, b), "answers": [f" {a}"], "wrong_answers": [f" {b}"]}
            for a, b in permutations(names[:7], 2)
        ]
        Path(f"{file}.json").write_text(json.dumps(rows))
        sweep("planted", file, "study=file", f"task.path={file}.json", "threshold=top5", "seed=0", "objective=prob")
    assert compared("one", "one")["gained"] == [] and compared("one", "other")["gained"] is None
