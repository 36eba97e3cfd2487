"""Stated claims, budgets and cores: against brute force, known answers and the published rankings."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import filable
from filable.circuits.sets import CircuitSet
from filable.claims.maps import configured_claim_map
from filable.cli import main
from filable.models.graph import Graph
from filable.models.parts import read_parts, split_names
from filable.results.claims import with_claims
from filable.results.dataset import write_results
from filable.stats import Multiverse
from filable.stats.change import gained
from filable.stats.containment import Containment
from filable.stats.stated import core
from synthetic.ladders import rungs_of
from synthetic.results import GPT2, synthetic_results

GRAPH = Graph(3, 2)
IOI = Path(__file__).parents[2] / "multirun/results/ioi"


@pytest.fixture(scope="module")
def ioi():
    return filable.load(IOI)


@pytest.mark.parametrize(
    ("heads", "counts"), [("9.9,9.6,10.0", (3123, 428, 440)), (["a9.h3", "L9H4", "10.4"], (1708, 0, 79))]
)
def test_the_published_ioi_gives_the_known_counts(ioi, heads, counts):
    found = [ioi.stating(contains=heads, top=top).stated for top in (None, 50, 500)]
    assert [(each["n_holds"], each["n_circuits"]) for each in found] == list(zip(counts, (3435, 440, 440), strict=True))
    assert found[0]["chance_support"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("options", "status", "text"),
    [
        ("--contains 9.9,9.6,10.0 --top 50 --alpha 0.05", 0, "428 of all 440"),
        ("--contains 9.9,9.6,10.0 --top 50 --alpha 1/50", 1, "ablation=batch_all_mean"),
        ("--contains 9.9,9.6,10.0", 1, "Discards alone (34.9%) rule out"),
        ("--contains 2.7 --top 10000", 1, "vacuous"),
        ("--contains a9.h9->logits --top 10000", 0, "440 of all 440"),
        ("--claim late/sparse", 1, "1,017 of 3,435"),
        ("--claim late/sprase", 2, "sparse|moderate"),
        ("--contains 9.12", 2, "a11.h11"),
        ("--contains m3->m1", 2, "no edge m3->m1"),
        ("--contains 9.9 --top 37", 2, "hold no scores"),
        ("--contains 9.9 --claim late/sparse", 2, "one claim at a time"),
    ],
)
def test_check_exits_0_only_for_a_filable_stated_claim(options, status, text, capsys):
    assert main(["check", str(IOI), *options.split()]) == status
    assert text in "".join(capsys.readouterr())


def test_a_refuted_claim_does_not_pass_because_its_denial_is_stable(tmp_path):
    (table := tmp_path / "claims.csv").write_text("seed,claim\n" + "".join(f"{seed},no\n" for seed in range(30)))
    assert [main(["check", str(table), *more]) for more in ([], ["--claim", "no"], ["--claim", "yes"])] == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("9.10, 9.1", ["a9.h1", "a9.h10"]),
        ("[(9, 9), (10, 0)]", ["a9.h9", "a10.h0"]),
        ("L9H9;a9.h9 MLP 0", ["m0", "a9.h9"]),
        ("8.6 -> L9H9<Q>", ["a8.h6->a9.h9<q>"]),
        ("m1*", ["m1", "m10", "m11"]),
        ("m11->*", ["m11->logits"]),
    ],
)
def test_names_are_read_as_people_write_them(text, names):
    assert read_parts(GPT2, split_names(text)).names(GPT2) == names


def has(edges, name):
    if "->" in name:
        return any(edge == name or edge.startswith(f"{name}<") for edge in edges)
    return any(name in edge.split("<")[0].split("->") for edge in edges)


NAMES = [*GRAPH.component_names, *GRAPH.edge_names.tolist(), "input->a1.h0", "m0->a2.h1"]


@given(st.integers(0, 10**6), st.lists(st.sampled_from(NAMES), min_size=1, max_size=3))
def test_containment_is_what_the_names_of_the_edges_say(seed, names):
    rng = np.random.default_rng(seed)
    entry, (row, cut) = rng.geometric(0.3, (4, GRAPH.n_edges)).astype(np.int8), rng.integers(4, size=(2, 9))
    circuits, index = CircuitSet(GRAPH, entry, row, 3 * cut, 0 * cut), rng.integers(9, size=14)
    edges = [GRAPH.edge_names[circuits.mask(at)].tolist() for at in index]
    found = Containment(circuits, index)
    assert found.holds(read_parts(GRAPH, names)).tolist() == [all(has(own, name) for name in names) for own in edges]
    alone = [sum(has(own, name) for own in edges) for name in GRAPH.component_names]
    assert found.alone(read_parts(GRAPH, ["m0"])).tolist() == alone


@given(st.integers(0, 10**6), st.sampled_from(["0.05", "0.2", "0.5"]))
def test_the_core_is_the_longest_prefix_that_enough_rankings_hold_together(seed, alpha):
    rng, names = np.random.default_rng(seed), ["m0", "a10.h0", "a9.h0", "a9.h1", "m1"]
    members = rng.random((20, 5)) < rng.uniform(0.8, 1.05, 5)
    order = sorted(range(5), key=lambda at: (-members[:, at].sum(), names[at]))
    enough = [n for n in range(6) if members[:, order[:n]].all(axis=1).sum() >= 20 * (1 - Fraction(alpha) / 2)]
    assert core(members, names, alpha) == order[: max(enough)]


@given(st.lists(st.sampled_from(["a", "a", "a", "b", None]), min_size=1, max_size=40), st.sampled_from("abc"))
def test_a_stated_claim_is_judged_by_its_own_count(claims, key):
    multiverse = Multiverse.from_claims(claims)
    judged = multiverse.stating(np.array([claim == key for claim in claims if claim], bool))
    holds, kept = claims.count(key), len(claims) - claims.count(None)
    expected = "not_filable" if not kept or 5 * holds < 4 * kept else "undetermined"
    assert judged.verdict(0.2) == ("filable" if 5 * holds >= 4 * len(claims) and kept >= 5 else expected)


def test_a_sample_is_judged_on_the_stated_claim_and_not_on_its_modal_one(tmp_path):
    rows = [f"{cell},ok,no" if cell < 60 else f"{cell},not_sampled," for cell in range(100)]
    (table := tmp_path / "sample.csv").write_text("\n".join(["measurement,status,claim", *rows]))
    assert [filable.load(table, claim=key).verdict(0.2) for key in ("no", "yes")] == ["filable", "not_filable"]


def rescored(tmp_path, change):
    """Synthetic results whose scores `change(cell's levels, scores)` has edited."""
    dataset = synthetic_results()
    graph = Graph(dataset.attrs["n_layers"], dataset.attrs["n_heads"])
    for cell in map(tuple, np.argwhere(dataset["score"][..., 0].notnull().values)):
        change(dataset["seed"].values[cell[-1]], score := dataset["score"].values[cell], graph)
        dataset["entry_rung"].values[cell] = rungs_of(graph, score)
    write_results(with_claims(dataset, configured_claim_map({})), tmp_path / "results.nc")
    return filable.load(tmp_path)


def test_edges_without_a_score_support_no_claim_and_no_core(tmp_path):
    def only_one_edge(seed, score, graph):
        score[:] = graph.edge_names == "m1->logits"

    audit = rescored(tmp_path, only_one_edge)
    assert audit.verdict(contains="m1", top=20) == "filable"
    assert audit.verdict(contains="a0.h0", top=20) == "not_filable"  # first by name, so it fills the budget
    assert audit.core(20).components == ["m1"]
    assert audit.stating(contains="m1", top=20).stated["claim"] == "The top 20 edges contain m1"


def test_a_core_that_the_other_seeds_lack_is_not_confirmed(tmp_path):
    def by_seed(seed, score, graph):
        score[:] = graph.edge_names == f"m{seed}->logits"

    audit = rescored(tmp_path, by_seed)
    cores = audit.where(seed=[0, 1]).cores
    assert cores["components"].tolist() == [["m0"]] * len(cores) and not cores["confirmed"].any()
    assert "No core" in repr(audit.where(seed=[0, 1])) and "unconfirmed, since there is one seed" in repr(
        audit.where(seed=1)
    )


def test_the_report_and_the_export_have_the_stated_claim_and_the_core(tmp_path, no_pictures):
    write_results(synthetic_results(), results := tmp_path / "results.nc")
    options = ["--contains", "m1,m2->logits", "--top", "37"]
    assert main(["report", str(results), *options]) == 0
    report, page = (
        json.loads((tmp_path / "report/report.json").read_text()),
        (tmp_path / "report/report.html").read_text(),
    )
    scores = filable.load(results).dataset["score"].to_series().dropna().abs()
    tops = [own.nlargest(37).index.get_level_values("edge") for _, own in scores.groupby(level=[0, 1, 2, 3, 4])]
    assert report["stated"]["n_holds"] == sum(has(top, "m1") and has(top, "m2->logits") for top in tops)
    assert report["stated"]["n_circuits"] == len(tops) and "The top 37 edges contain m1, m2-&gt;logits" in page
    (expected,) = (row for row in report["core"] if (row["top"], row["alpha"]) == (50, 0.1))
    assert main(["export", str(results), "--core", "--top", "50", "--out", str(tmp_path / "core.json")]) == 0
    nodes = json.loads((tmp_path / "core.json").read_text())["nodes"]
    assert {name for name in nodes if nodes[name]["in_graph"]} == {"input", "logits", *expected["components"]}


@pytest.mark.parametrize("n_seeds", [2, 3])
def test_other_prompts_alone_seldom_pass_for_a_change_and_a_lost_head_is_found(n_seeds):
    """Of 156 components, 40 have a share that moves with the seed."""
    rng, false, found = np.random.default_rng(0), [], []
    for _ in range(300):
        usual = np.r_[1, rng.uniform(0, 1, 40), np.zeros(115)]
        noise = rng.normal(0, 0.3 * np.sqrt(usual * (1 - usual)), (2, n_seeds, 156))
        a, b = np.clip(usual + noise, 0, 1)
        false.append(len(gained(a, b, paired=False)) + len(gained(b, a, paired=False)) > 0)
        b[:, 0] = 0
        found.append(0 in gained(b, a, paired=False))
    assert np.mean(false) < 0.05 and np.mean(found) > 0.95
